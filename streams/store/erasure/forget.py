"""Applies `forget` events: erases a user's events, and the references to that user."""

import sqlite3
from collections.abc import Mapping, Sequence

from models.core.events import EXPIRED, IDLE, Event
from models.core.redactions import Redactions
from models.core.results import DECISION_FIELDS
from streams.core.serialization import encode_json_text
from streams.store.activity import decrement_post_counts
from streams.store.alerts import decode_alert, update_alert
from streams.store.erasure.redactions import apply_redactions, find_digests
from streams.store.erasure.rejected_lines import erase_user_lines
from streams.store.erasure.vacuum import request_vacuum
from streams.store.event_log import ERASED, select_events, update_extras
from streams.store.rooms import IN_COMMUNITY

_CLEAR_COLUMNS = ", ".join(f"{name} = NULL" for name in ("text", "extra", *DECISION_FIELDS))


def apply_forgets(db: sqlite3.Connection, forgets: Sequence[Event]) -> None:
    """Erase the user of each of `forgets`, in the caller's transaction.

    `forgets` must already be in the log. They are erased too, since they name the user.
    """
    users_by_community: dict[str, list[str]] = {}
    for forget in forgets:
        users_by_community.setdefault(forget.community, []).append(forget.user)
        key = {"community": forget.community, "id": forget.id}
        erase_events(db, f"kind = 'forget' AND id = :id AND {IN_COMMUNITY}", key)
        if forget.target not in (IDLE, EXPIRED):
            # The store may have recorded more titles since `forget.tags` was computed.
            digests = *forget.tags, *find_digests(db, forget.community, forget.user)
            _erase_user(db, forget.community, forget.user)
            apply_redactions(db, forget.community, Redactions.from_digests(digests))
    for community, users in users_by_community.items():
        # Topic labels may quote erased text. The monitor publishes them again after a `forget`.
        db.execute(
            """DELETE FROM views WHERE community = ? AND (type = 'topics' OR EXISTS (
                SELECT 1 FROM json_tree(view) WHERE atom IN (SELECT value FROM json_each(?))
            ))""",
            (community, encode_json_text(users)),
        )
        db.execute("DELETE FROM analyses WHERE community = ?", (community,))
    request_vacuum(db)


def is_forget_applied(db: sqlite3.Connection, forget: Event) -> bool:
    """Return whether `forget` is in the log. It is logged and applied in one transaction."""
    query = f"SELECT 1 FROM events WHERE id = :id AND {IN_COMMUNITY}"
    key = {"community": forget.community, "id": forget.id}
    return db.execute(query, key).fetchone() is not None


def erase_events(db: sqlite3.Connection, condition: str, parameters: Mapping[str, object]) -> None:
    """Clear all but the key and timestamp of the events that meet the SQL `condition`."""
    decrement_post_counts(db, condition, parameters)
    db.execute(
        f"""UPDATE events SET kind = '{ERASED}', user = '', {_CLEAR_COLUMNS}
        WHERE kind != '{ERASED}' AND {condition}""",
        parameters,
    )


def _erase_user(db: sqlite3.Connection, community: str, user: str) -> None:
    """Erase the events of `user` and renames to that name. Others' text stays unchanged."""
    parameters = {"community": community, "user": user}
    erase_events(db, f"user = :user AND {IN_COMMUNITY}", parameters)
    is_rename_target = "kind = 'rename' AND extra ->> 'target' = :user"
    erase_events(db, f"{is_rename_target} AND {IN_COMMUNITY}", parameters)
    _remove_mentions(db, community, user)
    _remove_from_alerts(db, community, user)
    erase_user_lines(db, community, user)


def _remove_mentions(db: sqlite3.Connection, community: str, user: str) -> None:
    parameters = {"community": community, "user_json": encode_json_text(user)}
    events = dict(select_events(db, f"{IN_COMMUNITY} AND instr(extra, :user_json)", parameters))
    for event in events.values():
        event.mentions = tuple(name for name in event.mentions if name != user)
    update_extras(db, events)


def _remove_from_alerts(db: sqlite3.Connection, community: str, user: str) -> None:
    """Remove `user` from `users` and `samples`, the only alert fields that name or quote users."""
    query = "SELECT alert FROM alerts WHERE community = ? AND instr(alert, ?)"
    for (document,) in db.execute(query, (community, encode_json_text(user))).fetchall():
        alert = decode_alert(document)
        alert.users = [name for name in alert.users if name != user]
        samples = alert.evidence.get("samples", [])
        alert.evidence["samples"] = [sample for sample in samples if sample["user"] != user]
        update_alert(db, alert)
