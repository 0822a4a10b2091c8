"""Finds the patterns that best describe the positive rows of a table."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from models.core.arrays import Bools, Ints
from models.subgroups.binning import MAX_INTERVALS
from models.subgroups.columns import FeatureColumn
from models.subgroups.conditions import Condition
from models.subgroups.config import Pattern, SearchConfig
from models.subgroups.search import QUALITY_CODES, SearchParameters, Selectors, find_top_patterns


def discover_subgroups(
    columns: Sequence[FeatureColumn],
    target: Bools,
    config: SearchConfig,
    row_mask: Bools | None = None,
) -> list[Pattern]:
    """Return the top patterns over `columns` for the boolean `target`, best first.

    If `row_mask` is given, the rows outside it have no influence on the result.
    """
    row_mask = np.ones_like(target) if row_mask is None else row_mask
    positive_rows, negative_rows = (
        np.flatnonzero(row_mask & target),
        np.flatnonzero(row_mask & ~target),
    )
    min_size = config.get_min_size(len(positive_rows))
    condition_groups = [
        [(condition, column) for condition in condition_group]
        for column in columns
        for condition_group in column.propose_conditions(row_mask, target)
    ]
    conditions, selectors = _build_selectors(
        condition_groups, positive_rows, negative_rows, min_size
    )
    if not conditions:
        return []
    parameters = SearchParameters(
        QUALITY_CODES[config.quality],
        float(config.beta),
        len(positive_rows) + len(negative_rows),
        len(positive_rows),
        min(config.depth, len(condition_groups)),
        min_size,
        config.length_penalty,
        config.relevance_filter,
    )
    patterns = []
    for selector_indices, quality in find_top_patterns(selectors, parameters, config.top):
        if config.relevance_filter:
            selector_indices = _widen_intervals(selectors, selector_indices)
        counts = np.bitwise_count(_compute_cover(selectors, selector_indices))
        size, tp = int(counts.sum()), int(counts[: selectors.positive_words].sum())
        pattern_conditions = tuple(conditions[selector] for selector in selector_indices)
        patterns.append(
            Pattern(pattern_conditions, size, tp, tp / size, tp / len(positive_rows), quality)
        )
    return patterns


def compute_pattern_mask(columns: Sequence[FeatureColumn], pattern: Pattern) -> Bools:
    """Return a boolean mask of the rows of `columns` that satisfy `pattern`."""
    columns_by_name = {column.name: column for column in columns}
    return reduce(
        np.logical_and,
        (
            columns_by_name[condition.feature].compute_mask(condition)
            for condition in pattern.conditions
        ),
    )


def _build_selectors(
    condition_groups: list[list[tuple[Condition, FeatureColumn]]],
    positive_rows: Ints,
    negative_rows: Ints,
    min_size: int,
) -> tuple[list[Condition], Selectors]:
    """Return the usable conditions of `condition_groups`, and their bitsets.

    A condition is usable if it covers one of `positive_rows` and at least `min_size` rows.
    """
    conditions: list[Condition] = []
    bitsets: list[Ints] = []
    group_ends: list[int] = []
    for condition_group in condition_groups:
        for condition, column in condition_group:
            mask = column.compute_mask(condition)
            positive_mask, negative_mask = mask.take(positive_rows), mask.take(negative_rows)
            tp = np.count_nonzero(positive_mask)
            if tp and tp + np.count_nonzero(negative_mask) >= min_size:
                conditions.append(condition)
                bitsets.append(
                    np.concatenate([_pack_bits(positive_mask), _pack_bits(negative_mask)])
                )
        group_ends += [len(conditions)] * (len(conditions) - len(group_ends))
    bits, ends = np.array(bitsets), np.array(group_ends)
    narrower = np.full((len(conditions), MAX_INTERVALS), -1)
    for selector, condition in enumerate(conditions):
        if condition.is_interval:
            start = np.searchsorted(ends, ends[selector])
            subsets = start + np.flatnonzero(~(bits[start:selector] & ~bits[selector]).any(axis=1))
            narrower[selector, : len(subsets)] = subsets
    return conditions, Selectors(bits, _count_words(len(positive_rows)), ends, narrower)


def _widen_intervals(selectors: Selectors, pattern: list[int]) -> list[int]:
    """Return `pattern` with its intervals widened as far as possible without changing its cover.

    Among equivalent patterns the search retains the narrowest, but `x >= 5` is more readable.
    """
    cover = _compute_cover(selectors, pattern)
    for index, selector in enumerate(pattern):
        for wider in np.flatnonzero((selectors.narrower == selector).any(axis=1)).tolist():
            widened = [*pattern[:index], wider, *pattern[index + 1 :]]
            if np.array_equal(_compute_cover(selectors, widened), cover):
                pattern = widened
    return pattern


def _compute_cover(selectors: Selectors, pattern: list[int]) -> Ints:
    """Return the bitset of the rows that satisfy every selector in `pattern`."""
    return np.asarray(np.bitwise_and.reduce(selectors.bits[pattern]))


def _pack_bits(mask: Bools) -> Ints:
    """Pack the boolean `mask` into little-endian 64-bit words, padded with zeros."""
    packed = np.packbits(mask, bitorder="little").tobytes()
    return np.frombuffer(packed.ljust(8 * _count_words(len(mask)), b"\0"), "<u8")


def _count_words(row_count: int) -> int:
    """Return the number of 64-bit words in a bitset of `row_count` bits."""
    return (row_count + 63) // 64
