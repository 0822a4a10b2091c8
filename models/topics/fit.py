"""Batch fitting of the tag-topic model to a whole corpus.

The fit starts from the hyperparameters of Tsai (2011), then learns an α for each topic, so that
frequent words concentrate in a few topics and stay out of the others (Wallach, Mimno and McCallum
2009).
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from models.core.arrays import Floats, Ints
from models.core.results import Post
from models.kernels.intrinsics import LANES
from models.text.bag_of_words import BagsOfWords, build_post_bags
from models.text.labels import compute_recurrence_rates, label_topics
from models.threads.grouping import get_thread_key
from models.topics.corpus import Corpus, CountTables
from models.topics.reports import build_topic_report
from models.topics.sampler import BETA, resample_posts
from models.topics.saved_fit import FittedTag, SavedFit
from models.topics.tags import EXPLICIT_TAG_SCOPE, Tag, extract_tags

# α starts at 50 / T.
_INITIAL_ALPHA_SUM = 50.0
_SWEEPS_PER_ALPHA_STEP = 10
_MIN_ALPHA = 1e-4
# The result is the mean of about this many states from the last quarter of the sweeps.
_AVERAGED_STATE_COUNT = 25


class TaggedCorpus(NamedTuple):
    """A corpus with the tables that decode its post, word and tag ids."""

    corpus: Corpus
    # The index in the input of each post of the corpus. Posts without words are omitted.
    post_indices: Ints
    spellings: list[str]
    tags: list[Tag]


class FitResult(NamedTuple):
    """Token counts averaged over the sampled states, and the α of each topic."""

    word_topic: Floats
    tag_topic: Floats
    alphas: Floats

    def compute_tag_distributions(self) -> Floats:
        """Return θ, of shape (tags, topics): row x is tag x's distribution over the topics."""
        smoothed = self.tag_topic + self.alphas
        return np.asarray(smoothed / smoothed.sum(axis=1, keepdims=True))


def build_word_topic_table(saved_fit: SavedFit, spellings: Sequence[str]) -> Floats:
    """Return the counts of `saved_fit` as a (words, topics) table over `spellings`."""
    word_ids = {word: word_id for word_id, word in enumerate(spellings)}
    table = np.zeros((len(spellings), len(saved_fit.word_counts)))
    for topic, counts in enumerate(saved_fit.word_counts):
        for word in counts.keys() & word_ids.keys():
            table[word_ids[word], topic] = counts[word]
    return table


def compute_word_distributions(word_topic: Floats) -> Floats:
    """Return φ for the counts `word_topic`: column k is topic k's distribution over the words."""
    smoothed = word_topic + BETA
    return np.asarray(smoothed / smoothed.sum(axis=0))


def build_tagged_corpus(posts: Sequence[Post], bags: BagsOfWords) -> TaggedCorpus:
    """Build a corpus from `posts` and their `bags` of words.

    A post without explicit tags gets its thread or conversation as its only tag.
    """
    post_indices, word_counts = np.unique(bags.rows, return_counts=True)
    tag_ids: dict[Tag, int] = {}
    tags = []
    for post_index in post_indices.tolist():
        post = posts[post_index]
        post_tags: list[Tag] = [(EXPLICIT_TAG_SCOPE, name) for name in extract_tags(post.event)]
        tags.append(
            [tag_ids.setdefault(tag, len(tag_ids)) for tag in post_tags or [get_thread_key(post)]]
        )
    tag_counts = np.array([len(post_tags) for post_tags in tags], np.int64)
    corpus = Corpus.from_lengths(
        word_counts, bags.word_ids, tag_counts, np.fromiter(chain.from_iterable(tags), np.int32)
    )
    return TaggedCorpus(corpus, post_indices, bags.spellings, list(tag_ids))


class GibbsSampler:
    """One Gibbs chain, which works on a copy of the corpus's assignments."""

    def __init__(self, tagged: TaggedCorpus, topic_count: int, seed: int = 0) -> None:
        corpus = tagged.corpus
        self.corpus = corpus._replace(
            word_tags=corpus.word_tags.copy(), word_topics=corpus.word_topics.copy()
        )
        column_count = -(-topic_count // LANES) * LANES  # padded with empty topics
        self._topic_count = topic_count
        self._counts = CountTables.zeros(len(tagged.spellings), len(tagged.tags), column_count)
        self._alphas = np.zeros(column_count, np.float32)
        self._alphas[:topic_count] = _INITIAL_ALPHA_SUM / topic_count
        self._post_indices = np.arange(corpus.post_count)
        self._rng = np.random.default_rng(seed)

    def warm_start(self, word_topic: Floats, alphas: Floats) -> None:
        """Run one sweep under a previous fit's `word_topic` and `alphas`, to keep topic ids."""
        self._alphas[: self._topic_count] = alphas
        rounded_counts = np.rint(word_topic)  # integers subtract without rounding error
        self._add_to_counts(rounded_counts)
        self.run_sweep()
        self._add_to_counts(-rounded_counts)

    def run_sweep(self) -> None:
        """Resample every token once."""
        seed = int(self._rng.integers(1 << 62))
        vocabulary_size = len(self._counts.word_topic)
        resample_posts(
            self.corpus, self._counts, self._alphas, vocabulary_size, self._post_indices, seed
        )

    def run(self, sweep_count: int, optimise_alphas: bool = True) -> FitResult:
        """Run `sweep_count` sweeps and return the mean counts of the sampled states.

        If `optimise_alphas` is true, update α every `_SWEEPS_PER_ALPHA_STEP` sweeps.
        """
        quarter = max(1, sweep_count // 4)
        sampled_sweeps = range(
            sweep_count, sweep_count - quarter, -max(1, quarter // _AVERAGED_STATE_COUNT)
        )
        tables = self._counts.word_topic, self._counts.tag_topic
        sums = [np.zeros((len(table), self._topic_count)) for table in tables]
        for sweep in range(1, sweep_count + 1):
            self.run_sweep()
            if optimise_alphas and sweep % _SWEEPS_PER_ALPHA_STEP == 0:
                self._update_alphas()
            if sweep in sampled_sweeps:
                for total, table in zip(sums, tables, strict=True):
                    total += table[:, : self._topic_count]
        word_topic, tag_topic = (total / len(sampled_sweeps) for total in sums)
        return FitResult(
            word_topic, tag_topic, self._alphas[: self._topic_count].astype(np.float64)
        )

    def assign_post_topics(self) -> Ints:
        """Return each post's topic, by a vote of its tokens weighted by P(topic | word)."""
        corpus, counts = self.corpus, self._counts
        words, topics = corpus.words, corpus.word_topics
        weights = counts.word_topic[words, topics] / counts.word_totals[words]
        flat_indices = corpus.get_token_posts() * self._topic_count + topics
        votes = np.bincount(flat_indices, weights, corpus.post_count * self._topic_count)
        return np.asarray(votes.reshape(-1, self._topic_count).argmax(axis=1))

    def _update_alphas(self) -> None:
        """Apply one step of the fixed-point iteration of Minka (2000) for Dirichlet parameters."""
        alphas, table = self._alphas[: self._topic_count].astype(np.float64), self._counts.tag_topic
        flat_indices = np.flatnonzero(table > 0)
        topics = flat_indices % table.shape[1]
        numerators = digamma(table.ravel()[flat_indices] + alphas[topics]) - digamma(alphas)[topics]
        denominator = np.sum(
            digamma(self._counts.tag_totals + alphas.sum()) - digamma(alphas.sum())
        )
        new_alphas = alphas * np.bincount(topics, numerators, self._topic_count) / denominator
        self._alphas[: self._topic_count] = np.maximum(new_alphas, _MIN_ALPHA)

    def _add_to_counts(self, word_topic: Floats) -> None:
        self._counts.word_topic[:, : self._topic_count] += word_topic
        self._counts.topic_totals[: self._topic_count] += word_topic.sum(axis=0)


_MAX_TAGS = 2000
# A smaller mean count is sampling noise.
_MIN_MEAN_COUNT = 0.1


def fit_topics(
    posts: Sequence[Post], topic_count: int, sweep_count: int, previous_fit: SavedFit | None
) -> SavedFit:
    """Fit `topic_count` topics to `posts` in `sweep_count` Gibbs sweeps.

    If `previous_fit` has the same number of topics, start from it so that topics keep their ids.
    """
    tagged = build_tagged_corpus(posts, build_post_bags([post.event for post in posts]))
    if not tagged.spellings:
        return SavedFit(build_topic_report(posts, [None] * len(posts), {}), [], [], [])
    sampler = GibbsSampler(tagged, topic_count)
    if previous_fit and len(previous_fit.alphas) == topic_count:
        sampler.warm_start(
            build_word_topic_table(previous_fit, tagged.spellings), np.array(previous_fit.alphas)
        )
    fit = sampler.run(sweep_count)
    word_topic = np.where(fit.word_topic >= _MIN_MEAN_COUNT, fit.word_topic, 0)

    post_topics: list[int | None] = [None] * len(posts)
    for post_index, topic in zip(
        tagged.post_indices.tolist(), sampler.assign_post_topics().tolist(), strict=True
    ):
        post_topics[post_index] = topic
    word_echo_rates = compute_recurrence_rates(
        tagged.corpus.word_offsets, tagged.corpus.words, len(tagged.spellings)
    )
    labels = dict(enumerate(label_topics(word_topic, tagged.spellings, word_echo_rates)))
    word_counts = [
        {tagged.spellings[word]: round(float(column[word]), 2) for word in np.flatnonzero(column)}
        for column in word_topic.T
    ]
    report = build_topic_report(posts, post_topics, labels)
    return SavedFit(report, fit.alphas.tolist(), word_counts, _build_fitted_tags(tagged, fit))


def _build_fitted_tags(tagged: TaggedCorpus, fit: FitResult) -> list[FittedTag]:
    """Return the `_MAX_TAGS` most frequent explicit tags, with their distributions under `fit`."""
    post_counts, distributions = np.bincount(tagged.corpus.tags), fit.compute_tag_distributions()
    explicit_tag_ids = [
        tag for tag, (scope, _) in enumerate(tagged.tags) if scope == EXPLICIT_TAG_SCOPE
    ]
    return [
        FittedTag(str(tagged.tags[tag][1]), int(post_counts[tag]), distributions[tag].tolist())
        for tag in sorted(explicit_tag_ids, key=lambda tag: -post_counts[tag])[:_MAX_TAGS]
    ]
