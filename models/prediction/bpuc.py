"""The predictors PM, Comm and BPUC of Li, Zhang and Zhou (2008).

- PM: the user's most frequent past action.
- Comm: the most frequent action of their neighbours in the slot, weighted by correlation.
- BPUC: the mean over those neighbours of equation 9, weighted by correlation (equation 10).

The paper skips a user who has no active neighbour. Here such a user falls back to PM, and a user
with no history to the population's most frequent actions.
"""

from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.durations import DAY_S
from models.interests.correlation import compute_correlations
from models.interests.graph import build_interest_graph
from models.interests.settings import InterestSettings, parse_window
from models.prediction.results import SLOT_DAYS, ActionProbability, Forecast, Method
from models.prediction.sparse_sums import ActionScores, sum_by_action
from models.prediction.time_splits import SLOT_S, TimeSplit, TimeSplitter
from models.timelines.history import UNKNOWN_USER, Aspect, CommunityHistory

# The scale and the threshold need every pair, so they are recomputed only after the history has
# grown by this factor.
_GRAPH_REBUILD_GROWTH = 1.1


class ExplainedScores(NamedTuple):
    """Scores, with a user-facing description of the data that they derive from."""

    scores: ActionScores
    explanation: str


class Neighbours(NamedTuple):
    """One user's neighbours in the interest graph, with their unscaled correlations."""

    users: Ints
    correlations: Floats


class NeighbourFinder:
    """Finds neighbours from the posts before each split only. Splits must come in time order."""

    def __init__(self, settings: InterestSettings) -> None:
        self._settings = settings
        self._graph_post_count = 0
        self._min_correlation = 0.0

    def find_neighbours(self, split: TimeSplit, users: Ints) -> dict[int, Neighbours]:
        """Return the neighbours among `users` of each of them with enough posts before `split`."""
        past, settings = split.past, self._settings
        if len(past) > _GRAPH_REBUILD_GROWTH * self._graph_post_count:
            graph = build_interest_graph(past, settings)
            self._graph_post_count = len(past)
            self._min_correlation = graph.threshold * graph.strongest_correlation
        members = users[past.count_posts_per_user()[users] >= settings.min_posts]
        pairs = compute_correlations(past, members, parse_window(settings.window)).pairs
        adjacency = pairs.filter_by_weight(self._min_correlation).to_matrix(len(members))
        return {
            user: Neighbours(members[adjacency.indices[start:end]], adjacency.data[start:end])
            for user, (start, end) in zip(members.tolist(), pairwise(adjacency.indptr), strict=True)
        }


class PaperPredictor:
    """PM, Comm and BPUC for one time split."""

    def __init__(self, split: TimeSplit, neighbours: dict[int, Neighbours]) -> None:
        self._split = split
        self._neighbours = neighbours
        self._get_posterior = cache(self._compute_posterior)

    def predict(self, method: Method, user: int, aspect: Aspect) -> ExplainedScores:
        """Score the actions of `user` in `aspect` by `method`, ignoring their posts in the slot."""
        if method != "pm":
            score_neighbour = self._count_slot_actions if method == "comm" else self._get_posterior
            users, correlations = self._neighbours.get(user, ((), ()))
            neighbour_scores = [
                (scores, correlation)
                for neighbour, correlation in zip(users, correlations, strict=True)
                if len((scores := score_neighbour(neighbour, aspect)).actions)
            ]
            if neighbour_scores:
                explanation = f"neighbours who posted in the slot: {len(neighbour_scores)}"
                return ExplainedScores(
                    _compute_weighted_mean(neighbour_scores, normalise=method == "comm"),
                    explanation,
                )
        if len((past_counts := _count_actions(self._split.get_user_past(user), aspect)).actions):
            return ExplainedScores(
                _normalise_scores(past_counts), "its share of their earlier posts"
            )
        posts = self._split.past or self._split.slot[self._split.slot.users != user]
        return ExplainedScores(
            _normalise_scores(_count_actions(posts, aspect)), "its share of everyone else's posts"
        )

    def predict_from_own_actions(self, user: int, aspect: Aspect) -> ExplainedScores | None:
        """Apply equation 9 to the posts of `user` in the slot.

        Return None unless one of their past slots shares an action with this one.
        """
        scores = self._get_posterior(user, aspect)
        explanation = "their earlier slots that share an action with this one"
        return ExplainedScores(scores, explanation) if len(scores.actions) else None

    def _count_slot_actions(self, user: int, aspect: Aspect) -> ActionScores:
        return _count_actions(self._split.get_user_slot(user), aspect)

    def _compute_posterior(self, user: int, aspect: Aspect) -> ActionScores:
        """Evaluate equation 9 for `user` in `aspect`.

        Among the user's past slots that share an action with this one, return the fraction that
        contains each action.
        """
        past, observed = self._split.get_user_past(user), self._split.get_user_slot(user)
        if not len(past):
            return _count_actions(past, aspect)
        first_day = int(self._split.past.times_s[0] // DAY_S)
        slot_count = max(1, int(self._split.past.times_s[-1] // DAY_S) - first_day + 2 - SLOT_DAYS)
        days = (past.times_s // DAY_S).astype(np.int64) - first_day
        # Shape (posts, SLOT_DAYS): the sliding slots that contain each post.
        slots = np.clip(days[:, None] - np.arange(SLOT_DAYS), 0, slot_count - 1)
        is_observed = np.isin(past.rooms, observed.rooms)
        is_observed |= np.isin(past.topics, observed.topics[observed.topics >= 0])
        matching_slots = np.unique(slots[is_observed])
        actions = past.get_actions(aspect).astype(np.int64)[:, None]
        action_slot_keys = np.unique(
            (actions * slot_count + slots)[np.isin(slots, matching_slots) & (actions >= 0)]
        )
        return sum_by_action(
            action_slot_keys // slot_count,
            np.ones(len(action_slot_keys)) / max(1, len(matching_slots)),
        )


def forecast_with_paper_method(
    history: CommunityHistory, user: int, method: Method, settings: InterestSettings
) -> Forecast:
    """Forecast the rooms and topics of `user` by `method`, one of the paper's three.

    These methods need a slot in progress, so the slot ends with the last day of `history`.
    """
    start_s = (history.times_s[-1] // DAY_S + 1) * DAY_S - SLOT_S
    split = TimeSplitter(history, start_s).get_split(0)
    neighbours = {}
    if method != "pm" and user != UNKNOWN_USER:
        neighbours = NeighbourFinder(settings).find_neighbours(
            split, np.union1d(split.get_active_users(), user)
        )
    predictor = PaperPredictor(split, neighbours)

    def predict_aspect(aspect: Aspect) -> list[ActionProbability]:
        own_result = predictor.predict_from_own_actions(user, aspect) if method == "bpuc" else None
        result = own_result or predictor.predict(method, user, aspect)
        names = history.get_action_names(aspect)
        return [
            ActionProbability(names[action], round(probability, 4), result.explanation)
            for action, probability in result.scores.list_top()
        ]

    start = datetime.fromtimestamp(start_s, UTC)
    return Forecast(method, start, False, predict_aspect("rooms"), predict_aspect("topics"))


def _count_actions(posts: CommunityHistory, aspect: Aspect) -> ActionScores:
    """Return the number of `posts` with each action in `aspect`."""
    actions = posts.get_actions(aspect)
    unique_actions, counts = np.unique(actions[actions >= 0], return_counts=True)
    return ActionScores(unique_actions, counts.astype(float))


def _normalise_scores(scores: ActionScores) -> ActionScores:
    return ActionScores(scores.actions, scores.values / scores.values.sum())


def _compute_weighted_mean(
    neighbour_scores: list[tuple[ActionScores, float]], normalise: bool
) -> ActionScores:
    """Return the mean of `neighbour_scores`, weighted by their correlations.

    If `normalise` is true, scale the result to sum to 1.
    """
    total = sum(correlation for _, correlation in neighbour_scores)
    actions = np.concatenate([scores.actions for scores, _ in neighbour_scores])
    values = np.concatenate(
        [scores.values * correlation for scores, correlation in neighbour_scores]
    )
    mean = sum_by_action(actions, values / total)
    return _normalise_scores(mean) if normalise else mean
