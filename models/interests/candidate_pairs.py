"""Candidate generation, for communities too large to score every pair of members.

A member's profile holds the fraction of their slots that each action occupies. The cosine
similarity of two profiles approximates the correlation well enough to propose pairs. After those
are scored, neighbours of neighbours are proposed, as in NN-Descent (Dong, Charikar and Li 2011).
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from models.core.arrays import Floats, Ints, offsets_to_segment_ids
from models.interests.pairs import WeightedPairs, keep_top_k_per_row
from models.interests.sliding_windows import MemberSlots

_PROFILE_CANDIDATE_COUNT = 100
_NEIGHBOUR_CANDIDATE_COUNT = 30
_EXPANDED_NEIGHBOUR_COUNT = 20

# An action of more than this fraction of the members discriminates poorly, so its profile entry is
# split by time bin, and by whether it occurs once or repeatedly in a slot.
_COMMON_ACTION_FRACTION = 0.05
_MAX_COMMON_ACTIONS = 64
_TIME_BIN_COUNT = 3
# Below 1, because slots that share a rare action seldom match in their other actions.
_RARE_ACTION_WEIGHT = 0.8
_MEMBERS_PER_BLOCK = 256


def propose_pairs_by_profile(aspect_slots: Sequence[MemberSlots]) -> tuple[Ints, Ints]:
    """Return (sources, targets) that pair each member with their nearest profiles.

    `aspect_slots` holds the members' slots in each aspect.
    """
    profiles = [_build_profiles(slots) for slots in aspect_slots]
    common = np.hstack([common for common, _ in profiles])
    rare = sparse.hstack([rare for _, rare in profiles], format="csr")
    members_by_action = (_RARE_ACTION_WEIGHT * rare.T).tocsr()
    candidate_count = min(_PROFILE_CANDIDATE_COUNT, len(common) - 1)
    nearest = np.zeros((len(common), candidate_count), np.int32)
    for start in range(0, len(common), _MEMBERS_PER_BLOCK):
        block = slice(start, start + _MEMBERS_PER_BLOCK)
        cosines = common[block] @ common.T
        rare_products = (rare[block] @ members_by_action).tocoo()
        cosines[rare_products.row, rare_products.col] += rare_products.data
        np.fill_diagonal(cosines[:, block], -1)
        nearest[block] = np.argpartition(cosines, -candidate_count)[:, -candidate_count:]
    return np.repeat(np.arange(len(common)), candidate_count), nearest.ravel()


def propose_pairs_by_neighbours(
    scored_pairs: WeightedPairs, member_count: int
) -> tuple[Ints, Ints]:
    """Return (sources, targets) that pair each member with their strongest two-hop neighbours.

    Pairs that already have a non-zero weight in `scored_pairs` are excluded.
    """
    weights = scored_pairs.to_matrix(member_count)
    nearest = keep_top_k_per_row(weights, _EXPANDED_NEIGHBOUR_COUNT)
    path_weights = nearest @ nearest
    path_weights -= path_weights.multiply(
        (weights != 0) + sparse.eye_array(member_count, dtype=bool)
    )
    candidates = keep_top_k_per_row(path_weights, _NEIGHBOUR_CANDIDATE_COUNT).tocoo()
    return candidates.row, candidates.col


def _build_profiles(slots: MemberSlots) -> tuple[Floats, sparse.csr_array]:
    """Return the members' profiles in `slots`: dense for common actions, sparse for the rest.

    Entries are square roots of fractions, so that a whole profile has unit norm.
    """
    member_count = len(slots.nonempty_slot_counts)
    members = offsets_to_segment_ids(slots.action_offsets)
    first_patterns = np.repeat(slots.pattern_offsets[members], np.diff(slots.entry_offsets))
    csr_structure = first_patterns + slots.entry_patterns, slots.entry_offsets
    shape = len(members), len(slots.pattern_sizes)
    inverse_counts = 1 / slots.entry_counts.astype(np.float32)
    binned_fractions = _compute_binned_fractions(slots)
    fractions = np.hstack(
        [
            sparse.csr_array((values, *csr_structure), shape) @ binned_fractions
            for values in (inverse_counts, 1 - inverse_counts)
        ]
    )

    member_counts = np.bincount(slots.actions, minlength=slots.action_count)
    common_actions = np.argsort(-member_counts, kind="stable")[:_MAX_COMMON_ACTIONS]
    common_actions = np.sort(
        common_actions[member_counts[common_actions] > _COMMON_ACTION_FRACTION * member_count]
    )
    is_common = np.isin(slots.actions, common_actions)
    common = np.zeros((member_count, len(common_actions), 2 * _TIME_BIN_COUNT), np.float32)
    columns = np.searchsorted(common_actions, slots.actions[is_common])
    common[members[is_common], columns] = np.sqrt(fractions[is_common])
    coordinates = members[~is_common], slots.actions[~is_common]
    rare = sparse.csr_array(
        (np.sqrt(fractions.sum(axis=1)[~is_common]), coordinates),
        (member_count, slots.action_count),
    )
    return common.reshape(member_count, -1), rare


def _compute_binned_fractions(slots: MemberSlots) -> Floats:
    """Return the fraction of a member's slots that each action of a pattern occupies.

    The result has shape (patterns, `_TIME_BIN_COUNT`).
    """
    members = offsets_to_segment_ids(slots.run_offsets)
    patterns = slots.pattern_offsets[members] + slots.run_patterns
    lengths = slots.end_slots[slots.run_end_indices] - slots.run_first_slots + 1
    fractions = lengths / slots.nonempty_slot_counts[members] / slots.pattern_sizes[patterns]
    # Interpolate each run between the two nearest bins, so that no bin edge separates two members.
    bin_positions = slots.run_first_slots / slots.slot_count * (_TIME_BIN_COUNT - 1)
    binned_fractions = np.zeros((len(slots.pattern_sizes), _TIME_BIN_COUNT), np.float32)
    for time_bin in range(_TIME_BIN_COUNT):
        bin_weights = np.maximum(0, 1 - abs(bin_positions - time_bin))
        binned_fractions[:, time_bin] = np.bincount(
            patterns, fractions * bin_weights, len(binned_fractions)
        )
    return binned_fractions
