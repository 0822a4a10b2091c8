"""Reads logs from standard input or a named pipe."""

import io
import select
import time
from pathlib import Path

from streams.readers.byte_stream import GZIP_MAGIC, HEAD_BYTES
from streams.readers.files import BLOCK_BYTES, LogFile

STANDARD_INPUT = Path("-")

_HEAD_TIMEOUT_S = 0.5


class PipedFile(LogFile):
    """Standard input or a named pipe. Only its buffered prefix can be reread."""

    is_rereadable = False

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        super().__init__(path, encoding)
        if path == STANDARD_INPUT:
            self.name, self.path = "stdin", Path("stdin")
        self._pipe = io.FileIO(0, closefd=False) if path == STANDARD_INPUT else io.FileIO(path)
        self._prefix = self._read_prefix()
        self._is_reading_head = False

    def _read_prefix(self) -> bytes:
        """Read enough bytes for format detection.

        With a slow writer such as `tail -f`, stop after `_HEAD_TIMEOUT_S` if a line is complete.
        """
        prefix = self._pipe.read(BLOCK_BYTES)
        deadline_s = time.monotonic() + _HEAD_TIMEOUT_S
        while prefix and len(prefix) < 2 * HEAD_BYTES:
            can_stop = b"\n" in prefix and not prefix.startswith(GZIP_MAGIC)
            timeout_s = max(0, deadline_s - time.monotonic()) if can_stop else None
            is_ready = select.select([self._pipe], [], [], timeout_s)[0]
            if not (is_ready and (block := self._pipe.read(BLOCK_BYTES))):
                break
            prefix += block
        return prefix

    def preview_lines(self, line_count: int) -> list[str]:
        return self.read_head_text().split("\n", line_count)[:line_count]

    def get_size(self) -> None:
        return None

    def find_related_file(self, relative_path: str) -> None:
        return None

    def read_range(self, offset: int, size: int) -> bytes:
        if self._is_reading_head and offset == len(self._prefix):
            self._prefix += self._pipe.read(size)
        return self._prefix[offset : offset + size] or self._pipe.read(size)

    def _read_head_bytes(self) -> bytes:
        """Read the head and buffer all of it, since a long first line can exceed `_prefix`."""
        self._is_reading_head = True
        try:
            return super()._read_head_bytes()
        finally:
            self._is_reading_head = False


def open_log_file(path: Path, encoding: str | None = None) -> LogFile:
    """Return a `PipedFile` if `path` is `-`, a FIFO or a character device, else a `LogFile`."""
    if path == STANDARD_INPUT or path.is_fifo() or path.is_char_device():
        return PipedFile(path, encoding)
    return LogFile(path, encoding)
