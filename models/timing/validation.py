"""Tests whether held-out gaps support a grouping.

Every timing method returns groups, even if speakers do not take turns, as in most real rooms. A
correct grouping predicts that collisions occur only between groups, and equally between any two. A
pair that is wrongly grouped together collides at the chance rate, so the ratio of observed to
expected within-group collisions estimates the share of false pairs. Two groups that rarely collide
are really one, and their pairs were missed.

Expected counts come from the controls: for each collision, the posts from slightly earlier.
Deriving them from post counts would favour a group whose members were never active at the same
time, or who post only when the room's post rate is low.
"""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.timing.pair_statistics import CONTROL_BIN, sum_pair_products
from models.timing.pair_table import PairRows

# The maximum share of false pairs, and of missed pairs, in a grouping fitted on the tested gaps.
_FIT_TOLERANCE = 0.2
# A grouping fitted without them had less data, and may have this share of false pairs.
_PREDICTION_TOLERANCE = 0.4
# With 20 collisions expected, 8 or fewer have a probability of 1 in 500. The expectation must
# itself be based on as many between-group collisions.
_MIN_EXPECTED_COLLISIONS = 20
# Two groups with fewer expected collisions than this may have had none by chance.
_MIN_EXPECTED_BETWEEN_GROUPS = 3
# The share of within-group pairs that must have an observed gap. Two speakers who take turns are
# no evidence for a group of a hundred.
_MIN_COVERAGE = 0.25
# How often a group's members must be active together, relative to any two equally active speakers.
# Speakers who overlap only as one of them leaves do not collide either.
_MIN_COOCCURRENCE_RATIO = 2 / 3


class _ErrorRates(NamedTuple):
    """The estimated shares of pairs that a grouping wrongly joins and wrongly separates."""

    false_pairs: float
    missed_pairs: float


def has_enough_collisions(gap_counts: PairRows) -> bool:
    """Return whether the held-out rows of `gap_counts` could support any grouping."""
    is_counted = (gap_counts.held_out == 1) & (gap_counts.gap_bin != CONTROL_BIN)
    return bool(gap_counts.values[is_counted].sum() >= _MIN_EXPECTED_COLLISIONS)


def passes_fit_test(gap_counts: PairRows, labels: Ints) -> bool:
    """Return whether `labels` fits `gap_counts`.

    The members of a group must co-occur, and both error rates must be low for some window.
    """
    return (
        _has_enough_coverage(gap_counts, labels)
        and _has_enough_cooccurrence(gap_counts, labels)
        and any(max(rates) <= _FIT_TOLERANCE for rates in _estimate_errors(gap_counts, labels))
    )


def passes_prediction_test(held_out_counts: PairRows, labels: Ints) -> bool:
    """Return whether `labels`, fitted without `held_out_counts`, has few false pairs in them.

    One window with a rate within `_PREDICTION_TOLERANCE` is enough.
    """
    estimates = _estimate_errors(held_out_counts, labels)
    return any(rates.false_pairs <= _PREDICTION_TOLERANCE for rates in estimates)


def _has_enough_coverage(gap_counts: PairRows, labels: Ints) -> bool:
    """Return whether `gap_counts` has over `_MIN_COVERAGE` of the pairs with equal `labels`."""
    within = gap_counts.select_rows(labels[gap_counts.first] == labels[gap_counts.second])
    observed_pairs = len(np.unique(within.first * len(labels) + within.second))
    return observed_pairs > _MIN_COVERAGE * _sum_within_group_products(np.ones(len(labels)), labels)


def _has_enough_cooccurrence(gap_counts: PairRows, labels: Ints) -> bool:
    """Return whether enough of the controls in `gap_counts` are between equal `labels`."""
    controls = gap_counts.select_rows(gap_counts.gap_bin == CONTROL_BIN)
    activity = np.zeros(len(labels))
    activity += np.bincount(controls.first, controls.values, len(labels))
    activity += np.bincount(controls.second, controls.values, len(labels))
    observed = controls.values[labels[controls.first] == labels[controls.second]].sum()
    # Both sides are multiplied by `sum_pair_products(activity)`, which may be 0.
    scaled_expected = _sum_within_group_products(activity, labels) * controls.values.sum()
    return bool(observed * sum_pair_products(activity) >= _MIN_COOCCURRENCE_RATIO * scaled_expected)


def _estimate_errors(gap_counts: PairRows, labels: Ints) -> list[_ErrorRates]:
    """Return the error rates of `labels` for each window that has enough `gap_counts`."""
    first, second = labels[gap_counts.first], labels[gap_counts.second]
    label_count = labels.max() + 1
    group_pairs, columns = np.unique(
        np.minimum(first, second) * label_count + np.maximum(first, second), return_inverse=True
    )
    # One row per gap bin, and one column per observed pair of groups.
    counts = np.zeros((CONTROL_BIN + 1, len(group_pairs)))
    np.add.at(counts, (gap_counts.gap_bin, columns), gap_counts.values)
    is_within = group_pairs // label_count == group_pairs % label_count
    estimates = (
        _estimate_window_errors(collisions, counts[CONTROL_BIN], is_within)
        for collisions in counts[:CONTROL_BIN].cumsum(axis=0)
    )
    return [rates for rates in estimates if rates]


def _estimate_window_errors(
    collisions: Floats, controls: Floats, is_within: Bools
) -> _ErrorRates | None:
    """Return one window's error rates, or None if it has too few `collisions` or `controls`.

    Each array has one entry per pair of groups. `is_within` marks a group paired with itself.
    """
    is_between = ~is_within
    between_collisions, between_controls = collisions[is_between].sum(), controls[is_between].sum()
    expected = controls * between_collisions / max(float(between_controls), 1)
    expected_within = expected[is_within].sum()
    if min(expected_within, between_collisions, between_controls) < _MIN_EXPECTED_COLLISIONS:
        return None
    has_few_collisions = collisions <= _FIT_TOLERANCE * expected
    is_missed = is_between & has_few_collisions & (expected >= _MIN_EXPECTED_BETWEEN_GROUPS)
    missed = expected[is_missed].sum()
    false_share = collisions[is_within].sum() / expected_within
    return _ErrorRates(false_share, missed / (expected_within + missed))


def _sum_within_group_products(values: Floats, labels: Ints) -> float:
    """Return the sum of `values[i] * values[j]` over the `i < j` that have equal `labels`."""
    return float(np.square(np.bincount(labels, values)).sum() - np.square(values).sum()) / 2
