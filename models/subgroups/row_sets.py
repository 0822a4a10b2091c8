"""Kernels on sets of table rows, stored as `uint64[words]` bitsets."""

import numpy as np

from models.core.arrays import Ints
from models.kernels.decorators import kernel
from models.kernels.intrinsics import count_bits


@kernel
def contains_row(bitset: Ints, row: int) -> bool:
    """Return whether `bitset`, `uint64[words]`, contains `row`. A negative `row` gives False."""
    return row >= 0 and bool(bitset[row // 64] >> np.uint64(row % 64) & np.uint64(1))


@kernel
def is_subset(bitset: Ints, other: Ints) -> bool:
    """Return whether `bitset` is a subset of `other`, which may be longer (1-D `uint64`)."""
    word = 0
    while word < len(bitset) and bitset[word] & ~other[word] == 0:
        word += 1
    return word == len(bitset)


@kernel
def find_first_extra_row(first: Ints, second: Ints, cover: Ints, start_word: int) -> int:
    """Return the first row in `first` and `second` but not in `cover`, or -1.

    All three are `uint64[words]`, and are scanned from `start_word`.
    """
    for word in range(start_word, len(cover)):
        extra_bits = first[word] & second[word] & ~cover[word]
        if extra_bits != 0:
            return 64 * word + int(count_bits(~extra_bits & (extra_bits - np.uint64(1))))
    return -1


@kernel
def intersect_bitsets(first: Ints, second: Ints, intersection: Ints) -> None:
    """Overwrite `intersection` with `first & second`. All three are `uint64[words]`."""
    for word in range(len(first)):
        intersection[word] = first[word] & second[word]


@kernel
def count_intersection(first: Ints, second: Ints) -> int:
    """Return the population count of `first & second`, which are 1-D `uint64` of equal length."""
    count = 0
    for word in range(len(first)):
        count += count_bits(first[word] & second[word])
    return count
