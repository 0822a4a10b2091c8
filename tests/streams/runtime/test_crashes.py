import resource
import signal
import subprocess
from functools import partial

import pytest

from streams.core.errors import UserError
from streams.store.database import open_store
from streams.store.rooms import list_rooms
from tests.support import crash_harness
from tests.support.processes import wait_until


@pytest.fixture(scope="module")
def events():
    return crash_harness.simulate_events(seed=1, post_count=20_000)


@pytest.fixture(scope="module")
def expected_results(events, tmp_path_factory):
    directory = tmp_path_factory.mktemp("expected_results")
    crash_harness.run_replay(directory, events)
    return crash_harness.read_exports(directory)


start_replay = partial(crash_harness.start_replay, stderr=subprocess.PIPE, text=True)


def has_posts(directory):
    try:
        with open_store(directory / "hubbub-data") as db:
            return bool(list_rooms(db))
    except UserError:
        return False


def test_replay_and_serve_results_survive_sigkill(tmp_path):
    assert (
        crash_harness.find_crash_mismatches(tmp_path, seed=0, post_count=8000, kill_count=2) == []
    )


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_replay_resumes_after_stop_signal(events, expected_results, tmp_path, stop_signal):
    with start_replay(tmp_path, events, "--speed", "20") as process:
        wait_until(lambda: has_posts(tmp_path))
        process.send_signal(stop_signal)
        assert "Stopped early" in process.stderr.read()
    assert process.returncode == 130

    crash_harness.run_replay(tmp_path, events)

    assert crash_harness.read_exports(tmp_path) == expected_results


def test_replay_reports_full_disk_and_loses_nothing(events, expected_results, tmp_path):
    def limit_file_size_to_one_batch():
        resource.setrlimit(resource.RLIMIT_FSIZE, (7_000_000, 7_000_000))

    with start_replay(tmp_path, events, preexec_fn=limit_file_size_to_one_batch) as process:
        assert "disk is full" in process.stderr.read()
    assert process.returncode == 2
    assert has_posts(tmp_path)

    crash_harness.run_replay(tmp_path, events)

    assert crash_harness.read_exports(tmp_path) == expected_results
