import numpy as np
import pytest

from models.subgroups.binning import find_round_threshold
from models.subgroups.columns import MAX_CATEGORIES, make_column


def list_proposed_conditions(values, target):
    target = np.array(target)
    condition_groups = make_column("x", values).propose_conditions(np.ones_like(target), target)
    return [str(condition) for condition_group in condition_groups for condition in condition_group]


def test_numeric_column_cuts_at_rare_tail_that_quantiles_miss():
    numbers = list(range(1_000))

    assert "x >= 983" in list_proposed_conditions(numbers, [number >= 983 for number in numbers])


def test_numeric_column_bins_remaining_values_beside_dominant_value():
    numbers = [0] * 900 + list(range(1, 101))

    conditions = list_proposed_conditions(numbers, np.arange(1_000) % 2 == 0)

    assert {"x = 0", "x >= 1", "1 <= x < 26", "x >= 76"} <= set(conditions)


def test_numeric_column_excludes_missing_value_from_intervals():
    column = make_column("x", [1, None, 3])
    all_rows = np.ones(3, bool)
    (condition_group,) = column.propose_conditions(all_rows, all_rows)

    assert [
        str(condition) for condition in condition_group if column.compute_mask(condition)[1]
    ] == ["x is missing"]


def test_categorical_column_limits_conditions_and_keeps_most_frequent():
    values = [f"id{number}" for number in range(2_000)] + ["shared"] * 3

    conditions = list_proposed_conditions(values, [True] * len(values))

    assert (len(conditions), conditions[0]) == (MAX_CATEGORIES, "x = shared")


@pytest.mark.parametrize(
    ("lower", "upper", "cut"),
    [(0, 1, 1), (87, 143, 100), (0.123, 0.139, 0.13), (-3.5, 2, 0), (1e-30, 2e-30, 2e-30)],
)
def test_find_round_threshold_minimizes_significant_digits(lower, upper, cut):
    assert find_round_threshold(float(lower), float(upper)) == cut
