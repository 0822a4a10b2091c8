"""Retention erases an event with a future timestamp by its arrival time."""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import pytest
from msgspec.structs import replace

from models.core.durations import DAY_S
from streams.store import erasure
from streams.store.alerts import iter_alerts
from streams.store.database import open_store, open_store_exclusive
from streams.store.erasure.arrivals import find_last_seq_before
from streams.store.posts import select_posts
from streams.store.schema import migrate_schema
from streams.store.settings import StoreSettings
from tests.streams.store.erasure.helpers import find_in_files, submit_events
from tests.support.event_stream import SETTINGS
from tests.support.events import make_event

SECRETS = ["zyxwvut", "marzipan", "jihgfed"]


def make_flood(user, text, start):
    return [
        replace(
            make_event(f"{start:%Y}-{n}", user, text, offset_s=0),
            ts=start + timedelta(seconds=n / 3),
        )
        for n in range(30)
    ]


@pytest.mark.parametrize("days_ahead", [20, 27_000, 2_500_000])
def test_retention_expires_postdated_posts_by_arrival_time(days_ahead, tmp_path, monkeypatch):
    settings = replace(SETTINGS, store=StoreSettings(retention_days=30))
    now = datetime.now(UTC)
    start = now + timedelta(days=days_ahead)

    def submit_on_day(day, events):
        monkeypatch.setattr(time, "time", lambda: now.timestamp() + day * DAY_S)
        submit_events(tmp_path, events, settings)

    flood = make_flood("zyxwvut", "marzipan bargains at https://jihgfed.example", start)
    submit_on_day(0, [*flood, replace(flood[0], id="moss", user="moss", text="marzipan cake")])
    later_flood = make_flood("moss", "oolong leaves", start + timedelta(days=400))
    submit_on_day(29, later_flood)
    assert find_in_files(tmp_path, SECRETS) == SECRETS

    submit_on_day(31, [])

    assert find_in_files(tmp_path, SECRETS) == []
    with open_store(tmp_path) as db:
        assert [post.event for post in select_posts(db, "ORDER BY seq")] == later_flood
        assert {alert.updated.year for alert in iter_alerts(db)} == {later_flood[-1].ts.year}


def test_retention_uses_migration_time_as_arrival_of_version_1_events():
    with closing(sqlite3.connect(":memory:")) as db:
        schema = files("streams.store").joinpath("migrations/0001_initial.sql").read_text()
        db.executescript(
            f"""{schema} PRAGMA user_version = 1;
            INSERT INTO rooms VALUES (1, 'default', '#tea', 1, 1);
            INSERT INTO events (room, id, ts, kind, user, event)
            VALUES (1, 'a', unixepoch('2099-01-01'), 'post', 'wren', '{{}}');"""
        )
        migrate_schema(db)
        for offset_s, expected_user in ((-DAY_S, "wren"), (DAY_S, "")):
            erasure.erase_expired_data(db, time.time() + offset_s)
            assert db.execute("SELECT user FROM events").fetchall() == [(expected_user,)]


def test_find_last_seq_before_ignores_rows_after_clock_reset(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        db.execute("INSERT INTO arrivals VALUES (10, 1000), (20, 5000), (30, 0)")
        assert find_last_seq_before(db, 2000) == 10
