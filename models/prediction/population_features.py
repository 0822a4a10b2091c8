"""Statistics of each action over all users, before a slot and within it."""

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.durations import DAY_S
from models.prediction.sparse_sums import pack_keys, sum_by_key
from models.prediction.time_splits import TimeSplit
from models.timelines.history import Aspect, CommunityHistory

_HALF_LIVES_DAYS = np.array([[2], [15], [200]])
_MAX_WEIGHTED_POSTS = 50_000
_TOP_ACTION_COUNT = 30


class PopulationHistory:
    """Statistics of each action over all posts before the slot."""

    def __init__(self, split: TimeSplit, aspect: Aspect) -> None:
        past = _filter_posts_with_action(split.past, aspect)
        # Cast once, or numpy would convert the indices in each operation below.
        actions, action_count = (
            past.get_actions(aspect).astype(np.intp),
            len(past.get_action_names(aspect)),
        )
        self.post_counts = np.bincount(actions, minlength=action_count)
        self.first_posters, self.last_posters, self.last_rooms = np.full(
            (3, action_count), -1, np.int32
        )
        self.first_posters[actions[::-1]] = past.users[::-1]
        self.last_posters[actions], self.last_rooms[actions] = past.users, past.rooms

        recent_actions = actions[-_MAX_WEIGHTED_POSTS:]
        weights = compute_decay_weights(
            past[-_MAX_WEIGHTED_POSTS:], split.start_s, _HALF_LIVES_DAYS
        )
        counts = np.array([np.bincount(recent_actions, row, action_count) for row in weights])
        # Shape (half-lives, actions), all positive. The last row is the long-term baseline.
        self.frequencies: Floats = (counts + 0.02) / (weights.sum(axis=1, keepdims=True) + 1)
        observed_actions = np.flatnonzero(np.bincount(recent_actions))
        self.top_actions = observed_actions[
            np.argsort(-counts[1, observed_actions], kind="stable")[:_TOP_ACTION_COUNT]
        ]


class SlotActivity:
    """Statistics of each action over all posts in the slot."""

    def __init__(self, slot: CommunityHistory, aspect: Aspect) -> None:
        slot = _filter_posts_with_action(slot, aspect)
        actions, action_count = slot.get_actions(aspect), len(slot.get_action_names(aspect))
        self._keys = pack_keys(slot.users, actions)
        _, first_indices = np.unique(self._keys, return_index=True)
        first_posts = slot[first_indices[np.lexsort((first_indices, actions[first_indices]))]]
        self.post_counts = np.bincount(actions, minlength=action_count)
        self.user_counts = np.bincount(first_posts.get_actions(aspect), minlength=action_count)

        # The first two users of each action, and their rooms. The second is used when the first is
        # the user being predicted.
        self.first_users, self.first_rooms = np.full((2, 2, action_count), -1)
        sorted_actions = first_posts.get_actions(aspect)
        ranks = np.arange(len(first_posts)) - sorted_actions.searchsorted(sorted_actions)
        is_first_two = ranks < 2
        self.first_users[ranks[is_first_two], sorted_actions[is_first_two]] = first_posts.users[
            is_first_two
        ]
        self.first_rooms[ranks[is_first_two], sorted_actions[is_first_two]] = first_posts.rooms[
            is_first_two
        ]

    def count_posts_by_others(self, users: Ints, actions: Ints) -> Floats:
        """Return the number of posts with each of `actions`, less those by the matching `users`."""
        return self.post_counts[actions] - sum_by_key(pack_keys(users, actions), self._keys)


def _filter_posts_with_action(posts: CommunityHistory, aspect: Aspect) -> CommunityHistory:
    """Return the `posts` that have an action in `aspect`."""
    has_action = posts.get_actions(aspect) >= 0
    return posts if has_action.all() else posts[has_action]


def compute_decay_weights(posts: CommunityHistory, now_s: float, half_lives_days: Ints) -> Floats:
    """Return the decayed weight at `now_s` of each of `posts`, with shape (half-lives, posts).

    `half_lives_days` has shape (half-lives, 1).
    """
    return np.asarray(np.exp2((posts.times_s - now_s) * (1 / DAY_S / half_lives_days)))
