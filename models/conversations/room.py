"""One room's state, and the loop that passes its events to the compiled pipeline."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from models.batch import Batch
from models.conversations.candidates import make_window
from models.conversations.dtypes import NO_PARTICIPANT, RING_SIZE, WINDOW_SIZE, Post, Window
from models.conversations.event_encoding import EventChunk
from models.conversations.history import PostHistory
from models.conversations.participants import ParticipantTable
from models.conversations.pipeline import Buffers, link_posts
from models.conversations.weights import Weights
from models.conversations.word_overlap import build_word_index
from models.core.arrays import Bools, grow_array
from models.core.state import StoredState

_MIN_POST_CAPACITY = 4
# The fields of `Post` that hold a participant index.
_PARTICIPANT_FIELDS = ("author", "addressee", "second_addressee", "last_addressee")
# The fields of `Post` that are derived from its author's name or from its text.
_PERSONAL_DATA_FIELDS = (
    "name_prefix",
    "name_bigrams",
    "word_count",
    "stems",
    "text_vector",
    "context_vector",
    "parent_encoding",
)


class RoomLimits(NamedTuple):
    """The sizes at which a room's tables evict their oldest quarter."""

    max_participants: int = 20_000
    max_history_posts: int = 24_000


DEFAULT_LIMITS = RoomLimits()


class RoomState(StoredState, dict=True):
    """The conversation model's state for one room.

    `_windows` and `_posts` are views of `stored_window` and `stored_posts` that have the Python
    field names. The posts array grows to `RING_SIZE`, and is a ring buffer from then on.
    """

    participants: ParticipantTable = msgspec.field(default_factory=ParticipantTable, name="roster")
    history: PostHistory = msgspec.field(default_factory=PostHistory)
    stored_window: np.ndarray = msgspec.field(default_factory=make_window, name="window")
    stored_posts: np.ndarray = msgspec.field(
        default_factory=lambda: Post.make_array(_MIN_POST_CAPACITY), name="posts"
    )

    def __post_init__(self) -> None:
        self._windows = Window.view_array(self.stored_window)
        self.stored_window = Window.view_stored(self.stored_window)
        self._set_posts(self.stored_posts)

    @property
    def post_count(self) -> int:
        """The number of posts that the room has ever had."""
        return int(self._windows["post_count"][0])

    def get_window_columns(self, *field_names: str) -> list[np.ndarray]:
        """Return a copy of each field of `Post` in `field_names` for the window, newest first."""
        last_number = self.post_count - 1
        indices = np.arange(last_number, max(last_number - WINDOW_SIZE, -1), -1) % RING_SIZE
        return [self._posts[field_name][indices] for field_name in field_names]

    def link_events(
        self,
        batch: Batch,
        rows: Sequence[int],
        weights: Weights,
        buffers: Buffers,
        limits: RoomLimits = DEFAULT_LIMITS,
    ) -> None:
        """Process the events at `rows` of `batch`, and write their posts' links into `batch`.

        A chunk ends at the event that fills a table, so eviction does not depend on batch
        boundaries. `buffers` is from `allocate_buffers(batch)`.
        """
        participants, history = self.participants, self.history
        max_participants, max_posts = limits
        columns = (
            batch.times_s, batch.resolutions_s, batch.confidences, batch.mention_counts,
            batch.is_name,
        )  # fmt: skip
        while rows:
            chunk_rows = rows[: max_posts - len(history.ids)]
            chunk = EventChunk(batch, chunk_rows, participants, history, max_participants)
            rows = rows[chunk.row_count :]
            if len(self._posts) < min(len(history.ids), RING_SIZE):
                self._grow_posts(len(history.ids))
            room_arrays = (
                participants.records, participants.name_table, self._windows, self._posts,
                self._word_index,
            )  # fmt: skip
            link_posts(
                chunk.to_arrays(), batch.text.arrays, columns, room_arrays, weights.vocabulary,
                weights.quantized_network, buffers,
            )  # fmt: skip
            distances = buffers[-1][: len(chunk.post_rows)].tolist()
            history.record_links(batch, chunk.post_rows, distances, chunk.platform_links)
            history.evict_if_full(max_posts)
            if len(participants.identities) >= max_participants:
                self._retain_participants(participants.select_recent(max_participants))
            elif participants.is_full(max_participants):
                participants.rebuild_name_table()

    def forget_user(self, user: str) -> None:
        """Remove each participant with the name `user`, and erase their posts' personal data."""
        self.history.forget_user(user)
        identities = self.participants.identities
        is_retained = np.array([user not in entry.list_names() for entry in identities], np.bool_)
        if not is_retained.all():
            self._retain_participants(is_retained)
            is_forgotten = self._posts["author"] == NO_PARTICIPANT
            for field_name in _PERSONAL_DATA_FIELDS:
                self._posts[field_name][is_forgotten] = 0
            self._rebuild_word_index()

    def _grow_posts(self, post_count: int) -> None:
        """Grow the posts array to hold `post_count`: to a power of two, or to `RING_SIZE`."""
        self._set_posts(grow_array(self._posts, min(1 << (post_count - 1).bit_length(), RING_SIZE)))

    def _set_posts(self, posts: np.ndarray) -> None:
        self._posts, self.stored_posts = Post.view_array(posts), Post.view_stored(posts)
        self._rebuild_word_index()

    def _rebuild_word_index(self) -> None:
        self._word_index = build_word_index(self._posts, self.post_count)

    def _retain_participants(self, is_retained: Bools) -> None:
        """Keep the participants in `is_retained`, and remap the indices in the posts and window."""
        new_indices = self.participants.retain_participants(is_retained)
        posts = self._posts[: self.post_count]
        for field_name in _PARTICIPANT_FIELDS:
            posts[field_name] = new_indices[posts[field_name]]
        for field_name in ("authors", "addressees"):
            self._windows[field_name] = new_indices[self._windows[field_name]]
