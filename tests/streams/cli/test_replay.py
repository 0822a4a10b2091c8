import json
import os
import signal
import subprocess
import sys

import pytest

from models.core.events import encode_events


def test_replay_reports_a_rejected_line_each_time_and_stores_it_once(hubbub, tmp_path, chat_events):
    invalid_line = b'{"ts": 1, "room": "#tea"}\n'
    (tmp_path / "chat.jsonl").write_bytes(encode_events(chat_events) + invalid_line)
    for _ in range(2):
        assert "chat.jsonl:6: " in hubbub("replay", "chat.jsonl").stderr
    status = json.loads(hubbub("status", "--json").stdout)
    assert (status["posts"], status["rejected"]) == (5, 1)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["missing.log"], "missing.log"),
        (["notes.txt"], "--date"),
        (["notes.txt", "--timezone", "Mars"], "Mars"),
    ],
)
def test_replay_rejects_invalid_input_before_creating_a_store(
    hubbub, tmp_path, arguments, expected_error
):
    (tmp_path / "notes.txt").write_text("[23:59] <ferry> <wren> hi\nstray\n[00:00] <moss> hello\n")
    assert expected_error in hubbub("replay", *arguments, exit_code=2).stderr
    assert not (tmp_path / "hubbub-data").exists()


@pytest.mark.parametrize(
    ("cache_directory", "expected_notice"),
    [("empty", "kept for later runs"), ("chat.jsonl/x", "on every run")],
)
def test_replay_announces_compilation_with_or_without_a_writable_cache(
    tmp_path, chat_events, cache_directory, expected_notice
):
    # As for a user who can write neither to the installation nor to a home directory.
    cache_environment = {
        "NUMBA_CACHE_DIR": str(tmp_path / cache_directory),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "TMPDIR": str(tmp_path),
    }
    (tmp_path / "chat.jsonl").write_bytes(encode_events(chat_events))
    with subprocess.Popen(
        [sys.executable, "-m", "streams", "replay", "chat.jsonl"],
        cwd=tmp_path,
        env=os.environ | cache_environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        first_line = process.stderr.readline()
        os.killpg(process.pid, signal.SIGKILL)
    assert first_line.startswith("Compiling")
    assert expected_notice in first_line
