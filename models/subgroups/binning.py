"""Discretization of a numeric column into bins.

The first cuts are placed where the target rate changes significantly, by the MDL criterion of
Fayyad and Irani 1993. The remaining cuts halve the largest bin, since a feature may be informative
only in combination with another.
"""

import math
from itertools import pairwise

import numpy as np

from models.core.arrays import Bools, Floats, Ints

MAX_BINS = 5
MAX_INTERVALS = math.comb(MAX_BINS + 1, 2)
_MAX_ENTROPY_CUTS = 3


def compute_bins(values: Floats, target: Bools) -> tuple[Floats, list[int]]:
    """Return the sorted distinct `values`, and the index among them at which each bin starts.

    `target` is the boolean label of each value.
    """
    distinct_values, codes = np.unique(values, return_inverse=True)
    if len(distinct_values) <= MAX_BINS:
        return distinct_values, list(range(len(distinct_values)))
    # The number of rows, and of positive rows, below each distinct value.
    cumulative_rows = np.append(0, np.bincount(codes).cumsum())
    cumulative_positives = np.append(
        0, np.bincount(codes[target], minlength=len(distinct_values)).cumsum()
    )
    edges = [0, len(distinct_values)]
    for _ in range(_MAX_ENTROPY_CUTS):
        net_gain, cut = max(
            _find_best_cut(cumulative_rows, cumulative_positives, *span)
            for span in _list_splittable_bins(edges)
        )
        if net_gain <= 0:
            break
        edges = sorted([*edges, cut])
    while len(edges) <= MAX_BINS:
        start, end = max(
            _list_splittable_bins(edges),
            key=lambda span: cumulative_rows[span[1]] - cumulative_rows[span[0]],
        )
        imbalance = np.abs(
            2 * cumulative_rows[start + 1 : end] - cumulative_rows[start] - cumulative_rows[end]
        )
        edges = sorted([*edges, start + 1 + int(imbalance.argmin())])
    return distinct_values, edges[:-1]


def find_round_threshold(lower: float, upper: float) -> int | float:
    """Return the number with the fewest significant digits in the interval (`lower`, `upper`]."""
    for digits in range(-len(f"{max(abs(lower), abs(upper)):.0f}"), 16):
        for rounded in (round((lower + upper) / 2, digits), round(upper, digits)):
            if lower < rounded <= upper:
                return simplify_number(rounded)
    return simplify_number(upper)


def simplify_number(number: float) -> int | float:
    """Return `number` as an int if it is integral, so that it prints without a decimal point."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _list_splittable_bins(edges: list[int]) -> list[tuple[int, int]]:
    """Return the (start, end) of each bin in `edges` that has several distinct values."""
    return [(start, end) for start, end in pairwise(edges) if end - start > 1]


def _find_best_cut(
    cumulative_rows: Ints, cumulative_positives: Ints, start: int, end: int
) -> tuple[float, int]:
    """Return the net gain in bits and the index of the best cut of the bin `start:end`.

    The net gain is the information gain minus the description length of the cut.
    """
    size, tp = (
        cumulative_rows[end] - cumulative_rows[start],
        cumulative_positives[end] - cumulative_positives[start],
    )
    left_sizes = cumulative_rows[start + 1 : end] - cumulative_rows[start]
    left_tps = cumulative_positives[start + 1 : end] - cumulative_positives[start]
    parent_entropy = _compute_binary_entropy(np.array([tp / size]))[0]
    left_entropy, right_entropy = (
        _compute_binary_entropy(left_tps / left_sizes),
        _compute_binary_entropy((tp - left_tps) / (size - left_sizes)),
    )
    gains = size * parent_entropy - left_sizes * left_entropy - (size - left_sizes) * right_entropy
    best_index = int(gains.argmax())
    cost = math.log2(7 * (size - 1)) + 2 * (
        left_entropy[best_index] + right_entropy[best_index] - parent_entropy
    )
    return float(gains[best_index] - cost), start + 1 + best_index


def _compute_binary_entropy(probabilities: Floats) -> Floats:
    """Return the entropy in bits of a Bernoulli variable for each of `probabilities`."""
    distribution = np.stack([probabilities, 1 - probabilities])
    return np.asarray(
        -(distribution * np.log2(np.where(distribution > 0, distribution, 1))).sum(axis=0)
    )
