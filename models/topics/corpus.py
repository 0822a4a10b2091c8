"""The integer-encoded corpus and the Gibbs sampler's count tables.

A *token* is one occurrence of a word in a post.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from models.core.arrays import Bools, Floats, Ints, counts_to_offsets, offsets_to_segment_ids

UNASSIGNED = -1

_CACHE_LINE_BYTES = 64


class Corpus(NamedTuple):
    """Posts in CSR layout, with the current assignment of each token.

    Post `p` has the tokens `word_offsets[p]:word_offsets[p + 1]`, and its tags are indexed likewise
    by `tag_offsets`. Every post has at least one token and one tag. Offsets are int64,
    `word_topics` is int16 and the other arrays are int32. Snapshots store the fields by position.
    """

    word_offsets: Ints
    words: Ints
    tag_offsets: Ints
    tags: Ints
    # The tag and the topic currently assigned to each token.
    word_tags: Ints
    word_topics: Ints

    @classmethod
    def from_lengths(cls, word_counts: Ints, words: Ints, tag_counts: Ints, tags: Ints) -> Corpus:
        """Build a corpus whose tokens have no topic yet.

        `word_counts` and `tag_counts` give each post's number of entries in `words` and `tags`.
        """
        return cls(
            counts_to_offsets(word_counts),
            words.astype(np.int32),
            counts_to_offsets(tag_counts),
            tags.astype(np.int32),
            np.zeros(len(words), np.int32),
            np.full(len(words), UNASSIGNED, np.int16),
        )

    @property
    def post_count(self) -> int:
        return len(self.word_offsets) - 1

    def get_token_posts(self) -> Ints:
        """Return the index of each token's post."""
        return offsets_to_segment_ids(self.word_offsets)

    def select(self, token_mask: Bools) -> tuple[Corpus, Bools, Bools, Bools]:
        """Keep the tokens in `token_mask`, and renumber the remaining posts, words and tags.

        Return the new corpus, and masks of the old posts, word ids and tag ids that remain. The
        masks of ids end at the last id that remains.
        """
        kept_tokens = token_mask.nonzero()[0]
        word_counts = np.add.reduceat(token_mask, self.word_offsets[:-1], dtype=np.int32)
        post_mask = word_counts > 0
        tag_counts = np.diff(self.tag_offsets)
        words, tags = self.words.take(kept_tokens), self.tags[post_mask.repeat(tag_counts)]
        word_mask, new_word_ids = _compact_ids(words)
        tag_mask, new_tag_ids = _compact_ids(tags)
        corpus = Corpus(
            counts_to_offsets(word_counts[post_mask]),
            new_word_ids.take(words),
            counts_to_offsets(tag_counts[post_mask]),
            new_tag_ids.take(tags),
            new_tag_ids.take(self.word_tags.take(kept_tokens)),
            self.word_topics.take(kept_tokens),
        )
        return corpus, post_mask, word_mask, tag_mask


class CountTables(NamedTuple):
    """Token counts by word, tag and topic, as float32 so that the sampler need not convert them.

    `word_topic` has shape (words, topics) and `tag_topic` (tags, topics). `word_topic` is by far
    the largest table, and may be uint16 where its counts are known to fit.
    """

    word_topic: NDArray[Any]
    tag_topic: Floats
    word_totals: Floats
    tag_totals: Floats
    topic_totals: Floats

    @classmethod
    def zeros(
        cls, word_count: int, tag_count: int, topic_count: int, word_dtype: type = np.float32
    ) -> CountTables:
        """Allocate zeroed tables, with `word_dtype` as the dtype of `word_topic`."""
        return cls(
            allocate_table(word_count, topic_count, word_dtype),
            allocate_table(tag_count, topic_count, np.float32),
            np.zeros(word_count, np.float32),
            np.zeros(tag_count, np.float32),
            np.zeros(topic_count, np.float32),
        )


def allocate_table(row_count: int, column_count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return a zeroed 2-D array that starts at a cache line, so that its rows span few lines."""
    size = row_count * column_count * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    offset = -ctypes.addressof(ctypes.c_char.from_buffer(buffer)) % _CACHE_LINE_BYTES
    return np.ndarray((row_count, column_count), dtype, buffer, offset)


def _compact_ids(ids: Ints) -> tuple[Bools, Ints]:
    """Return a mask of the values in `ids`, and a table from each old id to its rank among them."""
    is_used = np.bincount(ids) > 0
    return is_used, np.cumsum(is_used, dtype=np.int32) - np.int32(1)
