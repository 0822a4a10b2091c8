"""Reads one file as bytes, text blocks or lines."""

import codecs
import io
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from streams.core.errors import Hint
from streams.readers.byte_stream import HEAD_BYTES, open_byte_stream
from streams.readers.decoding import create_decoder, decode_text
from streams.readers.errors import UnreadableFileError
from streams.readers.limits import MAX_DOCUMENT_BYTES, MAX_LINE_CHARS

log = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 15

# Returns the encoding of a file that begins with these bytes, or None for the default.
type EncodingDetector = Callable[[bytes], str | None]


def detect_wide_encoding(head: bytes) -> str | None:
    """Return the UTF-16 or UTF-32 variant of a text that starts with a BOM or in ASCII, if any."""
    encoding = json.detect_encoding(head)
    return None if encoding.startswith("utf-8") else encoding


class LogFile:
    """A rereadable file that is open only while a block is being read.

    Thousands can therefore be merged at once, regardless of the file descriptor limit.
    """

    is_rereadable = True

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.name = str(path)
        # Directory names encode rooms and dates, so `path` is made absolute.
        self.path = Path(os.path.normpath(path.absolute()))
        self.encoding = encoding
        self.position = 0
        self._has_warned = False

    def get_size(self) -> int | None:
        """Return the stored size in bytes, or None if it is unknown."""
        return self.path.stat().st_size

    def find_related_file(self, relative_path: str) -> LogFile | None:
        """Return the file at `relative_path` from this file's directory, or its `.gz` variant."""
        paths = (self.path.parent / name for name in (relative_path, f"{relative_path}.gz"))
        return next((LogFile(path, self.encoding) for path in paths if path.is_file()), None)

    def read_head_text(self) -> str:
        """Return the decoded start of the file, for format detection."""
        head = self._read_head_bytes()
        try:
            text = decode_text(head, self.encoding or detect_wide_encoding(head))
        except UnicodeError as error:
            raise self._create_encoding_error(error) from None
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def preview_lines(self, line_count: int) -> list[str]:
        """Return the first `line_count` lines, without consuming them."""
        lines: list[str] = []
        with suppress(UnreadableFileError):  # The full read reports it, after these lines.
            lines.extend(islice(self.read_lines(), line_count))
        return lines

    def read_lines(self, detect_encoding: EncodingDetector = detect_wide_encoding) -> Iterator[str]:
        """Yield the lines, without their terminators."""
        return chain.from_iterable(
            block.split("\n") for block in self.read_line_blocks(detect_encoding)
        )

    def read_line_blocks(
        self, detect_encoding: EncodingDetector = detect_wide_encoding
    ) -> Iterator[str]:
        """Yield blocks of complete lines, each without its final terminator.

        An overlong line is truncated to slightly over `MAX_LINE_CHARS`, so that its reader rejects
        it.
        """
        partial_line = ""
        for text in self._decode_blocks(detect_encoding):
            complete_lines, terminator, remainder = text.rpartition("\n")
            if terminator:
                yield _strip_byte_order_marks(partial_line + complete_lines)
                partial_line = remainder
            elif len(partial_line) <= MAX_LINE_CHARS:
                partial_line += remainder
        if partial_line:
            yield _strip_byte_order_marks(partial_line)

    def read_document(self, max_bytes: int = MAX_DOCUMENT_BYTES) -> bytearray:
        """Return the whole file as UTF-8, or raise `UnreadableFileError` above `max_bytes`."""
        data = bytearray()
        for text in self._decode_blocks(detect_wide_encoding):
            data += text.encode()
            if max(len(data), self.get_size() or 0) > max_bytes:
                raise UnreadableFileError(
                    f"{self.name} is a JSON document of over {max_bytes / 1e9:g} GB. "
                    "Export shorter periods."
                )
        if data.startswith(codecs.BOM_UTF8):
            del data[: len(codecs.BOM_UTF8)]
        return data

    def read_byte_blocks(self) -> Iterator[bytes]:
        """Yield undecoded blocks, for a format that declares its own encoding."""
        return _read_blocks(open_byte_stream(self))

    def read_range(self, offset: int, size: int) -> bytes:
        """Return up to `size` stored bytes from `offset`, without decompressing them."""
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset)
            return file.read(size)

    def _read_head_bytes(self) -> bytes:
        """Return the first `HEAD_BYTES`. If they end inside a long line, read past its end."""
        stream = open_byte_stream(self)
        head = stream.read1(HEAD_BYTES)
        if len(head) < HEAD_BYTES or b"\n" in head[HEAD_BYTES // 2 :]:
            return head
        with suppress(UnreadableFileError):  # The full read reports it.
            while len(head) <= MAX_LINE_CHARS and (block := stream.read1(HEAD_BYTES)):
                head += block
                if b"\n" in block:
                    # A pipe would block until its writer sends more.
                    return head + stream.read1(BLOCK_BYTES) if self.is_rereadable else head
        return head

    def _decode_blocks(self, detect_encoding: EncodingDetector) -> Iterator[str]:
        """Yield each block of text as soon as it is read.

        A slow pipe or corruption later in the file therefore delays no earlier block.
        """
        stream = open_byte_stream(self)
        encoding = self.encoding or detect_encoding(stream.peek())
        if encoding and not self.encoding and not encoding.lower().startswith("utf"):
            self._warn_once(f"is not Unicode, and was read as {encoding}")
        decoder = io.IncrementalNewlineDecoder(create_decoder(encoding), translate=True)
        validator = codecs.getincrementaldecoder("utf-8")()
        for data in chain(_read_blocks(stream), [b""]):
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                raise self._create_encoding_error(error) from None
            if encoding and "\N{REPLACEMENT CHARACTER}" in text:
                self._warn_once(f"has characters that are lost when it is read as {encoding}")
            if not (encoding or self._has_warned):
                try:
                    validator.decode(data)
                except UnicodeError:
                    self._warn_once("has bytes that are not UTF-8, which were read as Windows-1252")
            yield text

    def _create_encoding_error(self, error: UnicodeError) -> UnreadableFileError:
        """Describe `error`, which only UTF-16 or UTF-32 without a BOM raises."""
        return UnreadableFileError(f"{self.name} is not in {self.encoding}: {error}.")

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("%s %s.", self.name, message, extra={"hint": Hint.ENCODING})


def _read_blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read1(BLOCK_BYTES), b"")


def _strip_byte_order_marks(lines: str) -> str:
    """Remove the byte order marks that concatenated files leave at the start of `lines`."""
    return lines.removeprefix("\ufeff").replace("\n\ufeff", "\n")
