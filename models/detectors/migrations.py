"""Migrations of the `detectors` and `rules` sections."""

from collections import Counter
from itertools import count
from typing import Any

import numpy as np

from models.batch import NO_TOPIC
from models.detectors.duplicate_groups import DuplicateGroups, Group, Member
from models.detectors.rooms import MAX_ROOM_POSTS, MAX_ROOM_TOPICS, RoomHistory, RoomTable
from models.features.accounts import AccountTable, RecentPost, hash_name


class _SampleNumbering:
    """Assigns negative event numbers to samples, since version 3 numbers its events from 0."""

    def __init__(self) -> None:
        self.samples: dict[int, Any] = {}
        self._numbers = count(-1, -1)

    def add_sample(self, sample: Any) -> int:
        number = next(self._numbers)
        self.samples[number] = sample
        return number


def migrate_detectors_to_arrays(state: Any) -> Any:
    """Convert version 2 of `detectors`, which has an object for each account, room and post."""
    numbering = _SampleNumbering()
    accounts = state["accounts"]["idle"] | state["accounts"]["active"]
    waves = state["waves"]
    shared = {
        "features": {"text_index": state["texts"], "accounts": _convert_accounts(accounts)},
        "rooms": _convert_rooms(state["rooms"], numbering),
        "sample_pool": {"samples": numbering.samples},
        "incidents": state["incidents"],
        "incidents_by_user": {
            user: (wave_id, key)
            for user, (_, _, _, _, wave_id, key, *_) in accounts.items()
            if wave_id or key
        },
    }
    spam_wave = {
        "groups": _convert_groups(waves["originals"], waves["trails"], numbering),
        "wave_ids": {key: wave_id for key, (*_, wave_id) in waves["trails"].items() if wave_id},
        "shared_prefixes": waves["voices"],
    }
    recent_mentions = {user: mentions for user, (*_, mentions) in accounts.items() if mentions}
    registry = {
        "spam_wave": spam_wave,
        "watch": state["watch"],
        "mention_spam": {"recent_mentions": recent_mentions},
    }
    return {"shared": shared, "registry": registry}


def drop_rule_text_index(state: Any) -> Any:
    """Convert version 2 of `rules`, whose tracker has a text index of its own."""
    if state["probation"]:
        del state["probation"]["texts"]
    return state


def _convert_accounts(accounts: dict[str, Any]) -> AccountTable:
    """Convert `accounts`, which are ordered from the least recently used."""
    table = AccountTable()
    table.allocate_slots(list(accounts))
    posts: list[tuple[float, int]] = []
    for slot, account in enumerate(accounts.values()):
        reputation, updated_s, is_trusted, novel_count, wave_id, key, times_s, hashes, _ = account
        _set_fields(
            table.records[slot],
            last_event_number=slot - len(accounts),
            reputation=reputation,
            reputation_updated_s=updated_s,
            novel_post_count=novel_count,
            post_offset=len(posts),
            post_count=len(times_s),
            is_known=True,
            is_trusted=is_trusted,
            has_incident=bool(wave_id or key),
        )
        posts += zip(times_s, hashes, strict=True)
    table.recent_posts = RecentPost.view_array(np.array(posts, RecentPost.dtype))
    table.reserve_posts()
    return table


def _convert_rooms(rooms: dict[str, Any], numbering: _SampleNumbering) -> RoomTable:
    table = RoomTable()
    for slot, (name, room) in enumerate(rooms.items()):
        (
            first_event_s, member_list_s, samples, _, topics, authors,
            posts_by_reputation, duplicate_count, mention_count, posts_by_bucket,
            baseline_bucket, last_hour_peak, baseline_posts, posts_by_topic, joins, joins_by_bucket,
        ) = room  # fmt: skip
        table.add_room(name, first_event_s)
        table.histories[name] = RoomHistory(
            slot, first_event_s, member_list_s, posts_by_bucket, joins, joins_by_bucket
        )
        baseline_total = sum(posts_by_topic.values())
        posts_by_topic = dict(Counter(posts_by_topic).most_common(MAX_ROOM_TOPICS))
        text_hashes = list(authors)[:MAX_ROOM_POSTS]
        _set_fields(
            table.counters[slot],
            event_numbers=_pad_entries(list(map(numbering.add_sample, samples))),
            topics=_pad_entries([NO_TOPIC if topic is None else topic for topic in topics]),
            post_count=len(samples),
            text_count=len(text_hashes),
            text_hashes=_pad_entries(text_hashes),
            author_hashes=_pad_entries([hash_name(authors[key]) for key in text_hashes]),
            posts_by_reputation=posts_by_reputation,
            baseline_topics=_pad_entries(list(posts_by_topic), MAX_ROOM_TOPICS),
            posts_by_topic=_pad_entries(list(posts_by_topic.values()), MAX_ROOM_TOPICS),
            evicted_topic_posts=baseline_total - sum(posts_by_topic.values()),
            baseline_total=baseline_total,
            topic_count=len(posts_by_topic),
            duplicate_count=duplicate_count,
            mention_count=mention_count,
            max_bucket=max(posts_by_bucket, default=0),
            baseline_bucket=baseline_bucket,
            baseline_posts=last_hour_peak if baseline_posts is None else baseline_posts,
            is_baseline_final=baseline_posts is not None,
        )
    return table


def _convert_groups(
    originals: dict[int, Any], groups: dict[int, Any], numbering: _SampleNumbering
) -> DuplicateGroups:
    """Convert `originals` and `groups`, which are by fingerprint and in eviction order."""
    entries = [(key, [post], 0, "", True) for key, post in originals.items()]
    entries += [
        (key, list(posts.values()), regular_count, wave_id, False)
        for key, (posts, regular_count, wave_id) in groups.items()
    ]
    posts = [(index, post) for index, entry in enumerate(entries) for post in entry[1]]
    table = DuplicateGroups(Group.make_array(len(entries)), Member.make_array(len(posts)))
    for index, (fingerprint, _, regular_count, wave_id, is_original) in enumerate(entries):
        _set_fields(
            table.groups[index],
            fingerprint=fingerprint,
            rank=index - len(entries),
            regular_post_count=regular_count,
            is_original=is_original,
            has_wave=bool(wave_id),
        )
    for index, (group, (sample, time_s, reputation, prefix, is_novel)) in enumerate(posts):
        _set_fields(
            table.members[index],
            event_number=numbering.add_sample(sample),
            time_s=time_s,
            user_hash=hash_name(sample["user"]),
            prefix_hash=hash_name(prefix) if prefix else 0,
            group=group,
            reputation=reputation,
            is_novel=is_novel,
        )
    table.sizes[:] = len(entries), len(posts)
    table.rebuild_arrays()
    return table


def _set_fields(record: Any, **values: Any) -> None:
    for name, value in values.items():
        record[name] = value


def _pad_entries(entries: list[int], length: int = MAX_ROOM_POSTS) -> list[int]:
    return entries + [0] * (length - len(entries))
