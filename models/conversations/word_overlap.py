"""Finds the posts in the window that share words with a post, and weights those words.

The word index is a (rows, 2) uint64 array in which each row has one bit per post of the window.
Each word of a post sets the post's bit in two rows, so a post that has both bits probably contains
the word (Bloom 1970). Every hit is verified, so the size of the index affects only speed.
"""

import numpy as np

from models.conversations.dtypes import RING_SIZE, WINDOW_SIZE, Post, PostRing, Workspace
from models.core.arrays import Ints
from models.kernels.bitset import (
    Bitset128,
    clear_lowest_bit,
    find_lowest_bit,
    mask_below,
    mask_equal,
    rotate_bits_right,
)
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import to_float

# The search for a word stops after this many occurrences.
_MAX_OCCURRENCES = 10
_ROWS_PER_POST = 4


def build_word_index(posts: PostRing, post_count: int) -> Ints:
    """Return the word index of the window in `posts`, for a room with `post_count` posts."""
    row_count = _ROWS_PER_POST << (len(posts).bit_length() - 1)
    word_index = np.zeros((row_count, 2), np.uint64)
    _index_window_posts(word_index, posts, post_count)
    return word_index


@kernel
def _index_window_posts(word_index: Ints, posts: PostRing, post_count: int) -> None:
    """Set the bits of the window's `posts` in `word_index`, a zeroed (rows, 2) uint64 array."""
    for sequence_number in range(max(post_count - WINDOW_SIZE, 0), post_count):
        _write_post_bits(word_index, posts[sequence_number % RING_SIZE], True)


@subkernel
def advance_word_index(word_index: Ints, posts: PostRing, index: int) -> None:
    """Add `posts[index]` to `word_index`, reusing the bit of the post that leaves the window."""
    if posts[index].sequence_number >= WINDOW_SIZE:
        _write_post_bits(word_index, posts[index - WINDOW_SIZE], False)
    _write_post_bits(word_index, posts[index], True)


@subkernel
def _write_post_bits(word_index: Ints, post: Post, is_present: bool) -> None:
    """Set the bit of `post` to `is_present` in the rows of `word_index` for each of its stems."""
    column, bit = divmod(-post.sequence_number % WINDOW_SIZE, 64)
    mask = np.uint64(1) << np.uint64(bit)
    for word in range(post.word_count):
        for row in _get_stem_rows(word_index, post.stems[word]):
            word_index[row, column] = word_index[row, column] & ~mask | mask * np.uint64(is_present)


@subkernel
def _get_stem_rows(word_index: Ints, stem: int) -> tuple[int, int]:
    """Return the two rows of `word_index` that `stem` hashes to."""
    return stem & len(word_index) - 1, stem >> 16 & len(word_index) - 1


@subkernel
def _query_word_index(word_index: Ints, stem: int, sequence_number: int) -> Bitset128:
    """Return the window indices, before post `sequence_number`, that probably contain `stem`."""
    first_row, second_row = _get_stem_rows(word_index, stem)
    low_bits = word_index[first_row, 0] & word_index[second_row, 0]
    high_bits = word_index[first_row, 1] & word_index[second_row, 1]
    hits: Bitset128 = rotate_bits_right(low_bits, high_bits, (1 - sequence_number) % WINDOW_SIZE)
    return hits


@subkernel
def compute_overlaps(word_index: Ints, posts: PostRing, index: int, workspace: Workspace) -> None:
    """Write the weighted word overlap of `posts[index]` with each post of the window.

    Writes `overlaps`, `max_shared_weights` and two post features of `workspace`, and the post's
    `total_word_weight`. A word's weight is lower if it is common in the vocabulary or in the
    window. The second criterion needs no vocabulary, so it works in any language.
    """
    post = posts[index]
    total_weight = new_word_weight = np.float32(0)
    for word in range(post.word_count):
        stem = post.stems[word]
        occurrence_count = own_count = len(mask_equal(post.stems, stem) & mask_below(word))
        match_count, hits = 0, _query_word_index(word_index, stem, post.sequence_number)
        while occurrence_count < _MAX_OCCURRENCES and len(hits):
            hit_index: int = find_lowest_bit(hits)
            earlier = posts[index - 1 - hit_index]
            earlier_count = len(mask_equal(earlier.stems, stem) & mask_below(earlier.word_count))
            workspace.matching_indices[match_count] = hit_index
            match_count += earlier_count > 0
            occurrence_count, hits = occurrence_count + earlier_count, clear_lowest_bit(hits)
        frequency = np.float32(
            min(occurrence_count, _MAX_OCCURRENCES) * (1 / (_MAX_OCCURRENCES + 2))
        )
        weight = workspace.rarities[word] ** 2 * (np.float32(1) - frequency)
        total_weight += weight
        new_word_weight += weight * to_float(occurrence_count == 0)
        for match_index in range(0 if own_count else match_count):
            window_index = workspace.matching_indices[match_index]
            workspace.overlaps[window_index] += weight
            max_weight = max(workspace.max_shared_weights[window_index], weight)
            workspace.max_shared_weights[window_index] = max_weight
    post.total_word_weight = total_weight
    workspace.post_features.total_word_weight = np.log(np.float32(1) + total_weight) / 2
    workspace.post_features.new_word_ratio = new_word_weight / (total_weight + 0.1)
