"""Tracks each new account through its probation: the period of its first posts.

`describe` and the live rules both evaluate an account as of the end of its probation, so they
agree. Lifetime features would not: every regular once had a single post and no replies, and a
spammer's lifetime is cut short by the ban that is to be predicted.
"""

import heapq
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from models.batch import Batch
from models.core.events import ADMIN_KINDS
from models.core.state import StoredState
from models.features.account_features import AccountProfile
from models.features.fingerprints import MIN_LETTERS
from models.features.registry import FirstPost
from models.features.settings import ProbationSettings
from models.text.tokens import GRAM, HASHTAG, LINK, WORD

MAX_PROFILES = 10_000
MAX_SET_SIZE = 200
_MAX_MEMBER_CHARS = 64

_HOST = re.compile(r"(?:[^/]*//)?(?:[^/?#]*@)?(?:www\.)?([\w.-]*)")


class ProfileChange(NamedTuple):
    """A profile that the event at `row` updated or finalized."""

    row: int
    profile: AccountProfile
    is_final: bool
    time_s: float


class NewAccountTracker(StoredState):
    """The profiles of the accounts that are on probation."""

    profiles: dict[str, AccountProfile] = {}
    # A min-heap of (first post time, user). It may contain users no longer in `profiles`.
    expiry_heap: list[tuple[float, str]] = msgspec.field(default_factory=list, name="starts")
    previous_event_s: float = msgspec.field(default=-math.inf, name="previous_s")

    def track_batch(
        self,
        batch: Batch,
        first_posts: Mapping[int, FirstPost],
        limits: ProbationSettings,
        *,
        max_profiles: int = MAX_PROFILES,
    ) -> Iterator[ProfileChange]:
        """Update the profiles from `batch`, which has its features, and yield each change.

        `first_posts`, by row, start new profiles. Beyond `max_profiles`, the oldest are finalized
        early. Profiles are yielded by reference, so consume each change before advancing.
        """
        for row, (event, time_s) in enumerate(
            zip(batch.events, batch.times_s.tolist(), strict=True)
        ):
            if event.kind in ADMIN_KINDS:
                continue
            # Time advances only when two consecutive events agree, so that one outlier timestamp
            # ends no probation.
            now_s, self.previous_event_s = min(time_s, self.previous_event_s), time_s
            cutoff_s = now_s - limits.window_s
            while self.expiry_heap and (
                self.expiry_heap[0][0] < cutoff_s or len(self.expiry_heap) > max_profiles
            ):
                if profile := self.profiles.pop(heapq.heappop(self.expiry_heap)[1], None):
                    yield ProfileChange(row, profile, is_final=True, time_s=now_s)
            if row in first_posts:
                self.profiles[event.user] = AccountProfile(
                    event.user, time_s, first_posts[row].compute_static_features()
                )
                heapq.heappush(self.expiry_heap, (time_s, event.user))
            if event.kind != "post":
                continue
            if profile := self._get_active_profile(event.user, time_s, limits):
                _count_post(profile, batch, row)
                if is_final := profile.posts >= limits.posts:
                    del self.profiles[event.user]
                yield ProfileChange(row, profile, is_final, time_s)
            parent_user = batch.parent_users[row]
            if parent_user != event.user and (
                profile := self._get_active_profile(parent_user, time_s, limits)
            ):
                profile.replies_received += 1
                yield ProfileChange(row, profile, is_final=False, time_s=time_s)

    def forget_user(self, user: str) -> None:
        """Remove the profile and heap entries of `user`."""
        self.profiles.pop(user, None)
        self.expiry_heap = sorted(entry for entry in self.expiry_heap if entry[1] != user)

    def _get_active_profile(
        self, user: str | None, time_s: float, limits: ProbationSettings
    ) -> AccountProfile | None:
        """Return the profile of `user` if `time_s` is within its probation window."""
        profile = self.profiles.get(user or "")
        return (
            profile if profile and abs(time_s - profile.first_post_s) <= limits.window_s else None
        )


def _count_post(profile: AccountProfile, batch: Batch, row: int) -> None:
    """Add the post at `row` of `batch` to the counts and sets of `profile`."""
    post, text = batch.events[row], batch.text
    first_token, end_token = text.token_offsets[row : row + 2].tolist()
    spans = zip(
        text.starts[first_token:end_token].tolist(),
        text.ends[first_token:end_token].tolist(),
        strict=True,
    )
    token_texts = [text.joined[start:stop].lower() for start, stop in spans]
    tokens = list(zip(text.kinds[first_token:end_token].tolist(), token_texts, strict=True))
    inline_links = [token_text for kind, token_text in tokens if kind == LINK]
    links = dict.fromkeys([*inline_links, *map(str.lower, post.links)])
    tags = [
        *map(str.lower, post.tags),
        *(token_text for kind, token_text in tokens if kind == HASHTAG),
    ]

    profile.posts += 1
    profile.links += len(links)
    profile.tags += len(tags)
    profile.rooms[post.room] = None
    _add_members(
        profile.link_hosts, (host_match[1] for host_match in map(_HOST.match, links) if host_match)
    )
    _add_members(profile.tag_names, tags)
    _add_members(profile.words, (token_text for kind, token_text in tokens if kind in (WORD, GRAM)))
    if post.text is not None:
        profile.character_count = (profile.character_count or 0) + len(post.text)
    fingerprints = batch.fingerprints
    if fingerprint := fingerprints["near_hash"].item(row):
        if fingerprint in profile.fingerprints:
            profile.repeats += 1
        else:
            profile.fingerprints.append(fingerprint)
            is_comparable = fingerprints["letter_count"].item(row) >= MIN_LETTERS
            profile.copies += is_comparable and not fingerprints["is_novel"].item(row)


def _add_members(members: dict[str, None], new_members: Iterable[str]) -> None:
    """Add `new_members` to `members` up to `MAX_SET_SIZE`, skipping empty and oversized ones."""
    for member in new_members:
        if len(members) < MAX_SET_SIZE and 0 < len(member) <= _MAX_MEMBER_CHARS:
            members[member] = None
