"""Compares the SIMD and matrix intrinsics with numpy."""

import numba
import numpy as np
import pytest

from models.kernels import matmul
from models.kernels.matmul import multiply_vector, quantize_matrix
from models.kernels.simd import (
    dot,
    load_lanes,
    load_vector,
    maximum,
    store_lanes,
    store_vector,
    sum_lanes,
    zero_lane,
)


def make_record(**fields):
    """Return an array of one record with `fields`, whose shapes are then known at compile time."""
    records = np.zeros(1, [(name, array.dtype, array.shape) for name, array in fields.items()])
    for name, array in fields.items():
        records[name] = array
    return records


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def sample_sparse(*shape):
    return np.maximum(sample_normal(*shape, seed=1) - 0.8, 0) * sample_normal(*shape, seed=2)


def multiply_quantized(inputs, weights):
    """Return `inputs @ weights`, from a newly compiled `multiply_vector`."""
    operands = make_record(
        inputs=inputs, weights=quantize_matrix(weights), outputs=sample_normal(weights.shape[1])
    )
    numba.njit(
        lambda records: store_vector(
            records[0].outputs, multiply_vector(records[0].inputs, records[0].weights)
        )
    )(operands)
    return operands["outputs"][0]


@pytest.mark.parametrize("shape", [(6, 16), (74, 64), (64, 32)])
def test_multiply_vector_matches_numpy_within_rounding_error(shape):
    inputs, weights = sample_sparse(shape[0]), sample_normal(*shape)
    inputs[-1] = 3
    np.testing.assert_allclose(multiply_quantized(inputs, weights), inputs @ weights, atol=0.01)


def test_multiply_vector_returns_zeros_for_zero_inputs():
    assert not multiply_quantized(np.zeros(8, np.float32), sample_normal(8, 16)).any()


def test_multiply_vector_saturates_inputs_and_weights():
    weights = np.zeros((2, 16), np.float32)
    weights[0, 0], weights[1, 1] = 1, 100
    outputs = multiply_quantized(np.float32([-1000, 1]), weights)
    np.testing.assert_allclose(outputs[:2], [-64, 16], atol=0.001)


def test_multiply_vector_is_identical_without_x86_intrinsics(monkeypatch):
    inputs, weights = sample_normal(74, seed=3), sample_normal(74, 64)
    expected = multiply_quantized(inputs, weights)
    monkeypatch.setattr(matmul, "_X86_MULTIPLY_ADDS", {})
    np.testing.assert_array_equal(multiply_quantized(inputs, weights), expected)


def test_load_lanes_and_store_lanes_use_flat_indices():
    counts, sums = (
        np.arange(40_000, 40_064, dtype=np.uint16).reshape(2, 32),
        np.zeros(32, np.float32),
    )

    @numba.njit
    def copy_lanes(counts, sums, zeroed_lane):
        store_lanes(sums, 1, zero_lane(load_lanes(counts, 40), zeroed_lane))
        return sum_lanes(load_lanes(sums, 1))

    assert copy_lanes(counts, sums, -1) == copy_lanes(counts, sums, 16) == counts[1, 8:24].sum()
    assert copy_lanes(counts, sums, 2) == counts[1, 8:24].sum() - counts[1, 10]
    assert sums[:5].tolist() == [0, 40_040, 40_041, 0, 40_043]


def test_load_vector_keeps_sign_and_store_vector_rounds_to_nearest():
    operands = make_record(values=np.int8([-100, -3, 3, 100]), table=np.zeros((2, 4), np.int16))

    @numba.njit
    def scale_vector(records):
        vector = load_vector(records[0].values)
        store_vector(records[0].table, 1, maximum(vector * 2.6 + vector, -20) + 1)
        return dot(vector, vector)

    assert scale_vector(operands) == 20_018
    assert operands["table"][0].tolist() == [[0, 0, 0, 0], [-19, -10, 12, 361]]
