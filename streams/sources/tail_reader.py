"""Reads the complete lines that are appended to a log file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from models.core.events import Event
from streams.core.rejected import RejectedLine
from streams.readers.context import ReadContext
from streams.readers.decoding import decode_text
from streams.readers.errors import UnreadableFileError
from streams.readers.filenames import parse_log_origin
from streams.readers.files import LogFile
from streams.readers.ids import ContentIdGenerator
from streams.readers.options import ReadOptions
from streams.readers.registry import create_line_parser
from streams.readers.relays import unwrap_relayed_post
from streams.readers.rereading import RereadMatcher
from streams.store.file_offsets import FileOffset
from streams.store.stored_lines import StoredLines

_BLOCK_BYTES = 1 << 19
_MAX_LINE_BYTES = 1 << 22


class LogChunk(NamedTuple):
    """The result of parsing one block, and the bookmark at the end of that block."""

    events: list[Event]
    rejected: list[RejectedLine]
    bookmark: FileOffset


class TailReader:
    """Reads the events of the file at `path` that follow `bookmark`.

    The lines before `bookmark` are parsed again but not emitted. They contain the date, and the
    identical lines that content ids count, so the ids equal those from a replay of the file.
    """

    def __init__(
        self, path: Path, bookmark: FileOffset, options: ReadOptions, stored_lines: StoredLines
    ) -> None:
        self._path = path
        self._bookmark = bookmark
        self._rejected: list[RejectedLine] = []
        self._context = ReadContext(LogFile(path, options.encoding), options, self._rejected.append)
        # A rotated file keeps the name that it had before rotation.
        self._context.file.name = str(bookmark.origin)
        self._context.origin = parse_log_origin(bookmark.origin)
        self._content_ids = ContentIdGenerator()
        self._matcher = RereadMatcher(str(path), options, stored_lines)
        self._line_count = 0
        self._parse_line: Callable[[str], list[Event]] | None = None
        self._flush: Callable[[], list[Event]] = list
        for block in _read_blocks(path, 0, bookmark.length):
            self._parse_block(block)
        self._assign_ids(self._flush())

    def read_new_chunks(self) -> Iterator[LogChunk]:
        """Yield a chunk for each block between the bookmark and the current end of the file."""
        for block in _read_blocks(self._path, self._bookmark.length, self._path.stat().st_size):
            events, rejected = self._parse_block(block)
            self._bookmark = self._bookmark.advance_over(block)
            if len(block) < _BLOCK_BYTES:
                events += self._assign_ids(self._flush())
            yield LogChunk(events, rejected, self._bookmark)

    def _parse_block(self, block: bytes) -> tuple[list[Event], list[RejectedLine]]:
        text = decode_text(block, self._context.options.encoding)
        lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
        if self._parse_line is None:
            self._parse_line, self._flush = create_line_parser(self._context, lines)
        self._rejected.clear()
        events = list(self._context.parse_lines(lines, self._parse_line, self._line_count + 1))
        if not self._bookmark.length:
            self._matcher.reject_shifted_log(iter(events))
        self._line_count += len(lines)
        return self._assign_ids(events), self._rejected.copy()

    def _assign_ids(self, events: list[Event]) -> list[Event]:
        """Set the missing ids and the relayed authors of `events` in place, and return them."""
        for event in events:
            if not event.id:
                event.id = self._content_ids.generate_id(event)
                self._matcher.match_event(event)
            unwrap_relayed_post(event, self._context.options.relays)
        return events


def matches_bookmark(path: Path, bookmark: FileOffset) -> bool:
    """Return whether the first `bookmark.length` bytes of `path` have the bookmark's checksum."""
    actual = FileOffset(bookmark.origin)
    for block in _read_blocks(path, 0, bookmark.length):
        actual = actual.advance_over(block)
    return actual == bookmark


def _read_blocks(path: Path, start: int, end: int) -> Iterator[bytes]:
    """Yield blocks of complete lines from the byte range `start:end` of `path`.

    A last line without a terminator is omitted, since it is still being written.
    """
    with path.open("rb") as file:
        while start < end:
            file.seek(start)
            block = file.read(min(_BLOCK_BYTES, end - start))
            if not block.endswith(b"\n") and start + len(block) < end:
                block += (line_remainder := file.readline(_MAX_LINE_BYTES))
                if len(line_remainder) == _MAX_LINE_BYTES:
                    raise UnreadableFileError(
                        f"{path} has a line of over {_MAX_LINE_BYTES:,} bytes."
                    )
            if not (block := block[: block.rfind(b"\n") + 1]):
                return
            start += len(block)
            yield block
