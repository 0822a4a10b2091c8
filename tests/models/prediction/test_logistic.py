import numpy as np
import pytest

from models.core.durations import DAY_S
from models.interests.settings import InterestSettings
from models.prediction.backtest import run_backtest, run_logistic_trials, run_paper_trials
from models.prediction.features import FeatureExtractor, FeatureTable
from models.prediction.forecast import Forecaster
from models.prediction.time_splits import TimeSplitter
from models.timelines.history import UNKNOWN_USER
from models.timelines.view import epoch_day_to_date
from tests.support.forum_histories import make_history, simulate_forum_posts

SETTINGS = InterestSettings()


@pytest.fixture(scope="module")
def posts():
    return simulate_forum_posts(users=18, posts=1_200, days=120, loyalty=0.7)[0]


def offset_from_first_day(posts, days):
    return int(posts[0][0]) + days


def collect_scores(posts, since, day, user):
    """Return every method's scores for `user` in the slot at `day`, keyed by action name."""
    history = make_history(posts)
    splitter = TimeSplitter(history, since * DAY_S)
    runs = (
        run_paper_trials(splitter, SETTINGS),
        *(run_logistic_trials(splitter, use_slot_posts) for use_slot_posts in (True, False)),
    )
    return [
        {
            history.get_action_names(aspect)[action]: value
            for action, value in zip(*scores, strict=True)
        }
        for run in runs
        for trial in run
        if (trial.day, history.names.users[trial.user]) == (day, user)
        for aspect, scores in trial.scores.items()
    ]


def test_trials_do_not_leak_user_posts_from_slot_or_later(posts):
    since = offset_from_first_day(posts, 60)
    day = since + 5
    posts = [post for post in posts if post[0] < day + 15]
    user = next(post[1] for post in posts if post[0] >= day)
    other_user = next(post[1] for post in posts if post[0] >= day and post[1] != user)
    unchanged_posts = [post for post in posts if post[1] != user or post[0] < day]
    # The user copies another user's posts, which would change the groups, and floods a new room.
    copied_posts = [
        (post_day, user, *fields)
        for post_day, author, *fields in posts
        if author == other_user and post_day >= day
    ]
    new_room_posts = [
        (day + index / 10, user, "a new room", f"a new topic {index % 7}") for index in range(200)
    ]

    expected = collect_scores(posts, since, day, user)
    assert len(expected) == 10
    assert (
        collect_scores(unchanged_posts + copied_posts + new_room_posts, since, day, user)
        == expected
    )
    # Positive control: the same posts three days earlier do change the scores.
    earlier_posts = [(post_day - 3, *fields) for post_day, *fields in new_room_posts]
    assert collect_scores(unchanged_posts + earlier_posts, since, day, user) != expected


def test_run_backtest_covers_active_users_with_ten_earlier_posts(posts):
    since = offset_from_first_day(posts, 10)
    posts = [post for post in posts if post[0] < since + 30]
    slots = {(since + int(day - since) // 5 * 5, user) for day, user, *_ in posts if day >= since}
    expected = {
        (epoch_day_to_date(start), user, method)
        for start, user in slots
        if sum(day < start and author == user for day, author, *_ in posts) >= 10
        for method in ("pm", "comm", "bpuc", "default")
    }
    result = run_backtest(make_history(posts), epoch_day_to_date(since), SETTINGS)
    assert sorted(
        (prediction.slot, prediction.user, prediction.method) for prediction in result.predictions
    ) == sorted(expected)
    outcomes = {
        (epoch_day_to_date(since + int(day - since) // 5 * 5), user, room)
        for day, user, room, _ in posts
    }
    is_wrong = [
        (prediction.slot, prediction.user, prediction.room) not in outcomes
        for prediction in result.predictions
        if prediction.method == "pm"
    ]
    assert result.errors["pm"] == pytest.approx(np.mean(is_wrong))


def test_logistic_predictor_has_lower_error_than_pm(posts):
    result = run_backtest(
        make_history(posts), epoch_day_to_date(offset_from_first_day(posts, 80)), SETTINGS
    )
    assert result.errors["default"] < 0.75 * result.errors["pm"]
    assert result.topic_errors["default"] < 0.75 * result.topic_errors["pm"]


def test_logistic_predictor_is_calibrated(posts):
    splitter = TimeSplitter(make_history(posts), offset_from_first_day(posts, 60) * DAY_S)
    trials = [
        (trial.scores["rooms"], trial.posts.rooms)
        for trial in run_logistic_trials(splitter, use_slot_posts=False)
    ]
    probabilities = np.concatenate([scores.values for scores, _ in trials])
    outcomes = np.concatenate([np.isin(scores.actions, rooms) for scores, rooms in trials])
    for bin_indices in np.array_split(np.argsort(probabilities), 3):
        assert probabilities[bin_indices].mean() == pytest.approx(
            outcomes[bin_indices].mean(), abs=0.07
        )


def test_forecaster_explains_forecast_from_one_day_of_history():
    forecaster = Forecaster(make_history([(0, "a", "x", None)] * 3 + [(0.5, "b", "y", None)] * 6))
    known_user, unknown_user = forecaster.forecast_users(np.array([0, UNKNOWN_USER]))
    assert (known_user.rooms[0].name, unknown_user.rooms[0].name) == ("x", "y")
    assert known_user.rooms[0].rests_on.startswith("3 of their 3 posts, last on 1970-01-01")
    assert not known_user.calibrated and known_user.topics == []


def test_forecaster_assigns_probability_one_to_only_room():
    history = make_history((day, "ab"[day % 2], "x", None) for day in range(30))
    (forecast,) = Forecaster(history).forecast_users(np.array([0]))
    assert [room.probability for room in forecast.rooms] == [1]


def test_feature_extractor_is_invariant_to_user_batching(posts):
    split = TimeSplitter(make_history(posts), offset_from_first_day(posts, 60) * DAY_S).get_split(0)
    extractor, users = (
        FeatureExtractor(split, use_slot_posts=True),
        np.append(split.get_active_users(), UNKNOWN_USER),
    )
    individual_tables = [extractor.extract_features(user) for user in users[:, None]]
    for batch_table, tables in zip(
        extractor.extract_features(users), zip(*individual_tables, strict=True), strict=True
    ):
        np.testing.assert_equal(batch_table, FeatureTable.concatenate(tables))
