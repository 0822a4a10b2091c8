"""Encodes a chunk of one room's events as the arrays that `pipeline.link_posts` takes."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from models.batch import Batch
from models.conversations.dtypes import (
    JOIN_EVENT,
    LEAVE_EVENT,
    NO_PARTICIPANT,
    NO_REPLY_LINK,
    OUTSIDE_WINDOW,
    POST_EVENT,
    RENAME_EVENT,
    EventMetadata,
)
from models.conversations.history import PlatformLinks, PostHistory
from models.conversations.participants import ParticipantTable, PendingNames
from models.conversations.pipeline import EventArrays
from models.core.events import Event

_EVENT_KINDS = {
    "post": POST_EVENT,
    "join": JOIN_EVENT,
    "leave": LEAVE_EVENT,
    "rename": RENAME_EVENT,
}
# The last four fields of `EventMetadata`, for an event without a thread, reply link or mention.
_NO_PLATFORM_FIELDS = 0, NO_REPLY_LINK, NO_PARTICIPANT, NO_PARTICIPANT


class EventChunk:
    """The events at `rows` of `batch`, up to the one that fills `participants`.

    The constructor registers their users in `participants` and appends their posts to `history`.
    `row_count` is the number of `rows` that it consumed.
    """

    def __init__(
        self,
        batch: Batch,
        rows: Sequence[int],
        participants: ParticipantTable,
        history: PostHistory,
        max_participants: int,
    ) -> None:
        self._batch, self._participants, self._history = batch, participants, history
        self._max_participants = max_participants
        self.row_count = len(rows)
        self.post_rows: list[int] = []
        self.platform_links: dict[int, PlatformLinks] = {}  # by row
        self._rows: list[int] = []
        self._participant_indices: list[int] = []
        self._metadata: list[int] = []  # the fields of each `EventMetadata`, concatenated
        self._pending_names = PendingNames()
        self._encode_events(rows)
        participants.allocate_records()

    def to_arrays(self) -> EventArrays:
        """Return the chunk as the `events` argument of `link_posts`."""
        metadata = EventMetadata.view_array(np.array(self._metadata, np.int64))
        rows = np.array(self._rows, np.int64)
        participant_indices = np.array(self._participant_indices, np.int64)
        return rows, participant_indices, metadata, self._pending_names.to_arrays()

    def _encode_events(self, rows: Sequence[int]) -> None:
        """Encode the events at `rows`, and stop after one that fills the participant table."""
        events, participants = self._batch.events, self._participants
        indices, identities = participants.indices, participants.identities
        encoded_rows, participant_indices = self._rows, self._participant_indices
        post_rows, post_ids, post_users = self.post_rows, self._history.ids, self._history.users
        for row in rows:
            event = events[row]
            participant_index, is_post = indices.get(event.user), event.kind == "post"
            is_full = False
            if (
                participant_index is None
                or not is_post
                or event.thread
                or event.reply_to
                or event.mentions
                or (event.name and event.name != identities[participant_index].display_name)
            ):
                if event.kind not in _EVENT_KINDS:
                    continue
                participant_index, is_full = self._encode_metadata(row, event, participant_index)
            encoded_rows.append(row)
            participant_indices.append(participant_index)
            if is_post:
                post_rows.append(row)
                post_ids.append(event.id)
                post_users.append(event.user)
            if is_full:
                self.row_count = rows.index(row) + 1
                return

    def _encode_metadata(
        self, row: int, event: Event, participant_index: int | None
    ) -> tuple[int, bool]:
        """Append the `EventMetadata` of `event`, and register its user and any new name.

        Return the user's participant index, and whether this filled the participant table.
        """
        kind, participants, is_full = _EVENT_KINDS[event.kind], self._participants, False
        has_links = kind == POST_EVENT and (event.thread or event.reply_to or event.mentions)
        fields = self._encode_platform_fields(row, event) if has_links else _NO_PLATFORM_FIELDS
        if (
            participant_index is None
            or kind == RENAME_EVENT
            or event.name != participants.identities[participant_index].display_name
        ):
            participant_index = participants.register_user(event, self._pending_names)
            is_full = participants.is_full(self._max_participants)
        self._metadata += row, kind, len(self._pending_names.names), *fields
        return participant_index, is_full

    def _encode_platform_fields(self, row: int, post: Event) -> tuple[int, int, int, int]:
        """Return the thread hash, the reply distance and the two addressees of `post`.

        Also record its `platform_links`, and its mention count at `row` of the batch.
        """
        thread_hash, reply_distance, addressee, second_addressee = _NO_PLATFORM_FIELDS
        history, indices = self._history, self._participants.indices
        reply_to = post.reply_to if post.reply_to != post.id else None
        parent_index = history.find_index(reply_to)
        if reply_to or post.thread:
            root_index = history.find_index(post.thread)
            links = PlatformLinks(reply_to, parent_index, post.thread, root_index)
            self.platform_links[row] = links
        if reply_to:
            distance = OUTSIDE_WINDOW if parent_index is None else len(history.ids) - parent_index
            reply_distance = min(distance, OUTSIDE_WINDOW)
        if post.thread:
            thread_hash = crc32(post.thread.encode(errors="replace")) >> 1 or 1
        if mentioned := post.mentions and [user for user in post.mentions if user != post.user]:
            known_indices = [indices[user] for user in mentioned if user in indices]
            addressee, second_addressee = [*known_indices, NO_PARTICIPANT, NO_PARTICIPANT][:2]
            self._batch.mention_counts[row] = len(set(mentioned))
        return thread_hash, reply_distance, addressee, second_addressee
