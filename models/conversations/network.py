"""The forward pass of the network that gives each candidate parent a probability.

The network (after Kummerfeld et al. 2019) encodes each post once, and then applies two small layers
to each candidate. Posts are scored one at a time, so the floating-point results do not depend on
batch boundaries.
"""

import numpy as np

from models.conversations.dtypes import PADDED_POST_UNITS, Activations, Post, PostRing, Workspace
from models.conversations.weights import EMBEDDING_ROW_COUNT, QuantizedNetwork
from models.core.arrays import Floats
from models.kernels.decorators import subkernel
from models.kernels.intrinsics import prefetch_element, to_float
from models.kernels.matmul import multiply_vector
from models.kernels.simd import dot, load_vector, maximum, store_vector

_FIXED_POINT_STEP = np.float32(1 / 512)
_ZERO, _ONE = np.float32(0), np.float32(1)
# Row offsets of the embedding tables for a post's first and last word. The general table is at 0.
_FIRST_WORD_OFFSET, _LAST_WORD_OFFSET = EMBEDDING_ROW_COUNT, 2 * EMBEDDING_ROW_COUNT


@subkernel
def prefetch_embeddings(post: Post, workspace: Workspace, network: QuantizedNetwork) -> None:
    """Prefetch the rows of `network.embeddings` that `encode_post` reads for `post`."""
    rows, last_word = workspace.embedding_rows, max(post.word_count - 1, 0)
    prefetch_element(network.embeddings, (_FIRST_WORD_OFFSET + rows[0]) * PADDED_POST_UNITS)
    prefetch_element(network.embeddings, (_LAST_WORD_OFFSET + rows[last_word]) * PADDED_POST_UNITS)
    for word in range(post.word_count):
        prefetch_element(network.embeddings, rows[word] * PADDED_POST_UNITS)


@subkernel
def encode_post(
    post: Post, workspace: Workspace, network: QuantizedNetwork, activations: Activations
) -> None:
    """Encode `post` as a reply and as a parent, from its features and words in `workspace`.

    Overwrites `activations.post_layer`, `activations.reply_encoding` and `post.parent_encoding`.
    """
    units = multiply_vector(workspace.post_features, network.post_feature_weights)
    if post.word_count:
        rows, step = workspace.embedding_rows, network.embedding_step
        scale = step / np.sqrt(np.float32(post.word_count))
        for word in range(post.word_count):
            units += load_vector(network.embeddings, rows[word]) * scale
        first_row, last_row = rows[0], rows[post.word_count - 1]
        units += load_vector(network.embeddings, _FIRST_WORD_OFFSET + first_row) * step
        units += load_vector(network.embeddings, _LAST_WORD_OFFSET + last_row) * step
    store_vector(activations.post_layer, maximum(units + load_vector(network.post_bias), 0))
    reply = multiply_vector(activations.post_layer, network.reply_weights)
    store_vector(activations.reply_encoding, reply + load_vector(network.reply_bias))
    parent = multiply_vector(activations.post_layer, network.parent_weights)
    parent += load_vector(network.parent_bias)
    store_vector(post.parent_encoding, parent * (1 / _FIXED_POINT_STEP))


@subkernel
def score_candidates(
    posts: PostRing,
    index: int,
    workspace: Workspace,
    network: QuantizedNetwork,
    activations: Activations,
) -> None:
    """Write `workspace.probabilities` for the candidates of `posts[index]`.

    Reads `activations.reply_encoding`, and overwrites the per-candidate and pooled activations.
    """
    for candidate in range(workspace.candidate_count):
        is_in_window = (candidate > 0) & (candidate < workspace.window_candidate_count)
        earlier = posts[index - workspace.distances[candidate] * is_in_window]
        units = multiply_vector(workspace.pair_features[candidate], network.pair_weights)
        units += load_vector(activations.reply_encoding)
        units += load_vector(earlier.parent_encoding) * (_FIXED_POINT_STEP * to_float(is_in_window))
        store_vector(activations.hidden_layer, candidate, maximum(units, 0))
    max_pooled = load_vector(activations.hidden_layer, 0)
    for candidate in range(1, workspace.candidate_count):
        max_pooled = maximum(max_pooled, load_vector(activations.hidden_layer, candidate))
    store_vector(activations.max_pooled, max_pooled)

    bias = multiply_vector(activations.max_pooled, network.pooled_weights)
    bias += load_vector(network.hidden_bias)
    for candidate in range(workspace.candidate_count):
        second_layer = multiply_vector(activations.hidden_layer[candidate], network.hidden_weights)
        score = dot(maximum(second_layer + bias, 0), load_vector(network.score_weights))
        workspace.probabilities[candidate] = score + workspace.priors[candidate]
    workspace.probabilities[0] += network.start_score
    _apply_softmax(workspace.probabilities, workspace.candidate_count)


@subkernel
def _apply_softmax(scores: Floats, count: int) -> None:
    """Overwrite `scores[:count]` with its softmax.

    `scores` is (MAX_CANDIDATES,) float32, and is zero from `count` on.
    """
    max_score, exp_sum = scores[0], _ZERO
    for candidate in range(count):
        max_score = max(max_score, scores[candidate])
    for candidate in range(count):
        scores[candidate] = np.exp(max(scores[candidate] - max_score, np.float32(-30)))
        exp_sum += scores[candidate]
    store_vector(scores, load_vector(scores) * (_ONE / exp_sum))
