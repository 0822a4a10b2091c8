"""Pseudo-labelling of unlabelled posts with the mean prediction of teacher networks.

The teachers' input includes the usernames in the text. Augmentation removes them from the student's
input, so the student must learn the same links from content and turn-taking.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.conversations.corpus import assign_conversations
from benchmarks.conversations.dataset import MAX_PARENTS, TrainingLog
from benchmarks.conversations.examples import compute_workspaces
from models.conversations.dtypes import STORED_LINK_COUNT
from models.conversations.weights import Weights

# The first events of a log get no label, because most of their parents precede the log.
_UNLABELLED_PREFIX_LENGTH = 50

# By post row, then by candidate row: the sum of the teachers' probabilities.
type _Votes = dict[int, Counter[int]]


def add_pseudo_labels(log: TrainingLog, teachers: Sequence[Weights]) -> TrainingLog:
    """Return a copy of `log` in which `teachers` label the posts that have no gold label."""
    votes: _Votes = {}
    for teacher in teachers:
        _add_votes(log, teacher, votes)
    parents, probabilities = log.parents.copy(), log.parent_probabilities.copy()
    links = {row: [row] for row in range(len(parents))}
    for row, post_votes in votes.items():
        if not log.is_gold[row]:
            top_rows, probability_sums = zip(*post_votes.most_common(MAX_PARENTS), strict=True)
            parents[row, : len(top_rows)] = top_rows
            probabilities[row, : len(top_rows)] = np.divide(probability_sums, len(teachers))
        linked_rows = parents[row, : MAX_PARENTS if log.is_gold[row] else 1]
        links[row] += linked_rows[linked_rows >= 0].tolist()
    probabilities[:_UNLABELLED_PREFIX_LENGTH] = 0
    conversations = np.array(list(assign_conversations(links).values()))
    return replace(
        log, parents=parents, parent_probabilities=probabilities, conversations=conversations
    )


def _add_votes(log: TrainingLog, teacher: Weights, votes: _Votes) -> None:
    """Add to `votes` the probabilities that `teacher` gives each post's start and top parents."""
    post_rows, workspaces = compute_workspaces(log.events, teacher)
    field_names = "candidate_count", "distances", "probabilities"
    predictions = zip(*(workspaces[name].tolist() for name in field_names), strict=True)
    for post_index, (candidate_count, distances, probabilities) in enumerate(predictions):
        post_votes = votes.setdefault(post_rows[post_index], Counter())
        ranking = sorted(range(1, candidate_count), key=probabilities.__getitem__, reverse=True)
        for candidate in (0, *ranking[:STORED_LINK_COUNT]):
            post_votes[post_rows[post_index - distances[candidate]]] += probabilities[candidate]
