"""Byte streams over plain or gzipped files that hold no file descriptor between reads."""

import gzip
import io
import zlib
from collections.abc import Buffer
from typing import Protocol

from streams.readers.errors import create_corruption_error
from streams.readers.limits import check_compression_ratio

HEAD_BYTES = 1 << 17
GZIP_MAGIC = b"\x1f\x8b"


class ByteSource(Protocol):
    """A file whose bytes can be read by offset."""

    name: str
    position: int  # the offset that the most recently read stream has reached

    def read_range(self, offset: int, size: int) -> bytes: ...


def open_byte_stream(source: ByteSource) -> io.BufferedReader[io.RawIOBase]:
    """Return a stream of the bytes of `source`, decompressed if they are gzipped.

    Its `peek` returns the first `HEAD_BYTES`. Reading it may raise `UnreadableFileError`.
    """
    stream: io.BufferedReader[io.RawIOBase] = io.BufferedReader(_RangeReader(source), HEAD_BYTES)
    if stream.peek().startswith(GZIP_MAGIC):
        return io.BufferedReader(_GzipReader(stream, source), HEAD_BYTES)
    return stream


class _RangeReader(io.RawIOBase):
    """Reads a `ByteSource` sequentially."""

    def __init__(self, source: ByteSource) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        data = self._source.read_range(self._position, len(view))
        view[: len(data)] = data
        self._source.position = self._position = self._position + len(data)
        return len(data)


class _GzipReader(io.RawIOBase):
    """Decompresses gzip data. If it is truncated, returns the intact bytes before raising."""

    def __init__(self, stream: io.BufferedIOBase, source: ByteSource) -> None:
        self._source = source
        self._decompressed_bytes = 0
        self._gzip = gzip.GzipFile(fileobj=stream)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view, filled_bytes = memoryview(buffer), 0
        try:
            while filled_bytes < len(view) and (size := self._gzip.readinto1(view[filled_bytes:])):
                filled_bytes += size
        except EOFError as error:
            if not filled_bytes:
                raise create_corruption_error(self._source.name, error) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise create_corruption_error(self._source.name, error) from None
        self._decompressed_bytes += filled_bytes
        check_compression_ratio(self._source.name, self._source.position, self._decompressed_bytes)
        return filled_bytes
