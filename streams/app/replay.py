"""Feeds logs or simulated events to a runtime, either embedded or on Kafka."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from models.core.events import Event
from models.core.processed_events import ProcessedEvents
from models.core.results import Alert, Result
from streams.app.log_input import LogInput
from streams.app.settings import Settings
from streams.core.batching import iter_batches
from streams.core.protocols import Runtime
from streams.core.rejected import RejectCallback, RejectedLine
from streams.core.signals import stop_on_signal
from streams.queries.export import export_results
from streams.store.database import open_store, open_store_exclusive
from streams.store.stored_lines import StoredLines
lazy from streams.delivery.dispatcher import deliver_alerts
lazy from streams.monitor.scheduling import VIEW_INTERVAL_S
lazy from streams.runtime.embedded import open_embedded_runtime
lazy from streams.runtime.kafka.publisher import open_publisher

# Takes the number of events read so far, and the fraction of the input if its size is known.
type ProgressCallback = Callable[[int, float | None], None]


@dataclass
class ReplaySummary:
    """The counts of one replay. As the runtime's `Listener`, it counts the stored results."""

    event_count: int = 0
    # False if a signal stopped the replay before the end of the input.
    is_complete: bool = False
    elapsed_s: float = 0.0
    rejected_count: int = 0
    non_post_count: int = 0
    # Both are keyed by (community, room).
    post_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    conversation_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Keyed by (community, alert id), so that an updated alert counts once.
    alert_kinds: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def duplicate_count(self) -> int:
        """The number of events read that the store already had."""
        return max(0, self.event_count - self.post_counts.total() - self.non_post_count)

    def count_alerts_by_kind(self) -> Counter[str]:
        return Counter(self.alert_kinds.values())

    def on_results(self, results: Sequence[Result]) -> None:
        for result in results:
            if isinstance(result, ProcessedEvents):
                self._count_events(result)
            elif isinstance(result, Alert):
                self.alert_kinds[result.community, result.id] = result.kind

    def _count_events(self, processed: ProcessedEvents) -> None:
        for (room, kind), count in processed.count_events().items():
            if kind == "post":
                self.post_counts[processed.community, room] += count
            else:
                self.non_post_count += count
        for room, count in processed.count_conversation_starts().items():
            self.conversation_counts[processed.community, room] += count

    def on_rejected(self, lines: Sequence[RejectedLine]) -> None:
        self.rejected_count += len(lines)


class LogReplay:
    """One pass over `log_input`, at `speed` times real time, or unpaced if `speed` is None.

    `on_reject` receives each unreadable line. `open_progress()` is entered for the duration of the
    reading, and its callback is called after each batch.
    """

    def __init__(
        self,
        log_input: LogInput,
        settings: Settings,
        *,
        speed: float | None,
        on_reject: RejectCallback,
        open_progress: Callable[[], AbstractContextManager[ProgressCallback]],
    ) -> None:
        self._settings = settings
        self._speed = speed
        self._on_reject = on_reject
        self._open_progress = open_progress
        self._timezone = log_input.read_options.timezone
        self._pending_rejected: list[RejectedLine] = []
        self._logs = log_input.open_logs(settings, self._buffer_rejected_line)

    def publish_to_kafka(self, kafka_address: str, data_directory: Path) -> ReplaySummary:
        """Publish the events at `kafka_address`. Only `event_count` and `is_complete` are set.

        If `data_directory` has the recorder's store, that identifies the lines published earlier.
        """
        summary = ReplaySummary()
        has_store = (data_directory / "store.sqlite").exists()
        with (
            open_store(data_directory) if has_store else nullcontext() as db,
            open_publisher(kafka_address, self._settings.kafka, is_replay=True) as publisher,
        ):
            self._feed_runtime(publisher, StoredLines(db, self._timezone) if db else None, summary)
        return summary

    @contextmanager
    def process_embedded(
        self, data_directory: Path, export_directory: Path | None, *, notify: bool
    ) -> Iterator[ReplaySummary]:
        """Process the events into the store in `data_directory`, and yield the summary.

        The results are first exported to `export_directory`, if it is given. With `notify`, alerts
        are delivered, and leaving the context without an exception waits for pending deliveries.
        """
        summary, settings = ReplaySummary(), self._settings
        # An unpaced replay refreshes a community's views only with its snapshots.
        view_interval_s = VIEW_INTERVAL_S if self._speed else math.inf
        with (
            open_store_exclusive(data_directory) as db,
            deliver_alerts(db, data_directory, settings.notify, flush=True)
            if notify
            else nullcontext(),
        ):
            # This line imports the models, which `elapsed_s` excludes.
            runtime_context = open_embedded_runtime(db, settings, [summary], view_interval_s)
            start_s = time.monotonic()
            with runtime_context as runtime:
                self._feed_runtime(runtime, StoredLines(db, self._timezone), summary)
            summary.elapsed_s = time.monotonic() - start_s
            if export_directory:
                export_results(db, export_directory)
            yield summary

    def _feed_runtime(
        self, runtime: Runtime, stored_lines: StoredLines | None, summary: ReplaySummary
    ) -> None:
        """Submit the events to `runtime` until a stop signal, and count them in `summary`."""
        with self._open_progress() as on_progress, stop_on_signal() as stop:
            for batch in iter_batches(self._logs.read_events(stored_lines), self._speed, stop):
                runtime.submit(batch, wait=bool(self._speed))
                self._flush_rejected_lines(runtime)
                runtime.run_due_tasks()
                summary.event_count += len(batch)
                on_progress(summary.event_count, self._logs.get_progress())
            runtime.submit([])
            self._flush_rejected_lines(runtime)
        summary.is_complete = not stop.is_set()

    def _buffer_rejected_line(self, line: RejectedLine) -> None:
        self._on_reject(line)
        self._pending_rejected.append(line)

    def _flush_rejected_lines(self, runtime: Runtime) -> None:
        lines, self._pending_rejected = self._pending_rejected, []
        runtime.reject(lines)


def feed_events(
    events: Iterable[Event], speed: float | None, submit_batch: Callable[[Sequence[Event]], None]
) -> int:
    """Pass `events` to `submit_batch` at `speed` until a stop signal, and return their count."""
    event_count = 0
    with stop_on_signal() as stop:
        for batch in iter_batches(events, speed, stop):
            submit_batch(batch)
            event_count += len(batch)
    return event_count


def publish_events(
    events: Iterable[Event], speed: float | None, kafka_address: str, settings: Settings
) -> int:
    """Publish `events` as live traffic at `kafka_address`, and return their count."""
    with open_publisher(kafka_address, settings.kafka) as publisher:
        return feed_events(events, speed, publisher.submit)
