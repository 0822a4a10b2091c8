from collections import defaultdict
from datetime import timedelta
from itertools import chain, combinations
from random import Random

import pytest
from msgspec.structs import replace

from models.batch import Batch
from models.features.time_resolution import TimeResolutionModel
from models.timing.model import TimingModel
from simulator.paper import PaperParameters, generate_events
from tests.support.events import make_event


def build_model(events, batch_size=4000):
    model, resolutions = TimingModel("default"), TimeResolutionModel("default")
    for start in range(0, len(events), batch_size):
        batch = Batch(events[start : start + batch_size])
        resolutions.update(batch)
        model.update(batch)
    return model


def compute_views(events):
    timing, *groups = build_model(events).get_room_views(events[0].room)
    return timing, {view.method: view for view in groups}


def list_supported_methods(events):
    return [method for method, view in compute_views(events)[1].items() if view.supported]


def simulate_paper_log(**parameters):
    """Return the events simulated with `parameters`, and the ground-truth groups."""
    stream, groups = list(generate_events(PaperParameters(**parameters))), defaultdict(set)
    for post, truth in stream:
        groups[truth.group].add(post.user)
    return [post for post, _ in stream], sorted(sorted(group) for group in groups.values())


def compute_pair_accuracy(actual_groups, expected_groups):
    def collect_pairs(groups):
        return {pair for group in groups for pair in combinations(group, 2)}

    user_count = sum(map(len, expected_groups))
    return 1 - len(collect_pairs(actual_groups) ^ collect_pairs(expected_groups)) / (
        user_count * (user_count - 1) / 2
    )


def test_timing_views_match_sample_log_of_paper():
    log = [(6, "20"), (7, "15"), (9, "61"), (12, "41"), (12, "24")]
    timing, groups = compute_views(
        [make_event(index, user, offset_s=offset_s) for index, (offset_s, user) in enumerate(log)]
    )
    assert (timing.centres_s, timing.threshold_s) == ([0.5, 2.5], 1.5)
    assert timing.red == [("20", "15"), ("41", "24")]
    assert timing.blue == [("15", "61"), ("61", "41")]
    assert groups["connect"].groups == [["15", "41", "61"], ["20"], ["24"]]
    assert not any(view.supported for view in groups.values())


@pytest.mark.parametrize(
    ("method", "groups", "users", "posts"),
    [
        ("connect", 4, 16, 16_000),
        ("color-merge", 5, 50, 11_000),
        ("color-merge", 10, 75, 16_000),
        ("likelihood", 5, 50, 2800),
        ("likelihood", 10, 75, 6000),
        ("likelihood", 20, 200, 25_000),
    ],
)
def test_each_method_recovers_and_supports_simulated_groups(method, groups, users, posts):
    events, true_groups = simulate_paper_log(groups=groups, users=users, posts=posts)
    view = compute_views(events)[1][method]
    assert compute_pair_accuracy(view.groups, true_groups) >= 0.99
    assert view.supported


@pytest.mark.parametrize(
    "gap_parameters", [{"min_gap_s": 1}, {"min_gap_s": 12}, {"gap_distribution": "normal"}]
)
def test_likelihood_adapts_window_to_reply_time(gap_parameters):
    events, true_groups = simulate_paper_log(posts=20_000, **gap_parameters)
    view = compute_views(events)[1]["likelihood"]
    assert (sorted(view.groups), view.supported) == (true_groups, True)


def test_groups_are_unsupported_for_short_log():
    assert list_supported_methods(simulate_paper_log(posts=1200)[0]) == []


def test_groups_are_unsupported_without_minimum_reply_time():
    assert list_supported_methods(simulate_paper_log(posts=20_000, min_gap_s=0)[0]) == []


def test_groups_are_unsupported_at_one_minute_resolution():
    events, _ = simulate_paper_log(posts=20_000, min_gap_s=60, gap_mean_s=200)
    assert (
        list_supported_methods([replace(post, ts=post.ts.replace(second=0)) for post in events])
        == []
    )


@pytest.mark.parametrize("mean_gaps_s", [(3, 3), (1, 12), (0.3, 12)])
def test_groups_are_unsupported_for_cohorts_never_active_together(mean_gaps_s):
    """Without turn-taking, cohorts still never collide, and a slow one rarely does internally."""
    rng, offset_s, events = Random(0), 0, []
    for index in range(20_000):
        cohort = index // 250 % 2
        offset_s += rng.expovariate(1 / mean_gaps_s[cohort])
        events.append(make_event(index, f"user{cohort}-{rng.randrange(20)}", offset_s=offset_s))
    assert list_supported_methods(events) == []


def test_groups_are_robust_to_timestamp_outliers():
    events, true_groups = simulate_paper_log(posts=16_000)
    for index, years in (5000, -56), (9000, 73):
        events[index] = replace(
            events[index], user="outlier", ts=events[index].ts + timedelta(days=365 * years)
        )
    timing, groups = compute_views(events)
    assert timing.threshold_s < 3
    assert sorted(groups["color-merge"].groups) == [["outlier"], *true_groups]


def test_snapshot_is_independent_of_batches_views_and_restores():
    events, _ = simulate_paper_log(posts=5000)
    model = build_model(events[:2500], batch_size=13)
    model.get_room_views("#paper")
    restored = TimingModel("default")
    restored.restore_snapshot(model.create_snapshot())
    restored.update(Batch(events[2500:]))
    assert restored.create_snapshot() == build_model(events).create_snapshot()


def test_forget_user_erases_user_without_making_neighbours_consecutive():
    events = [
        make_event(index, ["wren", "moss", "fern", "moss"][index % 4], offset_s=index * 2 + 1)
        for index in range(3000)
    ]
    model = build_model(events)
    model.forget_user("moss")
    assert b"moss" not in model.create_snapshot()
    timing, *groups = model.get_room_views("#tea")
    assert timing.centres_s == []
    assert all(sorted(chain(*view.groups)) == ["fern", "wren"] for view in groups)


def test_room_views_handle_empty_and_single_speaker_rooms():
    model = build_model(
        [make_event(1, room="#alone"), make_event(2, "moss", kind="join", room="#joined")]
    )
    assert list(model.get_room_views("#joined")) == []
    assert [view.groups for view in list(model.get_room_views("#alone"))[1:]] == [[["wren"]]] * 3
    model.forget_user("wren")
    assert [view.groups for view in list(model.get_room_views("#alone"))[1:]] == [[]] * 3
    model.drop_room("#alone")
    assert list(model.get_room_views("#alone")) == []


def test_snapshot_orders_rooms_by_first_post_for_any_batch_size():
    events = [make_event(0, kind="join", room="#late")]
    events += [
        make_event(index, f"user{index % 5}", room=["#late", "#early"][index % 2])
        for index in range(1, 4200)
    ]
    model = build_model(events, batch_size=len(events))
    assert list(model.state.rooms) == ["#early", "#late"]
    assert model.create_snapshot() == build_model(events, batch_size=1).create_snapshot()
