"""Searches posts with a time-limited backward scan of the log, and users by name prefix.

There is no full-text index. One would add about 50% to the cost of storing a post, and would
retain words that a `forget` or retention has erased.
"""

import sqlite3
import time
from datetime import UTC, datetime
from typing import NamedTuple

from models.core.results import Post
from streams.store.posts import load_posts
from streams.store.rooms import IN_COMMUNITY
from streams.store.users import has_user

_SCAN_TIMEOUT_S = 0.05
_SCAN_CHUNK_EVENTS = 10_000
_MAX_CANDIDATE_NAMES = 50
_LIKE_TEST = "(text LIKE {pattern} OR user LIKE {pattern} OR extra LIKE {pattern})"
_GLOB_TEST = """user || ' ' || coalesce(extra ->> 'name', '') || ' ' ||
    coalesce(extra ->> 'title', '') || ' ' || coalesce(text, '') || ' ' ||
    coalesce(extra ->> 'tags', '') GLOB {pattern}"""


class PostMatches(NamedTuple):
    posts: list[Post]  # the last to arrive first
    # The `seq` at which to resume, and that event's timestamp. None once the scan is complete.
    cursor: int | None
    cursor_time: datetime | None


def search_posts(
    db: sqlite3.Connection, community: str, words: list[str], limit: int, cursor: int | None = None
) -> PostMatches:
    """Return up to `limit` posts that contain all `words`, scanning backwards from `cursor`.

    A word matches in any case, in the text, title, tags or author's name.
    """
    (last_seq,) = db.execute(
        "SELECT max(last_seq) FROM rooms WHERE community = ?", (community,)
    ).fetchone()
    cursor = min(last_seq, cursor or last_seq)
    # LIKE on the columns is several times faster than the exact test, and excludes most rows.
    filters = [(_LIKE_TEST, f"%{word}%") for word in words if word.isascii() and word.isalnum()]
    filters += [(_GLOB_TEST, _build_case_insensitive_glob(word)) for word in words]
    conditions = "".join(
        f" AND {test.format(pattern=f':pattern{index}')}" for index, (test, _) in enumerate(filters)
    )
    patterns = {f"pattern{index}": pattern for index, (_, pattern) in enumerate(filters)}
    query = f"""SELECT seq FROM events NOT INDEXED WHERE seq <= :cursor AND seq > :after_seq
        AND kind = 'post' AND {IN_COMMUNITY} {conditions} ORDER BY seq DESC LIMIT :limit"""
    seqs: list[int] = []
    deadline_s = time.monotonic() + _SCAN_TIMEOUT_S
    while True:
        after_seq = max(cursor - _SCAN_CHUNK_EVENTS, 0)
        bounds = {"cursor": cursor, "after_seq": after_seq, "limit": limit - len(seqs)}
        seqs += [
            seq for (seq,) in db.execute(query, {"community": community, **bounds, **patterns})
        ]
        cursor = seqs[-1] - 1 if len(seqs) == limit else after_seq
        if not cursor or len(seqs) == limit or time.monotonic() > deadline_s:
            break
    return PostMatches(load_posts(db, seqs), cursor or None, _find_event_time(db, cursor))


def search_users(db: sqlite3.Connection, community: str, prefix: str) -> list[str]:
    """Return the users whose name starts with `prefix` as given, lower-cased or capitalized."""
    query = """WITH RECURSIVE names (name) AS (
        SELECT min(user) FROM events WHERE user >= :prefix
        UNION ALL
        SELECT (SELECT min(user) FROM events WHERE user > name) FROM names
        WHERE substr(name, 1, length(:prefix)) = :prefix LIMIT :limit
    ) SELECT name FROM names WHERE substr(name, 1, length(:prefix)) = :prefix"""
    return [
        name
        for variant in dict.fromkeys((prefix, prefix.lower(), prefix.capitalize()))
        for (name,) in db.execute(
            query, {"prefix": variant, "limit": _MAX_CANDIDATE_NAMES}
        ).fetchall()
        if has_user(db, community, name)
    ]


def _build_case_insensitive_glob(word: str) -> str:
    """Return a GLOB pattern for text that contains `word` in any case. LIKE folds only ASCII."""

    def build_character_class(char: str) -> str:
        variants = {variant for variant in (char, char.lower(), char.upper()) if len(variant) == 1}
        return f"[{''.join(sorted(variants))}]" if len(variants) > 1 or char in "*?[" else char

    return f"*{''.join(map(build_character_class, word))}*"


def _find_event_time(db: sqlite3.Connection, seq: int) -> datetime | None:
    row = db.execute("SELECT ts FROM events WHERE seq = ?", (seq,)).fetchone()
    return datetime.fromtimestamp(row[0], UTC) if row else None
