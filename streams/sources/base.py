"""The protocol of a live source, the context that it is built from, and the sink it writes to."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple, Protocol

from models.core.events import Event
from streams.core.errors import Hint
from streams.core.ingest_queue import IngestQueue
from streams.core.rejected import RejectedLine
from streams.readers.options import ReadOptions
from streams.sources.settings import SourceSettings
from streams.store.health import SourceHealth

HTTP_SOURCE_NAME = "http"

log = logging.getLogger(__name__)


class SourceContext(NamedTuple):
    """What a source is built from, besides its address."""

    options: ReadOptions
    settings: SourceSettings
    data_directory: Path


class SourceSink:
    """Passes one source's events to the ingest queue, and tracks that source's health."""

    def __init__(self, name: str, ingest_queue: IngestQueue, stop_event: threading.Event) -> None:
        self.health = SourceHealth(name)
        self.stop_event = stop_event
        self._ingest_queue = ingest_queue

    def put(
        self, events: Sequence[Event], rejected: Sequence[RejectedLine] = (), *, block: bool = True
    ) -> Future[None]:
        """Enqueue `events` and `rejected`, and return a future that is done once they are durable.

        If the queue is full, wait for capacity, or raise `queue.Full` if `block` is False.
        """
        commit_future = self._ingest_queue.put(events, rejected, block=block)
        self.health.events += len(events)
        self.health.rejected += len(rejected)
        if events:
            self.health.last_event_s = time.time()
        return commit_future

    def report_status(self, error_message: str | None, hint: Hint | None = None) -> None:
        """Record `error_message` as the reason why the source misses events, or None if healthy.

        Only a change of status is logged, together with `hint`.
        """
        if error_message != self.health.problem:
            self.health.connected, self.health.problem = error_message is None, error_message
            level = logging.WARNING if error_message else logging.INFO
            status = error_message or "connected"
            log.log(level, "%s: %s", self.health.name, status, extra={"hint": hint})


class Source(Protocol):
    @property
    def name(self) -> str:
        """The display name and metric label, which must contain no secret."""

    def run(self, sink: SourceSink) -> None:
        """Put events into `sink` until `sink.stop_event` is set. Each source has its own thread."""


def create_http_sink(ingest_queue: IngestQueue, stop_event: threading.Event) -> SourceSink:
    """Return the sink for events posted over HTTP, which is always reported as connected."""
    sink = SourceSink(HTTP_SOURCE_NAME, ingest_queue, stop_event)
    sink.health.connected, sink.health.problem = True, None
    return sink
