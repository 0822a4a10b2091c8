"""A Faust worker: one agent passes records to the monitors of the assigned partitions."""

import asyncio
import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any

from faust import StreamT
from faust.types import TP
from prometheus_client import CollectorRegistry

from streams.core.batching import TICK_S
from streams.runtime.gauges import ConsumerLagCollector, SnapshotAgeCollector
from streams.runtime.kafka.assignment import PartitionAssignment, RecordRange
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.faust_transport import FaustApp
from streams.runtime.kafka.topics import KafkaTopics


class FaustWorker:
    """Runs a `PartitionAssignment` on Faust's main loop, so that the monitors need no lock."""

    def __init__(
        self,
        cluster: KafkaCluster,
        topics: KafkaTopics,
        assignment: PartitionAssignment,
        registry: CollectorRegistry,
        in_group_event: threading.Event,
    ) -> None:
        self._topic_name = topics.events.name
        self._assignment = assignment
        self._in_group_event = in_group_event
        self._is_running = True
        self._first_error: BaseException | None = None
        self._app = FaustApp(cluster, self._assign_partitions)
        # Faust creates its components on first use, on the calling thread's loop. That must not
        # be the metrics thread.
        self._end_offsets = self._app.monitor.tp_end_offsets
        registry.register(ConsumerLagCollector(self._get_lags))
        registry.register(SnapshotAgeCollector(assignment.get_snapshot_ages_s))

    async def run_until_stopped(
        self, stop_event: threading.Event, reload_if_requested: Callable[[], None]
    ) -> None:
        """Process records until `stop_event` is set, then checkpoint. Raise the first error."""
        app = self._app
        app.agent(app.topic(self._topic_name, acks=False), name="monitor")(self._process_ranges)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_partitions_assigned.connect(self._on_assigned)
        start_task = asyncio.create_task(app.start())
        try:
            while not stop_event.is_set():
                await asyncio.sleep(TICK_S)
                self._call_guarded(self._assignment.run_due_tasks)
                self._call_guarded(reload_if_requested)
                if start_task.done():
                    start_task.result()
                if error := self._first_error or app.get_group_error() or app.crash_reason:
                    raise error
            self._assignment.revoke_partitions()
        finally:
            self._is_running = False
            await app.leave_group()

    async def _process_ranges(self, record_ranges: StreamT[RecordRange]) -> None:
        async for record_range in record_ranges:
            if self._call_guarded(self._assignment.process_range, record_range) is False:
                offset = self._assignment.get_next_offsets()[record_range.partition]
                await self._app.consumer.seek_wait(
                    {TP(self._topic_name, record_range.partition): offset}
                )

    def _assign_partitions(self, partitions: Collection[int]) -> Mapping[int, int]:
        return self._call_guarded(self._assignment.assign_partitions, partitions) or {}

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        self._in_group_event.clear()
        self._call_guarded(self._assignment.revoke_partitions)

    async def _on_assigned(self, *_: Any, **__: Any) -> None:
        self._in_group_event.set()

    def _get_lags(self) -> dict[tuple[str, int], int]:
        topic = self._topic_name
        return {
            (topic, partition): (self._end_offsets.get(TP(topic, partition)) or 0) - offset
            for partition, offset in self._assignment.get_next_offsets().items()
        }

    def _call_guarded[Value](
        self, operation: Callable[..., Value], *arguments: object
    ) -> Value | None:
        """Return `operation(*arguments)`, or None if it or an earlier operation has failed.

        Faust would skip the failed message and continue. Here the first error stops all processing:
        a monitor may be in the middle of a batch, so its state must not be saved.
        """
        if self._is_running:
            try:
                return operation(*arguments)
            except Exception as error:
                self._is_running, self._first_error = False, error
        return None
