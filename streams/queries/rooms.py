"""A room's chat, a page at a time, and what its timing shows."""

import sqlite3
from collections import Counter
from datetime import UTC, datetime
from itertools import chain, zip_longest
from typing import NamedTuple

import msgspec

from models.core.events import YEARS
from models.core.results import GroupMethod, GroupsView, Post, TimingView
from streams.core.errors import NotFoundError, UserError
from streams.store import posts
from streams.store.activity import (
    BAR_COUNT,
    SLOT_S,
    ActivityChart,
    choose_chart_scale,
    load_activity_chart,
)
from streams.store.posts import END_CURSOR, PageCursor, PostPage
from streams.store.rooms import load_room_ids
from streams.store.views import find_room_timing, list_room_groups

_MAX_CHARTED_USERS, _MAX_CHARTED_GROUPS = 40, 8


class PageAnchor(NamedTuple):
    """Where a page lies: around the time `at`, or relative to a post id. None is the room's end."""

    at: datetime | None = None
    around: str | None = None
    before: str | None = None
    after: str | None = None


class RoomTimingReport(msgspec.Struct):
    """A room's timing clusters. `red` and `blue` hold only the pairs among `users`."""

    centres_s: list[float]
    threshold_s: float | None
    red_pairs: int
    blue_pairs: int
    method: GroupMethod
    methods: list[GroupsView]
    users: list[str]
    red: list[tuple[str, str]]
    blue: list[tuple[str, str]]


def load_chat_page(
    db: sqlite3.Connection,
    community: str,
    room: str,
    limit: int,
    anchor: PageAnchor = PageAnchor(),  # noqa: B008
    conversation: str | None = None,
) -> PostPage:
    """Return up to `limit` posts of `room` at `anchor`, optionally of one `conversation`."""
    room_id = _get_room_id(db, community, room)
    if sum(value is not None for value in anchor) > 1:
        raise UserError("Give only one of `at`, `around`, `before` and `after`.")
    cursor, before_count = END_CURSOR, limit
    if anchor.at:
        if anchor.at.year not in YEARS:
            raise UserError(f"`at` is in the year {anchor.at.year}.")
        cursor = PageCursor.from_time(anchor.at.replace(tzinfo=anchor.at.tzinfo or UTC))
        before_count = limit // 2
    elif (post_id := anchor.around or anchor.before or anchor.after) is not None:
        post_cursor = posts.find_cursor(db, room_id, post_id)
        if post_cursor is None:
            raise NotFoundError(f"There is no post {post_id} in {room}.")
        if anchor.before:
            cursor = post_cursor._replace(seq=post_cursor.seq - 1)
        else:
            cursor, before_count = post_cursor, 0 if anchor.after else limit - limit // 2
    return posts.load_page(db, room_id, cursor, before_count, limit - before_count, conversation)


def count_replies(page_posts: list[Post]) -> list[tuple[str, str, int]]:
    """Return `(user, replied_to, count)` among `page_posts`, by descending count."""
    authors: dict[str | None, str] = {post.id: post.user for post in page_posts}
    pairs = Counter((post.user, authors.get(post.parent, post.user)) for post in page_posts)
    return [(user, other, count) for (user, other), count in pairs.most_common() if user != other]


def load_page_activity(
    db: sqlite3.Connection, community: str, room: str, page: PostPage
) -> ActivityChart | None:
    """Return the room's activity around `page`, including later posts if there are any."""
    if not page.posts:
        return None
    room_id, page_end = _get_room_id(db, community, room), page.posts[-1].ts
    scale = choose_chart_scale(db, [room_id], page_end)
    lookahead_s = BAR_COUNT // 2 * scale.step * SLOT_S * page.has_later
    last_time_s = posts.load_last_time_s(db, room_id, page_end.timestamp())
    end_s = min(page_end.timestamp() + lookahead_s, last_time_s)
    return load_activity_chart(db, [room_id], datetime.fromtimestamp(end_s, UTC), scale)


def list_supported_groups(db: sqlite3.Connection, community: str, room: str) -> list[GroupsView]:
    return [view for view in list_room_groups(db, community, room) if view.supported]


def load_room_timing(db: sqlite3.Connection, community: str, room: str) -> RoomTimingReport | None:
    """Return the room's timing, or None until the monitor has published it."""
    _get_room_id(db, community, room)
    methods = [view for view in list_room_groups(db, community, room) if view.method != "replies"]
    timing = find_room_timing(db, community, room)
    if timing is None or not methods:
        return None
    best = min(methods, key=lambda view: (not view.supported, view.method != "color-merge"))
    users = _select_charted_users(timing, best)
    return RoomTimingReport(
        centres_s=timing.centres_s,
        threshold_s=timing.threshold_s,
        red_pairs=len(timing.red),
        blue_pairs=len(timing.blue),
        method=best.method,
        methods=methods,
        users=[user for group in best.groups for user in group if user in users],
        red=[pair for pair in timing.red if users.issuperset(pair)],
        blue=[pair for pair in timing.blue if users.issuperset(pair)],
    )


def _get_room_id(db: sqlite3.Connection, community: str, room: str) -> int:
    room_id = load_room_ids(db, community).get(room)
    if room_id is None:
        raise NotFoundError(f"There is no room {room} in {community}.")
    return room_id


def _select_charted_users(timing: TimingView, grouping: GroupsView) -> set[str]:
    """Return the users with the most pairs, taken round-robin from the largest groups."""
    pair_counts = Counter(chain.from_iterable(chain(timing.red, timing.blue)))
    ranked = [sorted(group, key=lambda user: -pair_counts[user]) for group in grouping.groups]
    interleaved = chain.from_iterable(zip_longest(*ranked[:_MAX_CHARTED_GROUPS]))
    users = [*filter(None, interleaved), *chain.from_iterable(ranked[_MAX_CHARTED_GROUPS:])]
    return set(users[:_MAX_CHARTED_USERS])
