"""`spam-wave`: several newcomers post the same text or link.

Each text, link and linked site has a duplicate group of its recent posts. Legitimate users also
post duplicates, so a group is a wave only after four benign explanations are excluded:

- Community content. Regulars post it too, and each such post raises the threshold.
- A common phrase. Accounts that also post other content have half the weight.
- A single author, such as a user who reconnects as `wren_`, or a bot that reports each commit under
  a new numbered nick.
- Imitation. Users of any reputation repeat visible posts, so the group's authors must be
  significantly newer than the room's. Just after start-up all accounts are new, and no group is
  significant. Links, homoglyphs and duplicates too far apart to have been visible are evidence
  against imitation.

`wave_candidates` applies the thresholds and the significance test in the kernel.
"""

from collections import Counter
from itertools import pairwise
from typing import ClassVar, NamedTuple

import msgspec

from models.core.durations import DAY_S
from models.core.lru import put_newest
from models.detectors.detector import Detector
from models.detectors.duplicate_groups import DuplicateGroups
from models.detectors.incidents import Sample
from models.detectors.post_context import PostContext, SharedState
from models.detectors.scan import WAVE_CANDIDATE
from models.detectors.wave_candidates import VISIBILITY_S
from models.features.accounts import REGULAR_REPUTATION, AccountTable, get_nick_prefix, hash_name

MAX_ORIGINALS = 10_000
MAX_DUPLICATE_GROUPS = 5_000
MAX_SHARED_PREFIXES = 100
CRITICAL_ACCOUNTS = 10

_SHARED_PREFIX_TTL_S = 30 * DAY_S
_NICK_SUFFIX_CHARS = "_`^|-"
# In the order of the values of `WaveCandidate.content_kind`.
_CONTENT_DESCRIPTIONS = {
    "text": "the same text",
    "short text": "the same few words",
    "link": "the same link",
    "site": "links to the same site",
}
_CONTENT_KINDS = tuple(_CONTENT_DESCRIPTIONS)


class _Candidate(NamedTuple):
    """The fields of a `WaveCandidate` record."""

    group: int
    content_kind: int
    threshold: int
    window_s: int
    shares_prefix: bool
    may_be_wave: bool
    is_significant: bool


class NewcomerPost(NamedTuple):
    """A `Member` of a duplicate group, with its sample."""

    sample: Sample
    time_s: float
    # The author's nick without its numeric suffix, or "" if it has none.
    nick_prefix: str
    is_novel: bool


class SpamWaveDetector(Detector):
    """Reports the duplicate groups that are spam waves."""

    signals: ClassVar[int] = WAVE_CANDIDATE

    groups: DuplicateGroups = msgspec.field(default_factory=DuplicateGroups)
    # By fingerprint, the id of the wave of each group that has one.
    wave_ids: dict[int, str] = {}
    # Nick prefixes whose numbered accounts are one author, with the time last observed.
    shared_prefixes: dict[str, float] = {}

    def check_event(self, post: PostContext) -> None:
        """Report `post` if one of its candidate groups is in an open wave, or starts one."""
        in_wave, rows = False, post.scan.rows
        candidates = post.scan.wave_candidates[: rows["candidate_count"].item(post.row)]
        for candidate in map(_Candidate._make, candidates.tolist()):
            fingerprint = self.groups.groups["fingerprint"].item(candidate.group)
            wave_id = self.wave_ids.get(fingerprint)
            content_kind = _CONTENT_KINDS[candidate.content_kind]
            if wave_id and post.incidents.find_open(("spam-wave", wave_id), post.event.ts):
                if not in_wave:
                    _report_wave(post, content_kind, wave_id, [])
            elif duplicates := self._detect_wave(post, candidate):
                wave_id = _find_open_wave(duplicates, post) or f"{fingerprint:x}"
                self.wave_ids[fingerprint] = wave_id
                self.groups.groups["has_wave"][candidate.group] = True
                _report_wave(post, content_kind, wave_id, duplicates[:-1])
            else:
                continue
            self.groups.clear_group(candidate.group)
            in_wave = True
        rows["is_in_wave"][post.row] = in_wave

    def enforce_limits(self, shared: SharedState) -> None:
        self.groups.enforce_limits(MAX_ORIGINALS, MAX_DUPLICATE_GROUPS)
        groups = self.groups.groups
        fingerprints = groups["fingerprint"][groups["has_wave"]].tolist()
        self.wave_ids = {fingerprint: self.wave_ids[fingerprint] for fingerprint in fingerprints}

    def forget_user(self, user: str) -> None:
        self.shared_prefixes.pop(get_nick_prefix(user), None)
        self.groups.forget_user(hash_name(user))

    def _detect_wave(self, post: PostContext, candidate: _Candidate) -> list[NewcomerPost]:
        """Return the recent posts of the group of `candidate` if they are a wave, otherwise []."""
        if not (candidate.shares_prefix or candidate.may_be_wave):
            return []
        duplicates, accounts = self._list_duplicates(post, candidate), post.shared.features.accounts
        if candidate.shares_prefix:
            prefix = duplicates[-1].nick_prefix
            same_prefix = [duplicate for duplicate in duplicates if duplicate.nick_prefix == prefix]
            self._record_shared_prefixes(same_prefix, accounts, post.time_s)
        if not candidate.is_significant and not (
            candidate.may_be_wave and _are_independent(post, duplicates)
        ):
            return []
        self._record_shared_prefixes(duplicates, accounts, post.time_s)
        other_content_count = sum(_has_other_content(entry, accounts) for entry in duplicates)
        threshold = candidate.threshold * (2 if 2 * other_content_count > len(duplicates) else 1)
        is_wave = self._count_distinct_authors(duplicates, post.time_s) >= threshold
        return duplicates if is_wave else []

    def _list_duplicates(self, post: PostContext, candidate: _Candidate) -> list[NewcomerPost]:
        """Return the posts of the group of `candidate` within its window of `post`."""
        members = self.groups.members.take(self.groups.list_members(candidate.group))
        columns = zip(
            post.list_samples(members["event_number"].tolist()),
            *(members[name].tolist() for name in ("time_s", "prefix_hash", "is_novel")),
            strict=True,
        )
        return [
            NewcomerPost(sample, time_s, get_nick_prefix(sample.user) if prefix else "", is_novel)
            for sample, time_s, prefix, is_novel in columns
            if abs(time_s - post.time_s) <= candidate.window_s
        ]

    def _record_shared_prefixes(
        self,
        duplicates: list[NewcomerPost],
        accounts: AccountTable,
        time_s: float,
    ) -> None:
        """Record the nick prefixes shared by several `duplicates` whose authors post other content.

        Spammers also number their accounts, but those accounts post nothing else.
        """
        if len(duplicates) < 2:
            return
        prefixes = Counter(
            duplicate.nick_prefix
            for duplicate in duplicates
            if duplicate.nick_prefix and _has_other_content(duplicate, accounts)
        )
        for prefix, count in prefixes.items():
            if count > 1:
                put_newest(self.shared_prefixes, prefix, time_s, MAX_SHARED_PREFIXES)

    def _count_distinct_authors(self, duplicates: list[NewcomerPost], time_s: float) -> int:
        """Return the number of authors of `duplicates`, counting variants of one nick once."""
        visible_count = sum(
            abs(time_s - duplicate.time_s) <= VISIBILITY_S for duplicate in duplicates
        )
        if visible_count >= CRITICAL_ACCOUNTS:
            # This many simultaneous accounts are a raid even if they have one author.
            return len(duplicates)
        prefixes = {
            prefix
            for prefix, seen_s in self.shared_prefixes.items()
            if abs(time_s - seen_s) < _SHARED_PREFIX_TTL_S
        }
        return len(
            {
                duplicate.nick_prefix
                if duplicate.nick_prefix in prefixes
                else duplicate.sample.user.rstrip(_NICK_SUFFIX_CHARS)
                for duplicate in duplicates
            }
        )


def _has_other_content(duplicate: NewcomerPost, accounts: AccountTable) -> bool:
    """Return whether the author of `duplicate` is a regular or has another novel post."""
    slot = accounts.find_slot(duplicate.sample.user)
    return slot is not None and (
        accounts.get_novel_post_count(slot) > duplicate.is_novel
        or accounts.get_reputation(slot) >= REGULAR_REPUTATION
    )


def _are_independent(post: PostContext, duplicates: list[NewcomerPost]) -> bool:
    """Return whether `duplicates` are explained by neither imitation nor coincidence.

    At least half must have had no visible predecessor, and the group must be large or contain exact
    duplicates.
    """
    independent_count = sum(
        previous.sample.room != current.sample.room
        or abs(current.time_s - previous.time_s) > VISIBILITY_S
        for previous, current in pairwise(duplicates)
    )
    has_exact_duplicates = len({duplicate.sample.text for duplicate in duplicates}) < len(
        duplicates
    )
    is_large_group = len(duplicates) >= 2 * post.settings.spam_wave.accounts
    return 2 * independent_count >= len(duplicates) - 1 and (has_exact_duplicates or is_large_group)


def _find_open_wave(duplicates: list[NewcomerPost], post: PostContext) -> str:
    """Return the id of an open wave that includes an author of `duplicates`, or "".

    A spam script can post several different lines, which belong in one alert.
    """
    for duplicate in duplicates:
        account = post.shared.incidents_by_user.get(duplicate.sample.user)
        if account and post.incidents.find_open(("spam-wave", account.wave_id), post.event.ts):
            return account.wave_id
    return ""


def _report_wave(
    post: PostContext, content_kind: str, wave_id: str, earlier_posts: list[NewcomerPost]
) -> None:
    """Add `post` and `earlier_posts` to the incident for `wave_id`, and update its summary."""
    limits, samples = post.settings.spam_wave, [duplicate.sample for duplicate in earlier_posts]
    for user in (post.event.user, *(sample.user for sample in samples)):
        if post.shared.features.accounts.find_slot(user) is not None:
            post.shared.flag_account(user).wave_id = wave_id
    incident = post.incidents.report_event(
        ("spam-wave", wave_id), post.event, "warning", limits.window_s, samples
    )
    user_count, room_count = len(incident.users), len(incident.rooms)
    if user_count >= CRITICAL_ACCOUNTS:
        incident.severity = "critical"
    content_kind = incident.evidence.get("shared", content_kind)
    room_suffix = f" in {room_count} rooms" if room_count > 1 else ""
    incident.set_explanation(
        f"{user_count:,} new accounts posted {_CONTENT_DESCRIPTIONS[content_kind]}{room_suffix}.",
        observed=user_count,
        usual=round(user_count * post.scan.rows["post_share"].item(post.row), 1),
        limit=limits.accounts,
        shared=content_kind,
    )
