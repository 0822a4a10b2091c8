"""The checkpoint policy of both runtimes: what to save, when, and which communities stay open.

A runtime supplies only the storage. It passes events through `process_events`, asks what is urgent
or due, and stores what `begin_checkpoint` returns.

An evicted community is a snapshot: in memory until a checkpoint includes it, and then only in
storage. It reopens with its next event, so results do not depend on eviction.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from models.core.events import Event
from models.core.lru import evict_oldest
from models.core.results import Result, View
from streams.monitor.community import Community
from streams.monitor.monitor import Monitor
from streams.monitor.scheduling import Clock


class CheckpointLimits(NamedTuple):
    # A checkpoint is due this long after the oldest unsaved change.
    interval_s: float = 30.0
    # With no unsaved change, one is due this long after the previous checkpoint.
    idle_interval_s: float = math.inf
    # Beyond this count, the least recently used communities are evicted.
    max_open_communities: int = 2_000
    # Beyond this count, the unsaved snapshots of evicted communities are urgent.
    max_evicted_snapshots: int = 0


DEFAULT_CHECKPOINT_LIMITS = CheckpointLimits()


class CheckpointContent(NamedTuple):
    # Store these no later than `snapshots`: a restored community has no stale views to refresh.
    views: list[View]
    # `(community, snapshot)` pairs, serialized on demand. Consume them before any further event.
    snapshots: Iterator[tuple[str, bytes]]


class CheckpointPolicy:
    """Tracks the unsaved changes and the open communities of one monitor."""

    def __init__(
        self,
        monitor: Monitor,
        restore_communities: Callable[[Sequence[str]], None],
        clock: Clock,
        limits: CheckpointLimits = DEFAULT_CHECKPOINT_LIMITS,
    ) -> None:
        """`restore_communities` calls `open_community` for each given name that storage has."""
        self.limits = limits
        self._monitor = monitor
        self._restore_communities = restore_communities
        self._clock = clock
        # The open communities, the least recently used first.
        self._usage_order: dict[str, None] = {}
        # The snapshots of the evicted communities that have unsaved changes.
        self._evicted_snapshots: dict[str, bytes] = {}
        self._communities_with_forget: dict[str, None] = {}
        # The time of each community's first unsaved change, in ascending order.
        self._unsaved_since_s: dict[str, float] = {}
        self._position_unsaved_since_s: float | None = None
        # The time of the oldest change in the checkpoint that is being stored.
        self._saving_since_s: float | None = None
        self._last_checkpoint_s = clock()

    def open_community(self, name: str, snapshot: bytes | None = None) -> Community:
        """Open community `name` from `snapshot`, or with empty state if that is None."""
        community = self._monitor.open_community(name, snapshot)
        self._usage_order[name] = None
        return community

    def process_events(self, events: Sequence[Event]) -> list[Result]:
        """Run the monitor on `events`, reopening and evicting communities as needed.

        Return the results, followed by the stale views of the evicted communities.
        """
        names = {event.community: None for event in events}
        self.reopen_communities(names)
        for name in names:
            self._usage_order.pop(name, None)
            self._usage_order[name] = None
        self.mark_changed(names)
        self._communities_with_forget |= {
            event.community: None for event in events if event.kind == "forget"
        }
        results = self._monitor.process_events(events)
        results += self._evict_idle_communities()
        return results

    def mark_changed(self, names: Iterable[str]) -> None:
        """Record that the communities in `names` differ from their stored snapshots."""
        now_s = self._clock()
        for name in names:
            self._unsaved_since_s.setdefault(name, now_s)

    def mark_position_changed(self) -> None:
        """Record that the log position has advanced, which the next checkpoint saves."""
        if self._position_unsaved_since_s is None:
            self._position_unsaved_since_s = self._clock()

    def has_unsaved_changes(self) -> bool:
        return self._get_oldest_change_s() is not None

    def list_unsaved_communities(self, max_count: int | None = None) -> list[str]:
        """Return up to `max_count` communities with unsaved changes, the oldest change first."""
        return list(islice(self._unsaved_since_s, max_count))

    def list_urgent_communities(self) -> list[str]:
        """Return the communities to save immediately.

        After a `forget`, the stored snapshot still holds the user's data, and the erased event
        may not be replayable from the log. Evicted snapshots are urgent to bound memory.
        """
        names = dict(self._communities_with_forget)
        if len(self._evicted_snapshots) > self.limits.max_evicted_snapshots:
            names |= dict.fromkeys(self._evicted_snapshots)
        return list(names)

    def is_checkpoint_due(self) -> bool:
        """Return whether `limits.interval_s` or `limits.idle_interval_s` has elapsed."""
        oldest_change_s = self._get_oldest_change_s()
        if oldest_change_s is None:
            return self._clock() >= self._last_checkpoint_s + self.limits.idle_interval_s
        return self._clock() >= oldest_change_s + self.limits.interval_s

    def begin_checkpoint(self, names: Sequence[str]) -> CheckpointContent:
        """Return what to store for `names`, which must be communities with unsaved changes.

        Call `end_checkpoint` once it is stored, and before the next `begin_checkpoint`.
        """
        self._saving_since_s = _get_earliest(
            self._position_unsaved_since_s, *(self._unsaved_since_s[name] for name in names)
        )
        self._position_unsaved_since_s = None
        self._last_checkpoint_s = self._clock()
        views = []
        for name in names:
            del self._unsaved_since_s[name]
            self._communities_with_forget.pop(name, None)
            if community := self._monitor.communities.get(name):
                views += community.collect_stale_views()
        return CheckpointContent(views, ((name, self._take_snapshot(name)) for name in names))

    def end_checkpoint(self) -> None:
        """Record that the content from the last `begin_checkpoint` is stored."""
        self._saving_since_s = None

    def get_snapshot_age_s(self) -> float:
        """Return the age of the oldest change that is not yet stored, or 0. It is thread-safe."""
        oldest_change_s = _get_earliest(
            *list(self._unsaved_since_s.values()),
            self._position_unsaved_since_s,
            self._saving_since_s,
        )
        return 0.0 if oldest_change_s is None else self._clock() - oldest_change_s

    def _get_oldest_change_s(self) -> float | None:
        """Return the time of the oldest change that no checkpoint includes."""
        community_change_s = next(iter(self._unsaved_since_s.values()), None)
        return _get_earliest(community_change_s, self._position_unsaved_since_s)

    def reopen_communities(self, names: Iterable[str]) -> None:
        """Open each closed community in `names` from its evicted snapshot or from storage."""
        missing_names = []
        for name in names:
            if name in self._evicted_snapshots:
                self.open_community(name, self._evicted_snapshots.pop(name))
            elif name not in self._monitor.communities:
                missing_names.append(name)
        if missing_names:
            self._restore_communities(missing_names)

    def _evict_idle_communities(self) -> list[View]:
        """Enforce `limits.max_open_communities`, and return the evicted ones' stale views."""
        views = []
        for name in evict_oldest(self._usage_order, self.limits.max_open_communities):
            community = self._monitor.communities.pop(name)
            views += community.collect_stale_views()
            if name in self._unsaved_since_s:
                self._evicted_snapshots[name] = community.create_snapshot()
        return views

    def _take_snapshot(self, name: str) -> bytes:
        if name in self._evicted_snapshots:
            return self._evicted_snapshots.pop(name)
        return self._monitor.communities[name].create_snapshot()


def _get_earliest(*times_s: float | None) -> float | None:
    return min((time_s for time_s in times_s if time_s is not None), default=None)
