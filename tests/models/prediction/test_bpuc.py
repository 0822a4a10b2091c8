import numpy as np
import pytest

from models.core.durations import DAY_S
from models.interests.settings import InterestSettings
from models.prediction.bpuc import Neighbours, PaperPredictor, forecast_with_paper_method
from models.prediction.time_splits import TimeSplitter
from models.timelines.history import UNKNOWN_USER
from tests.support.forum_histories import make_history

USER_A, USER_B, USER_C = range(3)
PAST_POSTS = [
    *[(0, "a", "z", None)] * 2,
    (39, "a", "x", None),
    # Ten of b's sliding slots contain x. Three of those also contain y.
    (10, "b", "x", None),
    (12, "b", "y", None),
    (20, "b", "x", None),
    (30, "c", "y", None),
]
SLOT_POSTS = [(40, "b", "x", None), (41, "c", "y", None), (42, "c", "y", None)]


def predict_room_scores(method, neighbours):
    history = make_history(PAST_POSTS + SLOT_POSTS)
    neighbours_by_user = {
        USER_A: Neighbours(np.array([*neighbours]), np.array([*neighbours.values()]))
    }
    predictor = PaperPredictor(TimeSplitter(history, 40 * DAY_S).get_split(0), neighbours_by_user)
    actions, values = predictor.predict(method, USER_A, "rooms").scores
    return {
        history.names.rooms[action]: value for action, value in zip(actions, values, strict=True)
    }


def test_pm_returns_action_frequencies_of_user():
    assert predict_room_scores("pm", {USER_B: 1}) == pytest.approx({"x": 1 / 3, "z": 2 / 3})


def test_comm_weights_slot_posts_of_neighbours_by_correlation():
    assert predict_room_scores("comm", {USER_B: 0.6, USER_C: 0.2}) == pytest.approx(
        {"x": 0.6, "y": 0.4}
    )


def test_bpuc_returns_weighted_mean_of_equation_9():
    expected = {"x": 0.75 * 1, "y": 0.75 * 0.3 + 0.25 * 1}
    assert predict_room_scores("bpuc", {USER_B: 0.6, USER_C: 0.2}) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["comm", "bpuc"])
def test_paper_predictor_falls_back_to_pm_without_neighbours(method):
    assert predict_room_scores(method, {}) == predict_room_scores("pm", {})


def test_bpuc_applies_equation_9_directly_to_user_active_in_slot():
    history = make_history([*PAST_POSTS, (44, "b", "x", None)])
    forecast = forecast_with_paper_method(history, USER_B, "bpuc", InterestSettings())
    assert [(room.name, room.probability) for room in forecast.rooms] == [("x", 1), ("y", 0.3)]


@pytest.mark.parametrize(
    ("posts", "expected_room"), [(PAST_POSTS[:3] + SLOT_POSTS[:1], "z"), (SLOT_POSTS, "y")]
)
def test_bpuc_returns_population_frequencies_for_unknown_user(posts, expected_room):
    forecast = forecast_with_paper_method(
        make_history(posts), UNKNOWN_USER, "bpuc", InterestSettings()
    )
    assert forecast.rooms[0].name == expected_room
