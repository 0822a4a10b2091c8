"""Build a store of millions of posts, much faster than a replay could.

The store holds one replayed simulation with its analyses, and copies of its events and alerts that
are shifted back in time.
"""

import sqlite3
from itertools import islice
from pathlib import Path
from typing import Any

from simulator.chat import ChatParameters, generate_events
from streams.analyses.console import CONSOLE_ANALYSES
from streams.app.settings import Settings
from streams.runtime.embedded import open_embedded_runtime
from streams.store.activity import SLOT_S
from streams.store.database import open_store_exclusive

CHAT_DIMENSIONS: dict[str, Any] = {"users": 600, "groups": 24, "rooms": 12}
_COMMUNITY = "simulated"
_MAX_SIMULATED_POSTS = 100_000


def build_large_store(data_directory: Path, post_count: int) -> None:
    """Create a store with at least `post_count` posts in `data_directory`."""
    simulated_count = min(post_count, _MAX_SIMULATED_POSTS)
    parameters = ChatParameters(posts=simulated_count, **CHAT_DIMENSIONS)
    events = (event for event, _ in generate_events(parameters))
    with open_store_exclusive(data_directory) as db:
        with open_embedded_runtime(db, Settings()) as runtime:
            while batch := list(islice(events, 4_000)):
                runtime.submit(batch)
        for analysis in CONSOLE_ANALYSES:
            analysis.refresh_result(db, _COMMUNITY, Settings())
        _replicate_rows(db, -(-post_count // simulated_count))
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _replicate_rows(db: sqlite3.Connection, copy_count: int) -> None:
    """Replace the events, alerts and activity in `db` with `copy_count` consecutive copies.

    The last copy keeps the original ids and timestamps, so the monitor's snapshot stays valid.
    """
    event_count, span_s = db.execute("SELECT max(seq), max(ts) - min(ts) FROM events").fetchone()
    span_s = (span_s // SLOT_S + 2) * SLOT_S
    indexes = db.execute(
        "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = 'events'"
        " AND sql IS NOT NULL"
    ).fetchall()
    db.execute("PRAGMA synchronous = OFF")
    for index_name, _ in indexes:
        db.execute(f"DROP INDEX {index_name}")
    for table in ("events", "alerts", "activity"):
        db.execute(f"CREATE TEMP TABLE original_{table} AS SELECT * FROM {table}")
    db.execute("DELETE FROM events")
    for copy_index in range(copy_count):
        remaining_copies = copy_count - 1 - copy_index
        id_prefix = f"{copy_index:03}-" if remaining_copies else ""
        with db:
            _insert_copy(db, copy_index * event_count, id_prefix, remaining_copies * span_s)
    with db:
        db.execute(f"UPDATE rooms SET posts = posts * {copy_count}")
        db.execute(f"UPDATE rooms SET last_seq = last_seq + {(copy_count - 1) * event_count}")
        db.execute(f"UPDATE snapshots SET seq = seq + {(copy_count - 1) * event_count}")
        for _, create_statement in indexes:
            db.execute(create_statement)


def _insert_copy(db: sqlite3.Connection, seq_offset: int, id_prefix: str, shift_s: float) -> None:
    """Insert the original rows `shift_s` seconds earlier, with `id_prefix` before each id.

    If `shift_s` is 0, insert only the events: the original alerts and activity were not deleted.
    """
    parameters = {"seq_offset": seq_offset, "prefix": id_prefix, "shift_s": shift_s}
    db.execute(
        """INSERT INTO events
        SELECT seq + :seq_offset, room, :prefix || id, ts - :shift_s, kind, user, :prefix || parent,
            confidence, :prefix || conversation, topic, extra, text FROM original_events""",
        parameters,
    )
    if shift_s:
        db.execute(
            """INSERT INTO alerts SELECT community, :prefix || id, revision, opened - :shift_s,
                json_set(alert, '$.id', :prefix || id) FROM original_alerts""",
            parameters,
        )
        db.execute(
            f"INSERT INTO activity SELECT room, slot - :shift_s / {SLOT_S}, posts"
            " FROM original_activity",
            parameters,
        )
