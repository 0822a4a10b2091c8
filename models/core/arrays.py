"""Array type aliases, and array utilities that several models share."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

type Bools = NDArray[np.bool_]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Records = NDArray[np.void]


def grow_array[Array: NDArray[Any]](array: Array, row_count: int) -> Array:
    """Return a copy of the C-contiguous `array`, zero-padded to `row_count` rows."""
    # Allocate and copy bytes, because numpy handles records one field at a time.
    shape = row_count, *array.shape[1:]
    padded = np.zeros(math.prod(shape) * array.itemsize, np.uint8)
    padded[: array.nbytes] = np.frombuffer(array, np.uint8)
    return cast(Array, np.ndarray(shape, array.dtype, padded))


def counts_to_offsets(counts: Ints) -> Ints:
    """Return `len(counts) + 1` CSR offsets: segment `i` is `offsets[i]:offsets[i + 1]`."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def offsets_to_segment_ids(offsets: Ints) -> Ints:
    """Return the int32 segment index of each element, given the segments' CSR `offsets`."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
