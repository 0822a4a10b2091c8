import sqlite3
import zlib
from contextlib import closing
from importlib.resources import files

import pytest

from streams.store.database import open_store_exclusive
from streams.store.rejected import (
    MAX_LINE_BYTES,
    MAX_LINE_COUNT,
    MAX_TOTAL_BYTES,
    count_rejected_lines,
    insert_rejected_lines,
)
from streams.store.schema import migrate_schema
from tests.streams.store.rejected_samples import list_stored_lines, make_lines


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as connection:
        yield connection


def test_insert_rejected_lines_keeps_latest_lines_and_counts_all(db):
    lines = make_lines(map(str, range(3 * MAX_LINE_COUNT)))
    for batch in (lines[:100], lines[100:-100], lines[-100:]):
        assert insert_rejected_lines(db, batch) == batch
    assert list_stored_lines(db) == [line.line for line in lines[-MAX_LINE_COUNT:]]
    assert count_rejected_lines(db) == len(lines)


def test_insert_rejected_lines_limits_total_bytes(db):
    insert_rejected_lines(db, make_lines(["é" * (MAX_LINE_BYTES // 2)] * 1_000))
    total_bytes = len("".join(list_stored_lines(db)).encode())
    assert MAX_TOTAL_BYTES - 2 * MAX_LINE_BYTES < total_bytes <= MAX_TOTAL_BYTES


def test_insert_rejected_lines_omits_oversized_line_and_truncates_cause(db):
    insert_rejected_lines(db, make_lines(["x" * (MAX_LINE_BYTES + 1)], cause="y" * 9_000))
    assert db.execute("SELECT line, cause FROM rejected").fetchall() == [("", "y" * 500)]


def test_insert_rejected_lines_skips_stored_lines_and_accepts_lone_surrogate(db):
    lines = make_lines(["one", "cut \ud83d", "three"])
    insert_rejected_lines(db, lines[1:2])
    assert insert_rejected_lines(db, lines) == [lines[0], lines[2]]
    assert count_rejected_lines(db) == 3


def test_migration_keeps_count_and_erased_lines_of_version_1():
    with closing(sqlite3.connect(":memory:")) as db:
        schema = files("streams.store").joinpath("migrations/0001_initial.sql").read_text()
        db.executescript(f"{schema} PRAGMA user_version = 1;")
        with db:
            checksum = zlib.crc32(b"<wren> hi")
            db.execute("INSERT INTO rejected VALUES ('old', 1, 'erased', '', 0, ?)", (checksum,))
        migrate_schema(db)
        assert insert_rejected_lines(db, make_lines(["<wren> hi"])) == []
        assert count_rejected_lines(db) == 1
