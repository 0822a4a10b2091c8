"""A columnar table of a community's posts: user, time, room and topic."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from models.core.arrays import Bools, Floats, Ints, counts_to_offsets
from models.core.durations import DAY_S

NO_TOPIC = -1
# The id of a user who has no post in the history.
UNKNOWN_USER = -1
# A longer gap between consecutive posts separates valid timestamps from outliers.
_MAX_GAP_S = 20 * 365 * DAY_S

# The two views of Li, Zhang and Zhou (2008). A post's action is its room or its topic.
type Aspect = Literal["rooms", "topics"]
ASPECTS: tuple[Aspect, ...] = ("rooms", "topics")


class HistoryNames(NamedTuple):
    """The name of each user, room and topic id in a `CommunityHistory`."""

    users: list[str]
    rooms: list[str]
    topics: list[str]


@dataclass(frozen=True)
class CommunityHistory:
    """Columns with one row per post, sorted by time."""

    names: HistoryNames
    times_s: Floats
    users: Ints
    rooms: Ints
    topics: Ints

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, rows: slice | Bools | Ints) -> CommunityHistory:
        columns = self.times_s[rows], self.users[rows], self.rooms[rows], self.topics[rows]
        return CommunityHistory(self.names, *columns)

    def slice_between(self, start_s: float, end_s: float) -> CommunityHistory:
        """Return the posts with a timestamp in `[start_s, end_s)`."""
        start, end = self.times_s.searchsorted((start_s, end_s))
        return self[start:end]

    def slice_before(self, end_s: float) -> CommunityHistory:
        """Return the posts with a timestamp earlier than `end_s`."""
        return self.slice_between(-np.inf, end_s)

    def drop_time_outliers(self) -> CommunityHistory:
        """Return the largest run of posts with no gap over `_MAX_GAP_S`, to drop clock errors."""
        split_indices = np.flatnonzero(np.diff(self.times_s) > _MAX_GAP_S) + 1
        offsets = np.concatenate(([0], split_indices, [len(self)]))
        largest_run = np.diff(offsets).argmax()
        return self[offsets[largest_run] : offsets[largest_run + 1]]

    def get_actions(self, aspect: Aspect) -> Ints:
        """Return each post's room id or topic id, according to `aspect`."""
        return self.rooms if aspect == "rooms" else self.topics

    def get_action_names(self, aspect: Aspect) -> list[str]:
        """Return the name of each room id or topic id, according to `aspect`."""
        return self.names.rooms if aspect == "rooms" else self.names.topics

    def count_posts_per_user(self) -> Ints:
        """Return the post count of each user id."""
        return np.bincount(self.users, minlength=len(self.names.users))


class UserPostIndex:
    """An index from user id to that user's posts, which avoids a scan of the whole history."""

    def __init__(self, history: CommunityHistory) -> None:
        self._history = history
        self._rows = np.argsort(history.users, kind="stable")
        self._offsets = counts_to_offsets(history.count_posts_per_user())

    def __getitem__(self, user: int) -> CommunityHistory:
        if user == UNKNOWN_USER:
            return self._history[:0]
        return self._history[self._rows[self._offsets[user] : self._offsets[user + 1]]]


def concatenate_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return the concatenation of `range(starts[i], starts[i] + lengths[i])` for each `i`."""
    offsets = counts_to_offsets(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
