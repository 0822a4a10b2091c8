"""A running monitor's health, for the store, the metrics and the readiness check."""

import sqlite3
import time
from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streams.store.health import STALL_TIMEOUT_S, SourceHealth, save_source_health

REPORT_INTERVAL_S = 2.0


class HealthReporter(Collector):
    """Reports the health of `sources`, and whether the monitor's main loop has stalled."""

    def __init__(self, sources: Sequence[SourceHealth]) -> None:
        self._sources = sources
        self._last_report_s = 0.0

    def list_errors(self) -> list[str]:
        """Return a message for each disconnected source, and one if the main loop has stalled."""
        error_messages = [
            f"{source.name}: {source.problem}" for source in self._sources if not source.connected
        ]
        if time.time() - self._last_report_s > STALL_TIMEOUT_S:
            error_messages.append("the monitor is not processing events")
        return error_messages

    def write_report_if_due(self, db: sqlite3.Connection) -> None:
        """Write a report to `db` if the last one is at least `REPORT_INTERVAL_S` old."""
        if abs(time.time() - self._last_report_s) >= REPORT_INTERVAL_S:
            self._write_report(db, time.time())

    def write_final_report(self, db: sqlite3.Connection) -> None:
        """Write a report with time 0, which readers of `db` interpret as a stopped monitor."""
        self._write_report(db, 0.0)

    def _write_report(self, db: sqlite3.Connection, time_s: float) -> None:
        self._last_report_s = time_s
        save_source_health(db, time_s, self._sources)

    def collect(self) -> Iterator[Metric]:
        labels = ["source"]
        connected = GaugeMetricFamily(
            "hubbub_source_connected", "1 while a source receives all of its events.", labels=labels
        )
        age = GaugeMetricFamily(
            "hubbub_source_last_event_age_seconds",
            "Time since the source's last event.",
            labels=labels,
        )
        events = CounterMetricFamily("hubbub_source_events", "Events read.", labels=labels)
        rejected = CounterMetricFamily(
            "hubbub_source_rejected_lines", "Lines that could not be read.", labels=labels
        )
        for source in self._sources:
            connected.add_metric([source.name], source.connected)
            events.add_metric([source.name], source.events)
            rejected.add_metric([source.name], source.rejected)
            if (age_s := source.get_last_event_age_s()) is not None:
                age.add_metric([source.name], age_s)
        is_ready = not self.list_errors()
        ready = GaugeMetricFamily(
            "hubbub_ready",
            "1 unless a source is disconnected or the monitor has stalled.",
            is_ready,
        )
        yield from (connected, age, events, rejected, ready)
