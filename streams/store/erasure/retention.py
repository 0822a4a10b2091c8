"""Erases the data whose timestamp or arrival time is before a cutoff."""

import sqlite3
from collections import defaultdict
from datetime import datetime

from models.core.expiry import Expiry, format_timestamp
from streams.store.alerts import list_community_alerts, update_alert
from streams.store.erasure.arrivals import find_last_seq_before
from streams.store.erasure.forget import erase_events
from streams.store.erasure.vacuum import request_vacuum
from streams.store.event_log import ERASED

# Events that arrived before `:time` with a later timestamp. The index on room and time has `seq`.
_POSTDATED_EVENTS = f"""rooms CROSS JOIN events INDEXED BY events_by_time USING (room)
    WHERE ts >= :time AND seq <= :seq AND kind != '{ERASED}'"""


def erase_expired_data(db: sqlite3.Connection, time_s: float) -> None:
    """Erase the events, alerts and rejected lines with a timestamp or arrival before `time_s`."""
    cutoff = _load_cutoff(db, time_s)
    initial_change_count = db.total_changes
    _expire_alerts(db, time_s)
    # The condition on `room` lets SQLite use the index on room and time.
    erase_events(db, "room IN (SELECT room FROM rooms) AND ts < :time", cutoff)
    erase_events(db, f"seq IN (SELECT seq FROM {_POSTDATED_EVENTS})", cutoff)
    db.execute(
        f"""UPDATE rejected SET cause = '{ERASED}', line = ''
        WHERE received < :time AND cause != '{ERASED}'""",
        cutoff,
    )
    db.execute(
        "DELETE FROM deliveries WHERE (community, id) NOT IN (SELECT community, id FROM alerts)"
    )
    if db.total_changes > initial_change_count:
        db.execute("DELETE FROM analyses")
        request_vacuum(db)


def find_expiries(db: sqlite3.Connection, time_s: float) -> dict[str, Expiry]:
    """Return an `Expiry` for each community with events that the cutoff `time_s` erases."""
    cutoff = _load_cutoff(db, time_s)
    rows = db.execute(
        f"""SELECT DISTINCT community FROM rooms JOIN events USING (room)
        WHERE ts < :time AND kind != '{ERASED}'""",
        cutoff,
    )
    timestamps = defaultdict(set[str], {community: set() for (community,) in rows})
    for community, event_s in db.execute(f"SELECT community, ts FROM {_POSTDATED_EVENTS}", cutoff):
        timestamps[community].add(format_timestamp(event_s))
    return {name: Expiry(time_s, frozenset(values)) for name, values in timestamps.items()}


def list_expired_users(db: sqlite3.Connection, time_s: float) -> list[tuple[str, str]]:
    """Return `(community, user)` for each user all of whose events the cutoff `time_s` erases."""
    return db.execute(
        f"""SELECT community, user FROM events JOIN rooms USING (room) WHERE kind != '{ERASED}'
        GROUP BY user, community HAVING min(ts < :time OR seq <= :seq)""",
        _load_cutoff(db, time_s),
    ).fetchall()


def _load_cutoff(db: sqlite3.Connection, time_s: float) -> dict[str, float]:
    """Return the SQL parameters `:time` and `:seq`, the last event to arrive before `time_s`."""
    return {"time": time_s, "seq": find_last_seq_before(db, time_s)}


def _expire_alerts(db: sqlite3.Connection, time_s: float) -> None:
    """Delete the alerts whose last event expires, and erase expired samples from the others.

    Call it before the events are erased. An alert's `updated` is the timestamp of its last event.
    """
    db.execute(
        """DELETE FROM alerts WHERE unixepoch(alert ->> 'updated') < :time OR :seq >= (
            SELECT max(+seq) FROM rooms CROSS JOIN events USING (room)
            WHERE rooms.community = alerts.community
                AND ts BETWEEN unixepoch(alert ->> 'updated') - 1
                    AND unixepoch(alert ->> 'updated') + 1
        )""",
        _load_cutoff(db, time_s),
    )
    for community, expiry in find_expiries(db, time_s).items():
        for alert in list_community_alerts(db, community):
            for sample in alert.evidence.get("samples", []):
                if expiry.covers(datetime.fromisoformat(sample["ts"]).timestamp()):
                    sample["text"] = ""
            update_alert(db, alert)
