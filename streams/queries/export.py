"""Writes the store's results as JSON Lines files."""

import sqlite3
from collections.abc import Iterable
from itertools import batched
from pathlib import Path

import msgspec
from msgspec.structs import asdict

from models.core.results import GroupsView, TimingView
from streams.store.alerts import iter_alerts
from streams.store.database import read_transaction
from streams.store.posts import iter_decisions
from streams.store.rooms import list_communities
from streams.store.views import list_views

_BATCH_ROWS = 10_000


def export_results(db: sqlite3.Connection, output_directory: Path) -> dict[str, int]:
    """Write one committed state of the store, without texts, and return each file's line count."""
    output_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with read_transaction(db):
        communities = list_communities(db)
        # `asdict` leaves out a result's `type` tag.
        tables: dict[str, Iterable[object]] = {
            "posts.jsonl": iter_decisions(db),
            "timing.jsonl": map(
                asdict, (*list_views(db, TimingView, name) for name in communities)
            ),
            "groups.jsonl": map(
                asdict, (*list_views(db, GroupsView, name) for name in communities)
            ),
            "alerts.jsonl": map(asdict, iter_alerts(db)),
        }
        return {name: _write_lines(output_directory / name, rows) for name, rows in tables.items()}


def _write_lines(path: Path, rows: Iterable[object]) -> int:
    line_count, encoder = 0, msgspec.json.Encoder()
    with path.open("wb") as file:
        for batch in batched(rows, _BATCH_ROWS, strict=False):
            file.write(encoder.encode_lines(batch))
            line_count += len(batch)
    return line_count
