"""Walk-forward evaluation: each past slot is predicted from the posts before it.

A *case* is a user who posts in a slot and has at least `MIN_EARLIER_POSTS` earlier posts. Every
method is scored on the same cases, and a prediction is correct if the user takes that action in the
slot.
"""

from collections.abc import Iterator
from datetime import date
from statistics import fmean
from typing import NamedTuple

from models.core.arrays import Ints
from models.core.durations import DAY_S
from models.interests.settings import InterestSettings
from models.prediction.bpuc import NeighbourFinder, PaperPredictor
from models.prediction.logistic import LogisticPredictor
from models.prediction.results import METHODS, BacktestResult, Method, Prediction
from models.prediction.sparse_sums import ActionScores
from models.prediction.time_splits import TimeSplit, TimeSplitter
from models.timelines.history import ASPECTS, Aspect, CommunityHistory
from models.timelines.view import date_to_epoch_day, epoch_day_to_date

MIN_EARLIER_POSTS = 10
_TEST_FRACTION = 0.2


class Trial(NamedTuple):
    """One method's scores for one case, with the user's actual `posts` in the slot."""

    day: int
    user: int
    method: Method
    scores: dict[Aspect, ActionScores]
    posts: CommunityHistory

    def get_top_action(self, aspect: Aspect) -> int | None:
        """Return the highest-scoring action in `aspect`, or None if there are no scores."""
        return next(iter(self.scores[aspect].select_top(1).actions.tolist()), None)

    def is_wrong(self, aspect: Aspect) -> bool:
        """Return whether the user did not take the highest-scoring action in `aspect`."""
        return self.get_top_action(aspect) not in self.posts.get_actions(aspect).tolist()


def get_default_test_start(history: CommunityHistory) -> date:
    """Return the date on which the last `_TEST_FRACTION` of the time span of `history` starts."""
    first_s, last_s = history.times_s[[0, -1]]
    return epoch_day_to_date(int((last_s - _TEST_FRACTION * (last_s - first_s)) // DAY_S))


def run_backtest(
    history: CommunityHistory, since: date, settings: InterestSettings
) -> BacktestResult:
    """Evaluate every method on the slots of `history` from `since` on.

    `settings` configures the interest graph that the paper's methods use.
    """
    splitter = TimeSplitter(history, date_to_epoch_day(since) * DAY_S)
    trials = [
        *run_paper_trials(splitter, settings),
        *run_logistic_trials(splitter, use_slot_posts=True),
    ]
    trials.sort(key=lambda trial: (trial.day, trial.user))
    trials_by_method = {
        method: [trial for trial in trials if trial.method == method] for method in METHODS
    }
    blind_trials = list(run_logistic_trials(splitter, use_slot_posts=False))
    return BacktestResult(
        since=since,
        cases=len(blind_trials),
        errors={
            method: compute_error_rate(method_trials, "rooms")
            for method, method_trials in trials_by_method.items()
        },
        topic_errors={
            method: compute_error_rate(method_trials, "topics")
            for method, method_trials in trials_by_method.items()
        },
        blind_error=compute_error_rate(blind_trials, "rooms"),
        blind_topic_error=compute_error_rate(blind_trials, "topics"),
        predictions=[_trial_to_prediction(trial) for trial in trials],
    )


def compute_error_rate(trials: list[Trial], aspect: Aspect) -> float | None:
    """Return the fraction of `trials` that are wrong in `aspect`, or None if none is scored.

    A trial in which none of the user's posts has a topic is not scored for topics.
    """
    is_wrong = [
        trial.is_wrong(aspect) for trial in trials if trial.posts.get_actions(aspect).max() >= 0
    ]
    return fmean(is_wrong) if is_wrong else None


def run_paper_trials(splitter: TimeSplitter, settings: InterestSettings) -> Iterator[Trial]:
    """Yield a trial of PM, Comm and BPUC for each case from the origin of `splitter` on."""
    finder = NeighbourFinder(settings)
    for split in splitter.iter_forward():
        predictor = PaperPredictor(split, finder.find_neighbours(split, split.get_active_users()))
        for user in _select_case_users(split).tolist():
            for method in METHODS[:-1]:
                scores = {
                    aspect: predictor.predict(method, user, aspect).scores.select_top(1)
                    for aspect in ASPECTS
                }
                yield _make_trial(split, user, method, scores)


def run_logistic_trials(splitter: TimeSplitter, use_slot_posts: bool) -> Iterator[Trial]:
    """Yield a trial of the logistic predictor for each case from the origin of `splitter` on.

    The predictor trains on each slot after predicting it. If `use_slot_posts` is true, its features
    include other users' posts in the slot.
    """
    predictor = LogisticPredictor(splitter.iter_backward(), use_slot_posts)
    for split in splitter.iter_forward():
        extractor, users = predictor.make_extractor(split), _select_case_users(split)
        for user, scores in zip(users.tolist(), predictor.predict(extractor, users), strict=True):
            yield _make_trial(split, user, "default", scores)
        predictor.update(extractor)


def _select_case_users(split: TimeSplit) -> Ints:
    """Return the users active in `split` who have at least `MIN_EARLIER_POSTS` earlier posts."""
    users = split.get_active_users()
    return users[split.past.count_posts_per_user()[users] >= MIN_EARLIER_POSTS]


def _make_trial(
    split: TimeSplit, user: int, method: Method, scores: dict[Aspect, ActionScores]
) -> Trial:
    return Trial(int(split.start_s // DAY_S), user, method, scores, split.get_user_slot(user))


def _trial_to_prediction(trial: Trial) -> Prediction:
    """Return the top room and topic of `trial`, with ids resolved to names."""
    users, rooms, topics = trial.posts.names
    room, topic = trial.get_top_action("rooms"), trial.get_top_action("topics")
    assert room is not None, f"expected a room score for user {trial.user}, who has earlier posts"
    topic_name = None if topic is None else topics[topic]
    return Prediction(
        epoch_day_to_date(trial.day), users[trial.user], trial.method, rooms[room], topic_name
    )
