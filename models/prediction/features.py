"""Feature extraction for the logistic predictor.

A table has a row for each user and candidate action, and a column for each feature. Features come
from the user's history, the population's history and *other* users' posts in the slot. Users are
processed in batches, because for one user numpy's call overhead would exceed the arithmetic.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from models.core.arrays import Bools, Floats, Ints, counts_to_offsets, offsets_to_segment_ids
from models.prediction.population_features import (
    PopulationHistory,
    SlotActivity,
    compute_decay_weights,
)
from models.prediction.sparse_sums import pack_keys, sum_by_key, unpack_keys
from models.prediction.time_splits import TimeSplit
from models.timelines.history import ASPECTS, Aspect, CommunityHistory

_USER_HALF_LIVES_DAYS = np.array([[2], [15], [90], [700]])
_MAX_USER_POSTS = 2_000
# The candidates are the actions of the user's most recent posts, and the most frequent actions
# before the slot and in it.
_USER_CANDIDATE_POSTS = 50
_MAX_SLOT_CANDIDATES = 100


class FeatureTable(NamedTuple):
    """The feature rows of several users, contiguous for each user."""

    sizes: Ints  # the number of rows of each user
    candidates: Ints
    features: Floats  # float32 (rows, features)
    # The log odds from the user's own action frequencies, which the fitted weights correct.
    baseline_log_odds: Floats
    rooms: Ints  # the room in which each candidate was last seen

    @classmethod
    def concatenate(cls, tables: Sequence[FeatureTable]) -> FeatureTable:
        """Concatenate the rows of `tables`."""
        return cls._make(map(np.concatenate, zip(*tables, strict=True)))

    def get_user_indices(self) -> Ints:
        """Return the index of each row's user."""
        return offsets_to_segment_ids(counts_to_offsets(self.sizes))

    def get_user_slices(self) -> list[slice]:
        """Return the slice of each user's rows."""
        return [slice(*span) for span in pairwise(counts_to_offsets(self.sizes).tolist())]

    def split_by_user(self) -> list[FeatureTable]:
        """Return a separate table for each user."""
        return [
            FeatureTable._make(
                [self.sizes[index : index + 1], *(column[rows] for column in self[1:])]
            )
            for index, rows in enumerate(self.get_user_slices())
        ]


class _UserPosts(NamedTuple):
    """The earlier posts of several users, contiguous for each user."""

    posts: CommunityHistory
    user_indices: Ints  # the index of each post's user
    sizes: Ints


class _CandidateRows(NamedTuple):
    """The user index, user id and candidate action of each row."""

    user_indices: Ints
    users: Ints
    candidates: Ints


class _OtherUserActivity(NamedTuple):
    """Other users' activity in the slot, for each row's candidate action."""

    post_counts: Floats
    user_counts: Floats
    first_users: Ints
    rooms: Ints


class FeatureExtractor:
    """Extracts features for one time split, computing the population's statistics once."""

    def __init__(self, split: TimeSplit, use_slot_posts: bool) -> None:
        """Prepare `split`. Unless `use_slot_posts` is true, treat its slot as empty."""
        self.split = split
        slot = split.slot if use_slot_posts else split.slot[:0]
        self.populations = {aspect: PopulationHistory(split, aspect) for aspect in ASPECTS}
        self._slot_activity = {aspect: SlotActivity(slot, aspect) for aspect in ASPECTS}
        self._topic_start_rates = _compute_topic_start_rates(
            split.past, self.populations["topics"].first_posters
        )

    def extract_features(self, users: Ints) -> tuple[FeatureTable, FeatureTable]:
        """Return the room table and the topic table of `users`."""
        pasts, user_indices = self.split.get_user_pasts(users, _MAX_USER_POSTS)

        def build_for_aspect(aspect: Aspect) -> FeatureTable:
            has_action = pasts.get_actions(aspect) >= 0
            user_posts = _UserPosts(
                pasts[has_action],
                user_indices[has_action],
                np.bincount(user_indices[has_action], minlength=len(users)),
            )
            return self._build_table(users, user_posts, aspect)

        return build_for_aspect("rooms"), build_for_aspect("topics")

    def _build_table(self, users: Ints, user_posts: _UserPosts, aspect: Aspect) -> FeatureTable:
        """Return the feature table of `users` in `aspect`, given their earlier `user_posts`."""
        rows = self._select_candidates(users, user_posts, aspect)
        user_indices, candidates = rows.user_indices, rows.candidates
        others, actions = (
            self._summarise_other_users(rows, aspect),
            user_posts.posts.get_actions(aspect),
        )

        weights = compute_decay_weights(user_posts.posts, self.split.start_s, _USER_HALF_LIVES_DAYS)
        counts = sum_by_key(
            pack_keys(user_indices, candidates),
            pack_keys(user_posts.user_indices, actions),
            weights,
        )
        activity = np.array(
            [np.bincount(user_posts.user_indices, row, len(users))[user_indices] for row in weights]
        )
        population_frequencies = self.populations[aspect].frequencies[:, candidates]
        user_frequencies = (counts + population_frequencies[-1]) / (activity + 1)
        has_taken = counts[-1] > 0
        last_actions = np.full(len(users), -1)
        last_actions[user_posts.user_indices] = actions
        log_start_rates = np.log(self._topic_start_rates[rows.users])
        features = [
            np.ones(len(candidates)),
            *np.log(counts + 0.05),
            *np.log(user_frequencies),
            *np.log(activity + 0.1),
            *np.log(population_frequencies),
            has_taken,
            candidates == last_actions[user_indices],
            *_compute_slot_features(user_indices, others, population_frequencies[-1], has_taken),
            log_start_rates,
            log_start_rates * (others.post_counts > 0),
        ]
        if aspect == "topics":
            features += self._compute_topic_features(rows, user_posts, others, has_taken)
        sizes, matrix = (
            np.bincount(user_indices, minlength=len(users)),
            np.array(features, np.float32).T,
        )
        baseline = np.minimum(user_frequencies[1:].mean(axis=0), 0.95)
        return FeatureTable(
            sizes, candidates, matrix.copy(), np.log(baseline / (1 - baseline)), others.rooms
        )

    def _select_candidates(
        self, users: Ints, user_posts: _UserPosts, aspect: Aspect
    ) -> _CandidateRows:
        """Return the candidate actions of `users` in `aspect`, sorted by user, then action."""
        batch_indices = np.arange(len(users))[:, None]
        recency_ranks = np.cumsum(user_posts.sizes)[user_posts.user_indices] - np.arange(
            len(user_posts.user_indices)
        )
        recent_keys = pack_keys(user_posts.user_indices, user_posts.posts.get_actions(aspect))[
            recency_ranks <= _USER_CANDIDATE_POSTS
        ]
        population_keys = pack_keys(batch_indices, self.populations[aspect].top_actions).ravel()

        active_actions = np.flatnonzero(self._slot_activity[aspect].post_counts)
        post_counts = self._slot_activity[aspect].count_posts_by_others(
            users[:, None], active_actions
        )
        order = np.argsort(-post_counts, axis=1, kind="stable")[:, :_MAX_SLOT_CANDIDATES]
        slot_keys = pack_keys(batch_indices, active_actions[order])[
            post_counts[batch_indices, order] > 0
        ]

        user_indices, candidates = unpack_keys(
            np.unique(np.concatenate((recent_keys, population_keys, slot_keys)))
        )
        return _CandidateRows(user_indices, users[user_indices], candidates)

    def _summarise_other_users(self, rows: _CandidateRows, aspect: Aspect) -> _OtherUserActivity:
        """Return the activity in the slot for each of `rows`, excluding the row's own user."""
        activity, candidates = self._slot_activity[aspect], rows.candidates
        post_counts = activity.count_posts_by_others(rows.users, candidates)
        user_counts = activity.user_counts[candidates] - (
            post_counts < activity.post_counts[candidates]
        )
        first_other_index = (
            (activity.first_users[0, candidates] == rows.users).astype(int),
            candidates,
        )
        rooms = np.where(
            post_counts > 0,
            activity.first_rooms[first_other_index],
            self.populations[aspect].last_rooms[candidates],
        )
        return _OtherUserActivity(
            post_counts, 1.0 * user_counts, activity.first_users[first_other_index], rooms
        )

    def _compute_topic_features(
        self,
        rows: _CandidateRows,
        user_posts: _UserPosts,
        others: _OtherUserActivity,
        has_taken: Bools,
    ) -> list[Floats | Bools]:
        """Return the feature columns of `rows` that apply only to topics."""
        user_indices, users, topics = rows
        population, is_active = self.populations["topics"], others.post_counts > 0
        is_new, is_first_poster = (
            population.post_counts[topics] == 0,
            population.first_posters[topics] == users,
        )
        is_last_poster = population.last_posters[topics] == users
        is_monologue = (others.user_counts == 1) & (others.post_counts > 1)
        room_frequencies = self.populations["rooms"].frequencies[-1, others.rooms]
        user_room_counts = sum_by_key(
            pack_keys(user_indices, others.rooms),
            pack_keys(user_posts.user_indices, user_posts.posts.rooms),
        )
        # A user who rarely starts a topic is unlikely to have started this one.
        starter_log_rates = np.log(self._topic_start_rates[others.first_users]) * is_new
        return [
            is_new,
            is_new * np.log1p(others.post_counts),
            is_new & (others.post_counts == 1),
            is_new * np.log(self._topic_start_rates[users]),
            starter_log_rates,
            starter_log_rates * self._topic_start_rates[users],
            np.log1p(population.post_counts[topics]),
            is_first_poster,
            is_first_poster & is_active,
            is_last_poster,
            is_last_poster & is_active,
            has_taken & ~is_last_poster,
            is_monologue,
            is_monologue & is_new,
            np.log(
                (user_room_counts / room_frequencies + 1) / (user_posts.sizes[user_indices] + 1)
            ),
        ]


def _compute_slot_features(
    user_indices: Ints, others: _OtherUserActivity, baseline_frequencies: Floats, has_taken: Bools
) -> list[Floats | Bools]:
    """Return the feature columns that describe `others`, the other users' posts in the slot."""
    log_post_counts, is_active = np.log1p(others.post_counts), others.post_counts > 0
    total = np.bincount(user_indices, others.post_counts)[user_indices]
    return [
        log_post_counts,
        log_post_counts * has_taken,
        is_active,
        is_active & has_taken,
        np.log1p(others.user_counts),
        np.log1p(total),
        np.log(
            (others.post_counts + 3 * baseline_frequencies) / (total + 3) / baseline_frequencies
        ),
    ]


def _compute_topic_start_rates(past: CommunityHistory, first_posters: Ints) -> Floats:
    """Return the smoothed fraction of each user's posts in `past` that started a topic.

    `first_posters` holds each topic's first user. The last entry of the result is for an unknown
    user.
    """
    user_count = len(past.names.users) + 1
    started_counts = np.bincount(first_posters[first_posters >= 0], minlength=user_count)
    return (started_counts + 0.5) / (np.bincount(past.users, minlength=user_count) + 1)
