import subprocess
import sys
from functools import partial

import filelock
import pytest

from streams.analyses.analysis import Analysis
from streams.analyses.scheduler import run_scheduler
from streams.analyses.settings import AnalysisSettings
from streams.app.settings import Settings
from streams.store.analyses import list_analysis_ages, load_analysis
from streams.store.database import open_store_exclusive
from tests.streams.analyses import sample_analyses as samples
from tests.support.events import make_event
from tests.support.processes import wait_until
from tests.support.stored_events import store_events

SHORT_INTERVAL_SETTINGS = Settings(analyses=AnalysisSettings(interval_s=0.02))


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        store_events(db, [make_event(1, community="a"), make_event(1, community="b")])
        yield db


wait_for_scheduler = partial(wait_until, timeout_s=180)


def test_scheduler_refreshes_only_stale_results_and_survives_failures(db, tmp_path, caplog):
    def are_results_current():
        return [age.current for age in list_analysis_ages(db)] == [True, True]

    analyses = [
        Analysis("failing", samples.crash_or_raise),
        Analysis("priority", samples.get_niceness),
    ]
    with run_scheduler(tmp_path, SHORT_INTERVAL_SETTINGS, analyses):
        wait_for_scheduler(are_results_current)
        store_events(db, [make_event(2, community="b"), make_event(2, community="a", kind="join")])
        wait_for_scheduler(
            lambda: are_results_current() and (tmp_path / "runs").read_text().count("\n") >= 6
        )
    runs = (tmp_path / "runs").read_text().splitlines()
    assert runs[:4] == ["failing a", "failing b", "priority a", "priority b"]
    assert sorted(runs[4:]) == ["failing b", "priority b"]
    assert "The analysis failing of a exited with status 3." in caplog.text
    assert load_analysis(db, "b", "priority", int)[0] == 19


def test_scheduler_kills_running_analysis_on_context_exit(db, tmp_path):
    with run_scheduler(
        tmp_path, SHORT_INTERVAL_SETTINGS, [Analysis("endless", samples.block_forever)]
    ):
        wait_for_scheduler((tmp_path / "runs").exists)
    with filelock.FileLock(tmp_path / "running.lock").acquire(blocking=False):
        assert list_analysis_ages(db) == []


def test_scheduler_child_exits_when_parent_is_killed(db, tmp_path, pytestconfig):
    command = sys.executable, "-m", samples.__name__, tmp_path
    with subprocess.Popen(command, cwd=pytestconfig.rootpath) as parent:
        try:
            wait_for_scheduler((tmp_path / "runs").exists)
        finally:
            parent.kill()
    with filelock.FileLock(tmp_path / "running.lock").acquire(timeout=60):
        assert list_analysis_ages(db) == []
