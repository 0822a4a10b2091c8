"""Passes events from the threads of live sources to the thread that runs the monitor."""

import queue
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from models.core.events import Event
from streams.core.batching import (
    BATCH_EVENTS,
    MAX_BATCH_BYTES,
    TICK_S,
    estimate_event_bytes,
    split_batches,
)
from streams.core.protocols import Runtime
from streams.core.rejected import RejectedLine

MAX_QUEUED_ITEMS = 256
MAX_QUEUED_BYTES = 64 * 2**20
# The approximate memory of an event or a rejected line, without its text.
_OVERHEAD_BYTES = 400
# Smaller than a replay's batch, since senders wait for it.
_BATCH_EVENTS = 2_000


class _QueueItem(NamedTuple):
    events: Sequence[Event]
    rejected: Sequence[RejectedLine]
    commit_future: Future[None]
    byte_count: int


class IngestQueue:
    """A thread-safe queue of events and rejected lines, bounded by item count and by bytes."""

    def __init__(self) -> None:
        self._items: deque[_QueueItem] = deque()
        self._queued_bytes = 0
        self._condition = threading.Condition()
        # Submitted without waiting, and durable after the next call of `Runtime.submit`.
        self._uncommitted_items: list[_QueueItem] = []

    def put(
        self, events: Sequence[Event], rejected: Sequence[RejectedLine] = (), *, block: bool = True
    ) -> Future[None]:
        """Enqueue `events` and `rejected`, and return a future that completes on their commit.

        If the queue is full, wait if `block` is true, and otherwise raise `queue.Full`.
        """
        commit_future: Future[None] = Future()
        # A running future cannot be cancelled, so a client's disconnect withdraws nothing.
        commit_future.set_running_or_notify_cancel()
        byte_count = (
            sum(map(estimate_event_bytes, events))
            + sum(len(rejected_line.line) for rejected_line in rejected)
            + _OVERHEAD_BYTES * (len(events) + len(rejected))
        )
        with self._condition:
            if not self._condition.wait_for(self._has_capacity, None if block else 0):
                raise queue.Full
            self._items.append(_QueueItem(events, rejected, commit_future, byte_count))
            self._queued_bytes += byte_count
            self._condition.notify_all()
        return commit_future

    def submit_next_batch(self, runtime: Runtime) -> None:
        """Submit the next batch to `runtime`. Wait up to `TICK_S` if the queue is empty."""
        items = self._dequeue_batch(TICK_S)
        # With a backlog, this batch is processed while the previous one is written.
        self._submit_items(runtime, items, wait=not self._items)

    def drain(self, runtime: Runtime) -> None:
        """Submit the queued items to `runtime`. It returns even if sources keep adding more."""
        for _ in range(len(self._items)):
            self._submit_items(runtime, self._dequeue_batch(0), wait=False)
        self._submit_items(runtime, [], wait=True)

    def _has_capacity(self) -> bool:
        return len(self._items) < MAX_QUEUED_ITEMS and self._queued_bytes < MAX_QUEUED_BYTES

    def _dequeue_batch(self, timeout_s: float) -> list[_QueueItem]:
        """Remove and return queued items up to the batch limits, so that they share one commit."""
        items = []
        event_count = byte_count = 0
        with self._condition:
            self._condition.wait_for(lambda: self._items, timeout_s)
            while self._items and event_count < _BATCH_EVENTS and byte_count < MAX_BATCH_BYTES:
                items.append(item := self._items.popleft())
                event_count += len(item.events)
                byte_count += item.byte_count
            self._queued_bytes -= byte_count
            self._condition.notify_all()
        return items

    def _submit_items(self, runtime: Runtime, items: list[_QueueItem], *, wait: bool) -> None:
        if not items and not self._uncommitted_items:
            return
        events = (event for item in items for event in item.events)
        for batch in list(split_batches(events, estimate_event_bytes, BATCH_EVENTS)) or [[]]:
            runtime.submit(batch, wait=wait)
        if rejected := [line for item in items for line in item.rejected]:
            runtime.reject(rejected)
        committed_items, self._uncommitted_items = (
            ([*self._uncommitted_items, *items], []) if wait else (self._uncommitted_items, items)
        )
        for item in committed_items:
            item.commit_future.set_result(None)
