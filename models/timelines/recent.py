"""The timeline model: each active user's recent post counts by day, room and topic."""

from collections.abc import Iterator
from itertools import count

import msgspec

from models.batch import POST, RENAME, Batch
from models.core.durations import DAY_S
from models.core.lru import GenerationalLru, evict_oldest, put_newest
from models.core.redactions import Redactions
from models.core.results import View
from models.core.state import SectionFormat, StoredState
from models.model import Model
from models.timelines.aliases import are_similar_names, is_placeholder
from models.timelines.view import BucketKey, RecentTimeline, aggregate_by_day

MAX_USERS = 10_000
MAX_BUCKETS_PER_USER = 256
MAX_RENAMES = 2_000


class TimelineState(StoredState):
    """The stored state of `TimelineModel`."""

    # Each user's post count per bucket. Buckets are in order of their first post.
    users: GenerationalLru[dict[BucketKey, int]] = msgspec.field(default_factory=GenerationalLru)
    # Maps an old name to the name that its timeline was moved to.
    new_names: dict[str, str] = {}


class TimelineModel(Model[TimelineState]):
    """Counts posts per user and bucket, and moves the counts when a user is renamed."""

    section = SectionFormat("timelines", version=2)

    def __init__(
        self, community: str, *, max_users: int | None = None, max_buckets: int | None = None
    ) -> None:
        """Create an empty model. The limits default to `MAX_USERS` and `MAX_BUCKETS_PER_USER`."""
        super().__init__(community, TimelineState())
        self._max_users = MAX_USERS if max_users is None else max_users
        self._max_buckets = MAX_BUCKETS_PER_USER if max_buckets is None else max_buckets

    def update(self, batch: Batch) -> None:
        users, active_users = self.state.users, self.state.users.active
        max_buckets = self._max_buckets
        buckets = zip(
            (batch.times_s // DAY_S).astype(int).tolist(),
            map(batch.room_names.__getitem__, batch.rooms.tolist()),
            batch.list_topics(),
            strict=True,
        )
        authors = map(batch.user_names.__getitem__, batch.users.tolist())
        for row, kind, user, bucket in zip(count(), batch.kinds.tobytes(), authors, buckets):
            if kind == POST:
                counts = active_users.get(user) or users.get_or_create(user, dict)
                counts[bucket] = counts.get(bucket, 0) + 1
                if len(counts) > max_buckets:
                    evict_oldest(counts, max_buckets)
            elif kind == RENAME and (new_name := batch.events[row].target):
                self._move_timeline(user, new_name)

    def enforce_limits(self) -> None:
        self.state.users.enforce_limits(self._max_users)

    def forget_user(self, user: str) -> None:
        """Delete the timeline of `user`, and of each later name that their counts moved to."""
        new_names = self.state.new_names
        name: str | None = user
        while name is not None:
            self.state.users.pop(name)
            name = new_names.pop(name, None)
        self.state.new_names = {
            old_name: new_name for old_name, new_name in new_names.items() if new_name != user
        }

    def redact(self, redactions: Redactions) -> None:
        for timelines in (self.state.users.active, self.state.users.idle):
            for user, cells in timelines.items():
                timelines[user] = {
                    (day, redactions.redact_room(room), topic): post_count
                    for (day, room, topic), post_count in cells.items()
                }

    def drop_room(self, room: str) -> None:
        """Do nothing: the buckets of `room` are stored per user, and evicted with age."""

    def get_user_views(self, user: str) -> Iterator[View]:
        """Yield the timeline of `user` and, after a rename, that of their new name."""
        new_name = self.state.new_names.get(user)
        if new_name is not None or user in self.state.users:
            yield self._build_view(user)
        if new_name is not None and new_name in self.state.users:
            yield self._build_view(new_name)

    def _build_view(self, user: str) -> RecentTimeline:
        counts = self.state.users.get(user) or {}
        return RecentTimeline(self.community, user, aggregate_by_day(counts.items()))

    def _move_timeline(self, old_name: str, new_name: str) -> None:
        """Merge the timeline of `old_name` into that of `new_name`.

        Do nothing if the names may belong to different people, because a merge cannot be undone.
        """
        users = self.state.users
        if old_name not in users or is_placeholder(old_name) or is_placeholder(new_name):
            return
        if new_name in users and not are_similar_names(old_name, new_name):
            return
        old_counts, counts = users.pop(old_name) or {}, users.get_or_create(new_name, dict)
        for bucket, post_count in old_counts.items():
            counts[bucket] = counts.get(bucket, 0) + post_count
        evict_oldest(counts, self._max_buckets)
        self.state.new_names.pop(new_name, None)
        put_newest(self.state.new_names, old_name, new_name, MAX_RENAMES)
