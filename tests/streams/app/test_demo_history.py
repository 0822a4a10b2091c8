from datetime import UTC, datetime

import pytest

from models.core.events import Event
from streams.app.demo import find_history_end
from streams.app.settings import Settings
from streams.runtime.admin_events import make_admin_event
from streams.runtime.embedded import open_embedded_runtime
from streams.runtime.kafka.settings import KafkaSettings
from streams.store.database import open_store, open_store_exclusive
from tests.support.events import START_TIME, make_event
from tests.support.processes import run_service, wait_until


def store_events(directory, events):
    with open_store_exclusive(directory) as db, open_embedded_runtime(db, Settings()) as runtime:
        runtime.submit(events)


def query_value(directory, query, *parameters):
    with open_store(directory) as db:
        return db.execute(query, parameters).fetchone()[0]


def run_demo_until(directory, time_s):
    """Run the demo until it has stored an event after `time_s`, and return its last timestamp."""
    query = "SELECT coalesce(max(ts), 0) FROM events"
    with run_service(directory, "demo", "--data", directory, "--speed", 1000):
        wait_until(lambda: query_value(directory, query) > time_s)
    return query_value(directory, query)


def test_demo_second_run_adds_no_events_to_period_of_first(tmp_path):
    query = "SELECT count(*) FROM events WHERE ts <= ?"
    end_s = run_demo_until(tmp_path, datetime.now(UTC).timestamp())
    expected_count = query_value(tmp_path, query, end_s)
    assert run_demo_until(tmp_path, end_s) > end_s
    assert query_value(tmp_path, query, end_s) == expected_count > 2_000


@pytest.mark.parametrize("community", ["default", "demo"])
def test_demo_rejects_store_of_real_chat(tmp_path, hubbub, community):
    store_events(tmp_path / "data", [make_event(1, community=community)])
    assert "not from the demo" in hubbub("demo", "--data", "data", exit_code=2).stderr
    assert query_value(tmp_path / "data", "SELECT count(*) FROM events") == 1


def test_find_history_end_ignores_console_verdicts(tmp_path):
    simulated_event = Event(
        id="1772445600-1", ts=START_TIME, community="demo", room="#tea", user="wren"
    )
    store_events(tmp_path, [simulated_event, make_admin_event("demo", "wren", "verdict", "spam")])
    assert find_history_end(tmp_path, None, KafkaSettings()) == START_TIME
