"""Decodes and flattens schemaless JSON objects."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from models.core.json_input import decode_json
from streams.readers.context import BAD_INPUT_ERRORS
from streams.readers.headers import is_chat_header

JsonRecord = dict[str, Any]

RECORD_SAMPLE_SIZE = 100

_decode_record = msgspec.json.Decoder(JsonRecord).decode


def decode_record(text: str | msgspec.Raw) -> JsonRecord:
    return decode_json(_decode_record, text if isinstance(text, str) else bytes(text))


def decode_leading_records(head: str) -> list[JsonRecord]:
    """Return the JSON objects that occupy a whole line among the first lines of `head`."""
    return list(decode_valid_records(head.split("\n", RECORD_SAMPLE_SIZE)[:RECORD_SAMPLE_SIZE]))


def is_single_document(head: str, column_mapping: Mapping[str, str]) -> bool:
    """Return whether `head` starts a bare or wrapped list of messages, rather than JSON Lines."""
    first_line, _, remainder = head.strip().partition("\n")
    records = decode_leading_records(head)
    if not records or first_line.rstrip() == "{" or first_line.rstrip().endswith("["):
        return first_line.startswith(("[", "{"))
    return not remainder and not is_chat_header(list(flatten_record(records[0])), column_mapping)


def decode_valid_records(texts: list[str] | list[msgspec.Raw]) -> Iterator[JsonRecord]:
    """Yield each of `texts` that decodes as a JSON object."""
    for text in texts:
        with suppress(*BAD_INPUT_ERRORS):
            yield decode_record(text)


def flatten_record(record: JsonRecord) -> JsonRecord:
    """Flatten one level of `record`: `{"author": {"id": 7}}` becomes `{"author.id": 7}`.

    No column alias is nested deeper.
    """
    if dict not in map(type, record.values()):
        return record
    flat_record: JsonRecord = {}
    for key, value in record.items():
        if type(value) is dict:
            flat_record |= {
                f"{key}.{nested_key}": nested_value for nested_key, nested_value in value.items()
            }
        else:
            flat_record[key] = value
    return flat_record
