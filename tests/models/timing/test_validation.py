from itertools import combinations

import numpy as np

from models.timing.pair_statistics import CONTROL_BIN
from models.timing.pair_table import PairRows
from models.timing.validation import has_enough_collisions, passes_fit_test, passes_prediction_test

TRUE_LABELS = np.arange(24) // 8


def make_gap_counts(count_per_pair):
    """Return `count_per_pair` controls for all pairs, and as many collisions between groups."""
    entries = [
        (first, second, 1, gap_bin)
        for first, second in combinations(range(len(TRUE_LABELS)), 2)
        for gap_bin in (0, CONTROL_BIN)
        if gap_bin == CONTROL_BIN or TRUE_LABELS[first] != TRUE_LABELS[second]
    ]
    return PairRows(*np.array(entries).T, np.full(len(entries), count_per_pair, np.float32))


def test_validation_accepts_true_groups_only_with_enough_collisions():
    assert passes_fit_test(make_gap_counts(1), TRUE_LABELS)
    assert passes_prediction_test(make_gap_counts(1), TRUE_LABELS)
    assert not passes_fit_test(make_gap_counts(0.2), TRUE_LABELS)
    assert not passes_prediction_test(make_gap_counts(0.2), TRUE_LABELS)


def test_validation_rejects_merged_and_arbitrary_groups():
    for labels in np.minimum(TRUE_LABELS, 1), 0 * TRUE_LABELS, np.arange(24) % 3, np.arange(24):
        assert not passes_fit_test(make_gap_counts(5), labels)
        assert not passes_prediction_test(make_gap_counts(5), labels)


def test_fit_test_rejects_split_groups_that_pass_prediction_test():
    split_labels = np.arange(24) // 4
    assert passes_prediction_test(make_gap_counts(5), split_labels)
    assert not passes_fit_test(make_gap_counts(5), split_labels)


def test_fit_test_rejects_groups_with_unobserved_members():
    assert not passes_fit_test(make_gap_counts(5), np.concatenate([TRUE_LABELS, np.zeros(50, int)]))


def test_has_enough_collisions_counts_only_held_out_collisions():
    gap_counts = make_gap_counts(1)
    assert has_enough_collisions(gap_counts)
    assert not has_enough_collisions(gap_counts._replace(held_out=0 * gap_counts.held_out))
    assert not has_enough_collisions(gap_counts.select_rows(gap_counts.gap_bin == CONTROL_BIN))
