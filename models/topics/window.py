"""The online model's sliding window of recent posts, in growable arrays."""

from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.core.arrays import Bools, Floats, Ints
from models.core.state import StoredState
from models.text.content_words import ContentWords
from models.text.vocabulary import Vocabulary
from models.topics.corpus import UNASSIGNED, Corpus, CountTables, allocate_table
from models.topics.sampler import count_tokens
from models.topics.slot_table import SLOT_COUNT
from models.topics.tags import Tag

# The least capacity of a 1-D array that has grown, which saves a small window most reallocations.
_MIN_CAPACITY = 256


class SavedWindow(StoredState):
    """The stored form of a window. It omits the count tables, which are large and derivable."""

    corpus: Corpus
    hashes: Ints
    spellings: list[str]
    tags: list[Tag]
    users: list[str]
    times_s: Floats
    # The topic id assigned to each post on arrival.
    topic_ids: Ints

    @classmethod
    def empty(cls) -> SavedWindow:
        offsets, ids = np.zeros(1, np.int64), np.empty(0, np.int32)
        corpus = Corpus(offsets, ids, offsets.copy(), ids, ids, np.empty(0, np.int16))
        return cls(corpus, np.empty(0, np.int64), [], [], [], np.empty(0), ids)


class PostWindow:
    """A corpus with its count tables. Posts are appended, and removed in bulk by `retain`."""

    def __init__(self, saved: SavedWindow) -> None:
        self._allocate_counts(saved)
        self._load(saved)

    @property
    def post_count(self) -> int:
        return len(self.users)

    @property
    def token_count(self) -> int:
        return self.corpus.word_offsets.item(len(self.users))

    @property
    def tag_count(self) -> int:
        return self.corpus.tag_offsets.item(len(self.users))

    def append(
        self,
        words: ContentWords,
        word_offsets: Ints,
        users: list[str],
        times_s: Floats,
        tags: list[int],
        tag_starts: list[int],
    ) -> None:
        """Append one post for each entry of `users` and `times_s`, with unassigned tokens.

        `word_offsets` holds the posts' CSR offsets into `words`. `tags` holds their concatenated
        tag ids, and `tag_starts` the index in `tags` of each post's first.
        """
        first_word = word_offsets.item(0)
        word_ids, new_word_indices = self.vocabulary.add(
            words.hashes[first_word : word_offsets.item(-1)]
        )
        if len(new_word_indices):
            self.spellings += words.get_spellings(new_word_indices + first_word)
        first_post, first_token, first_tag = self.post_count, self.token_count, self.tag_count
        token_count, tag_count = first_token + len(word_ids), first_tag + len(tags)
        self.users += users
        self._reserve_capacity(token_count, tag_count)
        corpus, post_count = self.corpus, len(self.users)
        self.times_s[first_post:post_count] = times_s
        corpus.word_offsets[first_post : post_count + 1] = word_offsets + (first_token - first_word)
        corpus.words[first_token:token_count] = word_ids
        corpus.word_topics[first_token:token_count] = UNASSIGNED
        tag_offsets = np.fromiter(tag_starts, np.int64, len(users)) + first_tag
        corpus.tag_offsets[first_post:post_count] = tag_offsets
        corpus.tag_offsets[post_count] = tag_count
        corpus.tags[first_tag:tag_count] = np.fromiter(tags, np.int32, len(tags))
        self.is_conversation_tag.put(corpus.tags[tag_offsets], True)

    def to_saved(self) -> SavedWindow:
        """Return the stored form, whose arrays are views without the spare capacity."""
        word_offsets, words, tag_offsets, tags, word_tags, word_topics = self.corpus
        post_count, token_count = self.post_count, self.token_count
        corpus = Corpus(
            word_offsets[: post_count + 1],
            words[:token_count],
            tag_offsets[: post_count + 1],
            tags[: tag_offsets[post_count]],
            word_tags[:token_count],
            word_topics[:token_count],
        )
        return SavedWindow(
            corpus,
            self.vocabulary.hashes,
            self.spellings,
            list(self.tags),
            self.users,
            self.times_s[:post_count],
            self.topic_ids[:post_count],
        )

    def retain(self, post_mask: Bools, word_mask: Bools) -> None:
        """Keep only the posts in `post_mask` and the words in `word_mask`."""
        saved = self.to_saved()
        token_mask = post_mask.repeat(np.diff(saved.corpus.word_offsets))
        if not word_mask.all():
            token_mask &= word_mask.take(saved.corpus.words)
        corpus, post_mask, word_mask, tag_mask = saved.corpus.select(token_mask)
        saved = SavedWindow(
            corpus,
            saved.hashes[: len(word_mask)][word_mask],
            list(compress(saved.spellings, word_mask.tobytes())),
            list(compress(saved.tags, tag_mask.tobytes())),
            list(compress(saved.users, post_mask.tobytes())),
            saved.times_s[post_mask],
            saved.topic_ids[post_mask],
        )
        if 4 * len(saved.spellings) < len(self.counts.word_topic):
            self._allocate_counts(saved)
        else:
            # Zeroing the tables is several times faster than the page faults of new ones.
            for table, row_count in zip(self.counts, self._list_table_lengths(), strict=True):
                table[:row_count] = 0
            self.is_conversation_tag[:] = False
        self._load(saved)

    def _list_table_lengths(self) -> list[int]:
        """Return the number of rows in use in each table of `counts`."""
        word_count, tag_count = len(self.spellings), len(self.tags)
        return [word_count, tag_count, word_count, tag_count, SLOT_COUNT]

    def _allocate_counts(self, saved: SavedWindow) -> None:
        """Allocate zeroed tables for the words and tags of `saved`, with spare capacity."""
        word_capacity, tag_capacity = len(saved.hashes) * 3 // 2, len(saved.tags) * 3 // 2
        # A word occurs at most once in a post and once in its title, so `TopicLimits.max_posts`
        # keeps its counts within uint16.
        self.counts = CountTables.zeros(word_capacity, tag_capacity, SLOT_COUNT, np.uint16)
        self.scratch_counts: Ints = np.zeros(word_capacity, np.int32)
        # For each tag, whether it identifies a conversation.
        self.is_conversation_tag: Bools = np.zeros(tag_capacity, np.bool_)

    def _load(self, saved: SavedWindow) -> None:
        """Replace the posts with those of `saved`, and add them to the zeroed tables."""
        self.corpus = saved.corpus
        self.vocabulary = Vocabulary(saved.hashes)
        self.spellings = saved.spellings
        self.tags = dict(zip(saved.tags, count()))
        self.users = saved.users
        self.times_s = saved.times_s
        self.topic_ids = saved.topic_ids
        if self.users:
            self.is_conversation_tag[self.corpus.tags[self.corpus.tag_offsets[:-1]]] = True
            count_tokens(self.corpus, self.counts, 0, self.token_count)

    def _reserve_capacity(self, token_count: int, tag_count: int) -> None:
        """Grow the arrays to hold `token_count` tokens, `tag_count` tags and the current posts."""
        word_offsets, words, tag_offsets, tags, word_tags, word_topics = self.corpus
        post_capacity = len(self.users) + 1
        if post_capacity > len(self.topic_ids) or token_count > len(words) or tag_count > len(tags):
            self.times_s = _ensure_capacity(self.times_s, post_capacity)
            self.topic_ids = _ensure_capacity(self.topic_ids, post_capacity)
            post_capacity = len(self.topic_ids)
            self.corpus = Corpus(
                _ensure_capacity(word_offsets, post_capacity),
                _ensure_capacity(words, token_count),
                _ensure_capacity(tag_offsets, post_capacity),
                _ensure_capacity(tags, tag_count),
                _ensure_capacity(word_tags, token_count),
                _ensure_capacity(word_topics, token_count),
            )
        word_topic, tag_topic, word_totals, tag_totals, topic_totals = self.counts
        word_rows, tag_rows = len(self.spellings), len(self.tags)
        if word_rows > len(word_topic) or tag_rows > len(tag_topic):
            word_topic = _ensure_table_capacity(word_topic, word_rows)
            tag_topic = _ensure_table_capacity(tag_topic, tag_rows)
            word_totals = _ensure_capacity(word_totals, len(word_topic))
            tag_totals = _ensure_capacity(tag_totals, len(tag_topic))
            self.counts = CountTables(word_topic, tag_topic, word_totals, tag_totals, topic_totals)
            self.scratch_counts = _ensure_capacity(self.scratch_counts, len(word_topic))
            self.is_conversation_tag = _ensure_capacity(self.is_conversation_tag, len(tag_topic))


def _ensure_capacity[Scalar: np.generic](array: NDArray[Scalar], length: int) -> NDArray[Scalar]:
    """Return the 1-D `array` if it has `length` entries, otherwise a zero-padded copy."""
    if length <= len(array):
        return array
    grown = np.zeros(max(length, 2 * len(array), _MIN_CAPACITY), array.dtype)
    grown[: len(array)] = array
    return grown


def _ensure_table_capacity(table: NDArray[Any], row_count: int) -> NDArray[Any]:
    """Return the count table `table` if it has `row_count` rows, otherwise a zero-padded copy."""
    if row_count <= len(table):
        return table
    grown = allocate_table(max(row_count, 2 * len(table)), SLOT_COUNT, table.dtype)
    grown[: len(table)] = table
    return grown
