"""The partitions assigned to a worker: restoring, processing and revoking them."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from kafka import KafkaConsumer

from streams.core.errors import UserError
from streams.runtime.checkpointing import CheckpointLimits
from streams.runtime.kafka.checkpoint_store import (
    CheckpointStore,
    IncompleteBlobError,
    PartitionCheckpoint,
    PartitionPosition,
)
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.partition import PartitionMonitor, WorkerContext
from streams.runtime.kafka.retry import call_with_retry
from streams.runtime.kafka.routing import KafkaRecord
from streams.runtime.kafka.topics import (
    KafkaTopic,
    check_partition_count,
    get_first_offset,
    get_retained_offsets,
    open_topics,
    resolve_resume_offset,
)
from streams.runtime.settings import RuntimeSettings

log = logging.getLogger(__name__)

_SNAPSHOT_FETCH_BYTES = 16 * 2**20
# A consumer's next fetch waits for its previous one, which reached the end of another partition.
_SNAPSHOT_FETCH_WAIT_MS = 10


class RecordRange(NamedTuple):
    """All records in a range of a partition's offsets. Transactions leave some offsets unused."""

    partition: int
    offsets: range
    records: Sequence[KafkaRecord]


class PartitionAssignment:
    """Holds a `PartitionMonitor` for each partition that is assigned to this worker."""

    def __init__(self, cluster: KafkaCluster, context: WorkerContext) -> None:
        self._cluster = cluster
        self._context = context
        self._topics = context.producer.topics
        self._monitors: dict[int, PartitionMonitor] = {}
        # Reads the snapshots of evicted communities. It connects on first use.
        self._snapshot_consumer: KafkaConsumer | None = None

    def get_next_offsets(self) -> dict[int, int]:
        """Return the next offset to read, by partition."""
        return {partition: monitor.next_offset for partition, monitor in self._monitors.items()}

    def get_snapshot_ages_s(self) -> dict[int, float]:
        """Return the age of the oldest unsaved record, by partition."""
        return {
            partition: monitor.get_snapshot_age_s() for partition, monitor in self._monitors.items()
        }

    def assign_partitions(self, partitions: Collection[int]) -> dict[int, int]:
        """Replace the assignment with `partitions`, and return the offset to read each from."""
        start_s = self._context.clock()
        monitors = call_with_retry(lambda: self._build_monitors(partitions))
        if monitors.keys() != self._monitors.keys():
            log.info(
                "Working on partitions %s. Taking over took %.1f s.",
                ", ".join(map(str, monitors)),
                self._context.clock() - start_s,
            )
        # Replaced atomically, since the metrics thread iterates over it.
        self._monitors = monitors
        return self.get_next_offsets()

    def process_range(self, record_range: RecordRange) -> bool:
        """Process the new records in `record_range`, and return whether reading can continue.

        On False the caller must seek to `get_next_offsets`. Either records are missing before the
        range, as when a rebalance drops some, or the partition had to be restored.
        """
        partition, offsets, records = record_range
        monitor = self._monitors.get(partition)
        if monitor is None:
            return True
        start_offset = monitor.next_offset
        if start_offset in offsets:
            new_records = [record for record in records if record.offset >= start_offset]
            try:
                monitor.process_records(new_records, offsets.stop)
            except IncompleteBlobError:
                log.warning("A snapshot is missing. Restoring partition %d.", partition)
                partitions = list(self._monitors)
                self._monitors = {
                    index: self._monitors[index] for index in partitions if index != partition
                }
                self.assign_partitions(partitions)
                return False
        return start_offset >= offsets.start

    def run_due_tasks(self) -> None:
        """Raise if a send has failed, and run each partition's due tasks."""
        self._context.producer.check_pending_sends()
        for monitor in self._monitors.values():
            monitor.run_due_tasks()

    def revoke_partitions(self) -> None:
        """Checkpoint and release every partition, so that its next owner has nothing to replay."""
        monitors, self._monitors = self._monitors, {}
        for monitor in monitors.values():
            monitor.flush_state()
        if self._snapshot_consumer:
            self._snapshot_consumer.close()
            self._snapshot_consumer = None

    def apply_settings(self, settings: RuntimeSettings) -> None:
        """Checkpoint each partition, and restore it under `settings`."""
        partitions = list(self._monitors)
        self.revoke_partitions()
        self._context = self._context._replace(settings=settings)
        if partitions:
            self.assign_partitions(partitions)

    def _read_snapshots(
        self, checkpoint_store: CheckpointStore, communities: Collection[str]
    ) -> Mapping[str, bytes]:
        if self._snapshot_consumer is None:
            self._snapshot_consumer = call_with_retry(
                lambda: self._cluster.create_consumer(fetch_max_wait_ms=_SNAPSHOT_FETCH_WAIT_MS)
            )
        consumer = self._snapshot_consumer
        return call_with_retry(lambda: checkpoint_store.read_snapshots(consumer, communities))

    def _build_monitors(self, partitions: Collection[int]) -> dict[int, PartitionMonitor]:
        """Reuse or restore a monitor for each of `partitions`, at an offset that is retained."""
        topic, settings = open_topics(self._cluster).events, self._cluster.settings
        startup_topic = self._topics.events
        self._check_position(
            PartitionPosition(startup_topic.id, startup_topic.partition_count), topic
        )
        consumer = self._cluster.create_consumer(
            max_partition_fetch_bytes=_SNAPSHOT_FETCH_BYTES,
            fetch_max_wait_ms=_SNAPSHOT_FETCH_WAIT_MS,
        )
        monitors = {}
        with closing(consumer):
            for partition in sorted(partitions):
                monitor = self._monitors.get(partition) or self._restore_monitor(
                    consumer, partition, self._context.get_partition_limits(len(partitions))
                )
                retained_offsets = get_retained_offsets(consumer, topic, partition)
                offset = resolve_resume_offset(
                    topic, partition, monitor.next_offset, retained_offsets, settings
                )
                monitor.advance_offset(offset)
                monitors[partition] = monitor
        return monitors

    def _restore_monitor(
        self, consumer: KafkaConsumer, partition: int, limits: CheckpointLimits
    ) -> PartitionMonitor:
        """Return a monitor at the latest checkpoint of `partition`, or at its initial position."""
        checkpoint_store = CheckpointStore(self._topics.snapshots, partition)
        if checkpoint := checkpoint_store.load_checkpoint(consumer, limits.max_open_communities):
            self._check_position(checkpoint.position, self._topics.events)
        else:
            # If partitions were added to every topic, only an old partition has the old count.
            if first_checkpoint := CheckpointStore(self._topics.snapshots, 0).load_checkpoint(
                consumer
            ):
                self._check_position(first_checkpoint.position, self._topics.events)
            checkpoint = PartitionCheckpoint(self._get_initial_position(consumer, partition), {})
        monitor = PartitionMonitor(
            self._context, partition, checkpoint_store, checkpoint, limits, self._read_snapshots
        )
        # This records the partition count, and deletes the blobs of a crashed or stalled worker.
        monitor.begin_checkpoint()
        return monitor

    def _get_initial_position(self, consumer: KafkaConsumer, partition: int) -> PartitionPosition:
        """Return the position at which `partition` starts when it has no checkpoint.

        If no worker has ever written for it, that is the oldest retained event. Otherwise its state
        was lost, and only a replay from offset 0 rebuilds it.
        """
        topics, offset = self._topics, 0
        output_topics = topics.snapshots, topics.results
        if not any(
            get_retained_offsets(consumer, topic, partition).stop for topic in output_topics
        ):
            offset = get_first_offset(consumer, topics.events, partition)
        return PartitionPosition(topics.events.id, topics.events.partition_count, offset)

    def _check_position(self, position: PartitionPosition, events_topic: KafkaTopic) -> None:
        """Raise `UserError` unless `position` has the id and partition count of `events_topic`."""
        if position.topic_id != events_topic.id:
            raise UserError(
                f"Topic {events_topic.name} was recreated: its id is {events_topic.id}, expected "
                f"{position.topic_id}. The offsets in {self._topics.snapshots.name} are invalid. "
                "To start with empty state, delete that topic too, or set another `prefix` under "
                "[kafka]."
            )
        check_partition_count(events_topic, position.partitions, "the workers' state")
