"""Records when events arrived, so that retention does not depend on their timestamps alone."""

import sqlite3


def record_arrivals(db: sqlite3.Connection, now_s: float) -> None:
    """Record that every stored event had arrived by `now_s`."""
    with db:
        db.execute(
            "INSERT OR IGNORE INTO arrivals SELECT seq, ? FROM events ORDER BY seq DESC LIMIT 1",
            (now_s,),
        )


def find_last_seq_before(db: sqlite3.Connection, time_s: float) -> int:
    """Return the `seq` of the last event known to have arrived before `time_s`, or 0.

    Rows count only up to the first at or after `time_s`, so a clock that was reset to a past
    date does not make earlier events expire.
    """
    query = """SELECT coalesce(max(seq), 0) FROM arrivals WHERE seq < coalesce(
        (SELECT min(seq) FROM arrivals WHERE received >= ?), 1e18)"""
    return int(db.execute(query, (time_s,)).fetchone()[0])
