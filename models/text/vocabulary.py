"""Assigns consecutive ids to token hashes, in order of first occurrence."""

import numpy as np

from models.core.arrays import Ints
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import prefetch_element

UNKNOWN_ID = -1
_MIN_CAPACITY = 256
_PREFETCH_DISTANCE = 8

# The token id in each slot, int32[2 * capacity], and the hash of each token id, int64[capacity].
type HashTable = tuple[Ints, Ints]


class Vocabulary:
    """An open-addressing hash table from token hash to id, with a load factor of at most 0.5."""

    def __init__(self, hashes: Ints) -> None:
        self._size = 0
        self._hashes: Ints = np.empty(0, np.int64)
        self._slots: Ints = np.array([UNKNOWN_ID], np.int32)
        if len(hashes):
            self.add(hashes)

    def __len__(self) -> int:
        return self._size

    @property
    def hashes(self) -> Ints:
        """Return the hash of each token id."""
        return self._hashes[: self._size]

    def add(self, hashes: Ints) -> tuple[Ints, Ints]:
        """Insert `hashes`. Return their ids, and the first index in `hashes` of each new id."""
        if self._size + len(hashes) > len(self._hashes):
            existing_hashes = self.hashes
            capacity = max(_MIN_CAPACITY, 1 << (self._size + len(hashes)).bit_length())
            self._size, self._hashes = 0, np.empty(capacity, np.int64)
            self._slots = np.full(2 * capacity, UNKNOWN_ID, np.int32)
            if len(existing_hashes):
                self.add(existing_hashes)
        token_ids, new_indices = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int64)
        new_count = _insert_hashes(
            self._slots, self._hashes, self._size, hashes, token_ids, new_indices
        )
        self._size += new_count
        return token_ids, new_indices[:new_count]

    @property
    def table(self) -> HashTable:
        """Return the arrays that kernels pass to `find_token_id`."""
        return self._slots, self._hashes


@subkernel
def find_token_id(table: HashTable, token_hash: int) -> int:
    """Return the id of `token_hash` in `table`, or `UNKNOWN_ID`."""
    token_id: int = table[0][_find_slot(table, token_hash)]
    return token_id


@subkernel
def prefetch_slot(slots: Ints, hashes: Ints, index: int) -> None:
    """Prefetch the entry of `slots` that a lookup of a hash soon after `hashes[index]` reads."""
    later_hash = hashes[min(index + _PREFETCH_DISTANCE, len(hashes) - 1)]
    prefetch_element(slots, later_hash & (len(slots) - 1))


@subkernel
def _find_slot(table: HashTable, token_hash: int) -> int:
    """Return the slot of `table` that holds `token_hash`, or the empty slot where it belongs."""
    slots, stored_hashes = table
    mask = len(slots) - 1
    slot = token_hash & mask
    while slots[slot] != UNKNOWN_ID and stored_hashes[slots[slot]] != token_hash:
        slot = (slot + 1) & mask
    return slot


@kernel
def _insert_hashes(
    slots: Ints, stored_hashes: Ints, size: int, hashes: Ints, token_ids: Ints, new_indices: Ints
) -> int:
    """Insert `hashes`, int64[n], and return the number of new ids.

    `slots` and `stored_hashes` are a `HashTable` with `size` entries and room for `n` more.
    Overwrites `token_ids`, int32[n], and a prefix of `new_indices`, int64[n], with the first index
    in `hashes` of each new id.
    """
    new_count = 0
    for index in range(len(hashes)):
        prefetch_slot(slots, hashes, index)
        slot = _find_slot((slots, stored_hashes), hashes[index])
        if slots[slot] == UNKNOWN_ID:
            new_id = size + new_count
            slots[slot], stored_hashes[new_id] = new_id, hashes[index]
            new_indices[new_count] = index
            new_count += 1
        token_ids[index] = slots[slot]
    return new_count
