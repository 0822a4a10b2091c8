import json

import pytest

from models.core.events import encode_events
from tests.support.events import make_event


def test_describe_reports_the_patterns_of_a_table_as_json(hubbub, tmp_path):
    rows = ["free,1"] * 6 + ["free,0"] * 2 + ["paid,1"] + ["paid,0"] * 11
    (tmp_path / "table.csv").write_text("\n".join(["plan,spam", *rows]))

    result = hubbub("describe", "table.csv", "--target", "spam=1", "--quality", "wracc", "--json")

    (pattern,) = json.loads(result.stdout)["patterns"]
    assert (pattern["conditions"], pattern["size"], pattern["tp"]) == (["plan = free"], 8, 6)
    metrics = pattern["precision"], pattern["recall"], pattern["quality"]
    assert metrics == pytest.approx((6 / 8, 6 / 7, 8 / 20 * (6 / 8 - 7 / 20)))
    assert 0.35 < pattern["cv_precision"] <= 0.75


def test_describe_derives_a_rule_from_bans_that_flags_a_new_account(hubbub, tmp_path):
    users = ["ads1", "ads2", "wren", "moss", "fern"]
    posts = [make_event(index, user, "hi") for index, user in enumerate(users)]
    bans = [make_event(index, user, None, kind="ban") for index, user in enumerate(users[:2], 10)]
    (tmp_path / "past.jsonl").write_bytes(encode_events(posts + bans))
    (tmp_path / "next.jsonl").write_bytes(
        encode_events([make_event(20, "ads3"), make_event(21, "thorn")])
    )
    hubbub("replay", "past.jsonl")

    assert "name_digits >= 1" in hubbub("describe").stdout
    (tmp_path / "rules.toml").write_text(hubbub("describe", "--rule", 1).stdout)
    hubbub("replay", "next.jsonl", "--config", "rules.toml", "--out", "out")

    alerts = map(json.loads, (tmp_path / "out/alerts.jsonl").read_text().splitlines())
    assert [alert["users"] for alert in alerts if alert["kind"] == "rule"] == [["ads3"]]
