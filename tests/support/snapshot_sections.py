"""Decodes a snapshot into plain values, so that tests can compare two of them."""

import msgspec
import numpy as np

from models.core.state import decode_array


def decode_sections(snapshot):
    """Return the state of each section of `snapshot`, by name and without migration."""
    sections = msgspec.msgpack.decode(snapshot[4:])
    return {
        name: _decode_arrays(msgspec.msgpack.decode(state)) for name, (_, state) in sections.items()
    }


def _decode_arrays(value):
    """Replace each encoded array with its values. The padding between fields is undefined."""
    match value:
        case dict():
            return {key: _decode_arrays(child) for key, child in value.items()}
        case list():
            return list(map(_decode_arrays, value))
        case bytes() if value.startswith(np.lib.format.MAGIC_PREFIX):
            array = decode_array(value)
            columns = [array[name] for name in array.dtype.names or ()] or [array]
            return [(column.dtype, column.shape, column.tobytes()) for column in columns]
    return value
