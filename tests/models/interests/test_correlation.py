import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.core.durations import DAY_S, HOUR_S
from models.interests.correlation import compare_users, compute_correlations
from models.interests.settings import SlidingWindow, parse_window
from tests.models.interests import reference
from tests.support.forum_histories import generate_board_history, make_history

FIVE_DAYS = SlidingWindow(5, DAY_S)


def compute_reference_similarities(history, source, target, window):
    steps = history.times_s // window.step_s
    steps -= steps[0]

    def build_user_slots(user, actions):
        post_mask = (history.users == user) & (actions >= 0)
        posts = list(zip(steps[post_mask].tolist(), actions[post_mask].tolist(), strict=True))
        return reference.build_slots(posts, int(steps[-1]) + 1, window.step_count)

    return [
        reference.compute_global_similarity(
            build_user_slots(source, actions), build_user_slots(target, actions)
        )
        for actions in (history.rooms, history.topics)
    ]


POST_STRATEGY = st.tuples(
    st.floats(-3, 25),
    st.sampled_from("abcd"),
    st.sampled_from("xyz"),
    st.sampled_from([None, *"pqrstu"]),
)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.lists(POST_STRATEGY, min_size=1, max_size=60), st.integers(1, 7))
def test_compute_correlations_matches_reference_equations(posts, days):
    history, window = make_history(posts), SlidingWindow(days, DAY_S)
    user_count = len(history.names.users)
    pairs = compute_correlations(history, np.arange(user_count), window).pairs
    actual = {(source, target): weight for source, target, weight in zip(*pairs, strict=True)}
    for source, target in zip(*np.triu_indices(user_count, 1), strict=True):
        expected = np.mean(compute_reference_similarities(history, source, target, window))
        assert actual.get((source, target), 0) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("window", "days"), [(FIVE_DAYS, 160), (SlidingWindow(6, HOUR_S), 7)])
def test_compare_users_matches_reference_across_multiple_tiles(window, days):
    rng = np.random.default_rng(0)
    history = make_history(
        (rng.uniform(0, days), user, rng.integers(5), rng.integers(60)) for user in "ab" * 300
    )
    actual = compare_users(history, 0, 1, window)
    expected = compute_reference_similarities(history, 0, 1, window)
    assert [actual.boards, actual.topics] == pytest.approx(expected, abs=1e-12)


def test_compare_users_matches_worked_example():
    # Three days make M = 3 slots of one day. In rooms ls is 1/2 / (1 + 1), two slots apart.
    history = make_history(
        [(0, "a", "x", "p"), (0, "a", "x", "p"), (2, "b", "x", "q"), (2, "b", "y", "q")]
    )
    actual = compare_users(history, 0, 1, SlidingWindow(1, DAY_S))
    assert actual.boards == pytest.approx(np.exp(-2 / 3) / 4)
    assert (actual.topics, actual.correlation) == (0, actual.boards / 2)


def test_compare_users_returns_one_for_same_user():
    history = make_history([(0, "a", "x", "p"), (9, "a", "y", "q")])
    assert compare_users(history, 0, 0, FIVE_DAYS).correlation == pytest.approx(1)


def test_compute_correlations_approximation_recalls_top_pairs_with_exact_weights():
    history, members = generate_board_history(500), np.arange(500)
    exact = compute_correlations(history, members, FIVE_DAYS)
    approximate = compute_correlations(history, members, FIVE_DAYS, max_exact_members=100)
    assert approximate.approximate and not exact.approximate
    expected, actual = (result.pairs.to_matrix(500).toarray() for result in (exact, approximate))
    assert actual[actual > 0] == pytest.approx(expected[actual > 0])
    top_ten = np.argsort(-expected, axis=1)[:, :10]
    assert (np.take_along_axis(actual, top_ten, axis=1) > 0).mean() > 0.98


@pytest.mark.parametrize(
    ("value", "expected"), [(5, "5 days"), ("1d", "1 day"), ("6H", "6 hours"), (0.25, "6 hours")]
)
def test_parse_window_accepts_days_and_hours(value, expected):
    assert str(parse_window(value)) == expected


@pytest.mark.parametrize("value", ["0", "-1", "week", "0.001", "9" * 400, float("nan")])
def test_parse_window_rejects_invalid_value(value):
    with pytest.raises(ValueError, match="window must be"):
        parse_window(value)
