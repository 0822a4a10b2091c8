"""Decodes exports that are one JSON document, rejecting invalid messages individually."""

from collections.abc import Callable, Iterable, Iterator

import msgspec

from models.core.events import Event, validate_event
from models.core.json_input import decode_json
from streams.readers.context import BAD_INPUT_ERRORS, ReadContext
from streams.readers.errors import UnreadableFileError
from streams.readers.files import LogFile


def decode_json_file[Schema](file: LogFile, schema: type[Schema]) -> Schema:
    """Decode all of `file` as `schema`, or raise `UnreadableFileError`."""
    return _decode_bytes(file, file.read_document(), schema)


def _decode_bytes[Schema](file: LogFile, data: bytearray, schema: type[Schema]) -> Schema:
    try:
        return decode_json(msgspec.json.Decoder(schema, strict=False).decode, data)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableFileError(f"{file.name} is damaged or in another format: {error}") from None


class JsonDocument:
    """A JSON file in memory, decoded in two passes: the envelope, then each message."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._data = context.file.read_document()
        self._search_offset, self._line_number = 0, 1

    def decode[Schema](self, schema: type[Schema]) -> Schema:
        """Decode the document as `schema`, which should leave the messages as `msgspec.Raw`."""
        return _decode_bytes(self._context.file, self._data, schema)

    def translate_messages[Schema](
        self,
        messages: Iterable[msgspec.Raw],
        schema: type[Schema],
        translate: Callable[[Schema], Event | None],
    ) -> Iterator[Event]:
        """Decode each of `messages` as `schema`, and yield the event that `translate` returns.

        An invalid message is rejected with its line number.
        """
        decode = msgspec.json.Decoder(schema, strict=False).decode
        for raw_message in messages:
            try:
                if event := translate(decode(raw_message)):
                    yield validate_event(event)
            except BAD_INPUT_ERRORS as error:
                self._reject_message(bytes(raw_message), error)

    def _reject_message(self, message: bytes, cause: Exception) -> None:
        # Messages are in document order, so the search resumes after the previous match.
        offset = max(self._data.find(message, self._search_offset), self._search_offset)
        self._line_number += self._data.count(b"\n", self._search_offset, offset)
        self._search_offset = offset + 1
        self._context.reject_line(self._line_number, cause, message.decode())
