"""Runs the monitor on one partition of the events topic.

Commit order: results are sent as they are produced. A checkpoint is copied between two batches,
and published once every record sent before the copy is acknowledged. The partition's next owner
replays the log from that checkpoint, and sends the same results again.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

from models.core.processed_events import expand_results
from models.core.results import Alert, Result
from streams.core.protocols import ResultListener
from streams.core.serialization import encode_results
from streams.monitor.monitor import Monitor
from streams.monitor.scheduling import Clock, ViewScheduler
from streams.runtime.checkpointing import (
    DEFAULT_CHECKPOINT_LIMITS,
    CheckpointLimits,
    CheckpointPolicy,
)
from streams.runtime.kafka.checkpoint_store import (
    CheckpointStore,
    CommunitySnapshot,
    PartitionCheckpoint,
    PartitionPosition,
)
from streams.runtime.kafka.producer import OrderedProducer, SendFuture
from streams.runtime.kafka.routing import EventRouter, KafkaRecord
from streams.runtime.kafka.topics import (
    FORWARDED_HEADER,
    POSITION_HEADER,
    REPLAY_HEADER,
    SNAPSHOT_SEGMENT_S,
    encode_community_key,
)
from streams.runtime.settings import RuntimeSettings

# An idle partition is checkpointed too, which closes the segment that holds its replaced snapshots.
_IDLE_CHECKPOINT_INTERVAL_S = 1.5 * SNAPSHOT_SEGMENT_S


class WorkerContext(NamedTuple):
    """The dependencies that all partitions of a worker share."""

    settings: RuntimeSettings
    producer: OrderedProducer
    checkpoint_executor: Executor
    listeners: Sequence[ResultListener]
    clock: Clock
    # For the whole worker. See `get_partition_limits`.
    limits: CheckpointLimits = DEFAULT_CHECKPOINT_LIMITS

    def get_partition_limits(self, partition_count: int) -> CheckpointLimits:
        """Return the limits for each of `partition_count` partitions, which get equal shares."""
        community_count = max(1, self.limits.max_open_communities // partition_count)
        return self.limits._replace(
            idle_interval_s=_IDLE_CHECKPOINT_INTERVAL_S,
            max_open_communities=community_count,
            max_evicted_snapshots=community_count,
        )


class PartitionMonitor:
    """Processes one partition's records, and publishes its results and checkpoints."""

    def __init__(
        self,
        context: WorkerContext,
        partition: int,
        checkpoint_store: CheckpointStore,
        checkpoint: PartitionCheckpoint,
        limits: CheckpointLimits,
        read_snapshots: Callable[[CheckpointStore, Collection[str]], Mapping[str, bytes]],
    ) -> None:
        """Resume from `checkpoint`. `read_snapshots` fetches snapshots from `checkpoint_store`."""
        self.next_offset = checkpoint.position.next_offset
        self._context = context
        self._producer = context.producer
        self._topics = context.producer.topics
        self._partition = partition
        self._checkpoint_store = checkpoint_store
        self._read_snapshots = read_snapshots
        self._monitor = Monitor(context.settings)
        self._policy = CheckpointPolicy(
            self._monitor, self._restore_communities, context.clock, limits
        )
        for name, snapshot in checkpoint.snapshots.items():
            if snapshot is not None:
                self._policy.open_community(name, snapshot)
        self._router = EventRouter(
            self._topics.events, partition, dict(checkpoint.position.last_origins)
        )
        self._view_scheduler = ViewScheduler(self._monitor, context.clock)
        # By destination partition.
        self._last_forward_futures: dict[int, SendFuture] = {}
        # The communities with a snapshot in the last checkpoint, which may still be in progress.
        self._saved_communities = set(checkpoint.snapshots)
        # The offset of the last record of each community that has unsaved changes.
        self._last_offsets: dict[str, int] = {}
        self._checkpoint_future: Future[None] | None = None

    def process_records(self, records: Sequence[KafkaRecord], next_offset: int) -> None:
        """Process `records`, which span the offsets from `self.next_offset` to `next_offset`."""
        routed = self._router.route_records(records, self._policy.limits.max_open_communities)
        self.advance_offset(next_offset)
        self._last_offsets |= routed.last_offsets
        # Marked in advance, so that a community evicted before its own batch stays in memory.
        self._policy.mark_changed(routed.last_offsets)
        for partition, lines in routed.misrouted_lines.items():
            self._forward_lines(partition, b"".join(lines))
        if routed.rejected_lines:
            self._producer.send_rejected_lines(routed.rejected_lines)
            for listener in self._context.listeners:
                listener.on_rejected(routed.rejected_lines)
        for batch in routed.batches:
            results = self._policy.process_events(batch.events)
            self._publish_results(results, batch.next_offset, is_replay=batch.is_replay)
        if self._policy.list_urgent_communities():
            self.begin_checkpoint()

    def advance_offset(self, next_offset: int) -> None:
        """Set the read position to `next_offset`, which the next checkpoint saves."""
        if next_offset > self.next_offset:
            self._policy.mark_position_changed()
        self.next_offset = next_offset

    def get_snapshot_age_s(self) -> float:
        """Return the age of the oldest record that no stored checkpoint covers, or 0."""
        return self._policy.get_snapshot_age_s()

    def run_due_tasks(self) -> None:
        """Publish the due views, and begin a checkpoint if one is due and none is in progress."""
        self._publish_results(self._view_scheduler.refresh_due_views(), self.next_offset)
        if self._checkpoint_future and self._checkpoint_future.done():
            self._wait_for_checkpoint()
        if not self._checkpoint_future and self._policy.is_checkpoint_due():
            self.begin_checkpoint()

    def flush_state(self) -> None:
        """Checkpoint any unsaved changes, and wait until they are stored."""
        if self._policy.has_unsaved_changes():
            self.begin_checkpoint()
        self._wait_for_checkpoint()

    def begin_checkpoint(self) -> None:
        """Copy all unsaved state and store it in the background. Only the copy blocks."""
        self._wait_for_checkpoint()
        content = self._policy.begin_checkpoint(self._policy.list_unsaved_communities())
        self._publish_results(content.views, self.next_offset)
        topic, last_origins = self._topics.events, dict(self._router.last_origins)
        position = PartitionPosition(
            topic.id, topic.partition_count, self.next_offset, last_origins
        )
        snapshots = {
            name: CommunitySnapshot(self._last_offsets.pop(name), state)
            for name, state in content.snapshots
        }
        self._saved_communities.update(snapshots)
        self._checkpoint_future = self._context.checkpoint_executor.submit(
            self._save_checkpoint, self._producer.list_pending_futures(), position, snapshots
        )

    def _wait_for_checkpoint(self) -> None:
        if self._checkpoint_future:
            self._checkpoint_future.result()
            self._checkpoint_future = None
            self._policy.end_checkpoint()

    def _restore_communities(self, names: Sequence[str]) -> None:
        """Open those of `names` that have a snapshot in the last checkpoint."""
        if saved_names := [name for name in names if name in self._saved_communities]:
            self._wait_for_checkpoint()
            for name, snapshot in self._read_snapshots(self._checkpoint_store, saved_names).items():
                self._policy.open_community(name, snapshot)

    def _save_checkpoint(
        self,
        output_futures: list[SendFuture],
        position: PartitionPosition,
        snapshots: dict[str, CommunitySnapshot],
    ) -> None:
        """Wait for `output_futures`, then store the checkpoint. It runs in the executor."""
        for future in output_futures:
            future.get()
        producer = self._producer.clone_for_thread()
        self._checkpoint_store.save_checkpoint(producer, position, snapshots)

    def _forward_lines(self, partition: int, lines: bytes) -> None:
        """Send the misrouted `lines` to `partition` of the events topic, one record at a time."""
        topic, headers = self._topics.events, [(FORWARDED_HEADER, b"")]
        for value in self._producer.pack_lines(topic, lines, headers=headers):
            # If this record were stored and the previous one failed, the receiver would drop the
            # previous one as a duplicate when it is sent again.
            if partition in self._last_forward_futures:
                self._last_forward_futures[partition].get()
            future = self._producer.send_record(topic, partition, value, headers=headers)
            self._last_forward_futures[partition] = future

    def _publish_results(
        self, results: Sequence[Result], position: int, *, is_replay: bool = False
    ) -> None:
        """Send `results`, which reflect the events topic up to the offset `position`."""
        if not results:
            return
        replay_headers = [(REPLAY_HEADER, b"")] if is_replay else []
        headers = [(POSITION_HEADER, b"%d" % position), *replay_headers]
        lines = encode_results(expand_results(results))
        self._producer.send_lines(self._topics.results, self._partition, lines, headers=headers)
        for alert in [result for result in results if type(result) is Alert]:
            topic, key = self._topics.alerts, encode_community_key(alert.community)
            partition, line = topic.get_partition(alert.community), encode_results([alert])
            self._producer.send_lines(topic, partition, line, key, replay_headers)
        for listener in self._context.listeners:
            listener.on_results(results)
