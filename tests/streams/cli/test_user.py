import json

from typer.testing import CliRunner

from streams.cli.main import build_app
from streams.queries import users
from tests.support.stored_events import store_events


def test_user_runs_analyses_only_on_the_first_query(hubbub, forum_store, monkeypatch):
    db, remaining_events, name = forum_store
    document = json.loads(hubbub("user", name, "--json").stdout)
    assert document["timeline"] and document["neighbours"] and document["forecast"]["rooms"]

    store_events(db, remaining_events)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = hubbub("user", name)
    assert "numpy" not in result.stderr
    assert "--refresh" in result.stdout


def test_user_skips_analyses_in_a_large_community(forum_store, tmp_path, monkeypatch):
    _, _, name = forum_store
    monkeypatch.setattr(users, "_MAX_POSTS_TO_ANALYSE_ON_READ", 100)
    arguments = ["user", name, "--json", "--data", str(tmp_path / "hubbub-data")]
    document = json.loads(CliRunner().invoke(build_app(["user"]), arguments).stdout)
    assert document["timeline"]
    assert (document["neighbours"], document["forecast"], document["analyses"]) == (None, None, [])


def test_user_marks_stale_analyses_until_they_are_refreshed(hubbub, forum_store, tmp_path):
    db, remaining_events, name = forum_store
    initial = json.loads(hubbub("user", name, "--refresh", "--json").stdout)
    assert initial["group"] and len(initial["neighbours"]) == 3
    assert initial["forecast"]["rooms"] and initial["forecast"]["topics"]
    assert "--refresh" not in hubbub("user", name).stdout

    (tmp_path / "other.toml").write_text("interests.window = 3")
    assert hubbub("user", name, "--config", "other.toml").stdout.count("out of date") == 1

    store_events(db, remaining_events)
    assert hubbub("user", name.upper()).stdout.count("out of date") == 2

    refreshed = json.loads(hubbub("user", name, "--refresh", "--json").stdout)
    assert [age["current"] for age in refreshed["analyses"]] == [True, True]
    assert refreshed["forecast"]["start"] > initial["forecast"]["start"]
    assert refreshed["group"] == initial["group"]


def test_user_suggests_similar_names_for_an_unknown_name(hubbub, forum_store):
    _, _, name = forum_store
    assert f"Did you mean {name}" in hubbub("user", name + "q", exit_code=2).stderr
