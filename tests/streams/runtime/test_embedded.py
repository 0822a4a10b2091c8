import stat
from itertools import batched

import pytest

from models.core.events import Event
from simulator.chat import ChatParameters, generate_events
from streams.app.settings import Settings
from streams.core.errors import UserError
from streams.queries.export import export_results
from streams.runtime.checkpointing import DEFAULT_CHECKPOINT_LIMITS, CheckpointLimits
from streams.runtime.embedded import EmbeddedRuntime, open_embedded_runtime
from streams.store.database import StoreLockedError, open_store, open_store_exclusive
from streams.store.rooms import list_rooms
from tests.support.events import START_TIME, make_event
from tests.support.moderation import submit_forget, submit_verdict


@pytest.fixture(scope="module")
def events():
    return [
        simulated.event
        for simulated in generate_events(ChatParameters(posts=1500, incidents_per_hour=20))
    ]


@pytest.fixture(scope="module")
def expected_exports(events, tmp_path_factory):
    directory = tmp_path_factory.mktemp("expected_exports")
    replay_events(directory, events)
    return read_exports(directory)


def replay_events(directory, events):
    with open_store_exclusive(directory) as db, open_embedded_runtime(db, Settings()) as runtime:
        runtime.submit(events)


def read_exports(directory):
    with open_store(directory) as db:
        names = export_results(db, directory / "out")
    return {name: (directory / "out" / name).read_text() for name in names}


def list_stored_kinds(directory):
    with open_store(directory) as db:
        return [kind for (kind,) in db.execute("SELECT kind FROM events ORDER BY seq")]


def test_embedded_runtime_recovers_from_crash_after_snapshot(events, expected_exports, tmp_path):
    now_s = 0
    with open_store_exclusive(tmp_path) as db:
        runtime = EmbeddedRuntime(db, Settings(), clock=lambda: now_s)
        runtime.submit(events[:500])
        now_s += DEFAULT_CHECKPOINT_LIMITS.interval_s
        runtime.run_due_tasks()
        runtime.submit(events[500:1000])
        assert db.execute("SELECT seq FROM snapshots").fetchall() == [(500,)]

    replay_events(tmp_path, events[1000:])

    assert read_exports(tmp_path) == expected_exports


def test_embedded_runtime_adds_only_new_events_of_grown_log(events, expected_exports, tmp_path):
    replay_events(tmp_path, events[:700])
    replay_events(tmp_path, events)
    replay_events(tmp_path, events)

    assert read_exports(tmp_path) == expected_exports
    with open_store(tmp_path) as db:
        assert sum(room.posts for room in list_rooms(db)) == 1500


def test_embedded_runtime_rebuilds_damaged_snapshot_from_log(
    events, expected_exports, tmp_path, caplog
):
    replay_events(tmp_path, events[:700])
    with open_store(tmp_path) as db, db:
        db.execute("UPDATE snapshots SET snapshot = substr(snapshot, 1, 500)")

    replay_events(tmp_path, events[700:])

    assert "is damaged" in caplog.text
    assert read_exports(tmp_path) == expected_exports


def test_embedded_runtime_reopens_evicted_community(events, expected_exports, tmp_path):
    with open_store_exclusive(tmp_path) as db:
        runtime = EmbeddedRuntime(db, Settings(), limits=CheckpointLimits(max_open_communities=4))
        runtime.submit(events[:700])
        runtime.submit([make_event(1, community=f"z{number}") for number in range(5)])
        assert (events[0].community,) in db.execute("SELECT community FROM snapshots")
        runtime.submit(events[700:])
        runtime.flush_state()

    assert read_exports(tmp_path)["posts.jsonl"].startswith(expected_exports["posts.jsonl"])


def test_embedded_runtime_keeps_all_events_without_ids(tmp_path):
    for _ in range(2):
        events_without_id = [Event(ts=START_TIME, room="#tea", user="wren") for _ in range(3)]
        replay_events(tmp_path, [make_event(1), make_event(1), make_event(1), *events_without_id])
    assert list_stored_kinds(tmp_path) == ["post"] * 7


def test_store_lock_refuses_second_writer_and_allows_reader(tmp_path):
    with open_store_exclusive(tmp_path), open_store(tmp_path) as db:
        assert list_rooms(db) == []
        with (
            pytest.raises(StoreLockedError, match="Another hubbub"),
            open_store_exclusive(tmp_path),
        ):
            pass


def test_open_store_rejects_newer_schema_version(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(UserError, match="newer hubbub"), open_store(tmp_path):
        pass


def test_store_files_are_accessible_only_to_owner(tmp_path):
    directory = tmp_path / "data"
    with open_store_exclusive(directory) as db:
        EmbeddedRuntime(db, Settings()).submit([make_event(1)])
        paths = [directory, *directory.glob("store.*")]
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


def test_admin_event_is_queued_for_running_monitor(tmp_path):
    with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, Settings()) as runtime:
        submit_verdict(tmp_path, Settings(), "wren", "ok")
        assert list_stored_kinds(tmp_path) == []
        runtime.run_due_tasks()
        assert list_stored_kinds(tmp_path) == ["verdict"]


def test_admin_event_applies_immediately_without_monitor(tmp_path):
    replay_events(tmp_path, [make_event(1)])
    submit_verdict(tmp_path, Settings(), "wren", "ok")
    assert list_stored_kinds(tmp_path) == ["post", "verdict"]


def test_admin_event_stays_queued_for_kafka_workers(tmp_path):
    replay_events(tmp_path, [make_event(1)])
    with open_store(tmp_path) as db:
        with db:
            db.execute("INSERT INTO kafka_offsets VALUES ('results', 0, 1, 0)")

        submit_forget(tmp_path, Settings(), "wren")

        assert list_stored_kinds(tmp_path) == ["erased", "erased"]
        assert db.execute("SELECT event ->> 'kind' FROM inbox").fetchall() == [("forget",)]


@pytest.mark.parametrize("batch_size", [7, 400])
def test_submit_without_waiting_gives_same_exports(events, expected_exports, tmp_path, batch_size):
    with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, Settings()) as runtime:
        for batch in batched(events, batch_size, strict=False):
            runtime.submit(batch, wait=False)
            runtime.run_due_tasks()

    assert read_exports(tmp_path) == expected_exports


def test_submit_without_waiting_deduplicates_against_uncommitted_batch(tmp_path):
    with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, Settings()) as runtime:
        runtime.submit([make_event(1)], wait=False)
        runtime.submit([make_event(1), make_event(1, "moss"), make_event(2)], wait=False)
        runtime.submit([])
        rows = db.execute("SELECT substr(id, 1, 3), user FROM events ORDER BY seq").fetchall()

    assert rows == [("1", "wren"), ("1~~", "moss"), ("2", "wren")]
