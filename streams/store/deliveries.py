"""The outbox: each destination's sent and pending deliveries.

A row contains no text. It references an alert, which is read at the time of sending, so a backlog
sends each alert once in its latest state, and nothing about a user who has since been erased.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol

import msgspec

from models.core.results import SEVERITIES, Alert, Severity

# The interval between one alert's messages doubles at most this many times.
_MAX_INTERVAL_DOUBLINGS = 8

_CREATE_SUBSCRIPTIONS_SQL = """
    CREATE TEMP TABLE subscriptions (
        destination TEXT, community TEXT, severity TEXT, level INTEGER, closes_after REAL,
        is_active INTEGER
    )"""
_CREATE_TRIGGER_SQL = """
    CREATE TEMP TRIGGER {name} AFTER {operation} ON main.alerts {condition} BEGIN
        INSERT INTO deliveries (destination, community, id, revision, level)
        SELECT destination, new.community, new.id, new.revision, level FROM subscriptions
        WHERE is_active AND severity = new.alert ->> 'severity'
            AND (community IS NULL OR community = new.community)
            AND (closes_after IS NULL OR unixepoch(new.alert ->> 'closes') > closes_after)
        ON CONFLICT DO UPDATE SET revision = excluded.revision, level = excluded.level;
    END"""
_TRIGGERS = (
    ("enqueue_new_alert", "INSERT", ""),
    ("enqueue_revised_alert", "UPDATE", "WHEN new.revision > old.revision"),
)


class Subscription(Protocol):
    """Selects the alerts that a destination receives."""

    @property
    def communities(self) -> Sequence[str]:
        """The communities to include. An empty sequence includes all."""

    @property
    def min_severity(self) -> Severity: ...


class PendingDelivery(msgspec.Struct):
    alert: Alert
    # Whether the destination has received an earlier revision of the alert.
    is_update: bool


class DeliveryStatus(msgspec.Struct):
    """A destination's message counts, and the error of its last request."""

    destination: str
    sent: int
    waiting: int
    refused: int
    problem: str | None


@contextmanager
def subscribe_destinations(
    db: sqlite3.Connection, subscriptions: Mapping[str, Subscription], closes_after_s: float | None
) -> Iterator[None]:
    """Within this block, enqueue each alert that `db` writes for the matching `subscriptions`.

    `subscriptions` is keyed by destination name. If `closes_after_s` is given, only alerts that
    close after it are enqueued. A trigger inserts the delivery in the alert's own transaction. It
    is temporary, so no other connection enqueues deliveries, even after a crash.
    """
    rows = [
        (name, community, severity, level, closes_after_s)
        for name, subscription in subscriptions.items()
        for community in subscription.communities or (None,)
        for level, severity in enumerate(SEVERITIES)
        if level >= SEVERITIES.index(subscription.min_severity)
    ]
    with db:
        db.execute(_CREATE_SUBSCRIPTIONS_SQL)
        db.executemany("INSERT INTO subscriptions VALUES (?, ?, ?, ?, ?, TRUE)", rows)
        for name, operation, condition in _TRIGGERS:
            db.execute(
                _CREATE_TRIGGER_SQL.format(name=name, operation=operation, condition=condition)
            )
    try:
        yield
    finally:
        for name, *_ in _TRIGGERS:
            db.execute(f"DROP TRIGGER {name}")
        db.execute("DROP TABLE subscriptions")


@contextmanager
def suppress_deliveries(db: sqlite3.Connection) -> Iterator[None]:
    """Within this block of a transaction, alerts that `db` writes are queued for no destination."""
    if not db.execute("SELECT 1 FROM temp.sqlite_schema WHERE name = 'subscriptions'").fetchone():
        yield
        return
    db.execute("UPDATE subscriptions SET is_active = FALSE")
    yield
    # After an exception, the transaction's rollback does this.
    db.execute("UPDATE subscriptions SET is_active = TRUE")


class Outbox:
    """The deliveries to the destination `name`."""

    def __init__(self, db: sqlite3.Connection, name: str, update_after_s: float) -> None:
        self._db = db
        self._name = name
        self._update_after_s = update_after_s

    def get_next_delivery(self, now_s: float) -> PendingDelivery | None:
        """Return the delivery with the highest priority that is due at `now_s`, if any.

        New and escalated alerts precede updates. Failed ones are last, so that they block no other.
        """
        row = self._db.execute(
            """SELECT alert, messages FROM deliveries JOIN alerts USING (community, id)
            WHERE destination = ? AND deliveries.revision > done_revision
                AND (level > done_level OR due <= ?)
            ORDER BY failures, level <= done_level, level DESC, deliveries.rowid LIMIT 1""",
            (self._name, now_s),
        ).fetchone()
        return row and PendingDelivery(
            msgspec.json.decode(row[0], type=Alert), is_update=row[1] > 0
        )

    def mark_delivery_done(self, alert: Alert, now_s: float, refused: bool) -> None:
        """Record this revision of `alert` as sent, or as permanently refused if `refused`.

        A later revision is due an interval after `now_s`, which doubles with each message.
        """
        with self._db:
            self._update_delivery(
                alert,
                """done_revision = :revision, done_level = :level, failures = 0,
                due = :now + :interval * (1 << min(messages + refusals, :doublings)),
                messages = messages + (NOT :refused), refusals = refusals + :refused""",
                revision=alert.revision,
                level=SEVERITIES.index(alert.severity),
                now=now_s,
                interval=self._update_after_s,
                doublings=_MAX_INTERVAL_DOUBLINGS,
                refused=refused,
            )
            self._db.execute(
                """INSERT INTO delivery_totals VALUES (?, ?, ?) ON CONFLICT DO UPDATE
                SET sent = sent + excluded.sent, refused = refused + excluded.refused""",
                (self._name, not refused, refused),
            )

    def record_failure(self, alert: Alert) -> None:
        """Count a failed request for `alert`, which lowers its priority."""
        with self._db:
            self._update_delivery(alert, "failures = failures + 1")

    def record_destination_state(self, error_message: str | None, paused_until_s: float) -> None:
        """Store the last request's `error_message`, and a pause that must survive a restart."""
        row = self._name, paused_until_s, error_message
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO destinations VALUES (?, ?, ?)", row)

    def load_paused_until_s(self) -> float:
        """Return the Unix time before which no request may be sent, or 0."""
        query = "SELECT paused_until FROM destinations WHERE destination = ?"
        row = self._db.execute(query, (self._name,)).fetchone()
        return float(row[0]) if row else 0.0

    def _update_delivery(self, alert: Alert, assignments: str, **values: float) -> None:
        self._db.execute(
            f"UPDATE deliveries SET {assignments}"
            " WHERE destination = :name AND community = :community AND id = :id",
            {"name": self._name, "community": alert.community, "id": alert.id, **values},
        )


def list_delivery_statuses(db: sqlite3.Connection) -> list[DeliveryStatus]:
    """Return the status of every destination for which an alert was ever enqueued."""
    rows = db.execute(
        """SELECT destination, sum(sent), sum(waiting), sum(refused), problem FROM (
            SELECT destination, sent, 0 AS waiting, refused FROM delivery_totals
            UNION ALL
            SELECT destination, 0, 1, 0 FROM deliveries WHERE revision > done_revision
        ) LEFT JOIN destinations USING (destination) GROUP BY destination"""
    )
    return [DeliveryStatus(*row) for row in rows]
