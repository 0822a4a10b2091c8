"""The metrics of Kummerfeld et al. (2019), pooled over logs, and the calibration error."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.conversations.corpus import LabelledLog, assign_conversations
from models.core.arrays import Ints

_CONFIDENCE_BIN_COUNT = 10


class PredictedLink(NamedTuple):
    """The predicted parent of a post."""

    parent: str  # the post's own id, if it starts a conversation
    confidence: float


def compute_metrics(
    logs: Sequence[LabelledLog], predictions: Sequence[Mapping[str, PredictedLink]]
) -> dict[str, float]:
    """Score `predictions` against the gold labels of `logs`, with each metric from 0 to 100.

    `predictions` has one mapping per log, by post id. A labelled event with no prediction, such as
    a join, counts as predicted to start a conversation.
    """
    # Each row holds the arguments of `_compute_f_score`.
    link_counts, exact_match_counts, user_pair_counts = np.zeros((3, 3))
    contingency_tables, outcomes = [], []
    for log, links in zip(logs, predictions, strict=True):
        predicted_parents = {
            event_id: [links[event_id].parent if event_id in links else event_id]
            for event_id in log.parents
        }
        is_correct = {
            event_id: predicted_parents[event_id][0] in gold_parents
            for event_id, gold_parents in log.parents.items()
        }
        gold_link_count = sum(map(len, log.parents.values()))
        link_counts += sum(is_correct.values()), len(predicted_parents), gold_link_count
        outcomes += [
            (links[event_id].confidence, is_correct[event_id])
            for event_id in is_correct
            if event_id in links
        ]

        predicted_conversations = assign_conversations(predicted_parents)
        gold_conversations = assign_conversations(log.parents)
        table = contingency_matrix(
            list(predicted_conversations.values()), list(gold_conversations.values())
        )
        contingency_tables.append(table)
        exact_match_counts += _count_exact_matches(table)
        predicted_pairs = _collect_user_pairs(log, predicted_conversations)
        gold_pairs = _collect_user_pairs(log, gold_conversations)
        user_pair_counts += len(predicted_pairs & gold_pairs), len(predicted_pairs), len(gold_pairs)
    return {
        "Link F": _compute_f_score(*link_counts),
        "VI": _compute_scaled_vi(contingency_tables),
        "One-to-one": _compute_one_to_one_overlap(contingency_tables),
        "Exact F": _compute_f_score(*exact_match_counts),
        "User-pair F": _compute_f_score(*user_pair_counts),
        "Calibration error": compute_calibration_error(outcomes),
    }


def compute_calibration_error(outcomes: Iterable[tuple[float, bool]]) -> float:
    """Return the expected calibration error of (confidence, is correct) `outcomes`, in percent.

    The confidence bins have equal widths.
    """
    confidences, is_correct = np.array(list(outcomes)).T
    bins = np.minimum(confidences * _CONFIDENCE_BIN_COUNT, _CONFIDENCE_BIN_COUNT - 1).astype(int)
    return float(100 * np.abs(np.bincount(bins, confidences - is_correct)).sum() / len(is_correct))


def _compute_f_score(match_count: float, predicted_count: float, gold_count: float) -> float:
    """Return the F1 score, in percent, for `match_count` true positives."""
    return 200 * match_count / (predicted_count + gold_count)


def _count_exact_matches(table: Ints) -> tuple[int, int, int]:
    """Count the identical, the predicted and the gold conversations of two or more events.

    `table` is a contingency table of shape (predicted conversations, gold conversations).
    """
    predicted_sizes, gold_sizes = table.sum(1, keepdims=True), table.sum(0, keepdims=True)
    is_identical = (table > 1) & (table == predicted_sizes) & (table == gold_sizes)
    return int(is_identical.sum()), int((predicted_sizes > 1).sum()), int((gold_sizes > 1).sum())


def _compute_one_to_one_overlap(tables: Sequence[Ints]) -> float:
    """Return the percentage of events covered by an optimal assignment in each of `tables`."""
    match_count = sum(table[linear_sum_assignment(table, maximize=True)].sum() for table in tables)
    return float(100 * match_count / sum(table.sum() for table in tables))


def _compute_scaled_vi(tables: Sequence[Ints]) -> float:
    """Return the variation of information of the contingency `tables`, scaled so 100 is best."""
    joint_counts, predicted_sizes, gold_sizes = (
        np.concatenate([table.sum(axis).ravel() for table in tables]) for axis in ((), 1, 0)
    )
    variation = 2 * entropy(joint_counts) - entropy(predicted_sizes) - entropy(gold_sizes)
    return float(100 * (1 - variation / np.log(joint_counts.sum())))


def _collect_user_pairs(log: LabelledLog, conversations: dict[str, int]) -> set[tuple[str, str]]:
    """Return the pairs of users in `log` who post in the same one of `conversations`."""
    participants = defaultdict(set)
    for event in log.events:
        if event.kind == "post" and event.id in conversations:
            participants[conversations[event.id]].add(event.user.lower())
    return {pair for users in participants.values() for pair in combinations(sorted(users), 2)}
