"""A PyTorch implementation of `models.conversations.network`, for automatic differentiation."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.conversations.examples import TrainingExamples
from models.conversations.dtypes import (
    HIDDEN_UNITS,
    MAX_CANDIDATES,
    PAIR_FEATURE_COUNT,
    POST_FEATURE_COUNT,
    POST_UNITS,
    SECOND_LAYER_UNITS,
)
from models.conversations.weights import EMBEDDING_ROW_COUNT, NetworkWeights
from models.core.arrays import Ints
from models.core.records import RecordArray

# The exported start score is this quantile of the annotators' start biases.
_START_BIAS_QUANTILE = 1 / 3
# Each start bias has few examples, so it is scaled up to increase its effective learning rate.
_START_BIAS_SCALE = 10


class Minibatch(NamedTuple):
    """The input of one training step. A reply is a post whose parent is to be predicted."""

    # Per encoded post: the replies and their candidates.
    embedding_rows: Tensor
    post_features: Tensor
    # Per reply.
    reply_rows: Tensor  # among the encoded posts
    annotator_ids: Tensor
    # Per candidate.
    reply_indices: Tensor  # into `reply_rows`
    padded_indices: Tensor  # into a flattened (replies, MAX_CANDIDATES) matrix
    parent_rows: Tensor  # among the encoded posts
    has_parent: Tensor
    pair_features: Tensor
    example_rows: Ints  # into the per-candidate arrays of `TrainingExamples`


def make_minibatch(
    examples: TrainingExamples, candidate_offsets: Ints, post_indices: Ints
) -> Minibatch:
    """Gather the posts of `examples` at `post_indices`, with their candidates, into tensors.

    `candidate_offsets` has the row of each post's first candidate in `examples`.
    """
    counts = examples.candidate_counts[post_indices]
    reply_indices = np.repeat(np.arange(len(post_indices)), counts)
    ranks = np.arange(len(reply_indices)) - (np.cumsum(counts) - counts)[reply_indices]
    example_rows = candidate_offsets[post_indices][reply_indices] + ranks
    distances = examples.distances[example_rows]
    encoded_posts, parent_rows = np.unique(
        post_indices[reply_indices] - distances, return_inverse=True
    )
    return Minibatch(
        embedding_rows=torch.from_numpy(examples.embedding_rows[encoded_posts]),
        post_features=torch.from_numpy(examples.post_features[encoded_posts]),
        reply_rows=torch.from_numpy(parent_rows[ranks == 0]),
        annotator_ids=torch.from_numpy(examples.annotator_ids[post_indices]),
        reply_indices=torch.from_numpy(reply_indices),
        padded_indices=torch.from_numpy(reply_indices * MAX_CANDIDATES + ranks),
        parent_rows=torch.from_numpy(parent_rows),
        has_parent=torch.from_numpy(distances > 0),
        pair_features=torch.from_numpy(examples.pair_features[example_rows]),
        example_rows=example_rows,
    )


class LinkScorer(nn.Module):
    """The network that scores candidate parents, with a start bias for each of `log_count` logs.

    An annotator who misses a link labels the post as a start, and the miss rate varies by log.
    """

    def __init__(self, log_count: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(3, EMBEDDING_ROW_COUNT, POST_UNITS) * 0.02)
        self.post_layer = nn.Linear(POST_FEATURE_COUNT, POST_UNITS)
        self.role_layer = nn.Linear(POST_UNITS, 2 * HIDDEN_UNITS)
        self.pair_layer = nn.Linear(PAIR_FEATURE_COUNT, HIDDEN_UNITS, bias=False)
        self.hidden_layer = nn.Linear(HIDDEN_UNITS, SECOND_LAYER_UNITS)
        self.pooled_layer = nn.Linear(HIDDEN_UNITS, SECOND_LAYER_UNITS, bias=False)
        self.start_biases = nn.Parameter(torch.zeros(log_count))
        self.score_layer = nn.Linear(SECOND_LAYER_UNITS, 1, bias=False)

    def forward(self, minibatch: Minibatch, word_dropout: float, unit_dropout: float) -> Tensor:
        """Return the log probability of each candidate in `minibatch`."""
        post_encodings = functional.relu(
            self.post_layer(minibatch.post_features)
            + self._embed_words(minibatch.embedding_rows, word_dropout)
        )
        role_encodings = self.role_layer(functional.dropout(post_encodings, unit_dropout))
        reply_encodings, parent_encodings = role_encodings.chunk(2, 1)
        reply_encodings = reply_encodings.index_select(
            0, minibatch.reply_rows[minibatch.reply_indices]
        )
        # The padding adds a row of zeros at index 0, for candidates that have no parent encoding.
        parent_encodings = functional.pad(parent_encodings, (0, 0, 1, 0)).index_select(
            0, (minibatch.parent_rows + 1) * minibatch.has_parent
        )
        hidden = functional.relu(
            self.pair_layer(minibatch.pair_features) + reply_encodings + parent_encodings
        )

        # Each reply's first candidate is the reply itself, and denotes a conversation start.
        padded_indices = minibatch.padded_indices
        start_rows = torch.nonzero(padded_indices % MAX_CANDIDATES == 0)[:, 0]
        max_pooled = functional.embedding_bag(
            torch.arange(len(hidden)), hidden, start_rows, mode="max"
        )
        second_layer = self.hidden_layer(hidden) + self.pooled_layer(max_pooled).index_select(
            0, minibatch.reply_indices
        )
        scores = self.score_layer(functional.relu(second_layer))[:, 0]
        biases = torch.cat([self._compute_start_score(), _START_BIAS_SCALE * self.start_biases])
        scores = scores.index_add(0, start_rows, biases[minibatch.annotator_ids])

        padding = torch.full((len(start_rows) * MAX_CANDIDATES,), -1e4)
        padded_scores = padding.index_copy(0, padded_indices, scores).view(-1, MAX_CANDIDATES)
        return padded_scores.log_softmax(1).view(-1).index_select(0, padded_indices)

    def _compute_start_score(self) -> Tensor:
        """Return the start bias for pseudo-labels and for inference, with shape (1,)."""
        return _START_BIAS_SCALE * self.start_biases.detach().quantile(_START_BIAS_QUANTILE)[None]

    def _embed_words(self, embedding_rows: Tensor, dropout: float) -> Tensor:
        """Return each post's weighted sum of the embeddings of its words, first word and last word.

        `embedding_rows` has shape (posts, MAX_WORDS), and is padded with -1.
        """
        is_word = embedding_rows >= 0
        word_counts = is_word.sum(1, keepdim=True)
        first_rows = embedding_rows[:, :1] + EMBEDDING_ROW_COUNT
        last_indices = (word_counts - 1).clamp(min=0)
        last_rows = embedding_rows.gather(1, last_indices) + 2 * EMBEDDING_ROW_COUNT
        rows = torch.cat([embedding_rows, first_rows, last_rows], 1)
        scales = torch.cat(
            [is_word / word_counts.clamp(min=1).sqrt(), (word_counts > 0).expand(-1, 2)], 1
        )
        scales = functional.dropout(scales, dropout)
        is_kept = scales > 0
        offsets = is_kept.sum(1).cumsum(0) - is_kept.sum(1)
        table = self.embeddings.flatten(0, 1)
        return functional.embedding_bag(
            rows[is_kept].long(), table, offsets, mode="sum", per_sample_weights=scales[is_kept]
        )

    def export_weights(self) -> RecordArray[NetworkWeights]:
        """Return a copy of the parameters in the layout that the kernels use."""
        tensors = {
            "embeddings": self.embeddings,
            "post_feature_weights": self.post_layer.weight.T,
            "post_bias": self.post_layer.bias,
            "role_weights": self.role_layer.weight.T,
            "role_bias": self.role_layer.bias,
            "pair_weights": self.pair_layer.weight.T,
            "hidden_weights": self.hidden_layer.weight.T,
            "pooled_weights": self.pooled_layer.weight.T,
            "hidden_bias": self.hidden_layer.bias,
            "score_weights": self.score_layer.weight,
            "start_score": self._compute_start_score(),
        }
        network = NetworkWeights.make_array(1)
        for field_name, tensor in tensors.items():
            network[field_name] = tensor.detach().numpy()
        return network
