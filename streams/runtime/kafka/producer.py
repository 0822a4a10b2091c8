"""Sends records to Kafka in order, and tracks those that are not yet acknowledged."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol

import msgspec
from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError
from kafka.producer.future import RecordMetadata

from streams.core.rejected import RejectedLine
from streams.runtime.kafka.cluster import OUTAGE_TIMEOUT_S, KafkaCluster
from streams.runtime.kafka.topics import KafkaTopic, KafkaTopics

log = logging.getLogger(__name__)

type Headers = Sequence[tuple[str, bytes]]

_TARGET_RECORD_BYTES = 256 * 2**10
# Kafka's overhead for a record that is alone in its batch, and for each of its headers.
_FRAMING_BYTES = 90
_HEADER_FRAMING_BYTES = 4
_MAX_UNACKNOWLEDGED_BYTES = 16 * 2**20
_EXCERPT_CHARACTERS = 1_000


class SendFuture(Protocol):
    is_done: bool

    def get(self) -> RecordMetadata:
        """Wait until the broker acknowledges the record, and raise if the send fails."""


class OrderedProducer:
    """Tracks the sends of one thread. Several instances can share a `KafkaProducer`."""

    def __init__(self, client: KafkaProducer, topics: KafkaTopics) -> None:
        self.topics = topics
        self._client = client
        self._pending_sends: deque[tuple[SendFuture, int]] = deque()
        self._pending_bytes = 0

    def clone_for_thread(self) -> OrderedProducer:
        """Return a producer for another thread, with the same client and no pending sends."""
        return OrderedProducer(self._client, self.topics)

    def send_record(
        self,
        topic: KafkaTopic,
        partition: int,
        value: bytes | None,
        key: bytes | None = None,
        headers: Headers = (),
    ) -> SendFuture:
        """Send one record. Block while more than `_MAX_UNACKNOWLEDGED_BYTES` are pending."""
        future: SendFuture = self._client.send(topic.name, value, key, list(headers), partition)
        byte_count = len(value or b"")
        self._pending_sends.append((future, byte_count))
        self._pending_bytes += byte_count
        self.check_pending_sends()
        return future

    def send_lines(
        self,
        topic: KafkaTopic,
        partition: int,
        lines: bytes,
        key: bytes | None = None,
        headers: Headers = (),
    ) -> None:
        """Send the newline-terminated `lines` in as many records as they need."""
        for value in self.pack_lines(topic, lines, key, headers):
            self.send_record(topic, partition, value, key, headers)

    def pack_lines(
        self, topic: KafkaTopic, lines: bytes, key: bytes | None = None, headers: Headers = ()
    ) -> Iterator[bytes]:
        """Split `lines` into record values that fit `topic`, and reject any line that cannot."""
        max_value_bytes = get_max_value_bytes(topic, key, headers)
        for value in split_at_newlines(lines, min(max_value_bytes, _TARGET_RECORD_BYTES)):
            if len(value) <= max_value_bytes:
                yield value
                continue
            cause = (
                f"{len(value):,} bytes exceed the record size limit of {topic.name} "
                f"(max.message.bytes is {topic.max_record_bytes:,})"
            )
            log.warning("Sending a line to %s: %s.", self.topics.rejected.name, cause)
            self.send_rejected_lines(
                [RejectedLine(topic.name, 0, cause, value.decode().rstrip("\n"))]
            )

    def send_rejected_lines(self, lines: Sequence[RejectedLine]) -> None:
        """Send `lines` to the rejected topic, truncating any that exceeds its record size."""
        topic = self.topics.rejected
        max_value_bytes = get_max_value_bytes(topic)
        encoded = b"".join(_encode_rejected_line(line, max_value_bytes) for line in lines)
        for value in split_at_newlines(encoded, min(max_value_bytes, _TARGET_RECORD_BYTES)):
            self.send_record(topic, 0, value)

    def check_pending_sends(self) -> None:
        """Dequeue the acknowledged sends, and raise if one has failed."""
        while self._pending_sends and (
            self._pending_sends[0][0].is_done or self._pending_bytes > _MAX_UNACKNOWLEDGED_BYTES
        ):
            self._wait_for_oldest_send()

    def list_pending_futures(self) -> list[SendFuture]:
        return [future for future, _ in self._pending_sends]

    def flush(self) -> None:
        """Wait until every pending send is acknowledged."""
        while self._pending_sends:
            self._wait_for_oldest_send()

    def _wait_for_oldest_send(self) -> None:
        # A failed record stays at the head of the queue, so that no later flush can succeed.
        self._pending_sends[0][0].get()
        self._pending_bytes -= self._pending_sends.popleft()[1]


@contextmanager
def open_producer(cluster: KafkaCluster, topics: KafkaTopics) -> Iterator[OrderedProducer]:
    """Yield a producer for `topics`, and flush it if the block exits normally.

    By kafka-python's defaults it is idempotent, and waits for every in-sync replica.
    """
    client = cluster.create_client(
        KafkaProducer,
        max_request_size=max(topic.max_record_bytes for topic in topics) + _FRAMING_BYTES,
        batch_size=min(16 * 2**10, *(topic.max_record_bytes for topic in topics)),
        delivery_timeout_ms=OUTAGE_TIMEOUT_S * 1000,
        allow_auto_create_topics=False,
        metrics_enabled=False,
    )
    try:
        producer = OrderedProducer(client, topics)
        yield producer
        producer.flush()
    finally:
        # After a failure, records may be left unsent. A timeout must not mask that failure.
        with suppress(KafkaTimeoutError):
            client.close(timeout=0)


def get_max_value_bytes(topic: KafkaTopic, key: bytes | None = None, headers: Headers = ()) -> int:
    """Return the size of the largest value that `topic` accepts with `key` and `headers`."""
    header_bytes = sum(len(name) + len(value) + _HEADER_FRAMING_BYTES for name, value in headers)
    return topic.max_record_bytes - _FRAMING_BYTES - len(key or b"") - header_bytes


def split_at_newlines(lines: bytes, max_bytes: int) -> Iterator[bytes]:
    """Yield chunks of whole `lines` of at most `max_bytes`. A longer line is its own chunk."""
    start = 0
    while start < len(lines):
        end = lines.rfind(b"\n", start, start + max_bytes) + 1 or lines.index(b"\n", start) + 1
        yield lines[start:end]
        start = end


def _encode_rejected_line(line: RejectedLine, max_value_bytes: int) -> bytes:
    """Return `line` as a JSON line, truncated to an excerpt if it exceeds `max_value_bytes`."""
    encoded = msgspec.json.encode(line) + b"\n"
    if len(encoded) <= max_value_bytes:
        return encoded
    cause = f"{line.cause[:_EXCERPT_CHARACTERS]}; only the start of the line is kept"
    excerpt = msgspec.structs.replace(line, cause=cause, line=line.line[:_EXCERPT_CHARACTERS])
    return msgspec.json.encode(excerpt) + b"\n"
