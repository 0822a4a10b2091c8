import json

import pytest

from models.core.events import encode_events
from tests.models.detectors.scenario import ScenarioBuilder


def test_backtest_reports_flagged_regulars_and_creates_no_store(hubbub, tmp_path):
    builder = (
        ScenarioBuilder()
        .add_random_posts("wren", 5)
        .add_background_posts(48, gap_s=3_600)
        .add_random_posts("nettle", 5)
    )
    (tmp_path / "log.jsonl").write_bytes(
        encode_events(builder.add_event("nettle", kind="ban").events)
    )
    (tmp_path / "strict.toml").write_text("alerts.flood.posts = 4")

    assert "No alerts." in hubbub("backtest", "log.jsonl").stdout
    report = json.loads(hubbub("backtest", "log.jsonl", "--config", "strict.toml", "--json").stdout)

    assert report["alerts_per_day"] == pytest.approx(1, abs=0.01)
    assert [regular["user"] for regular in report["regulars_hit"]] == ["wren"]
    assert (report["kinds"][0]["accounts"], report["kinds"][0]["right"]) == (2, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.jsonl", "strict.toml"]
