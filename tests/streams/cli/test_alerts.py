"""`hubbub alerts`, and the verdicts of `hubbub mark` that it shows."""

import json
import subprocess
import sys

import pytest

from models.detectors.settings import AlertSettings, WatchSettings
from streams.app.settings import Settings
from streams.runtime.embedded import open_embedded_runtime
from streams.store.database import open_store_exclusive
from tests.models.detectors.scenario import SPAM_TEXT, ScenarioBuilder

SPAMMERS = ["nettle", "burdock", "dock"]
WATCHLIST_SETTINGS = Settings(alerts=AlertSettings(watch=WatchSettings(terms=("teapot",))))


def process_events(directory, events):
    with (
        open_store_exclusive(directory / "hubbub-data") as db,
        open_embedded_runtime(db, WATCHLIST_SETTINGS) as runtime,
    ):
        runtime.submit(events)


@pytest.fixture
def stored_log(tmp_path) -> ScenarioBuilder:
    """Store a spam wave, a flood and a watchlist match, and return the builder of their events."""
    builder = (
        ScenarioBuilder()
        .add_background_posts()
        .add_event_per_user(SPAMMERS, f"{SPAM_TEXT} \x1b[2J [bold]")
    )
    builder.add_random_posts("bramble", 9, room="#b").add_event("wren", "who broke it?")
    builder.add_event("moss", "the teapot?", reply_to=builder.events[-1].id)
    process_events(tmp_path, builder.events)
    return builder


def query_alerts(hubbub, *arguments):
    return json.loads(hubbub("alerts", "--json", *arguments).stdout)


@pytest.mark.parametrize(
    ("arguments", "expected_kinds"),
    [
        ((), ["spam-wave", "flood", "watch"]),
        (("--severity", "warning", "--room", "tea"), ["spam-wave"]),
        (("--kind", "flood", "--kind", "watch", "--user", "Moss"), ["watch"]),
        (("--since", "2026-03-02", "--last", "2"), ["flood", "watch"]),
        (("--since", "2026-03-03"), []),
        (("--open",), []),
    ],
)
def test_alerts_applies_filter_options(hubbub, stored_log, arguments, expected_kinds):
    assert [alert["kind"] for alert in query_alerts(hubbub, *arguments)["alerts"]] == expected_kinds


def test_alerts_with_an_id_prints_sanitized_evidence_and_the_conversation(hubbub, stored_log):
    wave_alert, _, watch_alert = query_alerts(hubbub)["alerts"]
    output = hubbub("alerts", wave_alert["id"][:6]).stdout
    assert "nettle, burdock, dock" in output and "[bold]" in output and "\x1b" not in output
    assert "who broke it?" in hubbub("alerts", watch_alert["id"]).stdout


def test_alerts_computes_precision_from_marked_verdicts(hubbub, stored_log):
    hubbub("mark", "--alert", query_alerts(hubbub)["alerts"][0]["id"], "spam")
    hubbub("mark", "bramble", "ok")
    precisions = {row["kind"]: row["precision"] for row in query_alerts(hubbub)["precision"]}
    assert precisions == {"spam-wave": 1, "flood": 0, "watch": None}
    assert "100%" in hubbub("alerts").stdout


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (("mark", "brambel", "ok"), "Did you mean bramble?"),
        (("alerts", "xyz"), "There is no alert xyz"),
        (("alerts", "--kind", "flod"), "The kinds are flood"),
        (("alerts", "--since", "noon"), "noon is not a time"),
    ],
)
def test_alerts_and_mark_explain_an_invalid_argument(hubbub, stored_log, arguments, expected_error):
    assert expected_error in hubbub(*arguments, exit_code=2).stderr


def test_alerts_follow_prints_an_alert_again_when_it_is_updated(
    stored_log: ScenarioBuilder, tmp_path
):
    command = [sys.executable, "-m", "streams", "alerts", "--follow", "--json", "--kind=spam-wave"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            original = json.loads(process.stdout.readline())
            process_events(tmp_path, stored_log.add_event("sedge", SPAM_TEXT).events[-1:])
            updated = json.loads(process.stdout.readline())
        finally:
            process.terminate()
    assert (updated["id"], updated["users"]) == (original["id"], [*SPAMMERS, "sedge"])
    assert process.returncode == 0
