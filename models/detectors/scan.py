"""The kernel that counts a batch's events, and stops at those that may raise an alert.

Each row passes through `STAGE_COUNT` stages. When a stage raises signals, the kernel returns, so
that detectors see the counters as of that row, and what they decide applies to the next stage.
"""

import numpy as np

from models.batch import BAN, EDIT, JOIN, NO_TOPIC, POST, RENAME, VERDICT
from models.core.arrays import Ints
from models.core.durations import MINUTE_S
from models.core.records import Record, RecordArray, field
from models.detectors.duplicate_groups import (
    GROUP_COUNT,
    MAX_GROUPS_PER_POST,
    MEMBER_COUNT,
    Group,
    Member,
)
from models.detectors.rooms import (
    BLOCK_POSTS,
    BUCKET_S,
    LINK_WINDOW_FACTOR,
    MAX_ROOM_POSTS,
    RoomCounters,
    count_short_text,
    end_block,
    estimate_post_share,
    is_repetitive,
)
from models.detectors.topic_baselines import find_burst_topic, update_topic_baseline
from models.detectors.wave_candidates import WaveCandidate, find_wave_candidates
from models.features.accounts import (
    MAX_RECENT_POSTS,
    REGULAR_REPUTATION,
    Account,
    RecentPost,
    append_recent_post,
    is_reputation_due,
)
from models.features.extractor import EventFeatures
from models.features.fingerprints import LONG_TEXT_LETTERS, Fingerprint
from models.kernels.decorators import kernel, subkernel

_PREPARE_STAGE, _ACCOUNT_STAGE, _ROOM_STAGE, _RATE_STAGE, STAGE_COUNT = range(5)

# The signals, which are bit flags, grouped by stage.
POSTS_FULL = 1 << 0  # `AccountTable.recent_posts` needs space
GROUPS_FULL = 1 << 1  # `DuplicateGroups` needs space
INCIDENT_QUERY = 1 << 2  # the next stage needs `ScanRow.has_open_incident`

SELECTED = 1 << 3  # `ScanRow.is_selected`
NEW_ACCOUNT_JOIN = 1 << 4
WAVE_CANDIDATE = 1 << 5

BUSY_ROOM = 1 << 6  # the post's bucket may be above the room's baseline
FREQUENT_TOPIC = 1 << 7  # the post ends a block, in which a topic is far above its baseline

MANY_MENTIONS = 1 << 8
FAST_POSTS = 1 << 9
REPEATED_TEXT = 1 << 10


class ScanRow(Record, align=True):
    """An event's inputs to the kernel, and the values that it exchanges with the detectors."""

    room_slot = field(np.int32)
    topic = field(np.int32)
    mention_count = field(np.int32)
    # The kernel also sets this for a trusted account.
    is_exempt = field(np.bool_)
    is_selected = field(np.bool_)

    has_open_incident = field(np.bool_)
    # A spam wave has its own alert, so its posts skip the room and rate stages.
    is_in_wave = field(np.bool_)

    # An upper bound on the rooms and groups that refer to the event, which then needs a sample.
    reference_count = field(np.uint8)
    # Valid with `WAVE_CANDIDATE`: the number of candidates, and the share of the room's posts whose
    # authors have at most this author's reputation.
    candidate_count = field(np.int32)
    post_share = field(np.float64)
    # Valid with `REPEATED_TEXT`.
    is_room_repetitive = field(np.bool_)


@kernel
def fill_rows(
    rows: RecordArray[ScanRow], room_slots: Ints, rooms: Ints, topics: Ints, mention_counts: Ints
) -> None:
    """Copy the columns of a `Batch` to `rows`. `room_slots` is `int64[distinct rooms]`."""
    for index in range(len(rows)):
        row = rows[index]
        row.room_slot = room_slots[rooms[index]]
        row.topic, row.mention_count = topics[index], mention_counts[index]


@kernel
def scan_events(
    first_step: int,
    rows: RecordArray[ScanRow],
    events: RecordArray[EventFeatures],
    texts: RecordArray[Fingerprint],
    candidates: RecordArray[WaveCandidate],
    bucket_changes: Ints,
    rooms: RecordArray[RoomCounters],
    accounts: RecordArray[Account],
    recent_posts: RecordArray[RecentPost],
    post_end: Ints,
    groups: RecordArray[Group],
    members: RecordArray[Member],
    table: Ints,
    sizes: Ints,
) -> tuple[int, int, int]:
    """Run the steps from `first_step`, where a step is `row * STAGE_COUNT + stage`.

    Returns the first step that raises signals, those signals, and the number of bucket changes. The
    signals are 0 at the end of the batch.

    `rows`, `events` and `texts` have one record per event. Overwrites the start of `candidates`,
    `WaveCandidate[MAX_GROUPS_PER_POST]`, and of `bucket_changes`, `int64[events, 4]`, whose columns
    are the row and the buckets and count that `RoomTable.switch_bucket` takes. Updates the other
    arrays, which are those of `RoomTable`, `AccountTable` and `DuplicateGroups`.
    """
    change_count = 0
    for step in range(first_step, len(rows) * STAGE_COUNT):
        index, stage = step // STAGE_COUNT, step % STAGE_COUNT
        row, event, text = rows[index], events[index], texts[index]
        account, room, signals = accounts[event.account], rooms[row.room_slot], 0
        if stage == _PREPARE_STAGE:
            free_count = min(len(groups) - sizes[GROUP_COUNT], len(members) - sizes[MEMBER_COUNT])
            signals = _check_prerequisites(
                event, account, len(recent_posts) - post_end[0], free_count
            )
        elif stage == _ACCOUNT_STAGE:
            signals = _apply_account_event(row, event, accounts)
            if event.kind == POST:
                _count_account_post(row, event, text, account, room, recent_posts, post_end)
            if event.kind in (POST, EDIT) and room.limits.detects_waves:
                is_regular = row.is_exempt or account.reputation >= REGULAR_REPUTATION
                member_count = sizes[MEMBER_COUNT]
                row.candidate_count = find_wave_candidates(
                    event, text, account, is_regular, room,
                    groups, members, table, sizes, candidates,
                )  # fmt: skip
                row.reference_count += sizes[MEMBER_COUNT] - member_count
                if row.candidate_count:
                    row.post_share = estimate_post_share(room, np.int64(account.reputation))
                    signals |= WAVE_CANDIDATE
        elif event.kind != POST or row.is_in_wave:
            continue
        elif stage == _ROOM_STAGE:
            bucket = int(np.floor(event.time_s / BUCKET_S))
            if bucket != room.bucket or not room.bucket_posts:
                bucket_changes[change_count, 0] = index
                bucket_changes[change_count, 1] = room.bucket
                bucket_changes[change_count, 2] = room.bucket_posts
                bucket_changes[change_count, 3] = bucket
                change_count += 1
                # Only `RoomHistory` has the count of an earlier bucket.
                signals = BUSY_ROOM if bucket <= room.max_bucket else 0
                room.bucket, room.bucket_posts = bucket, 0
                room.max_bucket = max(room.max_bucket, bucket)
            signals |= _count_room_post(row, event, text, account, room)
        else:
            _end_full_block(room, rows, event.event_number - index)
            signals = _check_rates(row, text, account, room, recent_posts)
        if signals:
            return step, signals, change_count
    return len(rows) * STAGE_COUNT, 0, change_count


@subkernel
def _check_prerequisites(
    event: EventFeatures, account: Account, free_post_count: int, free_group_count: int
) -> int:
    """Return the signals for what the later stages need before they can count `event`."""
    signals = POSTS_FULL if free_post_count < MAX_RECENT_POSTS else 0
    if free_group_count < MAX_GROUPS_PER_POST:
        signals |= GROUPS_FULL
    if event.kind == POST and account.has_incident and is_reputation_due(account, event.time_s):
        signals |= INCIDENT_QUERY
    return signals


@subkernel
def _apply_account_event(row: ScanRow, event: EventFeatures, accounts: RecordArray[Account]) -> int:
    """Mark the account of `event` as used, apply a rename, ban or verdict, and return signals."""
    account = accounts[event.account]
    signals = SELECTED if row.is_selected else 0
    if event.kind == JOIN and not account.is_known:
        signals |= NEW_ACCOUNT_JOIN
    account.is_known, account.last_event_number = True, event.event_number
    if event.kind == RENAME and not accounts[event.renamed_account].is_known:
        renamed = accounts[event.renamed_account]
        renamed.is_known, renamed.last_event_number = True, event.event_number
        renamed.reputation = account.reputation
        renamed.reputation_updated_s = account.reputation_updated_s
    elif event.kind in (BAN, VERDICT):
        account.is_trusted = event.is_ok_verdict
        account.reputation = REGULAR_REPUTATION if event.is_ok_verdict else 0
    row.is_exempt |= account.is_trusted
    return signals


@subkernel
def _count_account_post(
    row: ScanRow,
    event: EventFeatures,
    text: Fingerprint,
    account: Account,
    room: RoomCounters,
    recent_posts: RecordArray[RecentPost],
    post_end: Ints,
) -> None:
    """Update the reputation and the recent posts of `account`, the author of `event`."""
    if is_reputation_due(account, event.time_s):
        account.reputation_updated_s = event.time_s
        # A sustained attack never gets a regular's limits.
        account.reputation += not row.has_open_incident
    account.novel_post_count += text.is_novel
    # Near-duplicates are usually a paste, so they count as repeats only with a newcomer's link.
    is_newcomer_link = event.link_hashes[0] != 0 and account.reputation < REGULAR_REPUTATION
    text_hash = text.near_hash if is_newcomer_link else text.exact_hash
    retention_s = room.limits.repeat_window_s * LINK_WINDOW_FACTOR
    append_recent_post(account, recent_posts, post_end, event.time_s, text_hash, retention_s)


@subkernel
def _count_room_post(
    row: ScanRow, event: EventFeatures, text: Fingerprint, account: Account, room: RoomCounters
) -> int:
    """Add the post `event` to `room`, and return the signals of the room stage."""
    room.posts_by_reputation[account.reputation] += 1
    room.mention_count += row.mention_count
    # Count only short texts, or a spam wave could make a low-traffic room look repetitive.
    if text.letter_count < LONG_TEXT_LETTERS and text.exact_hash:
        count_short_text(room, text.exact_hash, account.user_hash)
    room.event_numbers[room.post_count] = event.event_number
    # Duplicates do not count towards a topic.
    room.topics[room.post_count] = row.topic if text.is_novel else NO_TOPIC
    room.post_count += 1
    row.reference_count += 1
    room.bucket_posts += 1
    signals = FREQUENT_TOPIC if room.post_count == MAX_ROOM_POSTS and find_burst_topic(room) else 0
    if room.bucket_posts >= room.limits.surge_posts and (
        room.baseline_bucket != room.bucket
        or room.bucket_posts >= room.limits.surge_factor * room.baseline_posts
    ):
        signals |= BUSY_ROOM
    return signals


@subkernel
def _end_full_block(room: RoomCounters, rows: RecordArray[ScanRow], first_number: int) -> None:
    """End the block of `room` if it is full. `first_number` is the event number of `rows[0]`."""
    if room.post_count == MAX_ROOM_POSTS:
        for index in range(BLOCK_POSTS):
            if room.event_numbers[index] >= first_number:
                rows[room.event_numbers[index] - first_number].reference_count -= 1
        update_topic_baseline(room)
        end_block(room)


@subkernel
def _check_rates(
    row: ScanRow,
    text: Fingerprint,
    account: Account,
    room: RoomCounters,
    recent_posts: RecordArray[RecentPost],
) -> int:
    """Return the signals of the rate limits that the latest post of `account` may exceed."""
    if row.is_exempt:
        return 0
    signals = MANY_MENTIONS if row.mention_count >= room.limits.min_mentions else 0
    end, limits = account.post_offset + account.post_count, room.limits
    latest = recent_posts[end - 1]
    is_regular = account.reputation >= REGULAR_REPUTATION
    flood_posts = limits.regular_flood_posts if is_regular else limits.newcomer_flood_posts
    if (
        account.post_count >= flood_posts
        and abs(latest.time_s - recent_posts[end - limits.newcomer_flood_posts].time_s) <= MINUTE_S
    ):
        signals |= FAST_POSTS
    if text.exact_hash and not text.is_novel:
        window_s = limits.repeat_window_s * (1 if is_regular else LINK_WINDOW_FACTOR)
        repeat_count = 0
        for index in range(account.post_offset, end):
            post = recent_posts[index]
            if post.text_hash == latest.text_hash:
                repeat_count += abs(latest.time_s - post.time_s) < window_s
        if repeat_count >= limits.repeat_posts:
            row.is_room_repetitive = is_repetitive(room)
            signals |= REPEATED_TEXT
    return signals
