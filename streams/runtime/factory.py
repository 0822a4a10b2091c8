"""Opens the embedded or the Kafka runtime, without importing the other."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from streams.core.protocols import ResultListener, Runtime
from streams.runtime.gauges import SnapshotAgeCollector
from streams.runtime.metrics import Metrics
from streams.runtime.settings import RuntimeSettings
lazy from streams.monitor.warmup import warm_up_kernels
lazy from streams.runtime.embedded import open_embedded_runtime
lazy from streams.runtime.kafka.runtime import open_kafka_runtime
lazy from streams.runtime.precompile import precompile_kernels


def get_runtime_sections(kafka: str | None) -> tuple[str, ...]:
    """Return the reloadable settings sections that the runtime reads. Workers have their own."""
    return ("store",) if kafka else ("store", "alerts", "probation", "rules")


@contextmanager
def open_runtime(
    db: sqlite3.Connection,
    settings: RuntimeSettings,
    kafka: str | None,
    metrics: Metrics,
    listeners: Sequence[ResultListener],
) -> Iterator[Runtime]:
    """Yield the Kafka runtime for the brokers in `kafka`, or the embedded one if it is None.

    `metrics` and `listeners` receive the runtime's results.
    """
    listeners = [metrics, *listeners]
    with metrics.open_registry() as registry:
        if kafka:
            with open_kafka_runtime(db, settings, kafka, listeners, registry) as kafka_runtime:
                yield kafka_runtime
        else:
            precompile_kernels()
            warm_up_kernels(settings)
            with open_embedded_runtime(db, settings, listeners) as embedded_runtime:
                registry.register(
                    SnapshotAgeCollector(lambda: {0: embedded_runtime.get_snapshot_age_s()})
                )
                yield embedded_runtime
