import threading
from concurrent.futures import Future
from contextlib import contextmanager

import pytest

from streams.sources.base import SourceSink


class FakeIngestQueue:
    """Records all events and rejected lines, including duplicates, and commits them at once."""

    def __init__(self):
        self.events, self.rejected = [], []

    def put(self, events, rejected, block):
        self.events += events
        self.rejected += rejected
        commit_future = Future()
        commit_future.set_result(None)
        return commit_future

    def list_post_texts(self):
        return [event.text for event in self.events if event.kind == "post"]


@pytest.fixture
def ingest_queue():
    return FakeIngestQueue()


@pytest.fixture
def run_source(ingest_queue):
    """Return a context manager that runs a source on a thread, and yields its health."""

    @contextmanager
    def run_in_thread(source):
        sink = SourceSink(source.name, ingest_queue, threading.Event())
        thread = threading.Thread(target=source.run, args=(sink,))
        thread.start()
        try:
            yield sink.health
        finally:
            sink.stop_event.set()
            thread.join()

    return run_in_thread
