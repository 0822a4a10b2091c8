"""What all commands share: the version, errors, sanitized output and start-up cost."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.events import make_event

PROJECT_ROOT = Path(__file__).parents[3]


def test_version_matches_pyproject_and_has_a_changelog_section(hubbub):
    expected = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert hubbub("--version").stdout == f"hubbub {expected}\n"
    assert f"\n## {expected}\n" in (PROJECT_ROOT / "CHANGELOG.md").read_text()


def test_commands_sanitize_control_characters_and_markup(replay_events, hubbub):
    unsafe_text = "\x1b[2J\x9b1m[bold]x[/bold] :smile: \u202e"
    post = make_event(1, "\x1b]0;u\x07", unsafe_text, room=unsafe_text, community=unsafe_text)
    replay_output = replay_events([post]).stdout

    for output in (replay_output, hubbub("room").stdout, hubbub("status").stdout):
        assert not set("\x1b\x9b\x07\u202e") & set(output)
        assert "[bold]x[/bold] :smile:" in output


def test_query_command_creates_no_store(hubbub, tmp_path):
    assert "There is no store" in hubbub("status", exit_code=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["serve", "status"])
def test_command_rejects_an_unknown_settings_key(hubbub, tmp_path, command):
    (tmp_path / "hubbub.toml").write_text("[kafka]\nprefx = 'a'\n")
    assert "prefx" in hubbub(command, "--config", "hubbub.toml", exit_code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], {"numpy", "numba", "faust", "kafka", "aiohttp"}),
        (["room"], {"numba", "sklearn", "networkx"}),
        (["replay", "chat.jsonl"], {"faust", "kafka", "sklearn"}),
    ],
)
def test_command_imports_only_required_libraries(
    replay_events, chat_events, tmp_path, arguments, forbidden_modules
):
    replay_events(chat_events)
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "streams", *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & forbidden_modules


def test_topics_and_threads_modules_import_no_heavy_library():
    script = (
        "import sys, streams.cli.topics, streams.cli.threads;"
        "sys.exit(bool({'numba', 'sklearn', 'matplotlib'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
