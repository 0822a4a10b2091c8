"""The store's format version, and the migrations that lead to it.

`migrations/NNNN_*.sql` takes a store from version `NNNN - 1` to `NNNN`. A new store runs them all.
The scripts of a released version never change.
"""

import sqlite3
from importlib.resources import files

STORE_VERSION = 2


def read_schema_version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate_schema(db: sqlite3.Connection) -> None:
    """Migrate `db` to `STORE_VERSION` in one transaction. The caller holds the writer lock."""
    version = read_schema_version(db)
    if version == STORE_VERSION:
        return
    directory = files(__package__).joinpath("migrations")
    scripts = sorted(directory.iterdir(), key=lambda script: script.name)
    statements = "".join(
        script.read_text("utf-8") for script in scripts if int(script.name[:4]) > version
    )
    with db:
        db.executescript(f"BEGIN IMMEDIATE; {statements} PRAGMA user_version = {STORE_VERSION};")
