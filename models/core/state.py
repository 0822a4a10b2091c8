"""The stored form of a model's state, and its migration between versions.

A snapshot addresses a struct's fields by key, or by position if the struct is `array_like`, and a
record array's fields by byte offset. `tests/streams/monitor/snapshot_layout.json` pins all three.
To rename a field in Python, keep its key with `msgspec.field(name=...)`. Any other change raises
the section's version and adds a migration.
"""

import io
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

# Queries import this module, and should not wait for numpy.
lazy import numpy as np
lazy from numpy.typing import NDArray

# Converts a state, as untyped MessagePack data with its arrays still encoded, to the next version.
type Migration = Callable[[Any], Any]


class StoredState(msgspec.Struct, forbid_unknown_fields=True):
    """A struct in a snapshot. An unknown key is an error, so a rename cannot drop data silently."""


class UnsupportedVersionError(ValueError):
    """No chain of migrations leads from a section's stored version to the current one."""


class SectionFormat(NamedTuple):
    """One section of a snapshot. `migrations[n]` converts version `n` to `n + 1`."""

    name: str
    version: int
    migrations: Mapping[int, Migration] = frozendict()

    def migrate_state(self, encoded_state: bytes, stored_version: int) -> bytes:
        """Convert `encoded_state` from `stored_version` to `self.version`."""
        if stored_version == self.version:
            return encoded_state
        steps = range(stored_version, self.version)
        if not steps or any(step not in self.migrations for step in steps):
            raise UnsupportedVersionError(
                f"section `{self.name}` has version {stored_version}, expected {self.version}"
            )
        state = msgspec.msgpack.decode(encoded_state)
        for step in steps:
            state = self.migrations[step](state)
        return encode_state(state)


def encode_state(state: object) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=encode_array)


def decode_state[State: StoredState](encoded_state: bytes, state_type: type[State]) -> State:
    return msgspec.msgpack.decode(
        encoded_state, type=state_type, dec_hook=lambda _, data: decode_array(data)
    )


def encode_array(array: NDArray[Any]) -> bytes:
    """Return `array` in the NPY format, with zeros between the fields of each record."""
    header, data = _encode_header(array.dtype, array.shape), array.tobytes()
    if (mask := _get_field_mask(array.dtype)) is None:
        return header + data
    # Padding can hold stale memory, such as erased text.
    return header + (np.frombuffer(data, np.uint8).reshape(-1, len(mask)) & mask).tobytes()


@lru_cache(maxsize=1024)
def _encode_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """Return the NPY header of a C-ordered array with `dtype` and `shape`."""
    buffer = io.BytesIO()
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue()


@lru_cache(maxsize=256)
def _get_field_mask(dtype: np.dtype[Any]) -> NDArray[np.uint8] | None:
    """Return uint8[itemsize] with 0 at padding and 255 elsewhere, or None without padding."""
    # Assignment between records copies the fields, nested ones included, and skips the padding.
    mask, all_ones = np.zeros(1, dtype), np.frombuffer(b"\xff" * dtype.itemsize, dtype)
    for name in dtype.names or ():
        mask[name] = all_ones[name]
    mask_bytes = mask.view(np.uint8)
    return mask_bytes if dtype.names and not mask_bytes.all() else None


def decode_array(data: bytes) -> NDArray[Any]:
    array: NDArray[Any] = np.load(io.BytesIO(data), allow_pickle=False)
    return array
