"""Routes the lines of a partition's records: to its monitor, to another partition, or to rejection.

Other producers may not key records by community. Such a misrouted event is forwarded to its
community's partition, with its origin: the partition, offset and line where it first arrived.
A partition forwards events in order, and does so again when it replays its log after a crash.
The receiver therefore skips any whose origin is not after the last one from that partition.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

import msgspec

from models.core.events import Event, InvalidEventError, decode_event, encode_event
from streams.core.batching import MAX_BATCH_BYTES
from streams.core.rejected import RejectedLine, decode_external_event, decode_external_events
from streams.runtime.kafka.topics import (
    FORWARDED_HEADER,
    OPERATOR_HEADER,
    REPLAY_HEADER,
    KafkaTopic,
)

# A record's offset, and a line number in that record.
type LinePosition = tuple[int, int]

_INDENTED_JSON_PREFIXES = b"{\n", b"{\r\n"
# Bulk decoding has a fixed cost.
_MIN_BULK_LINES = 4
_MAX_CACHED_PARTITIONS = 4_096


class KafkaRecord(Protocol):
    offset: int
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


class _ForwardEnvelope(msgspec.Struct):
    origin: tuple[int, int, int]
    replay: bool = False


_decode_forward_envelope = msgspec.json.Decoder(_ForwardEnvelope).decode


@dataclass
class EventBatch:
    """Consecutive events that are either all replayed or all live."""

    is_replay: bool
    events: list[Event] = field(default_factory=list)
    communities: set[str] = field(default_factory=set)
    byte_count: int = 0
    # One past the offset of the last event's record.
    next_offset: int = 0


@dataclass
class RoutedRecords:
    max_batch_communities: int
    batches: list[EventBatch] = field(default_factory=list)
    # For each community among the events, the offset of its last record.
    last_offsets: dict[str, int] = field(default_factory=dict)
    # Lines to forward, by the partition that they belong in.
    misrouted_lines: dict[int, list[bytes]] = field(default_factory=dict)
    rejected_lines: list[RejectedLine] = field(default_factory=list)

    def add_events(
        self, events: list[Event], offset: int, byte_count: int, is_replay: bool
    ) -> None:
        """Append one community's `events` to the last batch, or to a new one if they do not fit.

        The limit on a fetch does not bound `byte_count`, since records can be compressed.
        """
        community = events[0].community
        batch = self.batches[-1] if self.batches else None
        if (
            batch is None
            or batch.is_replay != is_replay
            or batch.byte_count + byte_count > MAX_BATCH_BYTES
            or (
                community not in batch.communities
                and len(batch.communities) >= self.max_batch_communities
            )
        ):
            batch = EventBatch(is_replay)
            self.batches.append(batch)
        batch.events += events
        batch.communities.add(community)
        batch.byte_count += byte_count
        batch.next_offset = offset + 1
        self.last_offsets[community] = offset


class EventRouter:
    """Decodes the records of one partition, and deduplicates the forwarded events."""

    def __init__(
        self, topic: KafkaTopic, partition: int, last_origins: dict[int, LinePosition]
    ) -> None:
        self._topic = topic
        self._partition = partition
        self._get_partition = lru_cache(_MAX_CACHED_PARTITIONS)(topic.get_partition)
        self.last_origins = last_origins

    def route_records(
        self, records: Iterable[KafkaRecord], max_batch_communities: int
    ) -> RoutedRecords:
        """Decode `records` into batches of at most `max_batch_communities` communities.

        An event with no id gets one from the position where it first arrived.
        """
        routed = RoutedRecords(max_batch_communities)
        for record in records:
            offset = record.offset
            header_names = [name for name, _ in record.headers]
            is_forwarded = FORWARDED_HEADER in header_names
            is_replay = REPLAY_HEADER in header_names
            lines = _split_lines(record.value)
            if not is_forwarded and (events := self._decode_whole_record(lines)):
                routed.add_events(events, offset, len(record.value or b""), is_replay)
                continue
            decode = (
                decode_event
                if is_forwarded or OPERATOR_HEADER in header_names
                else decode_external_event
            )
            for line_number, line in enumerate(lines, 1):
                try:
                    event = decode(line)
                    if is_forwarded:
                        envelope = self._decode_envelope(line)
                        if self._is_duplicate(envelope):
                            continue
                        is_replay = envelope.replay
                except InvalidEventError as error:
                    if line.strip():
                        routed.rejected_lines.append(
                            self._make_rejected_line(offset, line_number, line, error)
                        )
                    continue
                if not event.id:
                    event.id = f"@{self._topic.id[:8]}-{self._partition}-{offset}-{line_number}"
                destination = self._get_partition(event.community)
                if destination == self._partition:
                    routed.add_events([event], offset, len(line), is_replay)
                else:
                    forwarded_line = self._encode_with_origin(event, offset, line_number, is_replay)
                    routed.misrouted_lines.setdefault(destination, []).append(forwarded_line)
        return routed

    def _decode_whole_record(self, lines: list[bytes]) -> list[Event] | None:
        """Return the events of `lines` if none needs an id, forwarding, rejecting or splitting."""
        if len(lines) < _MIN_BULK_LINES or sum(map(len, lines)) > MAX_BATCH_BYTES:
            return None
        try:
            events = decode_external_events(lines)
        except InvalidEventError:
            return None
        community = events[0].community
        is_uniform = not [event for event in events if event.community != community or not event.id]
        return events if is_uniform and self._get_partition(community) == self._partition else None

    def _encode_with_origin(
        self, event: Event, offset: int, line_number: int, is_replay: bool
    ) -> bytes:
        """Return `event` as a line with envelope fields, which the event decoder ignores."""
        fields = encode_event(event).removeprefix(b"{")
        if is_replay:
            fields = b'"replay":true,' + fields
        return b'{"origin":[%d,%d,%d],%b\n' % (self._partition, offset, line_number, fields)

    def _decode_envelope(self, line: bytes) -> _ForwardEnvelope:
        try:
            envelope = _decode_forward_envelope(line)
        except msgspec.DecodeError as error:
            raise InvalidEventError(str(error)) from None
        partition, offset, line_number = envelope.origin
        if (
            partition not in range(self._topic.partition_count)
            or max(offset, abs(line_number)) >= 2**63
        ):
            raise InvalidEventError("`origin` is not a valid position in this topic")
        return envelope

    def _is_duplicate(self, envelope: _ForwardEnvelope) -> bool:
        """Return whether the origin in `envelope` was already seen, and record it if not."""
        partition, offset, line_number = envelope.origin
        if (offset, line_number) <= self.last_origins.get(partition, (0, 0)):
            return True
        self.last_origins[partition] = offset, line_number
        return False

    def _make_rejected_line(
        self, offset: int, line_number: int, line: bytes, error: InvalidEventError
    ) -> RejectedLine:
        source = format_record_name(self._topic.name, self._partition, offset)
        return RejectedLine(source, line_number, str(error), line.decode(errors="backslashreplace"))


def format_record_name(topic: str, partition: int, offset: int) -> str:
    return f"{topic}/{partition}@{offset}"


def _split_lines(value: bytes | None) -> list[bytes]:
    """Split a record's `value` into lines. Indented JSON is one event, so it is not split."""
    if not value:
        return []
    return [value] if value.startswith(_INDENTED_JSON_PREFIXES) else value.splitlines()
