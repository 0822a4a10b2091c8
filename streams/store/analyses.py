"""Stores the latest result of each analysis, with the revision of the posts that it is from."""

import sqlite3
from datetime import UTC, datetime
from functools import cache, partial

import msgspec

from streams.core.serialization import encode_json_text
from streams.store.event_log import COMMUNITY_EVENTS, ERASED


class AnalysisAge(msgspec.Struct):
    """When a stored result was computed, and whether it is current. The names are JSON keys."""

    community: str
    analysis: str
    computed: datetime
    current: bool  # false once the community's posts have changed


def compute_revision(db: sqlite3.Connection, community: str) -> str:
    """Return a token that changes with every event of `community` except joins and leaves."""
    seq, post_count = db.execute(
        f"""SELECT
            (SELECT seq FROM {COMMUNITY_EVENTS} AND kind NOT IN ('join', 'leave')
                ORDER BY seq DESC),
            (SELECT sum(posts) FROM rooms WHERE community = :community)""",
        {"community": community},
    ).fetchone()
    return f"{seq or 0} {post_count or 0}"


def save_analysis(
    db: sqlite3.Connection, community: str, name: str, result: object, revision: str = ""
) -> None:
    """Store `result` as the analysis `name` of `community`.

    Compute `revision` before reading any post. With an empty one, the result is never current.
    Nothing is stored after an erasure since `revision`, because `result` may contain erased data.
    """
    document = encode_json_text(result)
    with db:
        db.execute("BEGIN IMMEDIATE")
        if not _has_erased_since(db, community, revision):
            row = community, name, revision, datetime.now(UTC).timestamp(), document
            db.execute("INSERT OR REPLACE INTO analyses VALUES (?, ?, ?, ?, ?)", row)


def load_analysis[Result](
    db: sqlite3.Connection, community: str, name: str, result_type: type[Result]
) -> tuple[Result, datetime] | None:
    """Return the stored result of analysis `name`, which may be stale, and its computation time."""
    stored = load_analysis_with_age(db, community, name, result_type)
    return (stored[0], stored[1].computed) if stored else None


def load_analysis_with_age[Result](
    db: sqlite3.Connection, community: str, name: str, result_type: type[Result]
) -> tuple[Result, AnalysisAge] | None:
    """Return the result of analysis `name` and its age, or None unless it fits `result_type`."""
    query = "SELECT revision, computed, result FROM analyses WHERE community = ? AND name = ?"
    row = db.execute(query, (community, name)).fetchone()
    if row is None:
        return None
    revision, computed_s, document = row
    try:
        result = msgspec.json.decode(document, type=result_type)
    except msgspec.ValidationError:
        return None
    computed = datetime.fromtimestamp(computed_s, UTC)
    return result, AnalysisAge(
        community, name, computed, revision == compute_revision(db, community)
    )


def list_analysis_names(db: sqlite3.Connection, community: str) -> set[str]:
    """Return the names of the analyses that have a stored result for `community`."""
    rows = db.execute("SELECT name FROM analyses WHERE community = ?", (community,))
    return {name for (name,) in rows}


def list_analysis_ages(db: sqlite3.Connection) -> list[AnalysisAge]:
    """Return the age of every stored result, ordered by community and analysis."""
    rows = db.execute("SELECT community, name, computed, revision FROM analyses ORDER BY 1, 2")
    get_revision = cache(partial(compute_revision, db))
    return [
        AnalysisAge(
            community,
            name,
            datetime.fromtimestamp(computed_s, UTC),
            revision == get_revision(community),
        )
        for community, name, computed_s, revision in rows.fetchall()
    ]


def _has_erased_since(db: sqlite3.Connection, community: str, revision: str) -> bool:
    if not revision:
        return False
    seq, post_count = map(int, revision.split())
    erased_count, added_count, current_count = db.execute(
        f"""SELECT total(kind = :erased), total(kind = 'post'),
            (SELECT total(posts) FROM rooms WHERE community = :community)
        FROM {COMMUNITY_EVENTS} AND seq > :seq""",
        {"community": community, "seq": seq, "erased": ERASED},
    ).fetchone()
    # A `forget` is itself erased. Retention logs no event, but it lowers the post count.
    return bool(erased_count or post_count + added_count != current_count)
