"""`forget` and retention remove a user's data from the tables and from the store's files."""

import json
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from models.core.events import encode_events
from simulator.chat import ChatParameters, generate_events
from streams.app.settings import Settings
from streams.core.rejected import RejectedLine
from streams.runtime import admin_events
from streams.runtime.embedded import EmbeddedRuntime, open_embedded_runtime
from streams.store import erasure
from streams.store.database import open_store, open_store_exclusive
from streams.store.posts import select_posts
from streams.store.rejected import insert_rejected_lines
from streams.store.rooms import list_communities, list_rooms
from streams.store.settings import StoreSettings
from tests.streams.store.erasure.helpers import find_in_files, submit_events
from tests.support.events import make_event
from tests.support.moderation import submit_forget
from tests.support.processes import run_service

USER = "zyxwvut"
SECRETS = [USER, "qponmlk", "jihgfed"]


@pytest.fixture(scope="module")
def background_events():
    parameters = ChatParameters(posts=600, community="default")
    return [
        *(simulated.event for simulated in generate_events(parameters)),
        make_event("reply", "moss", "quite so", offset_s=90, reply_to="own-3", mentions=(USER,)),
    ]


@pytest.fixture(scope="module")
def events(background_events):
    flood = [
        make_event(
            f"own-{n}", USER, f"{n} https://jihgfed.example", offset_s=1 + n / 2, name="qponmlk"
        )
        for n in range(40)
    ]
    rename = make_event("rename", "guest", None, offset_s=0, kind="rename", target=USER)
    return [*background_events[:300], rename, *flood, *background_events[300:]]


def find_secrets(directory):
    return find_in_files(directory, SECRETS)


def list_authors(directory):
    """Return the author of each stored post, and check the rooms' post counts against them."""
    with open_store(directory) as db:
        users = [post.user for post in select_posts(db, "ORDER BY seq")]
        assert sum(room.posts for room in list_rooms(db)) == len(users)
    return users


def test_forget_erases_user_from_files_and_replay_does_not_restore_them(
    events, background_events, hubbub, tmp_path
):
    data_directory = tmp_path / "hubbub-data"
    invalid_line = json.dumps({"user": USER, "text": "jihgfed"}).encode()
    (tmp_path / "chat.jsonl").write_bytes(encode_events(events) + invalid_line)
    hubbub("replay", "chat.jsonl")
    assert find_secrets(data_directory) == SECRETS

    assert f"linked {USER} with guest" in hubbub("forget", USER).stdout

    assert find_secrets(data_directory) == []
    hubbub("replay", "chat.jsonl")
    assert find_secrets(data_directory) == []
    assert list_authors(data_directory) == [
        post.user for post in background_events if post.kind == "post"
    ]


def test_forget_through_running_monitor_survives_kill(events, hubbub, tmp_path):
    with run_service(tmp_path, "serve") as service:
        service.post_events(encode_events(events))
        hubbub("forget", USER)
        assert find_secrets(tmp_path / "hubbub-data") == []
        service.process.kill()
        service.process.wait()

    with (
        open_store_exclusive(tmp_path / "hubbub-data") as db,
        open_embedded_runtime(db, Settings()) as runtime,
    ):
        runtime.submit([make_event("later", offset_s=100)])
    assert find_secrets(tmp_path / "hubbub-data") == []


def test_forget_erases_irc_nick_in_every_case(hubbub, tmp_path):
    log = "[10:00] <zyxwvut> qponmlk\n[10:01] <Zyxwvut> jihgfed\n[10:02] <moss> tea\n"
    (tmp_path / "#tea.log").write_text(log)
    hubbub("replay", "#tea.log", "--date", "2026-03-02")

    assert "Erased zyxwvut and Zyxwvut, with 2 events." in hubbub("forget", USER).stdout

    assert list_authors(tmp_path / "hubbub-data") == ["moss"]
    assert find_secrets(tmp_path / "hubbub-data") == []


def test_forget_keeps_and_lists_other_case_outside_irc(hubbub, tmp_path):
    submit_events(
        tmp_path, [make_event(1, "aB3", room="video"), make_event(2, "Ab3", room="video")]
    )
    assert "aB3" in hubbub("forget", "ab3", "--data", ".", exit_code=2).stderr
    assert "Not erased: Ab3" in hubbub("forget", "aB3", "--data", ".").stdout
    assert list_authors(tmp_path) == ["Ab3"]


def test_forget_erases_user_who_is_only_mentioned(hubbub, tmp_path):
    submit_events(tmp_path, [make_event(1, "moss", mentions=(USER, "fern"))])
    assert find_secrets(tmp_path) == [USER]

    assert "1 reference" in hubbub("forget", USER, "--data", ".").stdout

    assert find_secrets(tmp_path) == []
    with open_store(tmp_path) as db:
        assert [post.event.mentions for post in select_posts(db, "")] == [("fern",)]


def test_forget_erases_user_who_is_only_in_rejected_lines(hubbub, tmp_path):
    with open_store_exclusive(tmp_path) as db, db:
        insert_rejected_lines(db, [RejectedLine("http", 1, "Invalid", f"<{USER}> qponmlk")])

    assert "1 rejected line" in hubbub("forget", USER, "--data", ".").stdout

    assert find_secrets(tmp_path) == []
    with open_store(tmp_path) as db:
        assert list_communities(db) == []


def test_forget_vacuums_evicted_rejected_lines(hubbub, tmp_path):
    with open_store_exclusive(tmp_path) as db:
        db.execute("PRAGMA secure_delete = OFF")
        for line in (f"<{USER}> qponmlk", "other"):
            with db:
                insert_rejected_lines(db, [RejectedLine("http", 1, "Invalid", line)], max_count=1)
    assert find_secrets(tmp_path) == [USER, "qponmlk"]

    hubbub("forget", USER, "--data", ".", exit_code=2)

    assert find_secrets(tmp_path) == []


def test_forget_retry_completes_failed_vacuum(events, hubbub, tmp_path, caplog):
    with open_store_exclusive(tmp_path) as db:
        db.execute("PRAGMA secure_delete = OFF")
        # `VACUUM` attaches a temporary database, so it now raises `OperationalError`.
        db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        runtime = EmbeddedRuntime(db, Settings())
        runtime.submit(events)
        submit_forget(tmp_path, Settings(), USER)
        runtime.run_due_tasks()
    assert "Erased data is still in the files" in caplog.text
    assert USER not in list_authors(tmp_path)
    assert USER in find_secrets(tmp_path)

    assert "Finished an earlier erasure" in hubbub("forget", USER, "--data", ".").stdout

    assert find_secrets(tmp_path) == []


def test_forget_keeps_later_posts_and_same_name_in_other_community(tmp_path):
    forget = admin_events.make_admin_event("default", "wren", "forget", None)
    with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, Settings()) as runtime:
        runtime.submit([make_event(1), make_event(2, community="other"), forget, make_event(3)])
        assert sorted(post.id for post in select_posts(db, "")) == ["2", "3"]


def test_vacuum_defers_wal_truncation_without_blocking_on_reader(events, tmp_path):
    with open_store_exclusive(tmp_path) as db, open_store(tmp_path) as reader:
        runtime = EmbeddedRuntime(db, Settings())
        runtime.submit(events)
        reader.execute("BEGIN")
        list_rooms(reader)
        submit_forget(tmp_path, Settings(), USER)
        runtime.run_due_tasks()
        assert not erasure.is_vacuumed(db)

        reader.rollback()
        runtime.run_due_tasks()

        assert erasure.is_vacuumed(db)
        assert find_secrets(tmp_path) == []


def test_retention_erases_only_expired_events(events, tmp_path):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    old_events = [
        replace(event, ts=event.ts.replace(year=2020)) for event in events if not event.mentions
    ]
    recent_events = [
        replace(make_event(f"new-{n}", "moss", offset_s=0), ts=yesterday) for n in range(2)
    ]
    settings = Settings(store=StoreSettings(retention_days=30))

    for _ in range(2):
        with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, settings) as runtime:
            runtime.submit(old_events + recent_events)

        assert list_authors(tmp_path) == ["moss", "moss"]
        assert find_secrets(tmp_path) == []
