"""The timing model: it accumulates each room's gap statistics as posts arrive, using no text."""

from collections.abc import Iterable
from itertools import accumulate

import msgspec
import numpy as np

from models.batch import Batch
from models.core.arrays import Ints
from models.core.results import View
from models.core.state import SectionFormat, StoredState
from models.model import Model
from models.timing.pair_statistics import ERASED_USER, LOOKBACK_POSTS, PairStatistics, PostBuffer
from models.timing.views import build_views

# The buffer is flushed at this size, independently of batch boundaries. Views include the buffer.
BLOCK_POSTS = 2048


class RoomTiming(StoredState):
    """One room's pair statistics, and its buffered posts."""

    # None until the first flush, so that a low-volume room allocates no arrays.
    statistics: PairStatistics | None = msgspec.field(default=None, name="tally")
    # Up to `LOOKBACK_POSTS` counted posts, followed by the posts that `statistics` lacks.
    buffer: PostBuffer = msgspec.field(default_factory=PostBuffer, name="recent")

    def compute_statistics(self) -> PairStatistics:
        """Return the statistics including the buffered posts, without modifying the state."""
        return (self.statistics or PairStatistics()).add_posts(self.buffer)

    def append_posts(self, posts: PostBuffer, start: int, end: int) -> None:
        """Buffer `posts[start:end]`, and flush each time the buffer reaches `BLOCK_POSTS`."""
        while start < end:
            buffer = self.buffer
            stop = min(end, start + BLOCK_POSTS - len(buffer.users))
            buffer.users += posts.users[start:stop]
            buffer.times_s += posts.times_s[start:stop]
            buffer.resolutions_s += posts.resolutions_s[start:stop]
            if len(buffer.users) == BLOCK_POSTS:
                self._flush_buffer()
            start = stop

    def _flush_buffer(self) -> None:
        """Add the buffered posts to `statistics`, and keep only the last `LOOKBACK_POSTS`."""
        self.statistics = self.compute_statistics()
        self.buffer = self.buffer.copy_tail(LOOKBACK_POSTS)


class TimingState(StoredState):
    """The stored state of `TimingModel`."""

    rooms: dict[str, RoomTiming] = {}


class TimingModel(Model[TimingState]):
    """Groups each room's speakers by the gaps between their posts."""

    section = SectionFormat("timing", version=1)

    def __init__(self, community: str) -> None:
        super().__init__(community, TimingState())

    def update(self, batch: Batch) -> None:
        rooms = self.state.rooms
        rows, spans = _group_posts_by_room(batch)
        users = list(map(batch.user_names.__getitem__, batch.users[rows].tolist()))
        posts = PostBuffer(users, batch.times_s[rows].tolist(), batch.resolutions_s[rows].tolist())
        for room, start, end in spans:
            timing = rooms.get(room) or rooms.setdefault(room, RoomTiming())
            timing.append_posts(posts, start, end)

    def forget_user(self, user: str) -> None:
        for timing in self.state.rooms.values():
            # Anonymize the posts, because deleting them would make their neighbours consecutive.
            users = timing.buffer.users
            users[:] = [ERASED_USER if author == user else author for author in users]
            if timing.statistics and user in timing.statistics.speakers:
                timing.statistics = timing.statistics.drop_speaker(user)

    def drop_room(self, room: str) -> None:
        self.state.rooms.pop(room, None)

    def get_room_views(self, room: str) -> Iterable[View]:
        timing = self.state.rooms.get(room)
        if not timing:
            return ()
        return list(build_views(self.community, room, timing.compute_statistics()))


def _group_posts_by_room(batch: Batch) -> tuple[Ints, list[tuple[str, int, int]]]:
    """Return the rows of the posts grouped by room, and each group's (room, start, end) in them.

    The groups are in the order of their first posts, which does not depend on batch boundaries.
    """
    rows, names = batch.post_rows, batch.room_names
    if len(names) == 1 and len(rows):
        return rows, [(names[0], 0, len(rows))]
    rooms = batch.rooms[rows]
    offsets = [0, *accumulate(np.bincount(rooms).tolist())]
    return rows[rooms.argsort(kind="stable")], [
        (names[room], offsets[room], offsets[room + 1]) for room in dict.fromkeys(rooms.tolist())
    ]
