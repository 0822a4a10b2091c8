"""The exact similarity of two timelines: equations 4 to 8 of Li, Zhang and Zhou (2008).

    ls(Xi, Yj) = |Xi ∩ Yj| / |Xi ∪ Yj| / (1 + mean difference of the shared actions' counts)
    hs(Xi, Y)  = max over j of exp(-|i - j| / M) · ls(Xi, Yj)
    gs(X, Y)   = half the mean of hs(Xi, Y) over non-empty Xi, plus the same from Y to X

These are the local, hybrid and global similarities, with X the source member and Y the target.
There are three optimisations:

- `ls` is computed once for each pair of patterns, and only over their shared actions.
- The weight factorises into exp(j / M) · exp(-i / M) for j before i, and the reverse after, so a
  prefix maximum and a suffix maximum replace the search over j.
- X's patterns are processed one *tile* at a time, with one pattern in each SIMD lane.

`MemberSlots`, `_Tile` and `_Scratch` document the arrays that the kernels use.
"""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.interests.sliding_windows import MemberSlots
from models.kernels.decorators import kernel, subkernel

_LANE_COUNT = 64
_CACHE_LINE_BYTES = 64
# The number of pairs in one kernel call. KeyboardInterrupt is raised only between calls.
_PAIRS_PER_CALL = 200_000


class _Tile(NamedTuple):
    """Up to `_LANE_COUNT` of X's patterns, and the slots that have them, in time order."""

    action_rows: Ints  # int32 (actions,): the action's row in `counts`, or -1
    counts: Floats  # float64 (rows, lanes): the action's count in each pattern
    pattern_sizes: Floats  # float64 (lanes,)
    slot_lanes: Ints  # uint32 (slots,): the lane of each slot's pattern
    growths: Floats  # float64 (slots,): exp(i / M)
    decays: Floats  # float64 (slots,): exp(-i / M)
    cumulative_slot_counts: Ints  # uint32: slots at or before each of `MemberSlots.end_slots`


class _Scratch(NamedTuple):
    """Buffers for comparing a tile with Y. A *hit* is a run of Y that shares an action with it."""

    is_touched: Ints  # uint8 (patterns,): whether Y's pattern shares an action with the tile
    touched_patterns: Ints  # uint32 (patterns,): the indices set in `is_touched`
    intersection_sizes: Floats  # float64 (patterns, lanes): |Xi ∩ Yj|
    local_similarities: Floats  # float64 (patterns, lanes): the sum of differences, then ls
    hit_runs: Ints  # uint64 (hits,)
    hit_patterns: Ints  # uint32 (hits,)
    hit_decays: Floats  # float64 (hits,): exp(-first slot / M)
    prefix_maxima: Floats  # float64 (hits, lanes): max of ls · exp(j / M) before the hit
    suffix_maxima: Floats  # float64 (hits, lanes): max of ls · exp(-j / M) after the hit
    completed_hit_counts: Ints  # uint32 (slots,): hits that ended earlier, or 0 if unchanged


def compute_global_similarities(
    slots: MemberSlots, first_members: Ints, second_members: Ints
) -> Floats:
    """Return equation 8 for each pair of `first_members` and `second_members` in `slots`."""
    sources, targets = (
        np.concatenate((first_members, second_members)),
        np.concatenate((second_members, first_members)),
    )
    order = np.argsort(sources, kind="stable")
    sources, targets = sources[order].astype(np.int32), targets[order].astype(np.int32)
    tile, scratch = _allocate_buffers(slots)
    means = np.zeros(len(order))
    for start in range(0, len(order), _PAIRS_PER_CALL):
        chunk = slice(start, start + _PAIRS_PER_CALL)
        means[order[chunk]] = _compute_mean_hybrid_similarities(
            slots, tile, scratch, sources[chunk], targets[chunk]
        )
    return (means[: len(first_members)] + means[len(first_members) :]) / 2


def _allocate_buffers(slots: MemberSlots) -> tuple[_Tile, _Scratch]:
    """Allocate a tile and scratch buffers large enough for any member of `slots`."""

    def get_capacity(offsets: Ints) -> int:
        return int(np.diff(offsets).max(initial=0)) + 1

    run_capacity, pattern_capacity = (
        get_capacity(slots.run_offsets),
        get_capacity(slots.pattern_offsets),
    )
    slot_capacity = int(slots.nonempty_slot_counts.max(initial=0)) + 1
    tile = _Tile(
        action_rows=np.full(slots.action_count, -1, np.int32),
        counts=_allocate_aligned_rows(get_capacity(slots.action_offsets)),
        pattern_sizes=np.ones(_LANE_COUNT),
        slot_lanes=np.zeros(slot_capacity, np.uint32),
        growths=np.zeros(slot_capacity),
        decays=np.zeros(slot_capacity),
        cumulative_slot_counts=np.zeros(len(slots.end_slots), np.uint32),
    )
    scratch = _Scratch(
        is_touched=np.zeros(pattern_capacity, np.uint8),
        touched_patterns=np.zeros(pattern_capacity, np.uint32),
        intersection_sizes=_allocate_aligned_rows(pattern_capacity),
        local_similarities=_allocate_aligned_rows(pattern_capacity),
        hit_runs=np.zeros(run_capacity, np.uint64),
        hit_patterns=np.zeros(run_capacity, np.uint32),
        hit_decays=np.zeros(run_capacity),
        prefix_maxima=_allocate_aligned_rows(run_capacity),
        suffix_maxima=_allocate_aligned_rows(run_capacity),
        completed_hit_counts=np.zeros(slot_capacity, np.uint32),
    )
    return tile, scratch


def _allocate_aligned_rows(row_count: int) -> Floats:
    """Return float64 zeros of shape (`row_count`, `_LANE_COUNT`), aligned to a cache line.

    Vectors that straddle two cache lines take about 25% more time.
    """
    buffer = np.zeros((row_count + 1) * _LANE_COUNT)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + row_count * _LANE_COUNT].reshape(row_count, _LANE_COUNT)


@kernel
def _compute_mean_hybrid_similarities(
    slots: MemberSlots, tile: _Tile, scratch: _Scratch, sources: Ints, targets: Ints
) -> Floats:
    """Return the mean of hs(Xi, Y) for each pair, as float64 (pairs,).

    `sources` and `targets` are int32 (pairs,), and equal sources must be adjacent. Overwrites
    `tile` and `scratch`.
    """
    means = np.zeros(len(sources))
    start = 0
    while start < len(sources):
        source, end = sources[start], start
        while end < len(sources) and sources[end] == source:
            end += 1
        pattern_count = slots.pattern_offsets[source + 1] - slots.pattern_offsets[source]
        total_slot_count = 0
        for first_pattern in range(0, pattern_count, _LANE_COUNT):
            _load_patterns(slots, tile, source, first_pattern)
            tile_slot_count = _load_slots(slots, tile, source, first_pattern)
            _accumulate_hybrid_similarities(
                slots, tile, scratch, tile_slot_count, targets[start:end], means[start:end]
            )
            total_slot_count += tile_slot_count
        for action_index in range(slots.action_offsets[source], slots.action_offsets[source + 1]):
            tile.action_rows[slots.actions[action_index]] = -1
        for pair in range(start, end):
            means[pair] /= max(total_slot_count, 1)
        start = end
    return means


@kernel
def _load_patterns(slots: MemberSlots, tile: _Tile, member: int, first_pattern: int) -> None:
    """Load the patterns of `member` from index `first_pattern` on into `tile`.

    Overwrites `tile.pattern_sizes`, `tile.counts` and `tile.action_rows`.
    """
    start = slots.pattern_offsets[member] + first_pattern
    for lane in range(min(_LANE_COUNT, slots.pattern_offsets[member + 1] - start)):
        tile.pattern_sizes[lane] = slots.pattern_sizes[start + lane]
    row = 0
    for action_index in range(slots.action_offsets[member], slots.action_offsets[member + 1]):
        for lane in range(_LANE_COUNT):
            tile.counts[row, lane] = 0
        is_present = False
        for entry in range(
            slots.entry_offsets[action_index], slots.entry_offsets[action_index + 1]
        ):
            lane = slots.entry_patterns[entry] - first_pattern
            if 0 <= lane < _LANE_COUNT:
                tile.counts[row, lane] = slots.entry_counts[entry]
                is_present = True
        tile.action_rows[slots.actions[action_index]] = row if is_present else -1
        row += is_present


@kernel
def _load_slots(slots: MemberSlots, tile: _Tile, member: int, first_pattern: int) -> int:
    """Load the slots of `member` that have the tile's patterns, and return their number.

    The tile starts at `first_pattern`. Overwrites `tile.slot_lanes`, `tile.growths`, `tile.decays`
    and `tile.cumulative_slot_counts`.
    """
    tile_slot_count = end = 0
    for run in range(slots.run_offsets[member], slots.run_offsets[member + 1]):
        lane = slots.run_patterns[run] - first_pattern
        if 0 <= lane < _LANE_COUNT:
            for slot in range(
                slots.run_first_slots[run], slots.end_slots[slots.run_end_indices[run]] + 1
            ):
                while slots.end_slots[end] < slot:
                    tile.cumulative_slot_counts[end] = tile_slot_count
                    end += 1
                tile.slot_lanes[tile_slot_count] = lane
                tile.growths[tile_slot_count] = np.exp(slot / slots.slot_count)
                tile.decays[tile_slot_count] = 1 / tile.growths[tile_slot_count]
                tile_slot_count += 1
    for end_index in range(end, len(slots.end_slots)):
        tile.cumulative_slot_counts[end_index] = tile_slot_count
    return tile_slot_count


@kernel
def _accumulate_hybrid_similarities(
    slots: MemberSlots,
    tile: _Tile,
    scratch: _Scratch,
    tile_slot_count: int,
    targets: Ints,
    sums: Floats,
) -> None:
    """Add the sum of hs(Xi, Y) over the tile's slots to `sums`, for each Y in `targets`.

    `targets` is int32 (pairs,) and `sums` is float64 (pairs,). Overwrites `scratch`.
    """
    for pair in range(len(targets)):
        target = targets[pair]
        touched_count = _count_overlaps(slots, tile, scratch, target)
        if touched_count:
            _compute_local_similarities(slots, tile, scratch, target, touched_count)
            hit_count = _find_hits(slots, scratch, target)
            _compute_running_maxima(slots, tile, scratch, hit_count)
            sums[pair] += _sum_hybrid_similarities(tile, scratch, tile_slot_count)
            for index in range(touched_count):
                scratch.is_touched[scratch.touched_patterns[index]] = 0


@subkernel
def _count_overlaps(slots: MemberSlots, tile: _Tile, scratch: _Scratch, target: int) -> int:
    """Compare the actions of `tile` and `target`. Return the number of patterns that overlap it.

    For those patterns, overwrites `is_touched`, `touched_patterns` and `intersection_sizes` in
    `scratch`, and writes the sums of count differences to `scratch.local_similarities`.
    """
    counts, intersection_sizes, differences = (
        tile.counts,
        scratch.intersection_sizes,
        scratch.local_similarities,
    )
    touched_count = 0
    for action_index in range(slots.action_offsets[target], slots.action_offsets[target + 1]):
        row = tile.action_rows[slots.actions[action_index]]
        if row < 0:
            continue
        for entry in range(
            slots.entry_offsets[action_index], slots.entry_offsets[action_index + 1]
        ):
            pattern, count = slots.entry_patterns[entry], slots.entry_counts[entry]
            # Multiplying by 0 clears the previous pair's values without a mispredicted branch.
            was_touched = scratch.is_touched[pattern]
            scratch.is_touched[pattern] = 1
            scratch.touched_patterns[touched_count] = pattern
            touched_count += 1 - int(was_touched)
            for lane in range(_LANE_COUNT):
                is_shared = min(counts[row, lane], 1.0)
                difference = is_shared * abs(counts[row, lane] - count)
                intersection_sizes[pattern, lane] = (
                    was_touched * intersection_sizes[pattern, lane] + is_shared
                )
                differences[pattern, lane] = was_touched * differences[pattern, lane] + difference
    return touched_count


@subkernel
def _compute_local_similarities(
    slots: MemberSlots, tile: _Tile, scratch: _Scratch, target: int, touched_count: int
) -> None:
    """Evaluate equations 4 and 5, with one division, for `touched_count` patterns of `target`.

    Overwrites the sums of differences in `scratch.local_similarities` with ls.
    """
    for index in range(touched_count):
        pattern = scratch.touched_patterns[index]
        size = slots.pattern_sizes[slots.pattern_offsets[target] + pattern]
        for lane in range(_LANE_COUNT):
            intersection_size = scratch.intersection_sizes[pattern, lane]
            divisor = (tile.pattern_sizes[lane] + size - intersection_size) * (
                intersection_size + scratch.local_similarities[pattern, lane]
            )
            scratch.local_similarities[pattern, lane] = (
                intersection_size * intersection_size / max(divisor, 1.0)
            )


@subkernel
def _find_hits(slots: MemberSlots, scratch: _Scratch, target: int) -> int:
    """Overwrite `scratch.hit_runs` with the touched runs of `target`, and return their number."""
    hit_count = 0
    for run in range(slots.run_offsets[target], slots.run_offsets[target + 1]):
        scratch.hit_runs[hit_count] = run
        hit_count += scratch.is_touched[slots.run_patterns[run]]
    return hit_count


@subkernel
def _compute_running_maxima(
    slots: MemberSlots, tile: _Tile, scratch: _Scratch, hit_count: int
) -> None:
    """Compute the prefix and suffix maxima of the weighted ls over `hit_count` hits.

    Overwrites `prefix_maxima`, `suffix_maxima`, `hit_patterns`, `hit_decays` and
    `completed_hit_counts` in `scratch`.
    """
    local_similarities, prefix_maxima, suffix_maxima = (
        scratch.local_similarities,
        scratch.prefix_maxima,
        scratch.suffix_maxima,
    )
    for hit in range(hit_count):
        run = scratch.hit_runs[hit]
        pattern, end = slots.run_patterns[run], slots.run_end_indices[run]
        scratch.hit_patterns[hit], scratch.hit_decays[hit] = pattern, slots.run_decays[run]
        scratch.completed_hit_counts[tile.cumulative_slot_counts[end]] = hit + 1
        growth = slots.end_growths[end]
        for lane in range(_LANE_COUNT):
            prefix_maxima[hit + 1, lane] = max(
                prefix_maxima[hit, lane], local_similarities[pattern, lane] * growth
            )
    # A sentinel hit of weight 0 serves the slots after the last real one.
    scratch.hit_patterns[hit_count], scratch.hit_decays[hit_count] = 0, 0
    for lane in range(_LANE_COUNT):
        suffix_maxima[hit_count, lane] = suffix_maxima[hit_count - 1, lane] = 0
    for hit in range(hit_count - 1, 0, -1):
        pattern, decay = scratch.hit_patterns[hit], scratch.hit_decays[hit]
        for lane in range(_LANE_COUNT):
            suffix_maxima[hit - 1, lane] = max(
                suffix_maxima[hit, lane], local_similarities[pattern, lane] * decay
            )


@subkernel
def _sum_hybrid_similarities(tile: _Tile, scratch: _Scratch, tile_slot_count: int) -> float:
    """Return the sum of equations 6 and 7 over the first `tile_slot_count` slots of `tile`.

    `hit` is the first hit that does not end before the slot, and may contain it. Resets
    `scratch.completed_hit_counts` to 0.
    """
    total, hit = 0.0, np.uint32(0)
    for slot in range(tile_slot_count):
        hit = max(hit, scratch.completed_hit_counts[slot])
        scratch.completed_hit_counts[slot] = 0
        lane, growth = tile.slot_lanes[slot], tile.growths[slot]
        weight = min(scratch.hit_decays[hit] * growth, 1.0)
        total += max(
            scratch.prefix_maxima[hit, lane] * tile.decays[slot],
            scratch.local_similarities[scratch.hit_patterns[hit], lane] * weight,
            scratch.suffix_maxima[hit, lane] * growth,
        )
    scratch.completed_hit_counts[tile_slot_count] = 0
    return total
