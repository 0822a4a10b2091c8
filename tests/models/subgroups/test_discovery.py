"""Compares the search with a brute-force reference that uses row sets and the paper's formulas."""

import math
import random
from itertools import combinations, product

import numpy as np
import pytest

from models.subgroups.columns import make_column
from models.subgroups.config import QualityFunction, SearchConfig
from models.subgroups.discovery import compute_pattern_mask, discover_subgroups


def generate_random_case(seed):
    """Return a small table, target and config for `seed`.

    Duplicated columns and a target derived from a column make ties and irrelevant patterns common.
    """
    rng = random.Random(seed)
    row_count = rng.choice([6, 15, 40, 64, 150])
    value_generators = [
        lambda: rng.choice("ab"),
        lambda: rng.choice(["a", "a", "b", "c", None]),
        lambda: rng.choice([0, 1, 2, None]),
        lambda: round(rng.gauss(0, 3), 1),
        lambda: frozenset(rng.sample("xyz", rng.randint(0, 2))),
        lambda: "always",
    ]
    table = {}
    for name in "ABCD"[: rng.randint(1, 4)]:
        if table and rng.random() < 0.2:
            table[name] = table["A"]
        else:
            generate_value = rng.choice(value_generators)
            table[name] = [generate_value() for _ in range(row_count)]
    noise = rng.choice([0, 0.1, 0.5])
    target = [(value == table["A"][0]) != (rng.random() < noise) for value in table["A"]]
    target[:2] = True, False
    config = SearchConfig(
        quality=rng.choice(list(QualityFunction)),
        beta=rng.choice([0.5, 1, 2]),
        depth=rng.randint(1, 4 if row_count < 40 else 3),
        top=rng.choice([1, 3, 10, 500]),
        min_size=rng.choice([1, 2, 5]),
        length_penalty=rng.random() < 0.5,
        relevance_filter=rng.random() < 0.6,
    )
    return table, np.array(target), config


def compute_reference_quality(config, covered, positives, row_count):
    """Return the quality of a pattern with the rows `covered`, by the paper's formulas."""
    size, tp = len(covered), len(covered & positives)
    precision, base_rate, recall = tp / size, len(positives) / row_count, tp / len(positives)
    if tp == 0:
        return 0
    variance = base_rate * (1 - base_rate)
    return {
        "recall": recall,
        "relative-gain": (precision - base_rate) / variance,
        "binomial": (precision - base_rate)
        * math.sqrt(size / variance * row_count / (row_count - size))
        if size < row_count
        else 0,
        "wracc": size / row_count * (precision - base_rate),
        "f-measure": (1 + config.beta**2)
        * precision
        * recall
        / (config.beta**2 * precision + recall),
    }[config.quality]


def search_brute_force(table, condition_groups, target, config):
    """Return the covered rows and the quality of every pattern that `config` admits."""
    positives = frozenset(np.flatnonzero(target).tolist())
    rows_by_condition = {
        condition: frozenset(
            row
            for row, value in enumerate(table[condition.feature])
            if condition.matches_value(value)
        )
        for condition_group in condition_groups
        for condition in condition_group
    }
    covers = {
        pattern: covered
        for length in range(1, config.depth + 1)
        for selected_groups in combinations(condition_groups, length)
        for pattern in product(*selected_groups)
        if len(covered := frozenset.intersection(*map(rows_by_condition.get, pattern)))
        >= config.min_size
    }
    if config.relevance_filter:
        min_length_by_cover = {}
        for pattern, covered in covers.items():
            min_length_by_cover[covered] = min(
                min_length_by_cover.get(covered, config.depth), len(pattern)
            )
        relevant = {
            covered
            for covered in min_length_by_cover
            if not any(
                other != covered and covered & positives <= other and other - positives <= covered
                for other in min_length_by_cover
            )
        }
        covers = {
            pattern: covered
            for pattern, covered in covers.items()
            if covered in relevant and len(pattern) == min_length_by_cover[covered]
        }
    scored = {}
    for pattern, covered in covers.items():
        quality = compute_reference_quality(config, covered, positives, len(target))
        if quality > 1e-12:
            scored[pattern] = covered, quality / (len(pattern) if config.length_penalty else 1)
    return scored


@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_discover_subgroups_matches_brute_force(first_seed):
    compared_count = 0
    for seed in range(first_seed, first_seed + 100):
        table, target, config = generate_random_case(seed)
        columns = [make_column(name, values) for name, values in table.items()]
        condition_groups = [
            group
            for column in columns
            for group in column.propose_conditions(np.ones_like(target), target)
        ]
        expected = search_brute_force(table, condition_groups, target, config)
        # With the filter, patterns that cover the same rows count once.
        distinct = set(expected.values()) if config.relevance_filter else expected.values()
        expected_qualities = sorted((quality for _, quality in distinct), reverse=True)[
            : config.top
        ]

        patterns = discover_subgroups(columns, target, config)

        assert [pattern.quality for pattern in patterns] == pytest.approx(expected_qualities), seed
        for pattern in patterns:
            covered, quality = expected[pattern.conditions]
            assert set(np.flatnonzero(compute_pattern_mask(columns, pattern))) == covered, seed
            assert (pattern.size, pattern.tp) == (len(covered), target[list(covered)].sum()), seed
            assert pattern.quality == pytest.approx(quality), seed
        identities = {
            expected[pattern.conditions][0] if config.relevance_filter else pattern.conditions
            for pattern in patterns
        }
        assert len(identities) == len(patterns), seed
        compared_count += len(patterns)
    assert compared_count > 200


def test_discover_subgroups_drops_pattern_dominated_by_longer_one():
    columns = [make_column("colour", list("rrrrgg")), make_column("shape", list("ooox" + "oo"))]
    target = np.array([1, 1, 1, 0, 0, 0], bool)

    (pattern,) = discover_subgroups(columns, target, SearchConfig(top=1))

    assert list(map(str, pattern.conditions)) == ["colour = r", "shape = o"]
    assert (pattern.precision, pattern.recall) == (1, 1)


def test_discover_subgroups_ignores_rows_outside_mask():
    numbers = list(range(100))
    row_mask = np.arange(100) % 2 == 0
    target = np.array(numbers) >= 70
    altered_target = np.where(row_mask, target, np.arange(100) < 20)
    columns = [make_column("n", numbers)]

    assert discover_subgroups(columns, target, SearchConfig(), row_mask) == discover_subgroups(
        columns, altered_target, SearchConfig(), row_mask
    )


def test_discover_subgroups_returns_widest_equivalent_interval():
    columns = [make_column("n", [1, 2, 3, 4, 2, 1]), make_column("shape", list("oooxxo"))]
    target = np.array([0, 1, 1, 0, 0, 0], bool)

    (pattern,) = discover_subgroups(columns, target, SearchConfig())

    assert list(map(str, pattern.conditions)) == ["n >= 2", "shape = o"]
