"""The correlation of two users: the mean of their similarities by room and by topic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.core.arrays import Ints
from models.interests.candidate_pairs import propose_pairs_by_neighbours, propose_pairs_by_profile
from models.interests.pairs import WeightedPairs
from models.interests.results import PairSimilarity
from models.interests.settings import SlidingWindow
from models.interests.similarity import compute_global_similarities
from models.interests.sliding_windows import MemberSlots, build_slots
from models.timelines.history import ASPECTS, CommunityHistory

# Scoring all pairs takes quadratic time: this many members take three times as long as the paper's
# 1,109.
MAX_EXACT_MEMBERS = 2_000
# With candidate generation, only this many of each member's strongest pairs are reliable.
APPROXIMATE_NEIGHBOUR_COUNT = 10


class Correlations(NamedTuple):
    """Pairs with a positive correlation, as indices into the array of members."""

    pairs: WeightedPairs
    approximate: bool


def select_members(history: CommunityHistory, min_posts: int) -> Ints:
    """Return the ids of the users in `history` with at least `min_posts` posts."""
    return np.flatnonzero(history.count_posts_per_user() >= min_posts)


def compute_correlations(
    history: CommunityHistory,
    members: Ints,
    window: SlidingWindow,
    max_exact_members: int = MAX_EXACT_MEMBERS,
) -> Correlations:
    """Return the correlations between `members`, over slots of length `window`.

    With more than `max_exact_members` members, score only candidate pairs and mark the result as
    approximate.
    """
    if len(members) < 2:
        return Correlations(WeightedPairs(members[:0], members[:0], np.zeros(0)), False)
    aspect_slots = [build_slots(history, members, aspect, window) for aspect in ASPECTS]
    if approximate := len(members) > max_exact_members:
        pairs = _score_candidate_pairs(aspect_slots, len(members))
    else:
        pairs = _score_pairs(aspect_slots, *np.triu_indices(len(members), 1))
    return Correlations(pairs.take(pairs.weights > 0), approximate)


def compare_users(
    history: CommunityHistory, first_user: int, second_user: int, window: SlidingWindow
) -> PairSimilarity:
    """Return the similarities of `first_user` and `second_user`, over slots of length `window`."""
    members, indices = np.unique((first_user, second_user), return_inverse=True)
    room_similarity, topic_similarity = (
        compute_global_similarities(
            build_slots(history, members, aspect, window), indices[:1], indices[1:]
        )
        for aspect in ASPECTS
    )
    return PairSimilarity(
        room_similarity.item(),
        topic_similarity.item(),
        (room_similarity + topic_similarity).item() / 2,
    )


def _score_pairs(
    aspect_slots: Sequence[MemberSlots], sources: Ints, targets: Ints
) -> WeightedPairs:
    """Weight each pair of `sources` and `targets` by its mean similarity in `aspect_slots`."""
    similarities = [compute_global_similarities(slots, sources, targets) for slots in aspect_slots]
    return WeightedPairs(sources, targets, np.mean(similarities, axis=0))


def _score_candidate_pairs(aspect_slots: Sequence[MemberSlots], member_count: int) -> WeightedPairs:
    """Score two rounds of candidate pairs, and return each member's strongest."""

    def score_unique_pairs(sources: Ints, targets: Ints) -> WeightedPairs:
        keys = np.minimum(sources, targets).astype(np.int64) * member_count + np.maximum(
            sources, targets
        )
        lower, higher = np.divmod(np.unique(keys), member_count)
        return _score_pairs(aspect_slots, lower.astype(np.int32), higher.astype(np.int32))

    profile_pairs = score_unique_pairs(*propose_pairs_by_profile(aspect_slots))
    neighbour_pairs = score_unique_pairs(*propose_pairs_by_neighbours(profile_pairs, member_count))
    all_pairs = WeightedPairs._make(
        np.concatenate(columns) for columns in zip(profile_pairs, neighbour_pairs, strict=True)
    )
    return all_pairs.keep_top_k(member_count, APPROXIMATE_NEIGHBOUR_COUNT)
