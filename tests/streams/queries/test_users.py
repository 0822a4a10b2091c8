from datetime import date, timedelta

import pytest

from models.core.durations import DAY_S
from streams.queries.users import Partner, load_user_record
from streams.store import users
from streams.store.database import open_store_exclusive
from tests.support.events import START_TIME, make_event
from tests.support.stored_events import store_events


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        yield db


def load_user_history(db, name):
    return load_user_record(db, "default", name).history


def test_load_user_record_merges_events_across_aliases(db):
    events = [
        make_event(0, "wren", None, kind="join"),
        make_event(1, "wren"),
        make_event(2, "moss", reply_to="1"),
        make_event(3, "wren", None, kind="rename", target="robin"),
        make_event(4, "robin", reply_to="2"),
        make_event(5, "moss", reply_to="4"),
        make_event(6, "robin", reply_to="4"),
        make_event(7, "robin", community="elsewhere"),
        make_event(8, "wren", offset_s=9 * DAY_S),
    ]
    store_events(db, events, topic=2)
    robin = load_user_history(db, "robin")
    assert (robin.user, robin.aliases, robin.posts) == ("robin", ["wren"], 3)
    assert (robin.first_seen, robin.last_seen) == (START_TIME, START_TIME + timedelta(seconds=42))
    assert [(day.rooms, day.topics) for day in robin.timeline] == [({"#tea": 3}, {2: 3})]
    assert robin.partners == [Partner("moss", replies_to=1, replies_from=2)]
    assert load_user_history(db, "moss").partners == [
        Partner("robin", replies_to=2, replies_from=1)
    ]
    assert (load_user_history(db, "wren").posts, load_user_history(db, "wren").other_holders) == (
        1,
        ["robin"],
    )


def test_load_user_record_groups_late_post_by_its_timestamp(db):
    store_events(db, [make_event(1), make_event(2, offset_s=-2 * DAY_S)])
    assert [day.day for day in load_user_history(db, "wren").timeline] == [
        date(2026, 2, 28),
        date(2026, 3, 2),
    ]


def test_load_users_by_display_name_omits_ambiguous_names(db):
    display_names = {"u1": "Wren", "u2": "Deleted User", "u3": "Deleted User", "u4": None}
    store_events(
        db,
        [
            make_event(index, user, name=name)
            for index, (user, name) in enumerate(display_names.items())
        ],
    )
    assert users.load_users_by_display_name(db, "default") == {"Wren": "u1"}
