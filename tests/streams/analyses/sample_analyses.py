"""Analyses for the scheduler's tests. Each logs its runs to a file in the data directory."""

import os
import sys
import time
from pathlib import Path

import filelock

from streams.analyses.analysis import Analysis
from streams.analyses.scheduler import run_scheduler
from streams.app.settings import Settings


def _get_data_directory(db):
    return Path(db.execute("PRAGMA database_list").fetchone()[2]).parent


def _log_run(db, line):
    with (_get_data_directory(db) / "runs").open("a") as file:
        print(line, file=file)


def get_niceness(db, community, settings):
    _log_run(db, f"priority {community}")
    return os.nice(0)


def crash_or_raise(db, community, settings):
    _log_run(db, f"failing {community}")
    if community == "a":
        os._exit(3)
    raise ZeroDivisionError


def block_forever(db, community, settings):
    with filelock.FileLock(_get_data_directory(db) / "running.lock"):
        _log_run(db, "endless")
        time.sleep(600)


if __name__ == "__main__":
    with run_scheduler(Path(sys.argv[1]), Settings(), [Analysis("endless", block_forever)]):
        time.sleep(600)
