"""Searches a community's rooms, users and posts."""

import re
import sqlite3
from datetime import datetime
from typing import NamedTuple

from models.core.results import Post
from models.threads.grouping import truncate_text
from streams.core.errors import UserError
from streams.store.rooms import load_room_ids
from streams.store.search import search_posts, search_users

_MAX_NAMES = 20
_MAX_WORDS = 8
_CHARS_BEFORE_MATCH, _EXCERPT_CHARS = 100, 400


class SearchResult(NamedTuple):
    rooms: list[str]
    users: list[str]
    # Each post with the part of its text that matches.
    posts: list[tuple[Post, str | None]]
    # Where to continue, and the time of the event there. None once the whole log is scanned.
    cursor: int | None
    reached: datetime | None


def search_community(
    db: sqlite3.Connection, community: str, text: str, limit: int, cursor: int | None = None
) -> SearchResult:
    words = text.replace("\0", " ").split()
    if not 1 <= len(words) <= _MAX_WORDS:
        raise UserError(f"Search for 1 to {_MAX_WORDS} words.")
    phrase = " ".join(words)
    matches = search_posts(db, community, words, limit, cursor)
    rooms = [room for room in load_room_ids(db, community) if phrase.casefold() in room.casefold()]
    return SearchResult(
        rooms=rooms[:_MAX_NAMES],
        users=search_users(db, community, phrase)[:_MAX_NAMES],
        posts=[(post, _extract_excerpt(post.event.text, words)) for post in matches.posts],
        cursor=matches.cursor,
        reached=matches.cursor_time,
    )


def _extract_excerpt(text: str | None, words: list[str]) -> str | None:
    """Return the part of `text` around the first occurrence of any of `words`."""
    if text is None:
        return None
    match = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    start = max(0, match.start() - _CHARS_BEFORE_MATCH) if match else 0
    return "…" * bool(start) + truncate_text(text[start:], _EXCERPT_CHARS)
