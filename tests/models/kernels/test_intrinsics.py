import numba
import numpy as np
import pytest

from models.kernels.intrinsics import (
    add_where_equal,
    count_equal,
    dot_int8,
    push_front,
    search_prefix_sums,
    to_float,
    zero_record,
)


def test_dot_int8_is_signed_and_does_not_overflow():
    records = np.zeros(2, [("vector", "i1", 32)])
    records["vector"] = np.arange(-127, -95), np.arange(96, 128)
    actual = numba.njit(lambda records: dot_int8(records[0].vector, records[1].vector))(records)
    assert actual == np.arange(-127, -95) @ np.arange(96, 128)


def test_to_float_converts_conditions_to_one_and_zero():
    convert = numba.njit(lambda value: to_float(value > 0))
    assert [convert(3), convert(-3)] == [1, 0]


def test_add_where_equal_changes_only_matching_elements():
    records = np.zeros(1, [("sums", "f4", 24), ("keys", "i4", 24)])
    records["sums"], records["keys"] = np.arange(24), np.arange(24) % 5 - 1
    expected = records["sums"] + 0.5 * (records["keys"] == -1)
    numba.njit(lambda records: add_where_equal(records[0].sums, records[0].keys, -1, 0.5))(records)
    np.testing.assert_array_equal(records["sums"], expected)


def test_count_equal_counts_matching_elements():
    records = np.zeros(2, [("vector", "u1", 32)])
    records["vector"][1, ::3] = 200
    assert (
        numba.njit(lambda records: count_equal(records[0].vector, records[1].vector))(records) == 21
    )


def test_push_front_and_zero_record_leave_adjacent_records_unchanged():
    records = np.zeros(3, [("column", "i2", 4)])
    records["column"] = np.arange(1, 13).reshape(3, 4)
    numba.njit(lambda records: push_front(records[0].column, -1))(records)
    numba.njit(lambda records: zero_record(records[1]))(records)
    assert records["column"].tolist() == [[-1, 1, 2, 3], [0, 0, 0, 0], [9, 10, 11, 12]]


@pytest.mark.parametrize("size", [16, 64])
def test_search_prefix_sums_matches_numpy_cumsum(size):
    values = np.random.default_rng(0).integers(0, 3, size).astype(np.float32)
    search_kernel = numba.njit(lambda values, limit: search_prefix_sums(values, limit))
    for limit in np.arange(-1, values.sum() + 1, 0.5):
        assert search_kernel(values, limit) == (values.cumsum() <= limit).sum()
