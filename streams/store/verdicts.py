"""Reads moderators' verdicts on accounts."""

import sqlite3
from collections.abc import Iterable

import msgspec

from models.core.events import Verdict, get_verdict
from streams.core.serialization import encode_json_text
from streams.store.event_rows import EVENT_COLUMNS, build_event


def load_verdicts(
    db: sqlite3.Connection, community: str, users: Iterable[str] | None = None
) -> dict[str, Verdict]:
    """Return the last verdict to arrive on each of `users` who has one, or on every such user."""
    names = None if users is None else encode_json_text(list(users))
    user_condition = "" if users is None else "AND user IN (SELECT value FROM json_each(:users))"
    # One row for all of them, since fetching each row competes with the monitor for the GIL.
    (document,) = db.execute(
        f"""SELECT json_group_array(json_array({EVENT_COLUMNS}))
        FROM events CROSS JOIN rooms USING (room) WHERE seq IN (
            SELECT max(seq) FROM events INDEXED BY verdicts_by_user CROSS JOIN rooms USING (room)
            WHERE kind IN ('ban', 'verdict') AND community = :community {user_condition}
            GROUP BY user
        )""",
        {"community": community, "users": names},
    ).fetchone()
    events = map(build_event, msgspec.json.decode(document))
    return {event.user: verdict for event in events if (verdict := get_verdict(event))}
