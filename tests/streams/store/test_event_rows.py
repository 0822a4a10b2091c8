"""An event is rebuilt exactly from its row, whether the writer or the migration stored it."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import pytest
from msgspec.structs import fields, replace

from models.core.events import Event, encode_event
from streams.store.event_log import iter_event_batches
from streams.store.schema import migrate_schema
from streams.store.writer import ResultWriter
from tests.support.events import make_event
from tests.support.stored_events import make_result

FIELD_VALUES = {
    "kind": ["join", "edit"],
    "text": [None, "", "007", "null", '{"a": 1}', 'NUL \0 "quote" \\u0041 \n чай 🫖'],
    "name": ["", "Wren \0 🐦"],
    "action": [True],
    "thread": ["1"],
    "title": ['"title": \\'],
    "tags": [("a", "")],
    "reply_to": ["1"],
    "mentions": [("moss",)],
    "links": [("https://tea.example/?a=1",)],
    "target": ["1"],
    "attrs": [{}, {"text": "a", "ts": None, "big": 2**63 - 1, "sum": 0.1 + 0.2, "flag": False}],
}


@pytest.fixture(params=["writer", "migration"])
def round_trip(request):
    """Return a function that stores events of one room under new ids, and checks the log."""

    def assert_round_trip(events):
        events = [replace(event, id=str(index)) for index, event in enumerate(events)]
        with closing(sqlite3.connect(":memory:")) as db:
            if request.param == "migration":
                write_version_1_events(db, events)
            migrate_schema(db)
            if request.param == "writer":
                ResultWriter(db).write_results(map(make_result, events))
            assert [*batch for batch in iter_event_batches(db, "default", 0)] == events

    return assert_round_trip


def write_version_1_events(db, events):
    schema = files("streams.store").joinpath("migrations/0001_initial.sql").read_text()
    db.executescript(f"{schema} PRAGMA user_version = 1;")
    with db:
        db.execute("INSERT INTO rooms VALUES (1, 'default', '#tea', 0, ?)", (len(events),))
        db.executemany(
            "INSERT INTO events (room, id, ts, kind, user, event) VALUES (1, ?, ?, ?, ?, ?)",
            [
                (event.id, event.ts.timestamp(), event.kind, event.user, document.decode())
                for event, document in zip(events, map(encode_event, events), strict=True)
            ],
        )


def test_every_field_survives_round_trip(round_trip):
    key_fields = {"id", "ts", "community", "room", "user"}
    assert {field.name for field in fields(Event)} == FIELD_VALUES.keys() | key_fields
    round_trip(
        replace(make_event(0), **{name: value})
        for name, values in FIELD_VALUES.items()
        for value in values
    )


@pytest.mark.parametrize("year", [1, 1900, 1969, 2026, 2241, 2242, 2243, 8999])
def test_timestamp_keeps_microseconds(round_trip, year):
    rng, start = random.Random(year), datetime(year, 1, 1, tzinfo=UTC)
    offsets = (timedelta(days=365) * rng.random() for _ in range(700))
    round_trip(replace(make_event(0), ts=start + offset) for offset in offsets)
