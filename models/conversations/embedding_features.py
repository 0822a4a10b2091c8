"""Pair features for semantic similarity, which needs no shared words.

A post's text vector is the weighted sum of its word vectors, in which words that occur in the same
conversations are close. Its context vector adds the vectors of its author's earlier posts and of
the posts that they answered.
"""

import numpy as np

from models.conversations.dtypes import WINDOW_SIZE, PairFeatures, Post, PostRing, Workspace
from models.conversations.weights import VocabularyEntry
from models.core.arrays import Ints
from models.core.records import RecordArray
from models.kernels.decorators import subkernel
from models.kernels.intrinsics import dot_int8
from models.kernels.simd import Vector, dot, load_vector, store_vector

# About the norm of the sum of a few common words. Normalisation leaves such a vector short, so it
# has a low similarity to every other.
_NORM_SMOOTHING = 0.3
_OWN_CONTEXT_WEIGHT, _ADDRESSEE_TEXT_WEIGHT = 2.0, 0.5
# The norm of a unit vector, quantised to int8.
_UNIT_NORM = 127
_DOT_PRODUCT_SCALE = np.float32(1 / _UNIT_NORM**2)


@subkernel
def compute_embedding_features(
    posts: PostRing, index: int, vocabulary: RecordArray[VocabularyEntry], workspace: Workspace
) -> None:
    """Write both vectors of `posts[index]`, and its similarities in `workspace.pair_features`."""
    post = posts[index]
    text_vector = load_vector(post.text_vector)  # still all zeros
    for word in range(post.word_count):
        entry = vocabulary[workspace.vocabulary_slots[word]]
        text_vector += load_vector(entry.vector) * workspace.rarities[word] ** 2
    store_vector(post.text_vector, _normalize_vector(text_vector))
    if 0 < post.own_distance <= WINDOW_SIZE:
        own_post = posts[index - post.own_distance]
        store_vector(post.context_vector, _normalize_vector(load_vector(own_post.context_vector)))
    for candidate in range(1, workspace.window_candidate_count):
        earlier = posts[index - workspace.distances[candidate]]
        _write_similarities(post, earlier, workspace.pair_features[candidate])
    context_vector = (
        load_vector(post.text_vector) + load_vector(post.context_vector) * _OWN_CONTEXT_WEIGHT
    )
    if 0 < post.addressee_distance <= WINDOW_SIZE:
        addressee_post = posts[index - post.addressee_distance]
        context_vector += load_vector(addressee_post.text_vector) * _ADDRESSEE_TEXT_WEIGHT
    store_vector(post.context_vector, _normalize_vector(context_vector))


@subkernel
def _write_similarities(post: Post, earlier: Post, features: PairFeatures) -> None:
    """Write the four similarities of `post` and `earlier` into `features`.

    `post.context_vector` must still be the context of the speaker's previous post.
    """
    text, context, two = post.text_vector, post.context_vector, np.float32(2)
    earlier_text, earlier_context = earlier.text_vector, earlier.context_vector
    features.text_similarity = two * _compute_similarity(text, earlier_text)
    features.text_context_similarity = two * _compute_similarity(text, earlier_context)
    features.context_text_similarity = _compute_similarity(context, earlier_text)
    features.context_similarity = _compute_similarity(context, earlier_context)


@subkernel
def _compute_similarity(left: Ints, right: Ints) -> np.float32:
    """Return the dot product of two (WORD_VECTOR_SIZE,) int8 vectors, scaled to [-1, 1]."""
    return np.float32(dot_int8(left, right)) * _DOT_PRODUCT_SCALE


@subkernel
def _normalize_vector(vector: Vector) -> Vector:
    """Return `vector` scaled to a norm below `_UNIT_NORM`."""
    norm: float = np.sqrt(dot(vector, vector))
    return vector * (_UNIT_NORM / (norm + _NORM_SMOOTHING * _UNIT_NORM))
