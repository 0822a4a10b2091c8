from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest

from simulator.paper import PaperParameters, generate_events


def simulate_group_gaps_s(**parameters):
    times_s = defaultdict(list)
    for event, truth in generate_events(PaperParameters(**parameters)):
        times_s[truth.group].append(event.ts.timestamp())
    return np.concatenate([np.diff(group) for group in times_s.values()])


@pytest.mark.parametrize(
    ("distribution", "deviation_s"), [("geometric", 20.5), ("uniform", 5), ("normal", 5)]
)
def test_paper_gaps_follow_minimum_plus_configured_distribution(distribution, deviation_s):
    gaps_s = simulate_group_gaps_s(
        min_gap_s=4, gap_distribution=distribution, gap_mean_s=20, gap_deviation_s=5
    )
    assert gaps_s.min() >= 4
    assert gaps_s.mean() == pytest.approx(24, rel=0.03)
    assert gaps_s.std() == pytest.approx(deviation_s, rel=0.05)


def test_paper_weights_recent_authors_by_k_step_rule():
    parameters = PaperParameters(users=5, groups=1, history=3, posts=30_000, regions=1000)
    recent_authors, ranks = [], Counter()
    for event, _ in generate_events(parameters):
        ranks[recent_authors.index(event.user) if event.user in recent_authors else None] += 1
        recent_authors = list(dict.fromkeys([event.user, *recent_authors]))[:3]
    shares = [ranks[rank] / parameters.posts for rank in (0, 1, 2, None)]
    assert shares == pytest.approx([1 / 14, 2 / 14, 3 / 14, 8 / 14], abs=0.01)


def test_paper_users_arrive_in_first_region_and_leave_in_last():
    parameters = PaperParameters(posts=None, duration_s=200_000, regions=4, users=20)
    spans = defaultdict(list)
    for event, _ in generate_events(parameters):
        spans[event.user].append((event.ts - parameters.start).total_seconds() / 200_000)
    first_post_times, last_post_times = np.array(
        [(times[0], times[-1]) for times in spans.values()]
    ).T
    assert 0.2 < first_post_times.max() < 0.26
    assert 0.74 < last_post_times.min() < 0.8
    assert last_post_times.max() <= 1


def test_paper_shuffles_posts_within_one_second():
    pairs = pairwise(generate_events(PaperParameters()))
    is_ascending = [
        previous.truth.group < current.truth.group
        for previous, current in pairs
        if previous.event.ts == current.event.ts
    ]
    assert np.mean(is_ascending) == pytest.approx(0.5, abs=0.06)


def test_paper_skew_makes_first_groups_larger():
    stream = generate_events(PaperParameters(users=600, groups=3, skew=1))
    sizes = Counter({event.user: truth.group for event, truth in stream}.values())
    assert [sizes[group] for group in range(3)] == pytest.approx([327, 164, 109], rel=0.2)
