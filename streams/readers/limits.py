"""Size limits, far above any real log, that reject input before it exhausts memory."""

from streams.readers.errors import UnreadableFileError

MAX_LINE_CHARS = 4_000_000
MAX_IRC_MESSAGE_CHARS = 20_000  # the protocol allows 8,703 bytes
MAX_DOCUMENT_BYTES = 2_000_000_000
MAX_HTML_TAGS = 20_000  # per post; parsing time is quadratic in the nesting depth

# Chat compresses about 10:1, and a file of one repeated byte about 1000:1.
_MAX_COMPRESSION_RATIO = 500
_RATIO_EXEMPT_BYTES = 64_000_000

LINE_TOO_LONG_MESSAGE = f"the line is longer than {MAX_LINE_CHARS:,} characters"


def check_compression_ratio(file_name: str, compressed_bytes: int, decompressed_bytes: int) -> None:
    """Raise `UnreadableFileError` if `decompressed_bytes` indicates a decompression bomb."""
    if decompressed_bytes > max(_RATIO_EXEMPT_BYTES, _MAX_COMPRESSION_RATIO * compressed_bytes):
        raise UnreadableFileError(
            f"{file_name} decompresses to over {_MAX_COMPRESSION_RATIO} times its size. "
            "If it is a log, decompress it first."
        )
