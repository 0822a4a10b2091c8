"""Decodes the bytes of every text format, in files, followed logs and IRC connections.

The default is UTF-8, with Windows-1252 for each byte that is invalid in it. The result therefore
does not depend on where a block starts or on what else the file holds, and neither do content ids.
"""

import codecs

_WINDOWS_1252 = "hubbub-windows-1252"


def _decode_invalid_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_WINDOWS_1252, _decode_invalid_bytes)


def create_decoder(encoding: str | None) -> codecs.IncrementalDecoder:
    """Return a decoder that accepts any bytes in `encoding`, or in the default if that is None."""
    errors = "replace" if encoding else _WINDOWS_1252
    return codecs.getincrementaldecoder(encoding or "utf-8")(errors)


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Decode `data` as `create_decoder(encoding)` does, and drop a leading byte order mark."""
    return create_decoder(encoding).decode(data, final=True).lstrip("\ufeff")
