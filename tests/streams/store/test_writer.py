"""The writer keeps the rooms' counters equal to the log, and needs few statements for a batch."""

import pytest

from streams.store.database import open_store_exclusive
from streams.store.writer import ResultWriter
from tests.support.events import make_event
from tests.support.stored_events import make_result


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as connection:
        yield connection


def write_events(db, events):
    with db:
        ResultWriter(db).write_results(map(make_result, events))


@pytest.mark.parametrize("stored_count", [0, 333, 1_100])
def test_counters_exclude_non_posts_and_stored_events(db, stored_count):
    events = [
        make_event(index, room=f"#{index % 3}", kind="post" if index % 5 else "join")
        for index in range(1_100)
    ]
    write_events(db, events[:stored_count])
    write_events(db, events)

    for query, expected_query in {
        "SELECT room, posts, last_seq FROM rooms": (
            "SELECT room, sum(kind = 'post'), max(seq) FROM events GROUP BY 1"
        ),
        "SELECT room, slot, posts FROM activity": """SELECT room, CAST(ts / 600 AS INTEGER),
            count(*) FROM events WHERE kind = 'post' GROUP BY 1, 2""",
    }.items():
        assert set(db.execute(query)) == set(db.execute(expected_query))
    assert db.execute("SELECT count(*), count(confidence) FROM events").fetchone() == (1_100, 880)


def test_statement_count_does_not_grow_with_room_count(db):
    events = [make_event(index, room=f"#{index}") for index in range(512)]
    statements = []
    db.set_trace_callback(statements.append)

    write_events(db, events)
    new_events = [make_event(index + 512, room=f"#{index}") for index in range(512)]
    assert ResultWriter(db).filter_new_events(new_events) == new_events

    assert len(statements) < 15


def test_variant_id_marks_only_its_room(db):
    keys = ("1~~ab12", "#tea"), ("1~", "#coffee"), ("~2", "#coffee")
    write_events(db, [make_event(event_id, room=room, offset_s=0) for event_id, room in keys])
    assert db.execute("SELECT name FROM rooms WHERE has_variant_ids").fetchall() == [("#tea",)]
