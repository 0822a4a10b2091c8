"""Every private hook into Faust and aiokafka, which is why both are pinned.

Faust spends over 100 µs on each message, and resumes from the group's committed offsets. Here a
message is a `RecordRange`, one fetch's records from one partition, and reading resumes at the
worker's checkpoints. Offsets are still committed, but only so that Kafka's tools show the lag.
"""

import asyncio
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, cast
from weakref import WeakKeyDictionary

import faust
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError
from faust.app import BootStrategy as FaustBootStrategy
from faust.transport.drivers import aiokafka as faust_aiokafka
from faust.types import TP, ConsumerMessage
from mode.threads import WorkerThread

from streams.runtime.kafka.assignment import RecordRange
from streams.runtime.kafka.cluster import KafkaCluster

# Assigns the given partitions of the events topic, and returns the offset to read each from.
type AssignPartitions = Callable[[Collection[int]], Mapping[int, int]]

# Saving and loading state, or a late compile, must not get a worker removed from its group.
_REBALANCE_TIMEOUT_S = 300
_LEAVE_TIMEOUT_S = 5
# A worker learns of a rebalance from a heartbeat.
_MAX_HEARTBEAT_MS = 1_000
_MIN_HEARTBEATS_PER_SESSION = 5
# In a backlog, each model then works on thousands of events while its tables are in the cache.
_FETCH_BYTES = 2**20
# A busy partition's next fetch can be blocked by one that waits on idle partitions.
_FETCH_WAIT_MS = 100
_METADATA_AGE_MS = 5_000
_COMMIT_INTERVAL_MS = 2_000
_MAX_QUEUED_RANGES = 2


class FaustApp(faust.App):
    """A Faust app with no web server, producer or files, whose messages are `RecordRange`s."""

    class BootStrategy(FaustBootStrategy):
        enable_kafka_producer = False

    def __init__(self, cluster: KafkaCluster, assign_partitions: AssignPartitions) -> None:
        super().__init__(
            f"{cluster.settings.prefix}.workers",
            loop=asyncio.get_event_loop(),
            web_enabled=False,
            # The JSON codec would let a sender choose a class to instantiate.
            key_serializer="raw",
            value_serializer="raw",
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_buffer_maxsize=_MAX_QUEUED_RANGES,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            broker_request_timeout=_REBALANCE_TIMEOUT_S,
        )
        self.cluster = cluster
        self.assign_partitions = assign_partitions

    async def leave_group(self) -> None:
        """Leave the consumer group, so that other workers need not wait for the session timeout.

        Wait at most `_LEAVE_TIMEOUT_S`. This replaces `stop`, which can deadlock in a rebalance.
        """
        thread = cast(_RangeConsumer, self.consumer)._thread
        if thread._consumer:
            stop_future = asyncio.run_coroutine_threadsafe(
                thread._consumer.stop(), thread.thread_loop
            )
            await asyncio.wait([asyncio.wrap_future(stop_future)], timeout=_LEAVE_TIMEOUT_S)

    def get_group_error(self) -> BaseException | None:
        """Return the error that stopped aiokafka's group coordinator, if any.

        aiokafka raises it from `getmany`, which Faust bypasses, so the worker would wait forever.
        """
        consumer = cast(_RangeConsumer, self.consumer)._thread._consumer
        if consumer is None or consumer._coordinator is None:
            return None
        task = consumer._coordinator._coordination_task
        error = task.exception() if task.done() else consumer._coordinator._pending_exception
        return cast(BaseException | None, error)

    def _new_transport(self) -> _RangeTransport:
        return _RangeTransport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Do nothing: only Faust tables need directories."""


class _DaemonThread(WorkerThread):
    def start(self) -> None:
        self.daemon = True
        super().start()


class _ConsumerThread(faust_aiokafka.AIOKafkaConsumerThread):
    """Fetches records and sends heartbeats, even while the monitor blocks the main thread."""

    Worker = _DaemonThread

    def __post_init__(self) -> None:
        super().__post_init__()
        # The start of each partition's next range. The keys are aiokafka's partition states, which
        # a rebalance replaces, so nothing is delivered between a rebalance and the next seek.
        self._range_start_offsets: WeakKeyDictionary[Any, int] = WeakKeyDictionary()

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        cluster = cast(FaustApp, self.app).cluster
        session_timeout_ms = int(cluster.settings.session_timeout_s * 1000)
        return AIOKafkaConsumer(
            **cluster.client_options,
            client_id=cluster.settings.prefix,
            group_id=self.app.conf.id,
            session_timeout_ms=session_timeout_ms,
            heartbeat_interval_ms=min(
                _MAX_HEARTBEAT_MS, session_timeout_ms // _MIN_HEARTBEATS_PER_SESSION
            ),
            rebalance_timeout_ms=_REBALANCE_TIMEOUT_S * 1000,
            auto_offset_reset="none",
            auto_commit_interval_ms=_COMMIT_INTERVAL_MS,
            isolation_level="read_committed",
            max_partition_fetch_bytes=_FETCH_BYTES,
            fetch_max_wait_ms=_FETCH_WAIT_MS,
            metadata_max_age_ms=_METADATA_AGE_MS,
        )

    async def _seek_wait(self, consumer: AIOKafkaConsumer, partitions: Mapping[TP, int]) -> None:
        for tp, state in _get_partition_states(consumer).items():
            if tp in partitions:
                consumer.seek(tp, partitions[tp])
                self._range_start_offsets[state] = partitions[tp]

    async def _fetch_records(
        self,
        consumer: AIOKafkaConsumer,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Mapping[TP, list[RecordRange]]:
        """Fetch, and return one `RecordRange` for each partition whose position has advanced."""
        fetched_records = await super()._fetch_records(
            consumer, active_partitions, timeout, max_records
        )
        record_ranges = {}
        for tp, state in _get_partition_states(consumer).items():
            start_offset = self._range_start_offsets.get(state)
            if start_offset is not None and start_offset < state.position:
                record_ranges[tp] = [
                    RecordRange(
                        tp.partition,
                        range(start_offset, state.position),
                        fetched_records.get(tp, []),
                    )
                ]
                self._range_start_offsets[state] = state.position
        return record_ranges


class _RangeConsumer(faust_aiokafka.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Seek to the offsets from `assign_partitions`, instead of the group's committed ones."""
        assigned_partitions = self.assignment()
        offsets = cast(FaustApp, self.app).assign_partitions(
            [tp.partition for tp in assigned_partitions]
        )
        await self.seek_wait(
            {tp: offsets[tp.partition] for tp in assigned_partitions if tp.partition in offsets}
        )
        return {}

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        try:
            return await super()._getmany(active_partitions, timeout)
        except NoOffsetForPartitionError, OffsetOutOfRangeError:
            # `assign_partitions` checks each offset against those that the broker retains.
            await self.seek_to_committed()
            return {}

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        # Faust drops a message whose offset is below the previous one's. The worker checks the
        # range's offsets instead.
        offset = sys.maxsize
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            *tp, offset, 0.0, 0, None, None, record, None, 0, 0, tp, generation_id=generation
        )

    def on_buffer_full(self, tp: TP) -> None:
        """Do nothing: a full queue already blocks fetching, and pausing would idle for a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Do nothing: Faust's watchdog expects Faust's own commits, and misfires without them."""


class _RangeTransport(faust_aiokafka.Transport):
    Consumer = _RangeConsumer


def _get_partition_states(consumer: AIOKafkaConsumer) -> dict[TP, Any]:
    subscription = consumer._subscription
    return {tp: subscription._assigned_state(tp) for tp in consumer.assignment()}
