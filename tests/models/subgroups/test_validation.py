import numpy as np
import pytest

from models.subgroups.columns import make_column
from models.subgroups.config import QualityFunction, SearchConfig
from models.subgroups.discovery import discover_subgroups
from models.subgroups.validation import cross_validate_precisions


def compute_precisions(subgroup_rate, config, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 4, (10, 1_000))
    target = rng.random(1_000) < np.where(codes[0] == 0, subgroup_rate, 0.3)
    columns = [make_column(str(index), list(map(str, row))) for index, row in enumerate(codes)]
    patterns = discover_subgroups(columns, target, config)
    validated = cross_validate_precisions(columns, target, config, patterns)
    return [pattern.precision for pattern in patterns], validated


def test_cross_validation_reduces_spurious_precision_to_base_rate():
    config = SearchConfig(QualityFunction.RELATIVE_GAIN, min_size=8)

    training, validated = zip(
        *(compute_precisions(0.3, config, seed) for seed in range(10)), strict=True
    )

    assert np.mean(training) > 0.6
    assert np.mean(validated) == pytest.approx(0.3, abs=0.05)


def test_cross_validation_preserves_precision_of_true_pattern():
    (training,), (validated,) = compute_precisions(0.9, SearchConfig(top=1))

    assert training > 0.85
    assert validated == pytest.approx(training, abs=0.03)


def test_cross_validation_returns_none_for_single_positive_row():
    columns, target, config = (
        [make_column("x", list("abb"))],
        np.array([1, 0, 0], bool),
        SearchConfig(min_size=1),
    )

    patterns = discover_subgroups(columns, target, config)

    assert cross_validate_precisions(columns, target, config, patterns) == [None]
