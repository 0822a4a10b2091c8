"""Backups, and stores that are empty, read-only or in an older format."""

import gzip
import json
import os
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from models.core.events import encode_events
from streams.core.errors import UserError
from streams.store.database import (
    back_up_store,
    describe_store_error,
    open_store,
    open_store_exclusive,
)
from streams.store.rooms import count_posts
from tests.support.events import make_event
from tests.support.processes import HUBBUB_COMMAND, run_service

VERSION_1_STORE = Path(__file__).with_name("releases") / "hubbub-0.1.0.sqlite.gz"
# Without these two capabilities, root is subject to file modes.
DROP_PRIVILEGES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]


def run_unprivileged(*arguments):
    command = [*(DROP_PRIVILEGES if os.geteuid() == 0 else ()), *HUBBUB_COMMAND, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, " ".join((result.stdout + result.stderr).split())


def read_store(directory):
    """Return the format version and the events, without migrating the store."""
    with closing(sqlite3.connect(directory / "store.sqlite")) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        return version, db.execute("SELECT * FROM events").fetchall()


@pytest.fixture
def old_store(tmp_path):
    directory = tmp_path / "data"
    directory.mkdir()
    (directory / "store.sqlite").write_bytes(gzip.decompress(VERSION_1_STORE.read_bytes()))
    return directory


@pytest.fixture
def store(old_store):
    with open_store_exclusive(old_store):
        return old_store


def test_backup_during_serve_has_every_acknowledged_post(tmp_path, hubbub):
    with run_service(tmp_path, "serve") as service:
        assert service.post_events(encode_events([make_event(n) for n in range(52)]))[0] == 200
        hubbub("backup", "--out", "backups/monday")
        assert service.post_events(encode_events([make_event(52)]))[0] == 200
    backup = tmp_path / "backups/monday"
    assert stat.S_IMODE(backup.stat().st_mode) == 0o700
    assert stat.S_IMODE((backup / "store.sqlite").stat().st_mode) == 0o600
    assert json.loads(hubbub("status", "--json", "--data", backup).stdout)["posts"] == 52
    with open_store(backup) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    with open_store(tmp_path / "hubbub-data") as db:
        assert count_posts(db, "default") == 53


def test_backup_keeps_format_version_1(old_store, tmp_path, hubbub):
    expected = read_store(old_store)
    hubbub("backup", "--data", old_store, "--out", "backup")
    assert expected[0] == 1
    assert read_store(tmp_path / "backup") == read_store(old_store) == expected


def test_backup_syncs_the_file_before_its_rename_and_the_directories(store, tmp_path, monkeypatch):
    output_path = tmp_path / "backup/store.sqlite"
    synced_files = []
    monkeypatch.setattr(
        os,
        "fsync",
        lambda descriptor: synced_files.append((os.fstat(descriptor).st_ino, output_path.exists())),
    )
    back_up_store(store, output_path.parent)
    expected = [(tmp_path, False), (output_path, False), (output_path.parent, True)]
    assert synced_files == [(path.stat().st_ino, is_renamed) for path, is_renamed in expected]


def test_backup_never_replaces_a_store(store):
    expected = read_store(store)
    with pytest.raises(UserError, match="already exists"):
        back_up_store(store, store)
    assert read_store(store) == expected


def test_backup_ignores_the_wal_of_a_deleted_store(store, tmp_path):
    with open_store_exclusive(tmp_path / "other") as db:
        db.executescript("DROP TABLE events")
        stale_wal = (tmp_path / "other/store.sqlite-wal").read_bytes()
    (tmp_path / "other/store.sqlite").unlink()
    (tmp_path / "other/store.sqlite-wal").write_bytes(stale_wal)
    back_up_store(store, tmp_path / "other")
    assert read_store(tmp_path / "other") == read_store(store)


@pytest.mark.parametrize("command", [["status"], ["serve"], ["backup", "--out", "backup"]])
def test_commands_report_empty_store_file(tmp_path, hubbub, command):
    (tmp_path / "store.sqlite").touch()
    assert "store.sqlite is empty" in hubbub(*command, "--data", ".", exit_code=2).stderr


def test_read_only_directory_can_be_queried_and_backed_up_but_not_written(store, tmp_path):
    (store / "store.sqlite").chmod(0o400)
    store.chmod(0o500)
    exit_code, output = run_unprivileged("status", "--json", "--data", store)
    assert exit_code == 0, output
    assert json.loads(output)["posts"] > 0
    assert run_unprivileged("backup", "--data", store, "--out", tmp_path / "backup")[0] == 0
    exit_code, output = run_unprivileged("serve", "--port", "0", "--data", store)
    assert exit_code == 2
    assert "is read-only for this user" in output


def test_read_only_file_is_reported_as_a_permission_error(old_store):
    (old_store / "store.sqlite").chmod(0o400)
    exit_code, output = run_unprivileged("status", "--data", old_store)
    assert exit_code == 2
    assert "Check that this user can write" in output


def test_directory_without_search_permission_is_not_reported_as_missing(store):
    store.chmod(0o400)
    exit_code, output = run_unprivileged("status", "--data", store)
    store.chmod(0o700)
    assert exit_code == 2
    assert "Permission denied" in output


def test_describe_store_error_gives_advice_for_full_disk():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError) as error_info:
            db.execute("CREATE TABLE numbers (number)")
    assert "If the disk is full" in describe_store_error(error_info.value)
