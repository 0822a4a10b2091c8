"""A batch of one community's events as columns, with the columns that the models compute."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, get_args

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.events import Event, Kind
from models.core.records import TypedArray
from models.core.results import Alert
from models.text.tokens import TokenisedTexts, tokenise

# The values of `Batch.kinds`, in the order of `Kind`.
POST, JOIN, LEAVE, RENAME, EDIT, DELETE, BAN, VERDICT, FORGET = range(len(get_args(Kind)))
NO_TOPIC = -1

_KIND_CODES = {kind: code for code, kind in enumerate(get_args(Kind))}


class Batch:
    """Events in arrival order, and columns with one row per event.

    Each model reads the columns of the models before it and writes its own. A model should read
    `events` only at `metadata_rows`, and where it raises an alert. A batch contains no duplicate
    and no `forget` event.
    """

    def __init__(self, events: Sequence[Event]) -> None:
        row_count = len(events)
        self.events = events
        self.ids = [event.id for event in events]
        self.times_s: Floats = np.array([event.ts.timestamp() for event in events], np.float64)
        # Users and rooms are int32 indices into these names, which are in order of appearance.
        # Administrative events are in the room "".
        self.user_names, self.users = _intern([event.user for event in events])
        self.room_names, self.rooms = _intern([event.room for event in events])
        self.text: TokenisedTexts = tokenise([event.text or "" for event in events])
        # The rows that are not posts, or that have a field which no column holds.
        self.metadata_rows = [
            row
            for row, event in enumerate(events)
            if event.kind != "post"
            or event.name
            or event.reply_to
            or event.thread
            or event.title
            or event.attrs
            or event.mentions
            or event.links
            or event.tags
        ]
        kinds = bytearray(row_count)
        for row in self.metadata_rows:
            kinds[row] = _KIND_CODES[events[row].kind]
        self.kinds: Ints = np.frombuffer(kinds, np.uint8)

        # Written by the time resolution model: 60 if the room's timestamps have no seconds, else 1.
        self.resolutions_s: Ints = np.ones(row_count, np.uint8)

        # Written by the conversation model, for posts. A conversation id is unique in its room.
        self.parents: list[str | None] = [None] * row_count
        self.parent_users: list[str | None] = [None] * row_count
        self.confidences = np.zeros(row_count)
        self.conversations: list[str] = [""] * row_count
        self.mention_counts = np.zeros(row_count, np.int32)  # users that the post names
        self.is_name: Bools = np.zeros(len(self.text.hashes), np.bool_)  # one per token

        # Written by the topic model.
        self.topics: Ints = np.full(row_count, NO_TOPIC, np.int32)

        # Written by the feature extractor: `Fingerprint` and `EventFeatures` records, and the links
        # of each row that has any.
        self.fingerprints: TypedArray[Any]
        self.features: TypedArray[Any]
        self.links: dict[int, list[str]] = {}

        # Written by the detectors: the latest state of each alert that changed, by alert id.
        self.alerts: dict[str, Alert] = {}

    @cached_property
    def post_rows(self) -> Ints:
        """The int64 indices of the posts."""
        return np.flatnonzero(self.kinds == POST)

    @cached_property
    def rows_by_room(self) -> dict[str, Ints]:
        """The int64 row indices of each room, without those of administrative events."""
        if len(self.room_names) == 1:
            groups = [np.arange(len(self.rooms))]
        else:
            order = self.rooms.argsort(kind="stable")
            ends = np.bincount(self.rooms).cumsum().tolist()
            groups = [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return {room: rows for room, rows in zip(self.room_names, groups, strict=False) if room}

    def list_topics(self) -> list[int | None]:
        """Return `topics`, with None for `NO_TOPIC`."""
        return [None if topic == NO_TOPIC else topic for topic in self.topics.tolist()]

    def get_decision_columns(self) -> tuple[list[Any], ...]:
        """Return a column for each of `DECISION_FIELDS`. Only the rows of posts are meaningful."""
        return self.parents, self.confidences.tolist(), self.conversations, self.list_topics()


def _intern(values: list[str]) -> tuple[list[str], Ints]:
    """Return the distinct `values` in order of appearance, and each value's int32 index in them."""
    names = list(dict.fromkeys(values))
    if len(names) == 1:
        return names, np.zeros(len(values), np.int32)
    indices = dict(zip(names, range(len(names)), strict=True))
    return names, np.fromiter(map(indices.__getitem__, values), np.int32, len(values))
