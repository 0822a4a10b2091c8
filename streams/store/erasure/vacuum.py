"""Removes erased values from SQLite's free pages and WAL.

An erasure records the pending steps in the `scrubbing` table within its own transaction, so they
still run after a crash.
"""

import sqlite3


def request_vacuum(db: sqlite3.Connection) -> None:
    """Make the next `vacuum_store` rewrite the files. The caller owns the transaction."""
    db.execute("INSERT OR IGNORE INTO scrubbing VALUES ('rewrite'), ('empty WAL')")


def vacuum_store(db: sqlite3.Connection) -> None:
    """Run `VACUUM` and truncate the WAL, if requested. An active reader defers the truncation."""
    pending_steps = {step for (step,) in db.execute("SELECT step FROM scrubbing")}
    if "rewrite" in pending_steps:
        db.execute("VACUUM")
        _mark_step_done(db, "rewrite")
    if pending_steps and _truncate_wal(db):
        _mark_step_done(db, "empty WAL")


def is_vacuumed(db: sqlite3.Connection) -> bool:
    """Return whether no step of `vacuum_store` is pending."""
    return db.execute("SELECT 1 FROM scrubbing").fetchone() is None


def _mark_step_done(db: sqlite3.Connection, step: str) -> None:
    with db:
        db.execute("DELETE FROM scrubbing WHERE step = ?", (step,))


def _truncate_wal(db: sqlite3.Connection) -> bool:
    """Return whether one attempt succeeded. Waiting for a slow reader would block ingestion."""
    (timeout_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 0")
    is_blocked, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    db.execute(f"PRAGMA busy_timeout = {timeout_ms}")
    return not is_blocked
