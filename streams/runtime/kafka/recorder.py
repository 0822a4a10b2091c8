"""Records the workers' results and rejected lines in the store.

Offsets commit in the same transaction as their records, so a killed recorder loses and duplicates
nothing. Workers do send duplicates after a crash or a stall, which never reach the listeners.
"""

import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import msgspec
from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import OffsetOutOfRangeError

from models.core.processed_events import pack_results
from models.core.results import Result
from streams.core.protocols import ResultListener
from streams.core.rejected import RejectedLine
from streams.core.serialization import decode_results
from streams.runtime.kafka.deduplication import StaleViewFilter, filter_duplicate_results
from streams.runtime.kafka.routing import format_record_name
from streams.runtime.kafka.settings import KafkaSettings
from streams.runtime.kafka.topics import (
    POSITION_HEADER,
    REPLAY_HEADER,
    KafkaTopics,
    get_first_offset,
    get_retained_offsets,
    resolve_resume_offset,
)
from streams.store.deliveries import suppress_deliveries
from streams.store.kafka_offsets import StoredOffset, list_offsets, save_offset
from streams.store.rejected import insert_rejected_lines
from streams.store.writer import ResultWriter

# The longest that recording a backlog may block the live sources.
_TIME_SLICE_S = 0.2
_BACKLOG_POLL_TIMEOUT_MS = 20
_DECODE_ERRORS = msgspec.DecodeError, UnicodeError, RecursionError
_decode_rejected_lines = msgspec.json.Decoder(RejectedLine).decode_lines


class ResultRecorder:
    """Consumes the results and rejected topics, and writes them to the store."""

    def __init__(
        self,
        db: sqlite3.Connection,
        consumer: KafkaConsumer,
        topics: KafkaTopics,
        settings: KafkaSettings,
        listeners: Sequence[ResultListener],
    ) -> None:
        self._db = db
        self._writer = ResultWriter(db)
        self._consumer = consumer
        self._results_topic_name = topics.results.name
        self._topics = {
            TopicPartition(topic.name, partition): topic
            for topic in (topics.results, topics.rejected)
            for partition in range(topic.partition_count)
        }
        self._settings = settings
        self._listeners = listeners
        offsets = [row for row in list_offsets(db) if row.topic_id == topics.results.id]
        self._view_filter = StaleViewFilter({row.partition: row.forget_position for row in offsets})
        self._next_offsets = dict.fromkeys(self._topics, 0)
        consumer.assign(list(self._topics))
        self._initialize_offsets(topics)
        self._seek_to_stored_offsets()

    def record_results(self) -> None:
        """Store the available records. Return after `_TIME_SLICE_S` even if more remain."""
        deadline_s = time.monotonic() + _TIME_SLICE_S
        fetched_records = self._poll_records(0)
        while fetched_records:
            self._store_records(fetched_records)
            if time.monotonic() >= deadline_s or max(self.get_lags().values()) <= 0:
                return
            fetched_records = self._poll_records(_BACKLOG_POLL_TIMEOUT_MS)

    def get_lags(self) -> dict[tuple[str, int], int]:
        """Return the number of records that are not yet stored, by topic and partition."""
        return {
            topic_partition: (self._consumer.highwater(topic_partition) or 0) - offset
            for topic_partition, offset in self._next_offsets.items()
        }

    def _initialize_offsets(self, topics: KafkaTopics) -> None:
        """Start a store that is new to `topics` at their oldest retained records.

        Every partition gets a row, so that a later deletion of unread records is detected.
        """
        topic_ids = topics.results.id, topics.rejected.id
        if any(row.topic_id in topic_ids for row in list_offsets(self._db)):
            return
        offsets = {
            topic_partition: get_first_offset(self._consumer, topic, topic_partition.partition)
            for topic_partition, topic in self._topics.items()
        }
        with self._db:
            for topic_partition, offset in offsets.items():
                self._save_offset(topic_partition, offset)

    def _seek_to_stored_offsets(self) -> None:
        """Seek each partition to its stored offset, or past a gap if `accept_gaps` is set."""
        stored_offsets = {
            (row.topic_id, row.partition): row.next_offset for row in list_offsets(self._db)
        }
        for topic_partition, topic in self._topics.items():
            retained_offsets = get_retained_offsets(
                self._consumer, topic, topic_partition.partition
            )
            stored_offset = stored_offsets.get((topic.id, topic_partition.partition), 0)
            offset = resolve_resume_offset(
                topic, topic_partition.partition, stored_offset, retained_offsets, self._settings
            )
            self._consumer.seek(topic_partition, offset)
            self._next_offsets[topic_partition] = offset
            if offset != stored_offset:
                with self._db:
                    self._save_offset(topic_partition, offset)

    def _poll_records(self, timeout_ms: int) -> dict[TopicPartition, list[ConsumerRecord]]:
        try:
            return dict(self._consumer.poll(timeout_ms))
        except OffsetOutOfRangeError:
            self._seek_to_stored_offsets()
            return {}

    def _store_records(self, fetched_records: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        """Commit the content and offsets of `fetched_records`, then notify the listeners."""
        # Consecutive results with the same `is_replay`.
        groups: list[tuple[bool, list[Result]]] = []
        rejected_lines: list[RejectedLine] = []
        for topic_partition, records in fetched_records.items():
            for record in records:
                if topic_partition.topic == self._results_topic_name:
                    decoded_results = _decode_record(record, decode_results, rejected_lines.append)
                    is_replay = REPLAY_HEADER in dict(record.headers)
                    if not groups or groups[-1][0] != is_replay:
                        groups.append((is_replay, []))
                    groups[-1][1].extend(
                        self._view_filter.filter_results(
                            decoded_results, topic_partition.partition, _parse_position(record)
                        )
                    )
                else:
                    rejected_lines += _decode_record(
                        record, _decode_rejected_lines, rejected_lines.append
                    )
        results: list[Result] = []
        with self._db:
            for is_replay, group in groups:
                new_results = list(
                    pack_results(filter_duplicate_results(group, self._db, self._writer))
                )
                with suppress_deliveries(self._db) if is_replay else nullcontext():
                    self._writer.write_results(new_results)
                results += new_results
            rejected_lines = insert_rejected_lines(self._db, rejected_lines)
            for topic_partition, records in fetched_records.items():
                self._save_offset(topic_partition, records[-1].offset + 1)
        for listener in self._listeners:
            if results:
                listener.on_results(results)
            if rejected_lines:
                listener.on_rejected(rejected_lines)

    def _save_offset(self, topic_partition: TopicPartition, offset: int) -> None:
        forget_position = self._view_filter.forget_positions.get(topic_partition.partition, 0)
        row = self._topics[topic_partition].id, topic_partition.partition, offset, forget_position
        save_offset(self._db, StoredOffset(*row))
        self._next_offsets[topic_partition] = offset


def _parse_position(record: ConsumerRecord) -> int:
    """Return the offset in the `POSITION_HEADER` of `record`, or 0 if it has no valid one."""
    position = dict(record.headers).get(POSITION_HEADER) or b""
    return int(position) if position.isdigit() else 0


def _decode_record[Line](
    record: ConsumerRecord,
    decode: Callable[[bytes], Sequence[Line]],
    on_reject: Callable[[RejectedLine], None],
) -> Sequence[Line]:
    """Return the lines of `record` that `decode` accepts, and pass the others to `on_reject`.

    A newer worker, for example, may send result types that this version does not know.
    """
    try:
        return decode(record.value or b"")
    except _DECODE_ERRORS:
        source = format_record_name(record.topic, record.partition, record.offset)
    decoded_lines: list[Line] = []
    for line_number, line in enumerate(record.value.splitlines(), 1):
        try:
            decoded_lines += decode(line)
        except _DECODE_ERRORS as error:
            on_reject(
                RejectedLine(
                    source, line_number, str(error), line.decode(errors="backslashreplace")
                )
            )
    return decoded_lines
