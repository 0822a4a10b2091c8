"""Forecasts from the end of a history, with an explanation of each probability."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from models.core.arrays import Ints
from models.core.durations import DAY_S
from models.prediction.logistic import LogisticPredictor
from models.prediction.results import SLOT_DAYS, ActionProbability, Forecast
from models.prediction.sparse_sums import ActionScores
from models.prediction.time_splits import TimeSplitter
from models.timelines.history import ASPECTS, Aspect, CommunityHistory
from models.timelines.view import epoch_day_to_date


class Forecaster:
    """Forecasts the slot after the last post, with the logistic predictor."""

    def __init__(self, history: CommunityHistory) -> None:
        splitter = TimeSplitter(history, history.times_s[-1] + 1)
        self._split = splitter.get_split(0)
        self._predictor = LogisticPredictor(splitter.iter_backward(), use_slot_posts=False)
        self._extractor = self._predictor.make_extractor(self._split)
        recent_posts = splitter.get_split(-1).slot
        self._recent_counts = {
            aspect: Counter(recent_posts.get_actions(aspect).tolist()) for aspect in ASPECTS
        }
        self._recent_post_count = len(recent_posts)

    def forecast_users(self, users: Ints) -> Iterator[Forecast]:
        """Yield a forecast for each of `users`."""
        start = datetime.fromtimestamp(self._split.start_s, UTC)
        user_scores = self._predictor.predict(self._extractor, users)
        for user, scores in zip(users.tolist(), user_scores, strict=True):
            user_past = self._split.get_user_past(user)
            rooms, topics = (
                self._list_probabilities(user_past, aspect, scores[aspect]) for aspect in ASPECTS
            )
            yield Forecast("default", start, self._predictor.is_calibrated, rooms, topics)

    def _list_probabilities(
        self, user_past: CommunityHistory, aspect: Aspect, scores: ActionScores
    ) -> list[ActionProbability]:
        """Return the top actions of `scores`, with their names and explanations."""
        names = user_past.get_action_names(aspect)
        return [
            ActionProbability(
                names[action],
                round(probability, 4),
                self._explain_action(user_past, aspect, action),
            )
            for action, probability in scores.list_top()
        ]

    def _explain_action(self, user_past: CommunityHistory, aspect: Aspect, action: int) -> str:
        """Describe the counts behind the most influential features of `action` in `aspect`."""
        population, reasons = self._extractor.populations[aspect], []
        times_s = user_past.times_s[user_past.get_actions(aspect) == action]
        if len(times_s):
            if aspect == "topics" and population.first_posters[action] == user_past.users[0]:
                reasons.append("they posted in it first")
            day = epoch_day_to_date(int(times_s[-1] // DAY_S))
            reasons.append(f"{len(times_s):,} of their {len(user_past):,} posts, last on {day}")
        if recent_count := self._recent_counts[aspect][action]:
            reasons.append(
                f"{recent_count:,} of everyone's {self._recent_post_count:,} in {SLOT_DAYS} days"
            )
        elif not reasons:
            reasons.append(
                f"{population.post_counts[action]:,} of everyone's {len(self._split.past):,} posts"
            )
        return "; ".join(reasons)
