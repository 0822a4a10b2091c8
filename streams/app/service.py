"""Runs the live service: the runtime on the calling thread, sources and HTTP on their own."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from prometheus_client import CollectorRegistry

from streams.analyses.console import CONSOLE_ANALYSES
from streams.analyses.scheduler import run_scheduler
from streams.app.reloading import Reloadable, reload_settings
from streams.app.settings import Settings
from streams.core.ingest_queue import IngestQueue
from streams.core.protocols import ResultListener
from streams.core.signals import reload_on_signal, stop_on_signal
from streams.delivery.dispatcher import deliver_alerts
from streams.runtime.factory import get_runtime_sections, open_runtime
from streams.runtime.health import HealthReporter
from streams.runtime.metrics import Metrics
from streams.runtime.store_metrics import StoreMetrics
from streams.sources.base import Source, SourceSink, create_http_sink
from streams.sources.log_tail import LogTailSource
from streams.store.database import open_store_exclusive

# Takes the metrics, the readiness check and the sink for posted events. It yields the server's URL.
type OpenConsoleServer = Callable[
    [CollectorRegistry, Callable[[], list[str]], SourceSink], AbstractContextManager[str]
]

log = logging.getLogger(__name__)

# How long a shutdown waits for the sources to enqueue the events that they have read.
_SOURCE_SHUTDOWN_TIMEOUT_S = 2.0


def _log_console_url(url: str) -> None:
    log.info("The console is at %s, with metrics at /metrics. Ctrl-C stops.", url)


def run_service(
    data_directory: Path,
    settings: Settings,
    read_settings: Callable[[], Settings],
    open_server: OpenConsoleServer,
    kafka_address: str | None,
    sources: Sequence[Source] = (),
    listeners: Sequence[ResultListener] = (),
    *,
    on_listening: Callable[[str], None] = _log_console_url,
) -> None:
    """Process `sources` into the store in `data_directory` until a stop signal.

    The runtime is embedded unless `kafka_address` is given, and passes its results to `listeners`.
    `on_listening` receives the server's URL. SIGHUP replaces `settings` with `read_settings()`.
    """
    # Kafka and followed logs may contain old events, whose alerts must not be delivered.
    has_history = kafka_address is not None or any(
        isinstance(source, LogTailSource) for source in sources
    )
    with (
        stop_on_signal() as stop,
        reload_on_signal() as reload_requested,
        open_store_exclusive(data_directory) as db,
    ):
        metrics, event_queue = Metrics(), IngestQueue()
        sinks = [SourceSink(source.name, event_queue, stop) for source in sources]
        http_sink = create_http_sink(event_queue, stop)
        health = HealthReporter([sink.health for sink in (*sinks, http_sink)])
        metrics.registry.register(health)

        @contextmanager
        def open_delivery_with_metrics(settings: Settings) -> Iterator[None]:
            with (
                metrics.open_registry() as registry,
                deliver_alerts(db, data_directory, settings.notify, skip_history=has_history),
            ):
                registry.register(StoreMetrics(data_directory, settings.notify))
                yield

        notifier = Reloadable(open_delivery_with_metrics, settings, ["notify"])
        runtime = Reloadable(
            partial(open_runtime, db, kafka=kafka_address, metrics=metrics, listeners=listeners),
            settings,
            get_runtime_sections(kafka_address),
        )
        scheduler = Reloadable(
            partial(run_scheduler, data_directory, analyses=CONSOLE_ANALYSES), settings
        )
        with (
            notifier,
            runtime,
            scheduler,
            open_server(metrics.registry, health.list_errors, http_sink) as url,
        ):
            health.write_report_if_due(db)
            on_listening(url)
            threads = list(map(_start_source_thread, sources, sinks, strict=True))
            while not stop.is_set():
                if reload_requested.is_set():
                    reload_requested.clear()
                    settings = reload_settings(
                        settings, read_settings, [notifier, runtime, scheduler]
                    )
                event_queue.submit_next_batch(runtime.value)
                runtime.value.run_due_tasks()
                health.write_report_if_due(db)
            deadline_s = time.monotonic() + _SOURCE_SHUTDOWN_TIMEOUT_S
            while any(thread.is_alive() for thread in threads) and time.monotonic() < deadline_s:
                event_queue.submit_next_batch(runtime.value)
            event_queue.drain(runtime.value)
            health.write_final_report(db)


def _start_source_thread(source: Source, sink: SourceSink) -> threading.Thread:
    """Run `source` into `sink` on a new daemon thread, and return the thread."""

    def run_source() -> None:
        try:
            source.run(sink)
        except Exception as error:
            # The other sources keep running, and this one's health reports the failure.
            log.exception("%s failed.", source.name)
            sink.report_status(f"failed: {error}")

    thread = threading.Thread(target=run_source, name=source.name, daemon=True)
    thread.start()
    return thread
