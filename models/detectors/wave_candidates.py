"""Adds a post to its duplicate groups, and selects the groups that may be spam waves.

The arrays are those of `DuplicateGroups`, and need `MAX_GROUPS_PER_POST` free entries.
"""

import numpy as np

from models.batch import EDIT
from models.core.arrays import Ints
from models.core.records import Record, RecordArray, field
from models.detectors.duplicate_groups import (
    GROUP_COUNT,
    MAX_GROUP_SIZE,
    MAX_GROUPS_PER_POST,
    MEMBER_COUNT,
    NO_INDEX,
    Group,
    Member,
    find_member,
    find_table_slot,
    link_member,
    remove_member,
)
from models.detectors.rooms import RoomCounters, estimate_post_share, is_repetitive
from models.features.accounts import Account
from models.features.extractor import MAX_LINKS_PER_POST, EventFeatures
from models.features.fingerprints import LONG_TEXT_LETTERS, MIN_LETTERS, Fingerprint
from models.kernels.decorators import subkernel

# The values of `WaveCandidate.content_kind`.
TEXT, SHORT_TEXT, LINK, SITE = range(4)
# How long a post is assumed to stay visible to users who might imitate it.
VISIBILITY_S = 300

# Thresholds on the probability that all authors are newcomers by coincidence. The strict one
# applies where thousands of groups are tested: to short texts and in repetitive rooms.
_SIGNIFICANCE_LEVEL, _STRICT_SIGNIFICANCE_LEVEL = 0.1, 1e-5


class WaveCandidate(Record, align=True):
    """A group that a newcomer's post belongs to. The flags describe its posts within `window_s`."""

    group = field(np.int64)
    content_kind = field(np.int64)
    # The number of accounts that make a wave.
    threshold = field(np.int64)
    window_s = field(np.int64)
    # Whether another author has the post's nick prefix.
    shares_prefix = field(np.bool_)
    # Whether they reach `threshold`, and are a wave at least if they are independent.
    may_be_wave = field(np.bool_)
    # Whether imitation cannot explain them.
    is_significant = field(np.bool_)


@subkernel
def find_wave_candidates(
    event: EventFeatures,
    text: Fingerprint,
    account: Account,
    is_regular: bool,
    room: RoomCounters,
    groups: RecordArray[Group],
    members: RecordArray[Member],
    table: Ints,
    sizes: Ints,
    candidates: RecordArray[WaveCandidate],
) -> int:
    """Add `event` to the groups of its text and links, and return the number of candidates.

    Overwrites the start of `candidates`, `WaveCandidate[MAX_GROUPS_PER_POST]`.
    """
    has_links, candidate_count = event.link_hashes[0] != 0, 0
    for position in range(MAX_GROUPS_PER_POST if has_links else 1):
        is_original = position == 0 and text.is_novel
        if position:
            fingerprint = event.link_hashes[position - 1]
            content_kind = LINK if position <= MAX_LINKS_PER_POST else SITE
            if not fingerprint:
                continue
        else:
            fingerprint = text.near_hash
            is_distinctive = text.letter_count >= LONG_TEXT_LETTERS or text.has_homoglyphs
            content_kind = TEXT if is_distinctive else SHORT_TEXT
            if text.letter_count < MIN_LETTERS or (is_original and is_regular):
                continue
        index = _get_or_create_group(groups, table, sizes, fingerprint, is_original, position == 0)
        group = groups[index]
        if not (is_original and group.size):
            group.rank = event.event_number * MAX_GROUPS_PER_POST + position
        if is_regular:
            # A regular that posted the content as a newcomer does not count.
            if (
                group.regular_post_count < MAX_GROUP_SIZE
                and find_member(group, members, account.user_hash)[0] == NO_INDEX
            ):
                group.regular_post_count += 1
            continue
        is_common = content_kind in (SHORT_TEXT, SITE)
        candidate = candidates[candidate_count]
        candidate.group, candidate.content_kind = index, content_kind
        candidate.threshold = (
            room.limits.wave_accounts * (1 + group.regular_post_count) * (1 + is_common)
        )
        candidate.window_s = room.limits.wave_window_s
        if content_kind == SHORT_TEXT:
            candidate.window_s = min(candidate.window_s, VISIBILITY_S)
        candidate.shares_prefix = candidate.may_be_wave = candidate.is_significant = False
        if is_original or candidate.threshold <= MAX_GROUP_SIZE:
            member_index: int = sizes[MEMBER_COUNT]
            member = members[member_index]
            member.event_number, member.time_s = event.event_number, event.time_s
            member.user_hash, member.reputation = account.user_hash, account.reputation
            member.prefix_hash = 0 if event.has_display_name else account.prefix_hash
            member.group, member.is_novel = index, text.is_novel or event.kind == EDIT
            _add_member(group, members, member_index, candidate.window_s)
            sizes[MEMBER_COUNT] += 1
            if group.size >= room.limits.wave_accounts:
                is_suspicious = has_links or text.has_homoglyphs
                _test_group(group, members, room, is_common, is_suspicious, candidate)
        candidate_count += group.has_wave or candidate.shares_prefix or candidate.may_be_wave
    return candidate_count


@subkernel
def _get_or_create_group(
    groups: RecordArray[Group],
    table: Ints,
    sizes: Ints,
    fingerprint: int,
    is_original: bool,
    is_text: bool,
) -> int:
    """Return the index of the original or the group of `fingerprint`, creating it if necessary.

    A new group of a text starts from the text's original, or else is attributed to a regular.
    """
    slot = find_table_slot(groups, table, fingerprint, is_original)
    index: int = table[slot]
    if index != NO_INDEX:
        return index
    is_duplicate_text = is_text and not is_original
    if is_duplicate_text:
        index = table[find_table_slot(groups, table, fingerprint, is_duplicate_text)]
    if index == NO_INDEX:
        index = table[slot] = sizes[GROUP_COUNT]
        sizes[GROUP_COUNT] += 1
        group = groups[index]
        group.fingerprint, group.regular_post_count = fingerprint, is_duplicate_text
        group.first_member = group.last_member = NO_INDEX
    groups[index].is_original = is_original
    return index


@subkernel
def _add_member(group: Group, members: RecordArray[Member], index: int, window_s: int) -> None:
    """Add `members[index]` to `group`, and evict the posts beyond `window_s` or the size limit.

    A post must be outside the windows of both the new post and its predecessor, so that one outlier
    timestamp evicts nothing.
    """
    time_s = members[index].time_s
    previous_s = members[group.last_member].time_s if group.size else time_s
    max_size = 1 if group.is_original else MAX_GROUP_SIZE
    remove_member(group, members, members[index].user_hash)
    link_member(group, members, index)
    while True:
        oldest = members[group.first_member]
        gap_s = min(abs(oldest.time_s - time_s), abs(oldest.time_s - previous_s))
        if gap_s <= window_s and group.size <= max_size:
            return
        remove_member(group, members, oldest.user_hash)


@subkernel
def _test_group(
    group: Group,
    members: RecordArray[Member],
    room: RoomCounters,
    is_common: bool,
    is_suspicious: bool,
    candidate: WaveCandidate,
) -> None:
    """Set the flags of `candidate` from the posts of `group` within the window of its latest.

    `is_common` is true for short texts and sites, and `is_suspicious` for links and homoglyphs.
    """
    latest, index = members[group.last_member], group.first_member
    post_count, prefix_count, max_reputation = 0, 0, 0
    while index != NO_INDEX:
        member = members[index]
        if abs(member.time_s - latest.time_s) <= candidate.window_s:
            post_count += 1
            prefix_count += member.prefix_hash == latest.prefix_hash
            max_reputation = max(max_reputation, member.reputation)
        index = member.next_member
    candidate.shares_prefix = (
        latest.prefix_hash != 0 and prefix_count > 1 and post_count >= room.limits.wave_accounts
    )
    if post_count < candidate.threshold:
        return
    # The highest reputation sets the probability for all authors, since any account up to it would
    # have qualified. If such accounts write most posts, no count is significant.
    share = estimate_post_share(room, np.int64(max_reputation))
    probability = share ** float(post_count) if share < 0.5 else 1.0
    if is_common or (is_repetitive(room) and not is_suspicious):
        candidate.may_be_wave = candidate.is_significant = probability <= _STRICT_SIGNIFICANCE_LEVEL
    else:
        candidate.may_be_wave = True
        candidate.is_significant = is_suspicious or probability <= _SIGNIFICANCE_LEVEL
