"""The training loop, which augments the logs again in each epoch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.conversations.augmentation import augment_log
from benchmarks.conversations.dataset import TrainingLog
from benchmarks.conversations.examples import TrainingExamples, concatenate_examples, make_examples
from benchmarks.conversations.network import LinkScorer, Minibatch, make_minibatch
from benchmarks.conversations.vocabulary import make_empty_vocabulary
from models.conversations.weights import VocabularyEntry, Weights
from models.core.arrays import Ints
from models.core.records import RecordArray


class Hyperparameters(NamedTuple):
    """The settings of one training phase."""

    epoch_count: int
    learning_rate: float
    weight_decay: float
    embedding_decay: float
    word_dropout: float
    unit_dropout: float


# On the gold labels alone, the embeddings overfit without strong regularisation.
TEACHER_PHASE = Hyperparameters(
    epoch_count=16,
    learning_rate=6e-3,
    weight_decay=0.15,
    embedding_decay=8,
    word_dropout=0.3,
    unit_dropout=0.1,
)
STUDENT_PHASE = Hyperparameters(
    epoch_count=28,
    learning_rate=6e-3,
    weight_decay=0.04,
    embedding_decay=2,
    word_dropout=0.15,
    unit_dropout=0,
)
FINE_TUNING_PHASE = TEACHER_PHASE._replace(epoch_count=3, learning_rate=8e-4)

_CONVERSATION_LOSS_WEIGHT = 0.5
_EMPTY_VOCABULARY_PROBABILITY = 0.1
# Consecutive posts share most of their candidates, so a segment encodes each of them only once.
_POSTS_PER_SEGMENT = 16
_SEGMENTS_PER_MINIBATCH = 24


def fit_network(
    scorer: LinkScorer,
    logs: Sequence[TrainingLog],
    vocabulary: RecordArray[VocabularyEntry],
    phase: Hyperparameters,
    rng: np.random.Generator,
) -> Weights:
    """Train `scorer` in place on `logs` with the settings of `phase`, and return its weights."""
    layer_parameters = [value for name, value in scorer.named_parameters() if name != "embeddings"]
    embedding_group = {"params": [scorer.embeddings], "weight_decay": phase.embedding_decay}
    optimiser = torch.optim.AdamW(
        [{"params": layer_parameters}, embedding_group], weight_decay=phase.weight_decay, fused=True
    )
    for epoch in range(phase.epoch_count):
        examples = _sample_examples(logs, Weights(vocabulary, scorer.export_weights()), rng)
        candidate_offsets = np.cumsum(examples.candidate_counts) - examples.candidate_counts
        minibatch_indices = list(_sample_minibatch_indices(examples, rng))
        losses = []
        for step, post_indices in enumerate(minibatch_indices):
            # The learning rate has a linear warm-up, then a linear decay.
            progress = (epoch + step / len(minibatch_indices)) / phase.epoch_count
            for group in optimiser.param_groups:
                group["lr"] = phase.learning_rate * min(30 * progress + 0.01, 1 - progress)
            optimiser.zero_grad()
            minibatch = make_minibatch(examples, candidate_offsets, post_indices)
            loss = _compute_loss(scorer, examples, minibatch, phase)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1} of {phase.epoch_count}: loss {np.mean(losses):.3f}", flush=True)
    return Weights(vocabulary, scorer.export_weights())


def _sample_examples(
    logs: Sequence[TrainingLog], weights: Weights, rng: np.random.Generator
) -> TrainingExamples:
    """Augment each of `logs` once, and return the examples as computed with `weights`."""
    # An empty vocabulary simulates a log in another language.
    weights_without_words = Weights(make_empty_vocabulary(), weights.network)
    examples = []
    for log in logs:
        augmented = augment_log(log, rng)
        if any(event.kind == "post" for event in augmented.events):
            drop_vocabulary = rng.random() < _EMPTY_VOCABULARY_PROBABILITY
            log_weights = weights_without_words if drop_vocabulary else weights
            examples.append(make_examples(log, augmented, log_weights))
    return concatenate_examples(examples)


def _sample_minibatch_indices(
    examples: TrainingExamples, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield each minibatch's post indices: shuffled segments of the labelled `examples`."""
    post_indices = np.flatnonzero(examples.is_labelled)
    segment_count = len(post_indices) // _POSTS_PER_SEGMENT
    segments = post_indices[: segment_count * _POSTS_PER_SEGMENT].reshape(-1, _POSTS_PER_SEGMENT)
    minibatch_count = max(segment_count // _SEGMENTS_PER_MINIBATCH, 1)
    for minibatch_segments in np.array_split(rng.permutation(segments), minibatch_count):
        yield minibatch_segments.ravel()


def _compute_loss(
    scorer: LinkScorer, examples: TrainingExamples, minibatch: Minibatch, phase: Hyperparameters
) -> torch.Tensor:
    """Return the mean cross-entropy of the links of `minibatch`, plus that of its conversations."""
    log_probabilities = scorer(minibatch, phase.word_dropout, phase.unit_dropout)
    targets = torch.from_numpy(examples.targets[minibatch.example_rows])
    in_true_conversation = torch.from_numpy(examples.in_true_conversation[minibatch.example_rows])
    post_count = len(minibatch.reply_rows)
    conversation_probabilities = torch.zeros(post_count).index_add(
        0, minibatch.reply_indices, log_probabilities.exp() * in_true_conversation
    )
    link_term = (targets * log_probabilities).sum()
    conversation_term = (conversation_probabilities + 1e-4).log().sum()
    return -(link_term + _CONVERSATION_LOSS_WEIGHT * conversation_term) / post_count
