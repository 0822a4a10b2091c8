import json
import signal
import subprocess
import sys

import pytest

IRC_LOG = "[23:59] <ferry> <wren> hi\nstray\n[00:00] <moss> hello\n"


def test_convert_reads_standard_input_with_the_options_and_settings(hubbub, tmp_path):
    (tmp_path / "hubbub.toml").write_text('[readers]\nrelays = ["Ferry"]\n')
    read_options = "--date 2026-03-02 --timezone +01:00 --room #tea --community libera"
    file_options = "--config hubbub.toml --rejected bad.jsonl"
    result = hubbub("convert", "-", *read_options.split(), *file_options.split(), stdin=IRC_LOG)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [
        (event["ts"], event["community"], event["room"], event["user"]) for event in events
    ] == [
        ("2026-03-02T22:59:00Z", "libera", "#tea", "wren"),
        ("2026-03-02T23:00:00Z", "libera", "#tea", "moss"),
    ]
    assert "stdin:2: " in result.stderr
    assert json.loads((tmp_path / "bad.jsonl").read_text())["line"] == "stray"


def test_convert_drops_duplicate_events(hubbub, tmp_path):
    for name in ("tea-2026-03-02.log", "tea_20260302.txt"):
        (tmp_path / name).write_text(IRC_LOG)
    result = hubbub("convert", ".")
    assert len(result.stdout.splitlines()) == 2
    assert "2 duplicates" in result.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_convert_exits_with_an_error_when_interrupted(tmp_path, signal_number):
    log_path = tmp_path / "tea-2026-03-02.log"
    log_path.write_text("[10:00] <wren> hi\n" * 30_000)
    command = [sys.executable, "-m", "streams", "convert", log_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal_number)
        assert len(process.stdout.readlines()) < 29_999
    assert process.returncode != 0
