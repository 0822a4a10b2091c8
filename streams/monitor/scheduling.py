"""Schedules view refreshes. Both runtimes poll between batches, and supply the clock."""

from collections.abc import Callable, Iterator

from models.core.results import View
from streams.monitor.monitor import Monitor

VIEW_INTERVAL_S = 3.0
# The longest that refreshing views may delay the next batch.
VIEW_TIME_SLICE_S = 0.02

# Returns a monotonic time in seconds.
type Clock = Callable[[], float]


class ViewScheduler:
    """Starts a pass over the stale views every `interval_s`, and runs it in time slices."""

    def __init__(self, monitor: Monitor, clock: Clock, interval_s: float = VIEW_INTERVAL_S) -> None:
        self._interval_s = interval_s
        self._monitor = monitor
        self._clock = clock
        self._current_pass: Iterator[list[View]] = iter(())
        self._next_pass_s = clock() + interval_s

    def refresh_due_views(self) -> list[View]:
        """Continue the current pass for up to `VIEW_TIME_SLICE_S`, and return its new views."""
        deadline_s = self._clock() + VIEW_TIME_SLICE_S
        views: list[View] = []
        for refreshed_views in self._current_pass:
            views += refreshed_views
            if self._clock() >= deadline_s:
                return views
        if self._clock() >= self._next_pass_s:
            self._next_pass_s = self._clock() + self._interval_s
            self._current_pass = self._monitor.refresh_views()
        return views
