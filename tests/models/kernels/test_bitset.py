"""Compares the bitset intrinsics with Python's `set`."""

import numba
import numpy as np
import pytest

from models.kernels import bitset

RECORD_DTYPE = np.dtype([("users", "i2", 128), ("weights", "f4", 128)])


@numba.njit
def apply_operations(records, start_index):
    record = records[0]
    is_user_one, is_high_weight = (
        bitset.mask_equal(record.users, 1),
        bitset.mask_greater(record.weights, 0.5),
    )
    selected = (
        bitset.keep_lowest_bits(5, (is_user_one | is_high_weight) - bitset.mask_below(start_index))
        | bitset.shift_bits_left(is_user_one) & is_high_weight
    )
    bit_indices = (
        bitset.find_lowest_bit(selected),
        bitset.find_highest_bit(selected),
        bitset.find_lowest_bit(bitset.clear_lowest_bit(selected)),
    )
    return (
        len(selected),
        bit_indices,
        bitset.find_max_index(record.weights),
    )


@pytest.mark.parametrize("start_index", [0, 1, 63, 64, 65, 127, 128])
@pytest.mark.parametrize("user_count", [1, 4])
def test_bitset_operations_match_python_sets(start_index, user_count):
    rng, records = np.random.default_rng(start_index), np.zeros(1, RECORD_DTYPE)
    records["users"] = rng.integers(0, user_count, 128)
    records["weights"] = weights = rng.random(128).round(1)
    is_user_one, is_high_weight = (
        set(np.flatnonzero(records["users"] == 1)),
        set(np.flatnonzero(weights > 0.5)),
    )
    selected = sorted(
        {
            *sorted((is_user_one | is_high_weight) - set(range(start_index)))[:5],
            *{index + 1 for index in is_user_one} & is_high_weight,
        }
    )

    size, bit_indices, max_index = apply_operations(records, start_index)

    assert size == len(selected)
    assert bit_indices == ([*selected, 128][0], [-1, *selected][-1], [*selected, 128, 128][1])
    assert max_index == weights.argmax()


@pytest.mark.parametrize("start", [0, 5, 64, 127])
def test_rotate_bits_right_moves_start_bit_to_index_zero(start):
    find_lowest_rotated = numba.njit(
        lambda low, high, start: bitset.find_lowest_bit(bitset.rotate_bits_right(low, high, start))
    )
    assert find_lowest_rotated(np.uint64(0), np.uint64(1 << 6), start) == (70 - start) % 128
