"""The runtime that publishes events to Kafka workers, and records their results."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from prometheus_client import CollectorRegistry

from streams.core.protocols import ResultListener
from streams.runtime.gauges import ConsumerLagCollector
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.producer import OrderedProducer, open_producer
from streams.runtime.kafka.publisher import EventPublisher
from streams.runtime.kafka.recorder import ResultRecorder
from streams.runtime.kafka.retry import watch_for_outages
from streams.runtime.kafka.topics import open_topics
from streams.runtime.maintenance import StoreMaintenance
from streams.runtime.settings import RuntimeSettings


class KafkaRuntime(EventPublisher):
    """A publisher that also stores the workers' results and maintains the store."""

    def __init__(
        self,
        producer: OrderedProducer,
        recorder: ResultRecorder,
        db: sqlite3.Connection,
        settings: RuntimeSettings,
    ) -> None:
        super().__init__(producer)
        self._recorder = recorder
        self._maintenance = StoreMaintenance(db, settings.store, self.submit)

    def run_due_tasks(self) -> None:
        """Record the available results, and run due maintenance."""
        self._recorder.record_results()
        self._maintenance.run_due_tasks()

    def flush_state(self) -> None:
        """Record the available results, and run all maintenance."""
        self._recorder.record_results()
        self._maintenance.run_final_tasks()


@contextmanager
def open_kafka_runtime(
    db: sqlite3.Connection,
    settings: RuntimeSettings,
    address: str,
    listeners: Sequence[ResultListener] = (),
    registry: CollectorRegistry | None = None,
) -> Iterator[KafkaRuntime]:
    """Yield a runtime on the cluster at `address`, and add its lag gauge to `registry`."""
    cluster = KafkaCluster(address, settings.kafka)
    with cluster.translate_errors():
        topics = open_topics(cluster)
        with (
            open_producer(cluster, topics) as producer,
            closing(cluster.create_consumer()) as consumer,
            watch_for_outages(cluster),
        ):
            recorder = ResultRecorder(db, consumer, topics, settings.kafka, listeners)
            if registry:
                registry.register(ConsumerLagCollector(recorder.get_lags))
            runtime = KafkaRuntime(producer, recorder, db, settings)
            yield runtime
            runtime.flush_state()
