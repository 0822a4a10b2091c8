"""The monitor: a batch of events in, results out, with no I/O and no clock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from models.core.events import Event
from models.core.results import Result, View
from streams.monitor.community import (
    DEFAULT_LIMITS,
    STANDALONE,
    Community,
    CommunityLimits,
    MonitorMode,
)
from streams.monitor.settings import MonitorSettings


class Monitor:
    """Routes each event to its `Community`. Communities share no state."""

    def __init__(
        self,
        settings: MonitorSettings,
        limits: CommunityLimits = DEFAULT_LIMITS,
        mode: MonitorMode = STANDALONE,
    ) -> None:
        self._mode = mode
        self._settings = settings
        self._limits = limits
        self.communities: dict[str, Community] = {}

    def open_community(self, name: str, snapshot: bytes | None = None) -> Community:
        """Create and return the community `name`, empty or restored from `snapshot`."""
        self.communities[name] = Community(name, self._settings, snapshot, self._limits, self._mode)
        return self.communities[name]

    def process_events(self, events: Iterable[Event]) -> list[Result]:
        """Return the results of `events`, grouped by community and then in arrival order.

        Every event must have an id. Their own results are `ProcessedEvents`.
        """
        events_by_community: defaultdict[str, list[Event]] = defaultdict(list)
        for event in events:
            events_by_community[event.community].append(event)
        results = []
        for name, community_events in events_by_community.items():
            results += (self.communities.get(name) or self.open_community(name)).process_events(
                community_events
            )
        return results

    def refresh_views(self) -> Iterator[list[View]]:
        """Yield the stale views, one room or user at a time. Batches may run between yields."""
        for community in list(self.communities.values()):
            yield from community.refresh_views()

    def collect_stale_views(self) -> list[View]:
        """Refresh and return all stale views."""
        return [view for views in self.refresh_views() for view in views]
