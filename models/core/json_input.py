"""Decodes JSON that another program wrote: limits its nesting, and repairs lone surrogates."""

import re
from array import array
from collections.abc import Callable
from itertools import accumulate

import msgspec

type JsonText = str | bytes | bytearray

MAX_JSON_DEPTH = 500
# Valid JSON of up to this length has too few brackets to exceed `MAX_JSON_DEPTH`.
MAX_UNCHECKED_LENGTH = 2 * MAX_JSON_DEPTH

# About 1 MB. It never ends in a backslash, so no escape sequence spans two chunks.
_CHUNK = re.compile(rb"(?s).{1,1000000}(?:(?<=\\)\\*.?)?")
_NON_STRUCTURAL_BYTES = bytes(byte for byte in range(256) if byte not in b'"[]{}')
_BRACKET_TO_DEPTH_CHANGE = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
# Escaped backslashes and surrogate pairs are matched only to skip them.
_SURROGATE_ESCAPE = re.compile(
    rb"\\(?:\\|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    rb"|u(?P<lone>[dD][89a-fA-F][0-9a-fA-F]{2}))"
)


def decode_json[Value](decode: Callable[[JsonText], Value], data: JsonText) -> Value:
    """Return `decode(data)`, with U+FFFD for each lone surrogate escape.

    Such an escape is what remains of an emoji that was cut in half. If `data` is a bytearray, it
    is repaired in place. Raise `msgspec.DecodeError` if `data` is invalid or nested too deeply.
    """
    check_json_depth(data)
    try:
        return decode(data)
    except msgspec.DecodeError:
        buffer = data if isinstance(data, bytearray) else bytearray(_encode_utf8(data))
        if not _replace_lone_surrogates(buffer):
            raise
    return decode(buffer)


def check_json_depth(data: JsonText) -> None:
    """Raise `msgspec.DecodeError` if `data` nests more than `MAX_JSON_DEPTH` arrays and objects."""
    if len(data) <= MAX_UNCHECKED_LENGTH:
        return
    encoded = _encode_utf8(data)
    if encoded.count(b"[") + encoded.count(b"{") <= MAX_JSON_DEPTH:
        return
    depth = quote_count = 0
    for chunk in _CHUNK.finditer(encoded):
        unescaped = chunk[0].replace(b"\\\\", b"").replace(b'\\"', b"")
        structure = unescaped.translate(_BRACKET_TO_DEPTH_CHANGE, _NON_STRUCTURAL_BYTES)
        # Segments alternate between the outside and the inside of a string.
        segments = structure.replace(b'""', b"").split(b'"')
        changes = array("b", b"".join(segments[quote_count % 2 :: 2]))
        if max(accumulate(changes, initial=depth)) > MAX_JSON_DEPTH:
            raise msgspec.DecodeError(f"JSON is nested more than {MAX_JSON_DEPTH} levels deep")
        depth += sum(changes)
        quote_count += len(segments) - 1


def _replace_lone_surrogates(buffer: bytearray) -> bool:
    """Overwrite the lone surrogate escapes in `buffer`, and return whether it had any."""
    is_changed = False
    for escape in _SURROGATE_ESCAPE.finditer(buffer):
        if escape["lone"]:
            buffer[escape.start("lone") : escape.end("lone")] = b"fffd"
            is_changed = True
    return is_changed


def _encode_utf8(data: JsonText) -> bytes | bytearray:
    return data.encode() if isinstance(data, str) else data
