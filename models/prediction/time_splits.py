"""Time splits, which separate the posts before a slot from the posts in it."""

from collections.abc import Iterator

import numpy as np

from models.core.arrays import Ints
from models.core.durations import DAY_S
from models.prediction.results import SLOT_DAYS
from models.timelines.history import CommunityHistory, UserPostIndex

SLOT_S = SLOT_DAYS * DAY_S


class TimeSplit:
    """One slot and the posts before it. It exposes no later posts, which prevents leakage."""

    def __init__(self, history: CommunityHistory, by_user: UserPostIndex, start_s: float) -> None:
        self.start_s = start_s
        self.past = history.slice_before(start_s)
        self.slot = history.slice_between(start_s, start_s + SLOT_S)
        self._by_user = by_user

    def get_active_users(self) -> Ints:
        """Return the sorted ids of the users who post in the slot."""
        return np.unique(self.slot.users)

    def get_user_past(self, user: int) -> CommunityHistory:
        """Return the posts of `user` before the slot."""
        return self._by_user[user].slice_before(self.start_s)

    def get_user_pasts(self, users: Ints, max_posts_per_user: int) -> tuple[CommunityHistory, Ints]:
        """Return the last `max_posts_per_user` posts before the slot of each of `users`.

        The posts are concatenated by user. The second result holds each post's index in `users`.
        """
        pasts = [self.get_user_past(user)[-max_posts_per_user:] for user in users.tolist()]
        columns = zip(
            *((past.times_s, past.users, past.rooms, past.topics) for past in pasts), strict=True
        )
        user_indices = np.repeat(np.arange(len(pasts)), list(map(len, pasts)))
        return CommunityHistory(self.past.names, *map(np.concatenate, columns)), user_indices

    def get_user_slot(self, user: int) -> CommunityHistory:
        """Return the posts of `user` in the slot."""
        return self._by_user[user].slice_between(self.start_s, self.start_s + SLOT_S)


class TimeSplitter:
    """Divides a history into consecutive slots, of which slot 0 starts at `origin_s`."""

    def __init__(self, history: CommunityHistory, origin_s: float) -> None:
        self._history = history
        self._origin_s = origin_s
        self._by_user = UserPostIndex(history)
        self._nonempty_slots = (
            np.unique((history.times_s - origin_s) // SLOT_S).astype(int).tolist()
        )

    def get_split(self, slot_index: int) -> TimeSplit:
        """Return the split at `slot_index`, which is negative before the origin."""
        return TimeSplit(self._history, self._by_user, self._origin_s + slot_index * SLOT_S)

    def iter_forward(self) -> Iterator[TimeSplit]:
        """Iterate over the splits of the non-empty slots from the origin on, oldest first."""
        return (
            self.get_split(slot_index) for slot_index in self._nonempty_slots if slot_index >= 0
        )

    def iter_backward(self) -> Iterator[TimeSplit]:
        """Iterate over the splits of the non-empty slots before the origin, newest first."""
        return (
            self.get_split(slot_index)
            for slot_index in reversed(self._nonempty_slots)
            if slot_index < 0
        )
