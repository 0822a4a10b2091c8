"""NPMI coherence of each topic's top words, from their co-occurrence in posts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.logs import read_events
from benchmarks.tables import print_table
from benchmarks.topics.adapters import (
    TOPIC_COUNT,
    build_document_term_matrix,
    collect_posts,
    make_scikit_learn_lda,
    make_tomotopy_lda,
    prepare_batches,
    run_online_model,
)
from models.core.arrays import Floats
from models.core.events import Event
from models.text.bag_of_words import build_post_bags, build_text_bags, iter_titled_texts
from models.text.labels import compute_recurrence_rates, label_topics
from models.topics.corpus import Corpus
from models.topics.fit import GibbsSampler, TaggedCorpus, build_tagged_corpus

_TOP_WORD_COUNT = 10
_MIN_NPMI = -1.0


def measure_coherence(
    forum_path: Path,
    sweep_count: Annotated[int, typer.Option("--sweeps")] = 2000,
    seed_count: Annotated[int, typer.Option("--seeds")] = 1,
) -> None:
    """Compare batch and online coherence on FORUM_PATH with tomotopy's and scikit-learn's LDA."""
    batches = prepare_batches(read_events(forum_path))
    online_model = run_online_model(batches)
    posts = collect_posts(batches)
    events = [post.event for post in posts]
    tagged = build_tagged_corpus(posts, build_post_bags(events))
    corpus, spellings = tagged.corpus, tagged.spellings
    recurrence_rates = compute_recurrence_rates(corpus.word_offsets, corpus.words, len(spellings))
    scorer = _CoherenceScorer(events)

    def format_scores(fit_model: Callable[[int], Floats]) -> list[str]:
        """Return the mean NPMI of the most probable words, and that of hubbub's topic labels.

        `fit_model` maps a seed to a (words, topics) count table.
        """
        tables = [fit_model(seed) for seed in range(seed_count)]
        top_word_scores = [scorer.score_topics(_rank_words(table, spellings)) for table in tables]
        label_scores = [
            scorer.score_topics(label_topics(table, spellings, recurrence_rates))
            for table in tables
        ]
        return [f"{np.mean(scores):.3f}" for scores in (top_word_scores, label_scores)]

    (view,) = online_model.get_community_views()
    online_score = scorer.score_topics(topic.words for topic in view.topics)
    rows = [
        ("hubbub, batch", *format_scores(lambda seed: _fit_hubbub(tagged, sweep_count, seed))),
        ("tomotopy LDA", *format_scores(lambda seed: _fit_tomotopy(tagged, sweep_count, seed))),
        ("hubbub, online", "", f"{online_score:.3f}"),
        ("scikit-learn online LDA", *format_scores(lambda seed: _fit_scikit_learn(corpus, seed))),
    ]
    print_table(["Model", "Likeliest words>", "Labels>"], rows, f"{forum_path.name}: NPMI")


def _rank_words(word_topic: Floats, spellings: Sequence[str]) -> list[list[str]]:
    """Return the `_TOP_WORD_COUNT` most probable words of each column of `word_topic`."""
    return [
        [spellings[word_id] for word_id in np.argsort(-column)[:_TOP_WORD_COUNT]]
        for column in word_topic.T
    ]


def _fit_hubbub(tagged: TaggedCorpus, sweep_count: int, seed: int) -> Floats:
    """Return the (words, topics) counts of hubbub's batch sampler on `tagged`."""
    return GibbsSampler(tagged, TOPIC_COUNT, seed).run(sweep_count).word_topic


def _fit_tomotopy(tagged: TaggedCorpus, sweep_count: int, seed: int) -> Floats:
    """Return the (words, topics) counts of tomotopy's LDA on `tagged`."""
    model = make_tomotopy_lda(tagged.corpus, seed)
    model.train(sweep_count, workers=1)
    distributions = np.array([model.get_topic_word_dist(topic) for topic in range(TOPIC_COUNT)]).T
    word_ids = [int(word) for word in model.used_vocabs]
    word_topic = np.zeros((len(tagged.spellings), TOPIC_COUNT))
    word_topic[word_ids] = distributions * model.get_count_by_topics()
    return word_topic


def _fit_scikit_learn(corpus: Corpus, seed: int) -> Floats:
    """Return the (words, topics) pseudo-counts of scikit-learn's online LDA on `corpus`."""
    model = make_scikit_learn_lda(corpus.post_count, seed)
    word_topic: Floats = model.fit(build_document_term_matrix(corpus)).components_.T
    return word_topic


class _CoherenceScorer:
    """Computes normalised pointwise mutual information (NPMI) from an inverted index of posts."""

    def __init__(self, events: Sequence[Event]) -> None:
        bags = build_text_bags(list(iter_titled_texts(events)))
        self._post_count = len(events)
        self._rows_by_word: dict[str, set[int]] = {word: set() for word in bags.spellings}
        for row, word_id in zip(bags.rows.tolist(), bags.word_ids.tolist(), strict=True):
            self._rows_by_word[bags.spellings[word_id]].add(row)

    def score_topics(self, topic_words: Iterable[Sequence[str]]) -> float:
        """Return the mean over `topic_words` of each topic's mean pairwise NPMI.

        A topic with a single word has no pair, and scores `_MIN_NPMI`.
        """
        pair_scores = (
            [self._compute_npmi(*pair) for pair in combinations(words, 2)] for words in topic_words
        )
        return float(np.mean([np.mean(scores or [_MIN_NPMI]) for scores in pair_scores]))

    def _compute_npmi(self, first_word: str, second_word: str) -> float:
        """Return the NPMI of `first_word` and `second_word`, from -1 to 1."""
        first_rows = self._rows_by_word.get(first_word, set())
        second_rows = self._rows_by_word.get(second_word, set())
        joint_probability = len(first_rows & second_rows) / self._post_count
        if not joint_probability:
            return _MIN_NPMI
        pmi = np.log(joint_probability * self._post_count**2 / (len(first_rows) * len(second_rows)))
        return float(pmi / -np.log(joint_probability))
