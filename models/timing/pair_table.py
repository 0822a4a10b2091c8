"""A sparse table with one value per pair of speakers, held-out flag and gap bin.

Rows are added as int64 *entries*, which hold a key in the high half and the bits of a non-negative
float32 value in the low half, so that one integer sort orders both.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.state import StoredState
from models.kernels.decorators import kernel, subkernel

_HELD_OUT_BIT = 1 << 3
_ALL_BITS = -1
_NO_KEYS, _NO_VALUES = np.empty(0, np.int32), np.empty(0, np.float32)
_NO_ENTRIES = np.empty(0, np.int64)


class PairRows(NamedTuple):
    """An unpacked `PairTable`. `first` and `second` are speaker ids, with `first < second`."""

    first: Ints
    second: Ints
    held_out: Ints
    gap_bin: Ints
    values: Floats

    def select_rows(self, mask: Bools) -> PairRows:
        """Return the rows where `mask` is true."""
        first, second, held_out, gap_bin, values = self
        return PairRows(first[mask], second[mask], held_out[mask], gap_bin[mask], values[mask])


class PairTable(StoredState):
    """A map from an int32 key of `_pack_keys` to a float32 value, as arrays sorted by key."""

    keys: Ints = msgspec.field(default_factory=lambda: _NO_KEYS)
    values: Floats = msgspec.field(default_factory=lambda: _NO_VALUES)

    def unpack_rows(self) -> PairRows:
        """Return the rows, with each key split into its four fields."""
        keys = self.keys
        return PairRows(keys >> 16, keys >> 4 & 0xFFF, keys >> 3 & 1, keys & 7, self.values)

    def merge_entries(self, entries: Ints, *, keep_minimum: bool) -> PairTable:
        """Return a table with `entries` added, which are sorted in place.

        The values of equal keys are summed, unless `keep_minimum` is true.
        """
        if not len(entries):
            return self
        entries.sort()
        return self._merge_rows(entries, _ALL_BITS, keep_minimum)

    def merge_held_out_minima(self) -> PairTable:
        """Return the minimum of each pair's training and held-out value. All bins must be 0."""
        return self._merge_rows(_NO_ENTRIES, ~_HELD_OUT_BIT, keep_minimum=True)

    def remap_speakers(self, new_ids: Ints) -> PairTable:
        """Return a copy with speaker `i` renumbered `new_ids[i]`, or dropped if that is -1.

        `new_ids` must preserve the speakers' order.
        """
        first, second, held_out, gap_bin, values = self.unpack_rows()
        keys = _pack_keys(new_ids[first], new_ids[second], held_out, gap_bin)
        is_kept = keys >= 0
        return PairTable(keys[is_kept], values[is_kept])

    def _merge_rows(self, entries: Ints, key_mask: int, keep_minimum: bool) -> PairTable:
        capacity = len(self.keys) + len(entries)
        keys, values = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
        size = _merge_sorted(self.keys, self.values, entries, key_mask, keep_minimum, keys, values)
        return PairTable(keys[:size].copy(), values[:size].copy())


def _pack_keys[Column: (int, Ints)](
    first: Column, second: Column, held_out: Column, gap_bin: Column
) -> Column:
    """Pack the fields of `PairRows` into keys. A key is negative if either speaker id is."""
    return first << 16 | second << 4 | held_out << 3 | gap_bin


_pack_key = subkernel(_pack_keys)


@subkernel
def pack_entry(speaker: int, other: int, held_out: int, gap_bin: int, value: float) -> int:
    """Return the entry for the speaker ids `speaker` and `other`, which may be in either order."""
    key = _pack_key(min(speaker, other), max(speaker, other), held_out, gap_bin)
    value_bits: int = np.float32(value).view(np.int32)  # type: ignore[assignment]
    return key << 32 | value_bits


@kernel
def _merge_sorted(
    keys: Ints,
    values: Floats,
    entries: Ints,
    key_mask: int,
    keep_minimum: bool,
    merged_keys: Ints,
    merged_values: Floats,
) -> int:
    """Merge a table's `keys` and `values` with the sorted `entries`, and return the merged size.

    Overwrites a prefix of `merged_keys`, int32[keys + entries], and of `merged_values`, float32 of
    the same length. Keys are ANDed with `key_mask`, which must preserve their order.
    """
    size = row = entry = 0
    while row < len(keys) or entry < len(entries):
        if entry == len(entries) or (row < len(keys) and keys[row] <= entries[entry] >> 32):
            key, value = keys[row] & key_mask, values[row]
            row += 1
        else:
            key, value = entries[entry] >> 32 & key_mask, np.int32(entries[entry]).view(np.float32)
            entry += 1
        if size == 0 or key != merged_keys[size - 1]:
            merged_keys[size], merged_values[size] = key, value
            size += 1
        elif not keep_minimum:
            merged_values[size - 1] += value
        elif value < merged_values[size - 1]:
            merged_values[size - 1] = value
    return size
