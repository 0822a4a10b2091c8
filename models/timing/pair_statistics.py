"""Gap statistics for each pair of a room's speakers.

Each pair has the minimum gap between its consecutive posts, and a histogram of the gaps between
its nearby posts. A gap belongs to its later post, and every fifth segment of posts is held out, so
that a grouping can be validated on gaps that were not used to fit it. The tables are sparse and are
updated one block of posts at a time, which amortizes the cost per post.
"""

from itertools import compress, count, repeat

import msgspec
import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.state import StoredState
from models.kernels.decorators import kernel, subkernel
from models.timing.pair_table import PairRows, PairTable, pack_entry

MAX_SPEAKERS = 400
# Each post is compared with this many preceding posts.
LOOKBACK_POSTS = 32
# Two posts collide if their gap is under one of these windows. Bin `i` holds the gaps that are
# under `WINDOWS_S[i]` and under no earlier window.
WINDOWS_S = (1, 2, 3, 5, 8)
# Longer gaps, under `_CONTROL_WINDOW_S`, are a held-out post's controls: they sample the other
# speakers who were active at the time.
CONTROL_BIN = len(WINDOWS_S)
_CONTROL_WINDOW_S = 60
# Posts with a longer gap do not count as consecutive. Otherwise one overnight gap, or one timestamp
# from 1970, would form a cluster by itself.
_MAX_CONSECUTIVE_GAP_S = 600

_SEGMENT_POSTS = 32
_HOLDOUT_PERIOD_SEGMENTS = 5

# Replaces the author of a post after `forget_user`. No valid username is empty.
ERASED_USER = ""

_BIN_BY_SECOND = np.searchsorted(WINDOWS_S, np.arange(_CONTROL_WINDOW_S), "right")


class PostBuffer(StoredState):
    """Consecutive posts of one room, as columns."""

    users: list[str] = []
    times_s: list[float] = []
    resolutions_s: list[int] = []

    def __len__(self) -> int:
        return len(self.users)

    def copy_tail(self, post_count: int) -> PostBuffer:
        """Return a buffer of the last `post_count` posts."""
        tail = slice(-post_count, None)
        return PostBuffer(self.users[tail], self.times_s[tail], self.resolutions_s[tail])


class PairStatistics(StoredState):
    """The statistics of a room's first `post_count` posts. Methods never modify the instance."""

    post_count: int = msgspec.field(default=0, name="length")
    # The name of each speaker id.
    speakers: list[str] = []
    # int64[speakers]: the index in the room of each speaker's latest post.
    last_post_indices: Ints = msgspec.field(
        default_factory=lambda: np.empty(0, np.int64), name="latest"
    )
    # int64[speakers, 2]: the counts of training and of held-out posts with one-second resolution.
    speaker_post_counts: Ints = msgspec.field(
        default_factory=lambda: np.empty((0, 2), np.int64), name="posts"
    )
    min_gaps_s: PairTable = msgspec.field(default_factory=PairTable, name="shortest_gaps_s")
    gap_counts: PairTable = msgspec.field(default_factory=PairTable)

    @property
    def overlap_count(self) -> int:
        """Return the number of counted posts that must precede the new ones in `add_posts`."""
        return min(self.post_count, LOOKBACK_POSTS)

    def add_posts(self, posts: PostBuffer) -> PairStatistics:
        """Return the statistics with `posts` added, except the first `overlap_count` of them."""
        overlap = self.overlap_count
        if len(posts) == overlap:
            return self
        updated, authors = self._add_speakers(posts)
        new_count = len(posts) - overlap
        min_gap_entries = np.empty(new_count, np.int64)
        count_entries = np.empty(new_count * LOOKBACK_POSTS, np.int64)
        min_gap_size, count_size = _collect_gaps(
            authors,
            np.fromiter(posts.times_s, np.float64, len(authors)),
            np.frombuffer(bytes(posts.resolutions_s), np.uint8),
            overlap,
            self.post_count - overlap,
            updated.speaker_post_counts,
            min_gap_entries,
            count_entries,
        )
        updated.min_gaps_s = updated.min_gaps_s.merge_entries(
            min_gap_entries[:min_gap_size], keep_minimum=True
        )
        updated.gap_counts = updated.gap_counts.merge_entries(
            count_entries[:count_size], keep_minimum=False
        )
        return updated

    def drop_speaker(self, user: str) -> PairStatistics:
        """Return the statistics without `user` and their pairs."""
        mask = np.array([speaker != user for speaker in self.speakers], np.bool_)
        return self._select_speakers(mask)

    def _add_speakers(self, posts: PostBuffer) -> tuple[PairStatistics, Ints]:
        """Return a copy that includes the authors of `posts`, and each post's speaker id.

        Only the `MAX_SPEAKERS` most recent speakers are kept. An evicted or erased author is -1.
        """
        start_index = self.post_count - self.overlap_count
        last_indices = dict(zip(self.speakers, self.last_post_indices.tolist(), strict=True))
        last_indices.update(zip(posts.users, count(start_index)))
        last_indices.pop(ERASED_USER, None)
        speaker_post_counts = np.zeros((len(last_indices), 2), np.int64)
        speaker_post_counts[: len(self.speakers)] = self.speaker_post_counts
        updated = msgspec.structs.replace(
            self,
            post_count=start_index + len(posts),
            speakers=list(last_indices),
            last_post_indices=np.fromiter(last_indices.values(), np.int64, len(last_indices)),
            speaker_post_counts=speaker_post_counts,
        )
        if len(last_indices) > MAX_SPEAKERS:
            cutoff = np.sort(updated.last_post_indices)[-MAX_SPEAKERS]
            updated = updated._select_speakers(updated.last_post_indices >= cutoff)
        speaker_ids = dict(zip(updated.speakers, count()))
        authors = map(speaker_ids.get, posts.users, repeat(-1))
        return updated, np.fromiter(authors, np.int64, len(posts))

    def _select_speakers(self, mask: Bools) -> PairStatistics:
        """Return the statistics of the speakers where `mask` is true, renumbered."""
        new_ids = np.where(mask, np.cumsum(mask) - 1, -1).astype(np.int32)
        return PairStatistics(
            self.post_count,
            list(compress(self.speakers, mask.tolist())),
            self.last_post_indices[mask],
            self.speaker_post_counts[mask],
            self.min_gaps_s.remap_speakers(new_ids),
            self.gap_counts.remap_speakers(new_ids),
        )

    def get_min_gaps(self, *, include_held_out: bool) -> PairRows:
        """Return each pair's minimum gap, over the training gaps unless `include_held_out`."""
        if include_held_out:
            return self.min_gaps_s.merge_held_out_minima().unpack_rows()
        rows = self.min_gaps_s.unpack_rows()
        return rows.select_rows(rows.held_out == 0)


def sum_pair_products(values: Floats) -> float:
    """Return the sum of `values[i] * values[j]` over all `i < j`, in linear time."""
    return float(values.sum() ** 2 - np.square(values).sum()) / 2


@kernel
def _collect_gaps(
    authors: Ints,
    times_s: Floats,
    resolutions_s: Ints,
    start: int,
    room_offset: int,
    speaker_post_counts: Ints,
    min_gap_entries: Ints,
    count_entries: Ints,
) -> tuple[int, int]:
    """Write the `PairTable` entries of the posts from index `start`, and return both lengths.

    `authors` is int64[posts], `times_s` float64[posts] and `resolutions_s` uint8[posts]. Post `i`
    has index `room_offset + i` in its room, and is ignored if its author is negative.

    Overwrites a prefix of `min_gap_entries`, int64[new posts], with the gaps between consecutive
    posts, and of `count_entries`, int64[new posts * LOOKBACK_POSTS], with the weights of collisions
    and controls. Adds the posts to `speaker_post_counts`, and sets `authors` to -1 where the
    resolution is over one second.
    """
    min_gap_size = count_size = 0
    for post in range(max(start, 1), len(authors)):
        author, other = authors[post], authors[post - 1]
        gap_s = abs(times_s[post] - times_s[post - 1])
        if min(author, other) >= 0 and author != other and gap_s <= _MAX_CONSECUTIVE_GAP_S:
            held_out = _get_held_out_flag(room_offset + post)
            min_gap_entries[min_gap_size] = pack_entry(author, other, held_out, 0, gap_s)
            min_gap_size += 1
    for post in range(len(authors)):
        # At one-minute resolution, a gap of 0 is no evidence of a collision.
        if resolutions_s[post] > 1:
            authors[post] = -1
        if post >= start and authors[post] >= 0:
            held_out = _get_held_out_flag(room_offset + post)
            speaker_post_counts[authors[post], held_out] += 1
            count_size += _write_collisions(
                authors, times_s, post, held_out, count_entries[count_size:]
            )
    return min_gap_size, count_size


@subkernel
def _get_held_out_flag(post_index: int) -> int:
    """Return 1 if the post at `post_index` in its room is held out, and otherwise 0."""
    return int(post_index // _SEGMENT_POSTS % _HOLDOUT_PERIOD_SEGMENTS == 1)


@subkernel
def _write_collisions(
    authors: Ints, times_s: Floats, post: int, held_out: int, entries: Ints
) -> int:
    """Write the collisions and controls of `post` to a prefix of `entries`, and return its length.

    The post is compared with the `LOOKBACK_POSTS` before it. The arrays are `_collect_gaps`'s.
    """
    author, collision_count, control_count = authors[post], 0, 0
    for earlier in range(max(post - LOOKBACK_POSTS, 0), post):
        gap_s = abs(times_s[post] - times_s[earlier])
        is_other = (authors[earlier] >= 0) & (authors[earlier] != author)
        collision_count += is_other & (gap_s < WINDOWS_S[-1])
        control_count += is_other & (gap_s >= WINDOWS_S[-1]) & (gap_s < _CONTROL_WINDOW_S)
    size = 0
    if collision_count == 0:
        return size
    # A post's control weights sum to its collision count, so a burst has equal weight in both.
    # Too few controls mean that the post rate just changed, and probably the speakers too.
    if control_count < collision_count:
        held_out = 0
    window_s = _CONTROL_WINDOW_S if held_out else WINDOWS_S[-1]
    for earlier in range(max(post - LOOKBACK_POSTS, 0), post):
        gap_s = abs(times_s[post] - times_s[earlier])
        if gap_s < window_s and 0 <= authors[earlier] != author:
            gap_bin = _BIN_BY_SECOND[int(gap_s)]
            weight = collision_count / control_count if gap_bin == CONTROL_BIN else 1.0
            entries[size] = pack_entry(author, authors[earlier], held_out, gap_bin, weight)
            size += 1
    return size
