"""A worker that a test drives without Faust, and functions that publish and read its records."""

from concurrent.futures import ThreadPoolExecutor

import cramjam
import msgspec

from streams.runtime.checkpointing import DEFAULT_CHECKPOINT_LIMITS
from streams.runtime.kafka.assignment import PartitionAssignment, RecordRange
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.partition import WorkerContext
from streams.runtime.kafka.producer import open_producer
from streams.runtime.kafka.publisher import open_publisher
from streams.runtime.kafka.runtime import open_kafka_runtime
from streams.runtime.kafka.topics import open_topics
from tests.streams.runtime.kafka.samples import (
    load_results,
    record_all_results,
)


class ManualWorker:
    """A worker without Faust, whose clock and steps the test controls."""

    def __init__(self, pipeline, stack, limits, **kafka_overrides):
        kafka_settings = msgspec.structs.replace(pipeline.settings.kafka, **kafka_overrides)
        cluster = KafkaCluster(pipeline.address, kafka_settings)
        self.producer = stack.enter_context(open_producer(cluster, open_topics(cluster)))
        self.executor = stack.enter_context(ThreadPoolExecutor(1))
        self.now_s = 0.0
        context = WorkerContext(
            pipeline.settings, self.producer, self.executor, [], lambda: self.now_s, limits
        )
        self.assignment = PartitionAssignment(cluster, context)
        self._pipeline = pipeline

    def process_records(self, partition=0, stop_index=None):
        records = self._pipeline.read_records(self._pipeline.topics.events, partition)[:stop_index]
        offsets = range(records[0].offset, records[-1].offset + 1)
        assert self.assignment.process_range(RecordRange(partition, offsets, records))
        self.producer.flush()

    def run_checkpoint(self):
        for _ in range(2):
            self.wait_for_checkpoint()
            self.assignment.run_due_tasks()
            self.now_s += DEFAULT_CHECKPOINT_LIMITS.interval_s
        self.wait_for_checkpoint()

    def wait_for_checkpoint(self):
        self.executor.submit(int).result()


def publish_batches(pipeline, *batches, **options):
    with open_publisher(pipeline.address, pipeline.settings.kafka, **options) as publisher:
        for batch in batches:
            publisher.submit(batch)


def record_and_load_results(pipeline, db, listeners=()):
    with open_kafka_runtime(db, pipeline.settings, pipeline.address, listeners) as runtime:
        record_all_results(pipeline, runtime, db)
    return load_results(db)


def read_live_chunks(pipeline):
    """Return the snapshot chunks that compaction retains, by key."""
    values = {
        record.key: record.value for record in pipeline.read_records(pipeline.topics.snapshots)
    }
    return {key: value for key, value in values.items() if value is not None}


def read_live_snapshots(pipeline):
    return bytes(cramjam.zstd.decompress(b"".join(read_live_chunks(pipeline).values())))
