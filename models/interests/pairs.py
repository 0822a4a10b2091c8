"""Weighted pairs of members, as an edge list."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from models.core.arrays import Bools, Floats, Ints


class WeightedPairs(NamedTuple):
    """Each pair occurs once, with the lower member index in `sources`."""

    sources: Ints
    targets: Ints
    weights: Floats

    def take(self, rows: Bools | Ints) -> WeightedPairs:
        """Return the pairs that `rows`, a mask or an index array, selects."""
        return WeightedPairs(self.sources[rows], self.targets[rows], self.weights[rows])

    def filter_by_weight(self, threshold: float) -> WeightedPairs:
        """Return the pairs whose weight is at least `threshold`."""
        return self.take(self.weights >= threshold)

    def to_matrix(self, member_count: int) -> sparse.csr_array:
        """Return the symmetric (`member_count`, `member_count`) matrix of the weights."""
        upper = sparse.csr_array((self.weights, (self.sources, self.targets)), (member_count,) * 2)
        return upper + upper.T

    def keep_top_k(self, member_count: int, top_k: int) -> WeightedPairs:
        """Return the pairs that are among the `top_k` strongest of either member."""
        pruned = keep_top_k_per_row(self.to_matrix(member_count), top_k)
        upper = sparse.triu(pruned.maximum(pruned.T), format="coo")
        return WeightedPairs(upper.row, upper.col, upper.data)


def keep_top_k_per_row(matrix: sparse.csr_array, top_k: int) -> sparse.csr_array:
    """Return a copy of `matrix` with only the `top_k` largest entries of each row.

    Ties go to the lower column index.
    """
    pruned = matrix.sorted_indices()
    for start, end in pairwise(pruned.indptr.tolist()):
        row = pruned.data[start:end]
        row[np.argsort(-row, kind="stable")[top_k:]] = 0
    pruned.eliminate_zeros()
    return pruned
