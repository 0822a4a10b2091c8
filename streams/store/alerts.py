"""Reads alerts in their latest state, and rewrites them for erasure."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import msgspec

from models.core.results import SEVERITIES, Alert, Severity
from streams.core.formatting import normalize_name
from streams.core.serialization import encode_json_text

type AlertOrder = Literal["oldest", "newest", "closes_last"]

_CLOSES_S = "unixepoch(alert ->> 'closes')"
_ORDERINGS: dict[AlertOrder, str] = {
    "oldest": "opened, community, id",
    "newest": "opened DESC, id DESC",
    "closes_last": f"{_CLOSES_S} DESC",
}
decode_alert = msgspec.json.Decoder(Alert).decode


@dataclass(frozen=True, kw_only=True)
class AlertFilter:
    """Conditions that an alert must all meet. `room` and `user` match as `normalize_name` does."""

    community: str | None = None
    id_prefix: str | None = None
    kinds: Sequence[str] = ()
    min_severity: Severity = "info"
    room: str | None = None
    user: str | None = None
    updated_since: datetime | None = None
    only_open: bool = False
    opened_before: Alert | None = None


_ANY_ALERT = AlertFilter()


def iter_alerts(
    db: sqlite3.Connection,
    alert_filter: AlertFilter = _ANY_ALERT,
    order: AlertOrder = "oldest",
    limit: int | None = None,
) -> Iterator[Alert]:
    rows = _select_alerts(
        db, "alert", alert_filter, f"ORDER BY {_ORDERINGS[order]} LIMIT {limit or -1}"
    )
    return (decode_alert(document) for (document,) in rows)


def count_alerts(db: sqlite3.Connection, alert_filter: AlertFilter = _ANY_ALERT) -> int:
    return int(_select_alerts(db, "count(*)", alert_filter).fetchone()[0])


def list_alert_revisions(
    db: sqlite3.Connection, alert_filter: AlertFilter
) -> list[tuple[str, str, int]]:
    """Return `(community, id, revision)` of each matching alert, the oldest first."""
    order_by = f"ORDER BY {_ORDERINGS['oldest']}"
    return _select_alerts(db, "community, id, revision", alert_filter, order_by).fetchall()


def find_alert(db: sqlite3.Connection, community: str, alert_id: str) -> Alert | None:
    query = "SELECT alert FROM alerts WHERE community = ? AND id = ?"
    row = db.execute(query, (community, alert_id)).fetchone()
    return decode_alert(row[0]) if row else None


def list_community_alerts(db: sqlite3.Connection, community: str) -> list[Alert]:
    """Return all alerts of `community` as a list, so that the caller may update the table."""
    return list(iter_alerts(db, AlertFilter(community=community)))


def update_alert(db: sqlite3.Connection, alert: Alert) -> None:
    """Overwrite the stored `alert` if it differs. The revision stays, so nothing is delivered."""
    db.execute(
        """UPDATE alerts SET alert = :alert
        WHERE community = :community AND id = :id AND alert != :alert""",
        {"alert": encode_json_text(alert), "community": alert.community, "id": alert.id},
    )


def load_alert_revision(db: sqlite3.Connection, community: str, alert_id: str) -> int:
    """Return the stored revision of an alert, or -1 if the store does not have it."""
    query = "SELECT coalesce(max(revision), -1) FROM alerts WHERE community = ? AND id = ?"
    return int(db.execute(query, (community, alert_id)).fetchone()[0])


def _select_alerts(
    db: sqlite3.Connection, columns: str, alert_filter: AlertFilter, suffix: str = ""
) -> sqlite3.Cursor:
    conditions = list(_build_conditions(alert_filter))
    where = " AND ".join(condition for condition, *_ in conditions)
    parameters = [*values for _, *values in conditions]
    if alert_filter.room is not None or alert_filter.user is not None:
        db.create_function("normalize_name", 1, normalize_name, deterministic=True)
    return db.execute(f"SELECT {columns} FROM alerts WHERE {where} {suffix}", parameters)


def _build_conditions(alert_filter: AlertFilter) -> Iterator[tuple[str, *tuple[object, ...]]]:
    """Yield each SQL condition of `alert_filter`, followed by its parameters."""
    if alert_filter.community is None:
        # Every index starts with the community.
        yield ("community IN (SELECT community FROM rooms)",)
    else:
        yield "community = ?", alert_filter.community
    if prefix := alert_filter.id_prefix:
        yield "id BETWEEN ? AND ? || char(0x10FFFF)", prefix, prefix
    if kinds := alert_filter.kinds:
        yield "alert ->> 'kind' IN (SELECT value FROM json_each(?))", encode_json_text(kinds)
    if level := SEVERITIES.index(alert_filter.min_severity):
        severities = encode_json_text(SEVERITIES[level:])
        yield "alert ->> 'severity' IN (SELECT value FROM json_each(?))", severities
    for path, name in (("$.rooms", alert_filter.room), ("$.users", alert_filter.user)):
        if name is not None:
            names = "SELECT normalize_name(value) FROM json_each(alert, ?)"
            yield f"? IN ({names})", normalize_name(name), path
    if since := alert_filter.updated_since:
        yield "julianday(alert ->> 'updated') >= julianday(?, 'unixepoch')", since.timestamp()
    if alert_filter.only_open:
        yield f"{_CLOSES_S} > ?", datetime.now(UTC).timestamp()
    if later := alert_filter.opened_before:
        yield "(opened, id) < (?, ?)", later.opened.timestamp(), later.id
