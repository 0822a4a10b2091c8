"""Run-length encoded, deduplicated sliding windows over each member's timeline.

A *slot* is one position of the window, and holds a count for each action. Consecutive slots with
the same posts form a *run*, and a run's counts are its *pattern*. A member has far fewer patterns
than slots, and the local similarity of two slots depends only on their patterns.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints, counts_to_offsets
from models.interests.settings import SlidingWindow
from models.timelines.history import Aspect, CommunityHistory, concatenate_ranges

# Members are processed in blocks of about this many posts, so that sorting fits the CPU cache.
_POSTS_PER_BLOCK = 20_000


class MemberSlots(NamedTuple):
    """Every member's slots in one aspect, as nested CSR arrays.

    Each `_offsets` array is int64 and delimits the rows of the arrays that follow it. The other
    integer arrays are int32, and the float arrays are float64.
    """

    slot_count: int  # M
    action_count: int
    nonempty_slot_counts: Ints  # for each member
    # Each member's runs, in time order. Pattern indices start at 0 for each member.
    run_offsets: Ints
    run_first_slots: Ints
    run_end_indices: Ints  # indices into `end_slots`
    run_patterns: Ints
    run_decays: Floats  # exp(-first slot / M)
    # The distinct slots at which a run ends, and exp(slot / M) for each.
    end_slots: Ints
    end_growths: Floats
    # Each member's patterns, and the number of distinct actions in each.
    pattern_offsets: Ints
    pattern_sizes: Ints
    # Each member's distinct actions.
    action_offsets: Ints
    actions: Ints
    # For each (member, action), the patterns that contain it and its count in each.
    entry_offsets: Ints
    entry_patterns: Ints
    entry_counts: Ints


class _Block(NamedTuple):
    """The columns of `MemberSlots` for a block of members, with counts instead of offsets."""

    nonempty_slot_counts: Ints
    runs_per_member: Ints
    run_first_slots: Ints
    run_last_slots: Ints
    run_patterns: Ints
    patterns_per_member: Ints
    pattern_sizes: Ints
    actions_per_member: Ints
    actions: Ints
    entries_per_action: Ints
    entry_patterns: Ints
    entry_counts: Ints


class _PostCounts(NamedTuple):
    """Post counts by position and action, sorted. A position is `member * member_stride + step`."""

    positions: Ints
    actions: Ints
    counts: Ints


class _Grid(NamedTuple):
    """The dimensions of the time and action axes."""

    window_steps: int
    slot_count: int
    action_count: int

    @property
    def member_stride(self) -> int:
        """The number of positions for each member, padded so that no window spans two members."""
        return self.slot_count + 2 * self.window_steps


def build_slots(
    history: CommunityHistory, members: Ints, aspect: Aspect, window: SlidingWindow
) -> MemberSlots:
    """Return the slots of `members` in `aspect`, sliding `window` over the whole of `history`."""
    steps = (history.times_s // window.step_s).astype(np.int64)
    steps -= steps[0]
    slot_count = max(1, int(steps[-1]) + 2 - window.step_count)
    grid = _Grid(window.step_count, slot_count, max(1, len(history.get_action_names(aspect))))

    member_indices = np.full(len(history.names.users), -1, np.int32)
    member_indices[members] = np.arange(len(members))
    post_members, actions = member_indices[history.users], history.get_actions(aspect)
    rows = np.flatnonzero((post_members >= 0) & (actions >= 0))
    rows = rows[np.argsort(post_members[rows], kind="stable")]
    row_offsets = counts_to_offsets(np.bincount(post_members[rows], minlength=len(members)))
    block_offsets = np.searchsorted(row_offsets, np.arange(0, len(rows), _POSTS_PER_BLOCK))
    block_offsets = np.union1d(block_offsets, (0, len(members)))

    blocks = []
    for start, end in pairwise(block_offsets):
        block_rows = rows[row_offsets[start] : row_offsets[end]]
        positions = (post_members[block_rows] - start) * np.int64(grid.member_stride) + steps[
            block_rows
        ]
        keys, counts = np.unique(
            positions * grid.action_count + actions[block_rows], return_counts=True
        )
        blocks.append(
            _build_block(
                _PostCounts(*np.divmod(keys, grid.action_count), counts), int(end - start), grid
            )
        )
    columns = (np.concatenate(column) for column in zip(*blocks, strict=True))
    return _index_block(_Block(*columns), grid)


def _build_block(post_counts: _PostCounts, member_count: int, grid: _Grid) -> _Block:
    """Encode the runs and patterns of `member_count` members from their `post_counts`."""
    starts, lengths, entry_starts, entry_ends = _find_runs(post_counts.positions, grid)
    run_members, run_first_slots = np.divmod(starts, grid.member_stride)
    representative_runs, run_patterns = _deduplicate_patterns(
        post_counts, run_members, entry_starts, entry_ends
    )
    pattern_members = run_members[representative_runs]
    patterns_per_member = np.bincount(pattern_members, minlength=member_count)
    pattern_offsets = counts_to_offsets(patterns_per_member)

    # Count each action in one run of each pattern, and sort by member and action.
    sizes = (entry_ends - entry_starts)[representative_runs]
    entry_indices, patterns = (
        concatenate_ranges(entry_starts[representative_runs], sizes),
        np.repeat(np.arange(len(representative_runs)), sizes),
    )
    member_actions = (
        pattern_members[patterns] * grid.action_count + post_counts.actions[entry_indices]
    )
    keys, entries = np.unique(
        member_actions * len(representative_runs) + patterns, return_inverse=True
    )
    entry_member_actions, entry_patterns = np.divmod(keys, max(1, len(representative_runs)))
    member_actions, entries_per_action = np.unique(entry_member_actions, return_counts=True)
    columns = (
        np.bincount(run_members, lengths, member_count),
        np.bincount(run_members, minlength=member_count),
        run_first_slots,
        run_first_slots + lengths - 1,
        run_patterns - pattern_offsets[run_members],
        patterns_per_member,
        np.bincount(entry_patterns, minlength=len(representative_runs)),
        np.bincount(member_actions // grid.action_count, minlength=member_count),
        member_actions % grid.action_count,
        entries_per_action,
        entry_patterns - pattern_offsets[pattern_members[entry_patterns]],
        np.bincount(entries, post_counts.counts[entry_indices]),
    )
    return _Block(*(column.astype(np.int32) for column in columns))


def _find_runs(positions: Ints, grid: _Grid) -> tuple[Ints, Ints, Ints, Ints]:
    """Return each non-empty run's first position, length, and start and end in `positions`."""
    steps = positions % grid.member_stride
    entry_slots = np.maximum(steps - grid.window_steps + 1, 0)
    exit_slots = np.minimum(steps + 1, grid.slot_count)
    change_points = np.union1d(positions - steps + entry_slots, positions - steps + exit_slots)
    starts, lengths = change_points[:-1], np.diff(change_points)
    entry_starts = np.searchsorted(positions, starts)
    entry_ends = np.searchsorted(positions, starts + grid.window_steps)
    is_nonempty = (entry_ends > entry_starts) & (starts % grid.member_stride < grid.slot_count)
    return (
        starts[is_nonempty],
        lengths[is_nonempty],
        entry_starts[is_nonempty],
        entry_ends[is_nonempty],
    )


def _deduplicate_patterns(
    post_counts: _PostCounts, run_members: Ints, entry_starts: Ints, entry_ends: Ints
) -> tuple[Ints, Ints]:
    """Return the first run of each distinct pattern, in order, and each run's pattern index.

    Run `i` covers `entry_starts[i]:entry_ends[i]` of `post_counts`. Runs are compared by a 64-bit
    sum of hashes, which is the difference of two prefix sums.
    """
    weights = _hash_splitmix64(2 * post_counts.actions) * post_counts.counts.astype(np.uint64)
    prefix_sums = np.concatenate((np.zeros(1, np.uint64), np.cumsum(weights)))
    hashes = (
        prefix_sums[entry_ends] - prefix_sums[entry_starts] + _hash_splitmix64(2 * run_members + 1)
    )
    _, first_runs, hash_indices = np.unique(hashes, return_index=True, return_inverse=True)
    return np.unique(first_runs[hash_indices], return_inverse=True)


def _hash_splitmix64(values: Ints) -> Ints:
    """Return the SplitMix64 hash of each of `values`."""
    hashes = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes


def _index_block(block: _Block, grid: _Grid) -> MemberSlots:
    """Convert the counts of `block` to offsets, and precompute the exponential weights."""
    end_slots = np.unique(block.run_last_slots)
    return MemberSlots(
        slot_count=grid.slot_count,
        action_count=grid.action_count,
        nonempty_slot_counts=block.nonempty_slot_counts,
        run_offsets=counts_to_offsets(block.runs_per_member),
        run_first_slots=block.run_first_slots,
        run_end_indices=np.searchsorted(end_slots, block.run_last_slots).astype(np.int32),
        run_patterns=block.run_patterns,
        run_decays=np.exp(-block.run_first_slots / grid.slot_count),
        end_slots=end_slots,
        end_growths=np.exp(end_slots / grid.slot_count),
        pattern_offsets=counts_to_offsets(block.patterns_per_member),
        pattern_sizes=block.pattern_sizes,
        action_offsets=counts_to_offsets(block.actions_per_member),
        actions=block.actions,
        entry_offsets=counts_to_offsets(block.entries_per_action),
        entry_patterns=block.entry_patterns,
        entry_counts=block.entry_counts,
    )
