"""Training examples: features from the production pipeline, paired with the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.conversations.augmentation import AugmentedLog
from benchmarks.conversations.dataset import TrainingLog
from models.batch import Batch
from models.conversations.dtypes import MAX_CANDIDATES, MAX_WORDS, WINDOW_SIZE, Workspace
from models.conversations.pipeline import allocate_buffers
from models.conversations.room import RoomState
from models.conversations.weights import Weights
from models.core.arrays import Bools, Floats, Ints, Records
from models.core.events import Event
from models.core.records import RecordArray


class _LogFeatures(NamedTuple):
    """The network's inputs for the posts of one log."""

    # Per post, in log order.
    event_rows: Ints
    embedding_rows: Ints  # (posts, MAX_WORDS), padded with -1
    post_features: Floats
    candidate_counts: Ints
    # Per candidate, concatenated in post order.
    distances: Ints
    pair_features: Floats


class TrainingExamples(NamedTuple):
    """The network's inputs and targets for the posts of one or more logs."""

    # Per post, in log order.
    embedding_rows: Ints  # (posts, MAX_WORDS), padded with -1
    post_features: Floats
    candidate_counts: Ints
    is_labelled: Bools
    annotator_ids: Ints  # `TrainingLog.log_id` for a gold label, otherwise 0
    # Per candidate, concatenated in post order.
    distances: Ints  # 0 for the post itself, and for a candidate outside the window
    pair_features: Floats
    targets: Floats  # the probability that the candidate is the parent
    in_true_conversation: Bools  # whether linking to the candidate gives the labelled conversation


def make_examples(log: TrainingLog, augmented: AugmentedLog, weights: Weights) -> TrainingExamples:
    """Pair the features of `augmented`, computed with `weights`, with the labels of `log`."""
    features = _extract_features(augmented.events, weights)
    log_rows = augmented.source_rows[features.event_rows]

    # These arrays have one element per candidate.
    post_indices = np.repeat(np.arange(len(log_rows)), features.candidate_counts)
    post_rows, candidate_rows = log_rows[post_indices], log_rows[post_indices - features.distances]
    is_parent = log.parents[post_rows] == candidate_rows[:, None]
    targets = (is_parent * log.parent_probabilities[post_rows]).sum(1)

    # Renormalise per post, since a labelled parent may be missing from the candidates.
    target_sums = np.bincount(post_indices, targets)
    targets /= np.maximum(target_sums, 1e-6)[post_indices]

    is_self_link = features.distances == 0
    is_start = np.bincount(post_indices, targets * is_self_link)[post_indices] > 0.5
    same_conversation = log.conversations[post_rows] == log.conversations[candidate_rows]
    in_true_conversation = np.where(is_self_link, is_start, same_conversation & ~is_start)
    return TrainingExamples(
        embedding_rows=features.embedding_rows,
        post_features=features.post_features,
        candidate_counts=features.candidate_counts,
        is_labelled=target_sums > 0.3,
        annotator_ids=log.log_id * log.is_gold[log_rows],
        distances=np.where(features.distances > WINDOW_SIZE, 0, features.distances),
        pair_features=features.pair_features,
        targets=targets.astype(np.float32),
        in_true_conversation=in_true_conversation | (targets > 0.3),
    )


def concatenate_examples(examples: Sequence[TrainingExamples]) -> TrainingExamples:
    """Concatenate `examples` field by field."""
    return TrainingExamples(*map(np.concatenate, zip(*examples, strict=True)))


def compute_workspaces(
    events: list[Event], weights: Weights
) -> tuple[list[int], RecordArray[Workspace]]:
    """Link `events` with `weights`, and return each post's row in `events` and its workspace.

    The link features derive from the model's earlier predictions, including the wrong ones.
    """
    batch = Batch(events)
    # Any seconds in the timestamps are synthetic, and carry no information about reply latency.
    batch.resolutions_s[:] = [60] * len(events)
    buffers = allocate_buffers(batch, workspace_count=len(batch.post_rows))
    RoomState().link_events(batch, range(len(events)), weights, buffers)
    return batch.post_rows.tolist(), buffers[0]


def _extract_features(events: list[Event], weights: Weights) -> _LogFeatures:
    """Link `events` with `weights`, and return the network's inputs as plain arrays."""
    post_rows, workspaces = compute_workspaces(events, weights)
    candidate_counts = workspaces["candidate_count"].astype(np.int64)
    is_word = np.arange(MAX_WORDS) < workspaces["word_count"][:, None]
    is_candidate = np.arange(MAX_CANDIDATES) < candidate_counts[:, None]
    return _LogFeatures(
        event_rows=np.array(post_rows),
        embedding_rows=np.where(is_word, workspaces["embedding_rows"], -1),
        post_features=_convert_to_matrix(workspaces["post_features"]),
        candidate_counts=candidate_counts,
        distances=workspaces["distances"][is_candidate].astype(np.int64),
        pair_features=_convert_to_matrix(workspaces["pair_features"][is_candidate]),
    )


def _convert_to_matrix(records: Records) -> Floats:
    """Copy `records`, whose fields are all float32, to a matrix with one row per record."""
    return records[:, None].view(np.float32).copy()
