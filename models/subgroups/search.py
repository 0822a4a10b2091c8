"""Exact top-k search for conjunctions, on bitsets.

A selector is the bitset of the rows that satisfy one condition. Positive rows occupy the first
words and negative rows the rest, so true and false positives are each one contiguous popcount.

Patterns are visited shortest first. A branch is pruned when its optimistic estimate, which retains
every positive and excludes every negative, cannot enter the top k.

A pattern is irrelevant if another dominates it: covers all its positives and no additional
negatives. This is decided per pattern, against all patterns and not only the top k. The filter
therefore precedes the top-k cutoff, and the bound stays valid.

In the kernels, a pattern is an `int64[length]` array of selector indices, and a cover is a
`uint64[words]` bitset. A positive cover is the first `positive_words` words of a cover. Kernels
modify no argument unless they say so.
"""

import math
from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.kernels.decorators import kernel
from models.subgroups.config import QualityFunction
from models.subgroups.row_sets import (
    contains_row,
    count_intersection,
    find_first_extra_row,
    intersect_bitsets,
    is_subset,
)

_RECALL, _RELATIVE_GAIN, _BINOMIAL, _WRACC, _F_MEASURE = range(5)
QUALITY_CODES = {
    QualityFunction.RECALL: _RECALL,
    QualityFunction.RELATIVE_GAIN: _RELATIVE_GAIN,
    QualityFunction.BINOMIAL: _BINOMIAL,
    QualityFunction.WRACC: _WRACC,
    QualityFunction.F_MEASURE: _F_MEASURE,
}

_DOMINANCE_CHECK_COUNT = 8
_ALL_ROWS = np.uint64(2**64 - 1)


class Selectors(NamedTuple):
    """The bitsets of all conditions, ordered by condition group."""

    # `uint64[selectors, words]`.
    bits: Ints
    positive_words: int
    # `int64[selectors]`: the end index of each selector's group. A pattern uses at most one
    # selector from each group.
    group_ends: Ints
    # `int64[selectors, MAX_INTERVALS]`: the earlier selectors of the same group that are subsets of
    # each selector, padded with -1.
    narrower: Ints


class SearchParameters(NamedTuple):
    """The search configuration and the table's counts, in types that numba accepts."""

    quality: int
    beta: float
    row_count: int
    positive_count: int
    depth: int
    min_size: int
    length_penalty: bool
    relevance_filter: bool


class TopPatterns(NamedTuple):
    """The best patterns so far, ordered by quality, then true positives, then visit order.

    `qualities` is `float64[top]`, and `tps` and `fps` are `int64[top]`.
    """

    # `int64[top, depth]`: selector indices in ascending order, padded with -1.
    patterns: Ints
    qualities: Floats
    tps: Ints
    fps: Ints
    # `int64[1]`: the number of entries in use.
    entry_count: Ints


def find_top_patterns(
    selectors: Selectors, parameters: SearchParameters, top: int
) -> list[tuple[list[int], float]]:
    """Return the selector indices and quality of the `top` best patterns with positive quality."""
    ranking = TopPatterns(
        np.empty((top, parameters.depth), np.int64),
        np.empty(top),
        np.empty(top, np.int64),
        np.empty(top, np.int64),
        np.zeros(1, np.int64),
    )
    for length in range(1, parameters.depth + 1):
        _visit_patterns(selectors, parameters, length, ranking)
    patterns = ranking.patterns[: ranking.entry_count[0]]
    return [
        (pattern[pattern >= 0].tolist(), float(quality))
        for pattern, quality in zip(patterns, ranking.qualities, strict=False)
    ]


@kernel
def _visit_patterns(
    selectors: Selectors, parameters: SearchParameters, length: int, ranking: TopPatterns
) -> None:
    """Search the patterns of `length` selectors depth first, inserting the best into `ranking`.

    Overwrites the arrays of `ranking`. `Selectors` and `TopPatterns` give the shapes and dtypes.
    """
    bits, positive_words = selectors.bits, selectors.positive_words
    # Each level holds the cover and false positives of the selectors before it.
    covers = np.full((length + 1, bits.shape[1]), _ALL_ROWS)
    fps = np.full(length + 1, parameters.row_count + 1)
    pattern = np.full(length, -1)
    level = 0
    while level >= 0:
        pattern[level] += 1
        selector = pattern[level]
        if selector >= len(bits):
            level -= 1
            continue
        tp = count_intersection(covers[level, :positive_words], bits[selector, :positive_words])
        if not _can_reach_top(ranking, parameters, tp, length):
            continue
        fp = count_intersection(covers[level, positive_words:], bits[selector, positive_words:])
        # A pattern with a selector that excludes no negative is dominated by the same pattern
        # without it.
        if tp + fp < parameters.min_size or (parameters.relevance_filter and fp == fps[level]):
            continue
        quality = _compute_quality(parameters, tp, tp + fp, length)
        if level + 1 == length and not _qualifies_for_top(ranking, quality, tp):
            continue
        intersect_bitsets(covers[level], bits[selector], covers[level + 1])
        if parameters.relevance_filter and _can_prune_prefix(
            selectors,
            parameters,
            ranking,
            pattern[: level + 1],
            covers[level + 1, :positive_words],
            length,
        ):
            continue
        if level + 1 < length:
            level += 1
            fps[level] = fp
            pattern[level] = selectors.group_ends[selector] - 1
        elif not (
            parameters.relevance_filter
            and _is_irrelevant(selectors, parameters, pattern, covers[-1])
        ):
            _insert_pattern(ranking, pattern, quality, tp, fp)


@kernel
def _compute_quality(parameters: SearchParameters, tp: int, size: int, length: int) -> float:
    """Return the quality of a pattern of `length` selectors with `tp` positives in `size` rows."""
    if tp == 0:
        return 0.0
    row_count, positive_count = parameters.row_count, parameters.positive_count
    base_rate = positive_count / row_count
    gain = tp / size - base_rate
    if parameters.quality == _RECALL:
        quality = tp / positive_count
    elif parameters.quality == _F_MEASURE:
        quality = (1 + parameters.beta**2) * tp / (parameters.beta**2 * positive_count + size)
    elif gain <= 0 or size >= row_count:
        quality = 0.0
    elif parameters.quality == _RELATIVE_GAIN:
        quality = gain / (base_rate * (1 - base_rate))
    elif parameters.quality == _WRACC:
        quality = (tp * row_count - size * positive_count) / row_count**2
    else:
        quality = gain * math.sqrt(
            size * row_count / (base_rate * (1 - base_rate) * (row_count - size))
        )
    return quality / length if parameters.length_penalty else quality


@kernel
def _can_reach_top(
    ranking: TopPatterns, parameters: SearchParameters, tp: int, length: int
) -> bool:
    """Return whether `tp` true positives could enter `ranking` with the fewest false positives."""
    return _qualifies_for_top(
        ranking, _compute_quality(parameters, tp, max(tp, parameters.min_size), length), tp
    )


@kernel
def _qualifies_for_top(ranking: TopPatterns, quality: float, tp: int) -> bool:
    """Return whether a pattern with `quality` and `tp` true positives belongs in `ranking`."""
    if ranking.entry_count[0] < len(ranking.tps):
        return quality > 0
    return _outranks_entry(ranking, len(ranking.tps) - 1, quality, tp)


@kernel
def _outranks_entry(ranking: TopPatterns, rank: int, quality: float, tp: int) -> bool:
    """Return whether `quality` and `tp` sort strictly before the entry of `ranking` at `rank`."""
    entry_quality = ranking.qualities[rank]
    return bool(quality > entry_quality or (quality == entry_quality and tp > ranking.tps[rank]))


@kernel
def _insert_pattern(ranking: TopPatterns, pattern: Ints, quality: float, tp: int, fp: int) -> None:
    """Insert `pattern`, `int64[length]`, into `ranking` in place, evicting the last if full."""
    patterns = ranking.patterns
    rank = min(ranking.entry_count[0], len(patterns) - 1)
    ranking.entry_count[0] = rank + 1
    while rank > 0 and _outranks_entry(ranking, rank - 1, quality, tp):
        ranking.qualities[rank] = ranking.qualities[rank - 1]
        ranking.tps[rank] = ranking.tps[rank - 1]
        ranking.fps[rank] = ranking.fps[rank - 1]
        for level in range(patterns.shape[1]):
            patterns[rank, level] = patterns[rank - 1, level]
        rank -= 1
    ranking.qualities[rank] = quality
    ranking.tps[rank] = tp
    ranking.fps[rank] = fp
    for level in range(patterns.shape[1]):
        patterns[rank, level] = pattern[level] if level < len(pattern) else -1


@kernel
def _can_prune_prefix(
    selectors: Selectors,
    parameters: SearchParameters,
    ranking: TopPatterns,
    prefix: Ints,
    positive_cover: Ints,
    length: int,
) -> bool:
    """Return whether a cheap test proves all patterns of `length` with `prefix` irrelevant.

    `prefix` is `int64[level + 1]`, and `positive_cover`, `uint64[positive_words]`, is its cover. If
    few patterns are relevant, `ranking` fills slowly and the bound alone prunes little.
    """
    tp = count_intersection(positive_cover, positive_cover)
    if _is_dominated_by_top(selectors.bits, ranking, positive_cover, tp):
        return True
    # With fewer than `min_size` positives, a narrower selector could make the pattern too small.
    if _can_reach_top(ranking, parameters, min(tp, parameters.min_size - 1), length):
        return False
    has_narrower = False
    for selector in prefix:
        has_narrower = has_narrower or _has_narrower_selector(selectors, selector, positive_cover)
    return has_narrower


@kernel
def _has_narrower_selector(selectors: Selectors, selector: int, positive_cover: Ints) -> bool:
    """Return whether a subset of `selector` in its group contains `positive_cover`.

    `positive_cover` is `uint64[positive_words]`.
    """
    for narrower in selectors.narrower[selector]:
        if narrower < 0:
            break
        if is_subset(positive_cover, selectors.bits[narrower]):
            return True
    return False


@kernel
def _is_dominated_by_top(bits: Ints, ranking: TopPatterns, positive_cover: Ints, tp: int) -> bool:
    """Return whether a top pattern of `ranking` contains `positive_cover` and no negative.

    `bits` is `uint64[selectors, words]`. `positive_cover` is `uint64[positive_words]`, with `tp`
    bits set.
    """
    for rank in range(min(ranking.entry_count[0], _DOMINANCE_CHECK_COUNT)):
        if ranking.fps[rank] == 0 and ranking.tps[rank] >= tp:
            covers_all = True
            for selector in ranking.patterns[rank]:
                if covers_all and selector >= 0:
                    covers_all = is_subset(positive_cover, bits[selector])
            if covers_all:
                return True
    return False


@kernel
def _is_irrelevant(
    selectors: Selectors, parameters: SearchParameters, pattern: Ints, cover: Ints
) -> bool:
    """Return whether another pattern dominates `pattern`, `int64[length]`.

    `cover`, `uint64[words]`, is its cover. A dominating pattern consists of selectors that contain
    all its positives. The narrowest of those are few and nearly always suffice, so they are tried
    first.
    """
    positive_cover = cover[: selectors.positive_words]
    usable = np.empty(len(selectors.bits), np.int64)
    narrowest = np.empty_like(usable)
    usable_count = narrowest_count = 0
    for selector in range(len(usable)):
        if is_subset(positive_cover, selectors.bits[selector]):
            usable[usable_count] = narrowest[narrowest_count] = selector
            usable_count += 1
            narrowest_count += not _has_narrower_selector(selectors, selector, positive_cover)
    if _has_dominating_pattern(selectors, parameters, pattern, cover, narrowest[:narrowest_count]):
        return True
    return _has_dominating_pattern(selectors, parameters, pattern, cover, usable[:usable_count])


@kernel
def _has_dominating_pattern(
    selectors: Selectors, parameters: SearchParameters, pattern: Ints, cover: Ints, usable: Ints
) -> bool:
    """Return whether a conjunction of the `usable` selectors dominates `pattern`.

    `pattern` and `usable` are 1-D `int64`, and `cover`, `uint64[words]`, is the pattern's cover.
    While a candidate covers a negative row outside `cover`, its next selector must exclude that
    row, which leaves few to try.
    """
    bits, positive_words = selectors.bits, selectors.positive_words
    size = count_intersection(cover, cover)
    covers = np.full((parameters.depth + 1, len(cover)), _ALL_ROWS)
    usable_indices = np.full(parameters.depth, -1)
    candidate = np.full(parameters.depth, -1)
    extra_rows = np.full(parameters.depth, -1)
    level = 0
    while level >= 0:
        usable_indices[level] += 1
        if usable_indices[level] == len(usable):
            level -= 1
            continue
        selector = candidate[level] = usable[usable_indices[level]]
        if contains_row(bits[selector], extra_rows[level]):
            continue
        if _repeats_group(selectors.group_ends, candidate[: level + 1]):
            continue
        extra_row = find_first_extra_row(covers[level], bits[selector], cover, positive_words)
        if extra_row >= 0 and level + 1 == parameters.depth:
            continue
        candidate_cover = covers[level + 1]
        intersect_bitsets(covers[level], bits[selector], candidate_cover)
        if extra_row < 0:
            candidate_size = count_intersection(candidate_cover, candidate_cover)
            has_same_cover = candidate_size == size == count_intersection(candidate_cover, cover)
            if candidate_size >= parameters.min_size and (
                not has_same_cover or _is_visited_before(candidate[: level + 1], pattern)
            ):
                return True
        if level + 1 < parameters.depth:
            level += 1
            usable_indices[level] = -1
            extra_rows[level] = extra_row
    return False


@kernel
def _repeats_group(group_ends: Ints, pattern: Ints) -> bool:
    """Return whether the last selector of `pattern` shares its group with an earlier one.

    `group_ends` is `int64[selectors]` and `pattern` is `int64[length]`.
    """
    repeats = False
    for selector in pattern[:-1]:
        repeats |= group_ends[selector] == group_ends[pattern[-1]]
    return repeats


@kernel
def _is_visited_before(candidate: Ints, pattern: Ints) -> bool:
    """Return whether the search visits `candidate` before `pattern`.

    Both are 1-D `int64`, and `candidate` may be unsorted.
    """
    if len(candidate) != len(pattern):
        return len(candidate) < len(pattern)
    return _find_min_difference(candidate, pattern) < _find_min_difference(pattern, candidate)


@kernel
def _find_min_difference(pattern: Ints, other: Ints) -> int:
    """Return the smallest selector in `pattern` but not in `other` (1-D `int64`), or 2**62."""
    minimum = 2**62
    for selector in pattern:
        is_shared = False
        for other_selector in other:
            is_shared |= other_selector == selector
        if not is_shared:
            minimum = min(minimum, selector)
    return minimum
