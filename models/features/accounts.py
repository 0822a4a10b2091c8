"""Each account's reputation and recent posts, in arrays that kernels update."""

import string

import msgspec
import numpy as np
import xxhash

from models.core.arrays import Ints, grow_array
from models.core.records import Record, RecordArray, field
from models.core.state import StoredState
from models.features.stored_records import StoredRecords
from models.kernels.decorators import subkernel

REPUTATION_INTERVAL_S = 120
# The reputation at which a newcomer becomes a regular. An account gains a point by posting, at most
# once per `REPUTATION_INTERVAL_S`, so a burst of posts never makes a regular, and a forum member
# who posts once a month qualifies as a chat user does.
REGULAR_REPUTATION = 4
# More than twice the highest configurable post limit.
MAX_RECENT_POSTS = 101

_MIN_SEGMENT_CAPACITY = 4
_MIN_FREE_POSTS = 6 * MAX_RECENT_POSTS


class Account(Record, align=True):
    """An account's features. It is all zeros, but for the hashes, until its first event."""

    user_hash = field(np.int64)
    # The result of `hash_nick_prefix`.
    prefix_hash = field(np.int64)
    # The number of its latest event in the community.
    last_event_number = field(np.int64)
    reputation_updated_s = field(np.float64)
    # The number of its posts that had no earlier near-duplicate.
    novel_post_count = field(np.int64)
    # Its recent posts are a segment of `AccountTable.recent_posts`, oldest first.
    post_offset = field(np.int32)
    post_count = field(np.uint8)
    post_capacity = field(np.uint8)
    reputation = field(np.uint8)
    # Whether an event has referred to it yet. Slots are allocated for a whole batch in advance.
    is_known = field(np.bool_)
    # Whether its latest verdict is `ok`.
    is_trusted = field(np.bool_)
    # Whether it has been part of a spam wave or has exceeded a rate limit.
    has_incident = field(np.bool_)


class RecentPost(Record, align=True):
    time_s = field(np.float64)
    text_hash = field(np.int64)


class AccountTable(StoredState):
    """The accounts of a community. A slot is an index into `records`, valid for one batch."""

    slots: dict[str, int] = {}
    slot_count: int = 0
    records: StoredRecords[Account] = msgspec.field(default_factory=lambda: Account.make_array(0))
    # Segments are allocated at `post_end[0]`, and `reserve_posts` reclaims the abandoned ones.
    recent_posts: StoredRecords[RecentPost] = msgspec.field(
        default_factory=lambda: RecentPost.make_array(_MIN_FREE_POSTS)
    )
    post_end: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(1, np.int64))

    def __post_init__(self) -> None:
        self.records = Account.view_array(self.records)
        self.recent_posts = RecentPost.view_array(self.recent_posts)

    def allocate_slots(self, users: list[str]) -> Ints:
        """Return the int32 slot of each of the distinct `users`, adding those that have none."""
        slots = list(map(self.slots.get, users))
        if None in slots:
            self._add_users([user for user in users if user not in self.slots])
            slots = list(map(self.slots.get, users))
        return np.array(slots, np.int32)

    def find_slot(self, user: str) -> int | None:
        """Return the slot of `user`, or None if no event so far has referred to `user`."""
        slot = self.slots.get(user)
        return slot if slot is not None and self.records["is_known"].item(slot) else None

    def get_reputation(self, slot: int) -> int:
        return int(self.records["reputation"].item(slot))

    def get_novel_post_count(self, slot: int) -> int:
        return int(self.records["novel_post_count"].item(slot))

    def list_recent_posts(self, slot: int) -> list[tuple[float, int]]:
        """Return the timestamp and text hash of each recent post of `slot`, oldest first."""
        offset = self.records["post_offset"].item(slot)
        end = offset + self.records["post_count"].item(slot)
        posts: list[tuple[float, int]] = self.recent_posts[offset:end].tolist()
        return posts

    def reserve_posts(self) -> None:
        """Copy the segments of `recent_posts` into a new array that has free space at its end."""
        counts = self.records["post_count"].astype(np.int64)
        offsets = counts.cumsum() - counts
        post_count = int(counts.sum())
        indices = (self.records["post_offset"] - offsets).repeat(counts) + np.arange(post_count)
        posts = self.recent_posts.take(indices)
        self.recent_posts = grow_array(posts, 3 * post_count + _MIN_FREE_POSTS)
        self.records["post_offset"], self.records["post_capacity"] = offsets, counts
        self.post_end[0] = post_count

    def enforce_limits(self, max_size: int) -> None:
        """Keep the most recently active 3/4 of `max_size` accounts, if there are more slots."""
        if self.slot_count <= max_size:
            return
        slots = np.fromiter(self.slots.values(), np.int64, len(self.slots))
        event_numbers = self.records["last_event_number"][slots]
        # A threshold retains both accounts of a rename, whatever the order of their slots.
        threshold = np.sort(event_numbers)[max_size // 4 - max_size :][:1]
        is_retained = event_numbers >= threshold
        users = [user for user, flag in zip(self.slots, is_retained.tolist(), strict=True) if flag]
        self.records = self.records[slots[is_retained]]
        self.slots, self.slot_count = {user: slot for slot, user in enumerate(users)}, len(users)

    def drop_evicted_users[Value](self, values_by_user: dict[str, Value]) -> None:
        """Delete the entries of `values_by_user` whose account `enforce_limits` has evicted."""
        for user in [user for user in values_by_user if user not in self.slots]:
            del values_by_user[user]

    def forget_user(self, user: str) -> None:
        """Erase the account of `user` and its recent posts."""
        if (slot := self.slots.pop(user, None)) is not None:
            self.records[slot] = Account.make_array(1)[0]
            self.reserve_posts()

    def _add_users(self, users: list[str]) -> None:
        start, end = self.slot_count, self.slot_count + len(users)
        if end > len(self.records):
            self.records = grow_array(self.records, end + end // 2)
        self.slots.update(zip(users, range(start, end), strict=True))
        self.slot_count = end
        self.records["user_hash"][start:end] = list(map(hash_name, users))
        self.records["prefix_hash"][start:end] = list(map(hash_nick_prefix, users))


def hash_name(name: str) -> int:
    """Return a non-negative 63-bit hash of `name`."""
    return xxhash.xxh3_64_intdigest(name.encode(errors="surrogatepass")) >> 1


def get_nick_prefix(nick: str) -> str:
    """Return `nick` without its numeric suffix, or "" if it has none."""
    return nick.rstrip(string.digits) if nick[-1] in string.digits else ""


def hash_nick_prefix(nick: str) -> int:
    """Return the hash of the prefix of `nick`, or 0 if it has none."""
    prefix = get_nick_prefix(nick)
    return hash_name(prefix) if prefix else 0


@subkernel
def is_reputation_due(account: Account, time_s: float) -> bool:
    """Return whether a post at `time_s` can raise the reputation of `account`."""
    return (
        account.reputation < REGULAR_REPUTATION
        and abs(time_s - account.reputation_updated_s) >= REPUTATION_INTERVAL_S
    )


@subkernel
def append_recent_post(
    account: Account,
    recent_posts: RecordArray[RecentPost],
    post_end: Ints,
    time_s: float,
    text_hash: int,
    retention_s: int,
) -> None:
    """Append a post to the segment of `account`, which a gap above `retention_s` clears first.

    The arrays are those of `AccountTable`, and need `MAX_RECENT_POSTS` free entries.
    """
    offset, count = np.int64(account.post_offset), np.int64(account.post_count)
    if count and abs(time_s - recent_posts[offset + count - 1].time_s) > retention_s:
        count = np.int64(0)
    if count == account.post_capacity:
        source = offset
        if count == MAX_RECENT_POSTS:
            source, count = offset + 1, count - 1
        else:
            offset = np.int64(post_end[0])
            account.post_offset = offset
            account.post_capacity = min(2 * int(count) + _MIN_SEGMENT_CAPACITY, MAX_RECENT_POSTS)
            post_end[0] += account.post_capacity
        for index in range(count):
            recent_posts[offset + index] = recent_posts[source + index]
    recent_posts[offset + count].time_s = time_s
    recent_posts[offset + count].text_hash = text_hash
    account.post_count = count + 1
