import pytest

from models.core.durations import DAY_S
from streams.analyses.history import load_history
from streams.store.database import open_store_exclusive
from tests.support.events import START_TIME, make_event
from tests.support.stored_events import store_events


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        yield db


def test_load_history_takes_topic_from_title_or_else_topic_model(db):
    events = [
        make_event(1, thread="1", title="Green tea?"),
        make_event(2, thread="1"),
        make_event(3, thread="2", title="Re: tea, green"),
        make_event(4),
    ]
    store_events(db, events, topic=7)
    store_events(db, [make_event(5)])
    history = load_history(db, "default")
    assert history.names.topics == ["Green tea?", "topic 7"]
    assert history.topics.tolist() == [0, 0, 0, 1, -1]


def test_load_history_applies_renames_only_before_cutoff(db):
    store_events(
        db, [make_event(1), make_event(2, kind="rename", target="robin"), make_event(3, "robin")]
    )
    assert load_history(db, "default").names.users == ["robin"]
    assert load_history(db, "default", START_TIME.timestamp()).names.users == ["robin", "wren"]


def test_load_history_drops_outlier_timestamps(db):
    outliers = (
        make_event(3, offset_s=-START_TIME.timestamp()),
        make_event(4, offset_s=73 * 365 * DAY_S),
    )
    store_events(db, [make_event(1), make_event(2), *outliers])
    assert (load_history(db, "default").times_s - START_TIME.timestamp()).tolist() == [7, 14]
