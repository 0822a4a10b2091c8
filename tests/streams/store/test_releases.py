"""A store that a released hubbub wrote opens without data loss.

`releases/` holds a store of simulated events from each release. These files are never rewritten:
a change that breaks one needs a migration.
"""

import gzip
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import cramjam
import filelock
import pytest
from msgspec.structs import replace

from models.core.events import decode_stored_event
from models.core.results import GroupsView, TimingView
from models.topics.views import Topics
from streams.app.settings import Settings
from streams.core.errors import UserError
from streams.monitor.community import Community
from streams.runtime.embedded import open_embedded_runtime
from streams.store import snapshots
from streams.store.alerts import iter_alerts
from streams.store.database import open_store, open_store_exclusive
from streams.store.event_log import select_events
from streams.store.posts import select_posts
from streams.store.rooms import count_posts, list_rooms
from streams.store.schema import STORE_VERSION, read_schema_version
from streams.store.views import list_views
from tests.support.event_stream import SETTINGS
from tests.support.events import make_event
from tests.support.snapshot_sections import decode_sections

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
QUESTION = make_event("question", "wren", "how do I descale a kettle?", offset_s=31)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released_db(request, tmp_path):
    """Yield the unmigrated store of a release. `tmp_path` gets a copy for the test to open."""
    for name in ("store.sqlite", "released.sqlite"):
        (tmp_path / name).write_bytes(gzip.decompress(request.param.read_bytes()))
    with closing(sqlite3.connect(tmp_path / "released.sqlite")) as connection:
        yield connection


@pytest.fixture
def db(released_db, tmp_path):
    with open_store_exclusive(tmp_path) as connection:
        yield connection


def test_migration_keeps_every_row_of_other_tables(released_db, db):
    assert read_schema_version(db) == STORE_VERSION
    query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'events'"
    for (table,) in released_db.execute(query):
        condition = "type != 'timeline'" if table == "views" else "1"
        expected = released_db.execute(f"SELECT * FROM {table} WHERE {condition}")
        columns = ", ".join(name for name, *_ in expected.description)
        assert set(db.execute(f"SELECT {columns} FROM {table}")) == set(expected), table


def test_migration_keeps_events_and_decisions(released_db, db):
    columns = "seq, room, id, ts, kind, user, parent, confidence, conversation, topic"
    query = f"SELECT {columns} FROM events ORDER BY seq"
    assert db.execute(query).fetchall() == released_db.execute(query).fetchall()
    documents = released_db.execute("SELECT seq, event FROM events WHERE kind != 'erased'")
    expected = {seq: decode_stored_event(document) for seq, document in documents}
    assert dict(select_events(db, "kind != 'erased'", {})) == expected


def test_released_posts_alerts_and_views_decode(db):
    assert len(list(select_posts(db, ""))) == sum(room.posts for room in list_rooms(db)) == 491
    assert len(list(iter_alerts(db))) == 21
    for view_type in (GroupsView, TimingView, Topics):
        assert list_views(db, view_type, "default")


@pytest.mark.parametrize("community", ["default", "forum"])
def test_restored_snapshot_has_released_content(released_db, db, community):
    query = "SELECT snapshot FROM snapshots WHERE community = ?"
    (compressed,) = released_db.execute(query, (community,)).fetchone()
    expected = decode_sections(bytes(cramjam.snappy.decompress_raw(compressed)))

    _, snapshot = snapshots.load_snapshot(db, community)
    actual = decode_sections(Community(community, SETTINGS, snapshot).create_snapshot())

    for key in ("this_round", "last_round"):
        rooms = actual["ledger"][key]
        actual["ledger"][key] = {room: events["identities"] for room, events in rooms.items()}
    # `tests/models/detectors/test_migrations.py` compares these sections.
    for name in ("detectors", "rules"):
        del actual[name], expected[name]
    assert actual == expected


@pytest.mark.parametrize("settings", [Settings(), SETTINGS], ids=["default", "other settings"])
def test_monitor_resumes_from_released_snapshot(db, settings, caplog):
    answer = replace(QUESTION, id="answer", user="moss", text="wren: boil vinegar in the kettle")
    answer.ts += timedelta(seconds=9)

    with open_embedded_runtime(db, settings) as runtime:
        runtime.submit([QUESTION, answer])

    (post,) = select_posts(db, "AND user = 'moss'")
    assert post.parent == "question"
    assert count_posts(db, "default") + count_posts(db, "forum") == 492
    assert "Rebuilding" not in caplog.text


@pytest.mark.parametrize("ts", ["1899-12-31T23:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_stored_event_with_extreme_timestamp_does_not_stop_recovery(released_db, tmp_path, ts):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as old_db, old_db:
        old_db.execute("DELETE FROM snapshots")
        old_db.execute(
            "UPDATE events SET ts = ?, event = json_set(event, '$.ts', ?) WHERE id = 'question'",
            (datetime.fromisoformat(ts).timestamp(), ts),
        )

    with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, Settings()):
        assert sum(room.posts for room in list_rooms(db)) == 491


def test_migration_is_refused_while_older_process_writes(released_db, tmp_path):
    with (
        filelock.FileLock(tmp_path / "writer.lock"),
        pytest.raises(UserError, match="Another hubbub is writing"),
        open_store(tmp_path),
    ):
        pass
    with open_store(tmp_path) as db:
        assert read_schema_version(db) == STORE_VERSION
