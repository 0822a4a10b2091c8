"""Runs a Kafka worker process, with its metrics, signals and reloading."""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from aiokafka.errors import InvalidSessionTimeoutError, KafkaError
from prometheus_client import CollectorRegistry

from streams.app.settings import Settings, load_settings
from streams.core.errors import UserError
from streams.core.signals import reload_on_signal, stop_on_signal
from streams.monitor.warmup import warm_up_kernels
from streams.runtime.kafka.assignment import PartitionAssignment
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.faust_transport import FaustApp
from streams.runtime.kafka.library_logs import forward_errors
from streams.runtime.kafka.partition import WorkerContext
from streams.runtime.kafka.producer import open_producer
from streams.runtime.kafka.retry import watch_for_outages
from streams.runtime.kafka.topics import KafkaTopics
from streams.runtime.kafka.worker import FaustWorker
from streams.runtime.metrics import Metrics
from streams.runtime.precompile import precompile_kernels

# Takes the metrics registry and the readiness check, and yields the server's URL.
type OpenMetricsServer = Callable[
    [CollectorRegistry, Callable[[], list[str]]], AbstractContextManager[str]
]

log = logging.getLogger(__name__)


def run_worker(
    cluster: KafkaCluster,
    topics: KafkaTopics,
    settings: Settings,
    settings_path: Path | None,
    open_server: OpenMetricsServer | None,
) -> None:
    """Process events until SIGINT or SIGTERM. SIGHUP reloads the settings from `settings_path`."""
    forward_errors(["aiokafka", "asyncio", "faust", "mode", FaustApp.__module__])
    metrics, in_group_event = Metrics(), threading.Event()
    with ExitStack() as stack:
        reload_requested = stack.enter_context(reload_on_signal())
        outage_event = stack.enter_context(watch_for_outages(cluster))
        if open_server:
            server = open_server(
                metrics.registry, lambda: _list_readiness_errors(outage_event, in_group_event)
            )
            server_url = stack.enter_context(server)
            log.info("Metrics are at %s/metrics.", server_url)
        precompile_kernels()
        warm_up_kernels(settings)
        # Otherwise each full collection blocks processing to traverse the libraries' objects.
        gc.collect()
        gc.freeze()
        stop_event = stack.enter_context(stop_on_signal())
        checkpoint_executor = stack.enter_context(ThreadPoolExecutor(1, "checkpoints"))
        producer = stack.enter_context(open_producer(cluster, topics))
        listeners = [metrics] if open_server else []
        context = WorkerContext(settings, producer, checkpoint_executor, listeners, time.monotonic)
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        assignment = PartitionAssignment(cluster, context)
        worker = FaustWorker(cluster, topics, assignment, metrics.registry, in_group_event)

        def reload_if_requested() -> None:
            if reload_requested.is_set():
                reload_requested.clear()
                _reload_settings(settings_path, cluster, assignment)

        log.info("Joining the consumer group for %s at %s.", topics.events.name, cluster.address)
        try:
            # Faust's tasks end with the process. `asyncio.run` would wait for them.
            loop.run_until_complete(worker.run_until_stopped(stop_event, reload_if_requested))
        except InvalidSessionTimeoutError:
            raise UserError(
                f"Kafka at {cluster.address} refuses `session_timeout_s = "
                f"{cluster.settings.session_timeout_s:g}` under [kafka]. Set a value from the "
                "broker's group.min.session.timeout.ms (6 s by default) to its "
                "group.max.session.timeout.ms."
            ) from None
        except KafkaError as error:
            raise UserError(f"Kafka at {cluster.address} failed: {error}") from None


def _reload_settings(
    path: Path | None, cluster: KafkaCluster, assignment: PartitionAssignment
) -> None:
    """Apply the settings at `path` to `assignment`, or log a warning if they are invalid."""
    try:
        settings = load_settings(path)
    except (UserError, OSError) as error:
        log.warning("The settings were not reloaded: %s", error)
        return
    if settings.kafka != cluster.settings:
        log.warning("Changes under [kafka] apply after a restart.")
    assignment.apply_settings(settings)
    log.info("Reloaded the settings.")


def _list_readiness_errors(
    outage_event: threading.Event, in_group_event: threading.Event
) -> list[str]:
    if outage_event.is_set():
        return ["Kafka is unreachable."]
    return [] if in_group_event.is_set() else ["The worker is joining its group."]
