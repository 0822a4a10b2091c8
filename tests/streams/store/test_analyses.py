import pytest

from streams.store.analyses import (
    compute_revision,
    list_analysis_ages,
    load_analysis_with_age,
    save_analysis,
)
from streams.store.database import open_store_exclusive
from streams.store.erasure import erase_expired_data
from tests.support.events import START_TIME, make_event
from tests.support.stored_events import store_events


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        store_events(db, [make_event(1), make_event(2, "moss", offset_s=900)])
        yield db


@pytest.mark.parametrize(
    ("later_event", "is_current"),
    [
        (make_event(3), False),
        (make_event(3, kind="rename", target="robin"), False),
        (make_event(3, kind="join"), True),
        (make_event(3, community="elsewhere"), True),
    ],
)
def test_analysis_is_current_until_posts_or_names_of_its_community_change(
    db, later_event, is_current
):
    save_analysis(db, "default", "count", 2, compute_revision(db, "default"))
    store_events(db, [later_event])
    result, age = load_analysis_with_age(db, "default", "count", int)
    assert (result, age.current, list_analysis_ages(db)) == (2, is_current, [age])


def test_save_analysis_skips_result_computed_before_forget(db):
    revision = compute_revision(db, "default")
    store_events(db, [make_event(3, kind="forget", room="")])
    save_analysis(db, "default", "names", ["wren"], revision)
    assert list_analysis_ages(db) == []


def test_save_analysis_skips_result_computed_before_retention(db):
    revision = compute_revision(db, "default")
    with db:
        erase_expired_data(db, START_TIME.timestamp() + 60)
    store_events(db, [make_event(3, offset_s=999)])
    save_analysis(db, "default", "names", ["wren"], revision)
    assert list_analysis_ages(db) == []


def test_load_analysis_returns_none_for_result_of_another_type(db):
    save_analysis(db, "default", "count", "two")
    assert load_analysis_with_age(db, "default", "count", int) is None
