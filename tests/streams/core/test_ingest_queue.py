import queue
import threading

import pytest

from streams.core.batching import BATCH_EVENTS
from streams.core.ingest_queue import MAX_QUEUED_BYTES, MAX_QUEUED_ITEMS, IngestQueue
from streams.core.rejected import RejectedLine
from tests.support.events import make_event


class RecordingRuntime:
    def __init__(self):
        self.batch_sizes = []

    def submit(self, events, wait=True):
        self.batch_sizes.append(len(events))


def test_ingest_queue_limits_batch_bytes():
    ingest_queue, runtime = IngestQueue(), RecordingRuntime()
    commit_future = ingest_queue.put([make_event(1, text="a" * 199_000)] * 50)
    ingest_queue.drain(runtime)
    assert runtime.batch_sizes == [22, 22, 6, 0]
    assert commit_future.done()


def test_ingest_queue_limits_item_count_and_merges_items_into_one_batch():
    ingest_queue, runtime = IngestQueue(), RecordingRuntime()
    for number in range(MAX_QUEUED_ITEMS):
        ingest_queue.put([make_event(number)], block=False)
    with pytest.raises(queue.Full):
        ingest_queue.put([make_event(0)], block=False)
    ingest_queue.submit_next_batch(runtime)
    assert runtime.batch_sizes == [MAX_QUEUED_ITEMS]


def test_ingest_queue_counts_rejected_lines_towards_byte_limit():
    ingest_queue = IngestQueue()
    ingest_queue.put(
        [], [RejectedLine("http", 1, "malformed", "a" * 2**20)] * (MAX_QUEUED_BYTES // 2**20)
    )
    with pytest.raises(queue.Full):
        ingest_queue.put([make_event(1)], block=False)


def test_ingest_queue_unblocks_producer_after_submitting_batch():
    ingest_queue, runtime = IngestQueue(), RecordingRuntime()
    ingest_queue.put([make_event(1, text="a" * 199_000)] * 340)
    with pytest.raises(queue.Full):
        ingest_queue.put([make_event(2)], block=False)
    producer = threading.Thread(target=ingest_queue.put, args=([make_event(2)],))
    producer.start()
    ingest_queue.submit_next_batch(runtime)
    producer.join()
    ingest_queue.drain(runtime)
    assert sum(runtime.batch_sizes) == 341


def test_ingest_queue_acknowledges_backlog_item_only_after_next_submit():
    ingest_queue, runtime = IngestQueue(), RecordingRuntime()
    futures = [ingest_queue.put([make_event(1)] * BATCH_EVENTS) for _ in range(3)]
    states = []
    for _ in futures:
        ingest_queue.submit_next_batch(runtime)
        states.append([future.done() for future in futures])
    assert states == [[False, False, False], [True, False, False], [True, True, True]]
