"""A room's baselines: its authors' reputations, duplicate rate, post rate and join rate."""

import msgspec
import numpy as np

from models.core.arrays import grow_array
from models.core.durations import DAY_S
from models.core.lru import evict_oldest
from models.core.records import Record, field
from models.core.state import StoredState
from models.detectors.incidents import Sample
from models.detectors.settings import RoomSettings
from models.features.accounts import REGULAR_REPUTATION
from models.features.stored_records import StoredRecords
from models.kernels.decorators import subkernel

BUCKET_S = 600
BASELINE_DAYS = 7
# Room statistics are accumulated in blocks of this many posts, and decay after each block.
BLOCK_POSTS = 32
MAX_ROOM_POSTS = 2 * BLOCK_POSTS
MAX_ROOM_TOPICS = 128
LINK_WINDOW_FACTOR = 10

# Includes headroom, because eviction drops a quarter of the entries at once.
_MAX_BUCKETS = (BASELINE_DAYS + 3) * DAY_S // BUCKET_S
# Posts with fewer mentions are normal, for example when answering two questions at once.
_MIN_MENTIONS = 3
_DECAY_PER_BLOCK = 0.97
# A few percent of posts duplicate another user's in ordinary chat, and about 20% in a live stream.
_REPETITIVE_DUPLICATE_SHARE = 0.08


class RoomLimits(Record, align=True):
    """The values of `RoomSettings` that the kernel needs."""

    # The fewest posts within a minute that can be a flood, for a newcomer and for a regular.
    newcomer_flood_posts = field(np.int64)
    regular_flood_posts = field(np.int64)
    # The fewest mentions in a post that count towards mention spam.
    min_mentions = field(np.int64)
    repeat_posts = field(np.int64)
    repeat_window_s = field(np.int64)
    wave_accounts = field(np.int64)
    wave_window_s = field(np.int64)
    # The post limits are infinite for a disabled detector.
    surge_posts = field(np.float64)
    surge_factor = field(np.float64)
    burst_posts = field(np.float64)
    burst_factor = field(np.float64)
    detects_waves = field(np.bool_)


class RoomCounters(Record, align=True):
    """The statistics of a room that change with each post."""

    limits = field(RoomLimits)

    # The first `post_count` entries are the posts of the previous and current blocks.
    event_numbers = field(np.int64, MAX_ROOM_POSTS)
    topics = field(np.int32, MAX_ROOM_POSTS)
    post_count = field(np.int32)
    # The first `text_count` entries are the current block's short texts and their first authors.
    text_count = field(np.int32)
    text_hashes = field(np.int64, MAX_ROOM_POSTS)
    author_hashes = field(np.int64, MAX_ROOM_POSTS)

    # Exponentially decayed counts: posts by their author's reputation, posts that duplicate another
    # user's, and mentions.
    posts_by_reputation = field(np.float64, REGULAR_REPUTATION + 1)
    duplicate_count = field(np.float64)
    mention_count = field(np.float64)

    # The first `topic_count` entries are the decayed post counts of earlier blocks, by topic,
    # most recently used first. `baseline_total` includes the posts of evicted topics.
    baseline_topics = field(np.int32, MAX_ROOM_TOPICS)
    posts_by_topic = field(np.float64, MAX_ROOM_TOPICS)
    evicted_topic_posts = field(np.float64)
    baseline_total = field(np.float64)
    topic_count = field(np.int32)
    # Valid with `FREQUENT_TOPIC`: the topic, and its expected number of recent posts.
    burst_topic = field(np.int32)
    burst_baseline = field(np.float64)

    # A bucket is a Unix time divided by `BUCKET_S`. `bucket` is that of the latest post.
    bucket = field(np.int64)
    bucket_posts = field(np.int64)
    max_bucket = field(np.int64)
    # The highest lower bound so far on the baseline post count of `baseline_bucket`.
    baseline_bucket = field(np.int64)
    baseline_posts = field(np.float64)
    is_baseline_final = field(np.bool_)


class RoomHistory(StoredState, array_like=True):
    """The statistics of a room that change rarely, and the index of its `RoomCounters`."""

    slot: int
    first_event_s: float
    # The time of the last join that may have been part of the initial member list.
    member_list_s: float
    # The count of `RoomCounters.bucket` is out of date.
    posts_by_bucket: dict[int, int] = {}
    # Joins of new accounts: those in the current window, and the counts of earlier ones.
    new_account_joins: list[Sample] = []
    new_accounts_by_bucket: dict[int, int] = {}


class RoomTable(StoredState):
    """The rooms of a community. `counters` is indexed by `RoomHistory.slot`."""

    histories: dict[str, RoomHistory] = {}
    counters: StoredRecords[RoomCounters] = msgspec.field(
        default_factory=lambda: RoomCounters.make_array(0)
    )
    free_slots: list[int] = []

    def __post_init__(self) -> None:
        self.counters = RoomCounters.view_array(self.counters)

    def add_room(self, room: str, first_event_s: float) -> None:
        slot = self.free_slots.pop() if self.free_slots else len(self.histories)
        if slot == len(self.counters):
            self.counters = grow_array(self.counters, slot + slot // 4 + 1)
        self.histories[room] = RoomHistory(slot, first_event_s, first_event_s)

    def drop_room(self, room: str) -> None:
        if history := self.histories.pop(room, None):
            self.counters[history.slot] = RoomCounters.make_array(1)[0]
            self.free_slots.append(history.slot)

    def set_limits(self, room: str, settings: RoomSettings) -> None:
        """Copy the `RoomLimits` of `room` from `settings`."""
        flood, wave = settings.flood, settings.spam_wave
        surge, burst = settings.surge, settings.topic_burst
        self.counters["limits"][self.histories[room].slot] = (
            min(flood.posts, flood.posts_per_minute), 2 * flood.posts_per_minute,
            min(_MIN_MENTIONS, settings.mention_spam.people),
            settings.repeat.posts, settings.repeat.window_s, wave.accounts, wave.window_s,
            surge.posts if surge.enabled else np.inf, surge.times_usual,
            burst.posts if burst.enabled else np.inf, burst.times_usual, wave.enabled,
        )  # fmt: skip

    def switch_bucket(
        self, history: RoomHistory, old_bucket: int, old_post_count: int, new_bucket: int
    ) -> None:
        """Store the count of `old_bucket`, and resume that of `new_bucket` if it has one."""
        counts = history.posts_by_bucket
        if old_post_count:
            counts[old_bucket] = old_post_count
        if new_bucket in counts:
            self.counters["bucket_posts"][history.slot] += counts[new_bucket]
        else:
            counts[new_bucket] = 1
            evict_oldest(counts, _MAX_BUCKETS)

    def list_event_numbers(self) -> list[int]:
        """Return the event numbers of the recent posts of all rooms."""
        is_used = np.arange(MAX_ROOM_POSTS) < self.counters["post_count"][:, None]
        event_numbers: list[int] = self.counters["event_numbers"][is_used].tolist()
        return event_numbers

    def forget_user(self, user: str, user_hash: int, event_numbers: list[int]) -> None:
        """Remove the joins of `user`, and its texts and posts, which have `event_numbers`."""
        for history in self.histories.values():
            history.new_account_joins = [
                sample for sample in history.new_account_joins if sample.user != user
            ]
        is_own_post = np.isin(self.counters["event_numbers"], event_numbers)
        self._delete_entries(is_own_post, "post_count", "event_numbers", "topics")
        is_own_text = self.counters["author_hashes"] == user_hash
        self._delete_entries(is_own_text, "text_count", "text_hashes", "author_hashes")

    def _delete_entries(self, is_deleted: np.ndarray, count_field: str, *fields: str) -> None:
        """Delete entries of the parallel `fields` by `is_deleted`, `bool[slots, entries]`."""
        counts = self.counters[count_field]
        for slot in is_deleted.any(axis=1).nonzero()[0]:
            (indices,) = (~is_deleted[slot, : counts[slot]]).nonzero()
            counts[slot] = len(indices)
            for name in fields:
                entries = self.counters[name][slot]
                entries[:] = grow_array(entries[indices], MAX_ROOM_POSTS)


@subkernel
def count_short_text(room: RoomCounters, text_hash: int, author_hash: int) -> None:
    """Count `text_hash` as a duplicate if another author posted it first in the current block."""
    for index in range(room.text_count):
        if room.text_hashes[index] == text_hash:
            room.duplicate_count += room.author_hashes[index] != author_hash
            return
    # Erasing a user can prolong a block.
    if room.text_count < MAX_ROOM_POSTS:
        room.text_hashes[room.text_count] = text_hash
        room.author_hashes[room.text_count] = author_hash
        room.text_count += 1


@subkernel
def end_block(room: RoomCounters) -> None:
    """Drop the older block of the `MAX_ROOM_POSTS` posts of `room`, and decay its counts."""
    for index in range(BLOCK_POSTS):
        room.event_numbers[index] = room.event_numbers[BLOCK_POSTS + index]
        room.topics[index] = room.topics[BLOCK_POSTS + index]
    room.post_count, room.text_count = BLOCK_POSTS, 0
    for reputation in range(REGULAR_REPUTATION + 1):
        room.posts_by_reputation[reputation] *= _DECAY_PER_BLOCK
    room.duplicate_count *= _DECAY_PER_BLOCK
    room.mention_count *= _DECAY_PER_BLOCK


@subkernel
def is_repetitive(room: RoomCounters) -> bool:
    """Return whether users routinely duplicate each other's posts, as in a live stream.

    The denominator is padded with `BLOCK_POSTS`, so that a few posts cannot make this true.
    """
    post_count = _count_posts(room, np.int64(REGULAR_REPUTATION))
    return room.duplicate_count > _REPETITIVE_DUPLICATE_SHARE * (post_count + BLOCK_POSTS)


@subkernel
def estimate_post_share(room: RoomCounters, reputation: np.int64) -> float:
    """Return the probability that a post's author has at most `reputation`, initially 1."""
    post_count = _count_posts(room, np.int64(REGULAR_REPUTATION))
    return (_count_posts(room, reputation) + 1) / (post_count + 1)


@subkernel
def _count_posts(room: RoomCounters, max_reputation: np.int64) -> float:
    post_count = 0.0
    for reputation in range(max_reputation + 1):
        post_count += room.posts_by_reputation[reputation]
    return post_count
