import json
from datetime import UTC, datetime, timedelta

import pytest

from models.core.events import decode_event, encode_events
from simulator import paper


@pytest.mark.parametrize(
    "command", ["paper", "chat --incidents-per-hour 60", "forum --incidents 4"]
)
def test_simulate_output_is_independent_of_the_hash_seed(hubbub, monkeypatch, tmp_path, command):
    outputs = []
    for hash_seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        result = hubbub("simulate", *command.split(), "--posts", 1000, "--truth", "truth.jsonl")
        outputs.append((result.stdout, (tmp_path / "truth.jsonl").read_text()))
    assert outputs[0] == outputs[1]

    events, truths = (list(map(json.loads, text.splitlines())) for text in outputs[0])
    assert [truth["id"] for truth in truths] == [event["id"] for event in events]
    assert sum("parent" in truth and "group" in truth for truth in truths) > 500


def test_simulate_paper_has_an_option_for_every_parameter(hubbub):
    options = """--seed 4 --duration 9000 --regions 3 --users 9 --groups 2 --skew 1.5 --min-gap 2
        --gap-distribution normal --gap-mean 12 --gap-deviation 4 --history 5 --community lab
        --start 2020-05-06T07:00Z"""
    parameters = paper.PaperParameters(
        seed=4,
        posts=None,
        duration_s=9000,
        regions=3,
        users=9,
        groups=2,
        skew=1.5,
        min_gap_s=2,
        gap_distribution="normal",
        gap_mean_s=12,
        gap_deviation_s=4,
        history=5,
        community="lab",
        start=datetime(2020, 5, 6, 7, tzinfo=UTC),
    )
    expected = encode_events([event for event, _ in paper.generate_events(parameters)])
    assert hubbub("simulate", "paper", *options.split()).stdout == expected.decode()


@pytest.mark.parametrize("command", ["paper", "chat", "forum"])
def test_simulate_generates_disjoint_ids_for_different_start_times(hubbub, command):
    runs = (hubbub("simulate", command, "--posts", 5, "--start", f"2027-01-0{day}") for day in "12")
    first_ids, second_ids = (
        {decode_event(line).id for line in run.stdout.splitlines()} for run in runs
    )
    assert first_ids and not first_ids & second_ids


def test_simulate_with_speed_starts_at_the_current_time(hubbub):
    first_event = decode_event(
        hubbub("simulate", "chat", "--posts", 1, "--speed", 1e6).stdout.split("\n")[0]
    )
    assert abs(first_event.ts - datetime.now(UTC)) < timedelta(hours=1)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("paper --gap-mean 0", "--gap-mean must be at least 1, not 0.0."),
        ("chat --topics 99", "--topics must be 1 to 16, not 99."),
        ("forum --start yesterday", "--start takes a time like"),
    ],
)
def test_simulate_error_names_the_invalid_option(hubbub, arguments, expected_error):
    assert expected_error in hubbub("simulate", *arguments.split(), exit_code=2).stderr
