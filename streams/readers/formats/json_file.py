"""Reads chat from schemaless JSON objects, as JSON Lines or as a list."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice

import msgspec

from models.core.events import Event
from streams.readers.columns import RowTranslator, require_columns
from streams.readers.context import BAD_INPUT_ERRORS, ReadContext
from streams.readers.dates import DATE_SAMPLE_SIZE, DateParser
from streams.readers.documents import JsonDocument
from streams.readers.external_sort import sort_by_time
from streams.readers.records import (
    RECORD_SAMPLE_SIZE,
    JsonRecord,
    decode_record,
    decode_valid_records,
    flatten_record,
    is_single_document,
)


def read_events(context: ReadContext) -> Iterator[Event]:
    is_document = is_single_document(context.file.read_head_text(), context.options.columns)
    return sort_by_time(_read_document(context) if is_document else _read_json_lines(context))


def _read_json_lines(context: ReadContext) -> Iterator[Event]:
    lines = context.file.read_lines()
    sample = list(islice(lines, DATE_SAMPLE_SIZE))
    translator = _RecordTranslator(context, decode_valid_records(sample))
    return context.parse_lines(
        chain(sample, lines), lambda line: [translator.translate_record(decode_record(line))]
    )


def _read_document(context: ReadContext) -> Iterator[Event]:
    document = JsonDocument(context)
    root: list[msgspec.Raw] | dict[str, msgspec.Raw]
    root = document.decode(list[msgspec.Raw] | dict[str, msgspec.Raw])  # type: ignore[arg-type]
    messages = root if isinstance(root, list) else _find_message_list(root)
    translator = _RecordTranslator(context, decode_valid_records(messages[:DATE_SAMPLE_SIZE]))
    return document.translate_messages(messages, JsonRecord, translator.translate_record)


def _find_message_list(wrapper: dict[str, msgspec.Raw]) -> list[msgspec.Raw]:
    """Return the largest list in `wrapper`, such as `{"count": 2, "messages": […]}`.

    If that is not a list of objects, return `wrapper` itself as the only message.
    """
    lists = (value for value in wrapper.values() if memoryview(value)[0] == ord("["))
    messages = msgspec.json.decode(max(lists, key=len, default=b"[]"), type=list[msgspec.Raw])
    if messages and memoryview(messages[0])[0] == ord("{"):
        return messages
    return [msgspec.Raw(msgspec.json.encode(wrapper))]


class _RecordTranslator:
    """Translates JSON objects to events, with one cached `RowTranslator` per sequence of keys."""

    def __init__(self, context: ReadContext, sample: Iterator[JsonRecord]) -> None:
        self._get_row_translator = lru_cache(256)(partial(RowTranslator, context))
        flat_records = map(flatten_record, sample)
        leading_records = list(islice(flat_records, RECORD_SAMPLE_SIZE))
        if leading_records:
            require_columns(
                context, list({key: None for record in leading_records for key in record})
            )
        self._date_parser = DateParser(
            context.file.name,
            context.options,
            self._extract_timestamps(chain(leading_records, flat_records)),
        )

    def translate_record(self, record: JsonRecord) -> Event:
        flat_record = flatten_record(record)
        return self._get_row_translator(tuple(flat_record)).translate_row(
            tuple(flat_record.values()), self._date_parser
        )

    def _extract_timestamps(self, records: Iterator[JsonRecord]) -> Iterator[str]:
        for record in records:
            with suppress(*BAD_INPUT_ERRORS):
                yield self._get_row_translator(tuple(record)).get_timestamp_text(
                    tuple(record.values())
                )
