"""The default predictor: two logistic regressions, trained on the community's earlier slots.

Users choose threads more than rooms. The first regression therefore estimates the probability of
each topic, and the second uses their sum in each room as an additional feature of that room.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.prediction.features import FeatureExtractor, FeatureTable
from models.prediction.sparse_sums import ActionScores, pack_keys, sum_by_key
from models.prediction.time_splits import TimeSplit
from models.timelines.history import Aspect

_USERS_PER_BATCH = 500
# A training example is one user in one slot in which they posted.
_MAX_EXAMPLES = 3_000
_MAX_EXAMPLES_PER_SLOT = 500
_MIN_CALIBRATION_EXAMPLES = 100
# The weights are refitted when more than this fraction of the examples is new.
_REFIT_FRACTION = 0.05
# The L2 penalty shrinks the weights towards 0, where the prediction equals the baseline.
_L2_PENALTY = 10.0
_MAX_NEWTON_STEPS = 30
_MAX_STEP_LOG_ODDS = 4.0
_TOLERANCE_LOG_ODDS = 0.05
# A lower value would risk overflowing `exp` in float32.
_MIN_LOG_ODDS = -80


class _TrainingExample(NamedTuple):
    """One user's features in one slot, and whether they took each candidate action."""

    rooms: FeatureTable
    topics: FeatureTable
    room_labels: Bools
    topic_labels: Bools


class LogisticPredictor:
    """Predicts rooms and topics from the features of `FeatureExtractor`."""

    def __init__(self, earlier_splits: Iterable[TimeSplit], use_slot_posts: bool) -> None:
        """Train on up to `_MAX_EXAMPLES` examples from `earlier_splits`, given newest first.

        If `use_slot_posts` is true, the features include other users' posts in the slot, as the
        paper's methods do.
        """
        self._use_slot_posts = use_slot_posts
        self._examples: deque[_TrainingExample] = deque(maxlen=_MAX_EXAMPLES)
        self._room_model, self._topic_model = _LogisticRegression(), _LogisticRegression()
        for split in earlier_splits:
            remaining_capacity = _MAX_EXAMPLES - len(self._examples)
            if not remaining_capacity:
                break
            self._examples.extendleft(
                _build_examples(self.make_extractor(split))[:remaining_capacity]
            )
        self._fit_models()

    @property
    def is_calibrated(self) -> bool:
        return len(self._examples) >= _MIN_CALIBRATION_EXAMPLES

    def make_extractor(self, split: TimeSplit) -> FeatureExtractor:
        """Return a feature extractor for `split`, with this predictor's `use_slot_posts`."""
        return FeatureExtractor(split, self._use_slot_posts)

    def predict(
        self, extractor: FeatureExtractor, users: Ints
    ) -> Iterator[dict[Aspect, ActionScores]]:
        """Yield each action's probability for each of `users`, given that they post in the slot."""
        room_count = np.count_nonzero(extractor.populations["rooms"].post_counts)
        for start in range(0, len(users), _USERS_PER_BATCH):
            room_table, topic_table = extractor.extract_features(
                users[start : start + _USERS_PER_BATCH]
            )
            room_scores = self._room_model.predict_scores(
                self._add_topic_features(room_table, topic_table)
            )
            for user_room_scores, user_topic_scores in zip(
                room_scores, self._topic_model.predict_scores(topic_table), strict=True
            ):
                actions, probabilities = user_room_scores
                if room_count <= len(actions):
                    # The user posts in at least one room, so the probabilities sum to at least 1.
                    probabilities = probabilities / min(1, float(probabilities.sum()))
                yield {"rooms": ActionScores(actions, probabilities), "topics": user_topic_scores}

    def update(self, extractor: FeatureExtractor) -> None:
        """Add the examples of the completed slot of `extractor`, and refit if enough are new."""
        examples = _build_examples(extractor)
        self._examples += examples
        self._new_example_count += len(examples)
        if self._new_example_count > _REFIT_FRACTION * len(self._examples):
            self._fit_models()

    def _fit_models(self) -> None:
        """Fit the topic model and then the room model, which depends on it."""
        self._new_example_count = 0
        if self._examples:
            room_tables, topic_tables, room_labels, topic_labels = zip(*self._examples, strict=True)
            room_table, topic_table = (
                FeatureTable.concatenate(room_tables),
                FeatureTable.concatenate(topic_tables),
            )
            self._topic_model.fit(topic_table, np.concatenate(topic_labels))
            self._room_model.fit(
                self._add_topic_features(room_table, topic_table), np.concatenate(room_labels)
            )

    def _add_topic_features(
        self, room_table: FeatureTable, topic_table: FeatureTable
    ) -> FeatureTable:
        """Return `room_table` with features that sum the predictions for `topic_table` by room.

        Each probability is converted to a Poisson rate, because rates are additive.
        """
        rates, user_indices = (
            np.logaddexp(0, self._topic_model.compute_log_odds(topic_table)),
            topic_table.get_user_indices(),
        )
        query_keys = pack_keys(room_table.get_user_indices(), room_table.candidates)
        room_rates = sum_by_key(query_keys, pack_keys(user_indices, topic_table.rooms), rates)
        total_rates = np.repeat(
            np.bincount(user_indices, rates, len(room_table.sizes)), room_table.sizes
        )
        new_columns = (
            np.log(room_rates + 0.02),
            np.minimum(room_rates, 3),
            np.log(total_rates + 0.05),
        )
        return room_table._replace(
            features=np.hstack((room_table.features, np.transpose(new_columns)), dtype=np.float32)
        )


def _build_examples(extractor: FeatureExtractor) -> list[_TrainingExample]:
    """Return a training example for each of a sample of the users active in `extractor.split`."""
    split = extractor.split
    if not len(split.past):
        return []
    users = split.get_active_users()
    users = users[:: len(users) // _MAX_EXAMPLES_PER_SLOT + 1]

    def compute_labels(table: FeatureTable, actions: Ints) -> list[Bools]:
        query_keys = pack_keys(users[table.get_user_indices()], table.candidates)
        labels = sum_by_key(query_keys, pack_keys(split.slot.users, actions)) > 0
        return [labels[rows] for rows in table.get_user_slices()]

    room_table, topic_table = extractor.extract_features(users)
    labels = (
        compute_labels(room_table, split.slot.rooms),
        compute_labels(topic_table, split.slot.topics),
    )
    return list(
        map(
            _TrainingExample,
            room_table.split_by_user(),
            topic_table.split_by_user(),
            *labels,
            strict=True,
        )
    )


def _compute_sigmoid(log_odds: Floats) -> Floats:
    """Return the logistic function of `log_odds`.

    Importing SciPy's `expit` would take much of a small forecast's run time.
    """
    return np.asarray(1 / (1 + np.exp(-np.maximum(log_odds, _MIN_LOG_ODDS))))


class _LogisticRegression:
    """Logistic regression with an offset for each row, which scikit-learn does not support.

    Reading the features takes most of the time, so the fit uses float32.
    """

    def __init__(self) -> None:
        self._weights: Floats | None = None

    def compute_log_odds(self, table: FeatureTable) -> Floats:
        """Return the log odds of each row of `table`: the baseline before the first fit."""
        if self._weights is None:
            return table.baseline_log_odds
        # Unlike `@`, einsum makes no float64 copy of the features.
        return np.asarray(
            table.baseline_log_odds + np.einsum("ij,j", table.features, self._weights)
        )

    def predict_scores(self, table: FeatureTable) -> list[ActionScores]:
        """Return the probabilities of each user's candidates in `table`."""
        probabilities = _compute_sigmoid(self.compute_log_odds(table))
        return [
            ActionScores(table.candidates[rows], probabilities[rows])
            for rows in table.get_user_slices()
        ]

    def fit(self, table: FeatureTable, labels: Bools) -> None:
        """Fit the weights to `table` and `labels` by Newton's method, from the previous weights.

        Each step is damped to change no log odds by more than `_MAX_STEP_LOG_ODDS`.
        """
        features, baseline_log_odds = table.features, table.baseline_log_odds.astype(np.float32)
        weights = np.zeros(features.shape[1]) if self._weights is None else self._weights
        for _ in range(_MAX_NEWTON_STEPS):
            probabilities = _compute_sigmoid(
                baseline_log_odds + features @ weights.astype(np.float32)
            )
            scaled_features = features * np.sqrt(probabilities * (1 - probabilities))[:, None]
            hessian = scaled_features.T @ scaled_features + _L2_PENALTY * np.eye(len(weights))
            step = np.linalg.solve(
                hessian, (labels - probabilities) @ features - _L2_PENALTY * weights
            )
            max_change = np.abs(features @ step.astype(np.float32)).max(initial=0)
            weights = weights + step / max(1, max_change / _MAX_STEP_LOG_ODDS)
            if max_change < _TOLERANCE_LOG_ODDS:
                break
        self._weights = weights
