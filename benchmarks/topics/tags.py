"""Held-out perplexity and tag recall, with gensim's author-topic model as a baseline."""

import random
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
lazy from gensim.models import AuthorTopicModel

from benchmarks.logs import read_events
from benchmarks.tables import print_table
from benchmarks.topics.adapters import (
    TOPIC_COUNT,
    collect_posts,
    prepare_batches,
    split_into_documents,
)
from models.core.arrays import Bools, Floats, Ints
from models.core.results import Post
from models.text.bag_of_words import build_post_bags, build_text_bags, iter_titled_texts
from models.threads.grouping import group_by_thread
from models.topics.fit import (
    GibbsSampler,
    TaggedCorpus,
    build_tagged_corpus,
    compute_word_distributions,
)
from models.topics.inference import compute_tag_probabilities, match_tag_names
from models.topics.tags import EXPLICIT_TAG_SCOPE, extract_tags

_FOLD_COUNT = 5
_TOP_K = 5
_GENSIM_PASS_COUNT = 20


class _HeldOutPost(NamedTuple):
    """A test post, encoded with the ids of the training corpus."""

    word_ids: list[int]
    tag_ids: list[int]
    tag_count: int  # including the tags that have no id


class _TagTopicFit(NamedTuple):
    """The parameters of a fitted tag-topic model."""

    word_distributions: Floats  # φ, of shape (words, topics)
    tag_distributions: Floats  # θ, of shape (tags, topics)


def measure_tag_prediction(
    forum_path: Path, fold: int = 0, sweep_count: Annotated[int, typer.Option("--sweeps")] = 2000
) -> None:
    """Train on four fifths of the tagged threads in FORUM_PATH, and evaluate on the rest."""
    posts = collect_posts(prepare_batches(read_events(forum_path)))
    training_posts, test_posts = _split_by_thread(
        [post for post in posts if extract_tags(post.event)], fold
    )
    tagged = build_tagged_corpus(
        training_posts, build_post_bags([post.event for post in training_posts])
    )
    test_set = _encode_test_posts(test_posts, tagged)
    tag_post_counts = np.bincount(tagged.corpus.tags)

    word_frequencies = np.bincount(tagged.corpus.words) / len(tagged.corpus.words)
    fits = {
        "hubbub": _fit_hubbub(tagged, sweep_count, optimise_alphas=True),
        "hubbub, α fixed at 50/T": _fit_hubbub(tagged, sweep_count, optimise_alphas=False),
        "gensim AuthorTopicModel": _fit_gensim(tagged),
        "gensim, α and η learned": _fit_gensim(tagged, alpha="auto", eta="auto"),
        "Word and tag frequencies alone": _TagTopicFit(
            word_frequencies[:, None], np.ones((len(tag_post_counts), 1))
        ),
    }
    tag_names = [str(name) for _, name in tagged.tags]
    name_matches = np.array(
        [
            match_tag_names(tag_names, (tagged.spellings[word_id] for word_id in post.word_ids))
            for post in test_set
        ]
    )
    rows = (
        (
            model_name,
            f"{_compute_perplexity(fit, test_set):.0f}",
            f"{_compute_recall(fit, test_set, tag_post_counts, np.zeros_like(name_matches)):.3f}",
            f"{_compute_recall(fit, test_set, tag_post_counts, name_matches):.3f}",
        )
        for model_name, fit in fits.items()
    )
    print_table(
        ["Model", "Perplexity>", f"Tag recall@{_TOP_K}>", "Favouring named tags>"],
        rows,
        f"{forum_path.name}: {len(test_set):,} held-out posts",
    )


def _split_by_thread(posts: Sequence[Post], fold: int) -> tuple[list[Post], list[Post]]:
    """Shuffle the threads of `posts`, and return the training and the test posts of `fold`."""
    threads = list(group_by_thread(posts).values())
    random.Random(0).shuffle(threads)
    training_posts = [
        post
        for index, thread in enumerate(threads)
        if index % _FOLD_COUNT != fold
        for post in thread
    ]
    return training_posts, [post for thread in threads[fold::_FOLD_COUNT] for post in thread]


def _encode_test_posts(posts: Sequence[Post], tagged: TaggedCorpus) -> list[_HeldOutPost]:
    """Encode `posts` with the ids of `tagged`, omitting each post that has no known word."""
    ids_by_word = {word: word_id for word_id, word in enumerate(tagged.spellings)}
    ids_by_tag = {tag: tag_id for tag_id, tag in enumerate(tagged.tags)}
    bags = build_text_bags(list(iter_titled_texts([post.event for post in posts])))
    offsets = bags.rows.searchsorted(np.arange(len(posts) + 1))
    test_set = []
    for post, (start, end) in zip(posts, pairwise(offsets), strict=True):
        words = (bags.spellings[word_id] for word_id in bags.word_ids[start:end])
        if word_ids := [ids_by_word[word] for word in words if word in ids_by_word]:
            tags = [(EXPLICIT_TAG_SCOPE, name) for name in extract_tags(post.event)]
            tag_ids = [ids_by_tag[tag] for tag in tags if tag in ids_by_tag]
            test_set.append(_HeldOutPost(word_ids, tag_ids, len(tags)))
    return test_set


def _fit_hubbub(tagged: TaggedCorpus, sweep_count: int, optimise_alphas: bool) -> _TagTopicFit:
    """Run hubbub's batch sampler on `tagged` for `sweep_count` sweeps."""
    fit = GibbsSampler(tagged, TOPIC_COUNT).run(sweep_count, optimise_alphas)
    return _TagTopicFit(compute_word_distributions(fit.word_topic), fit.compute_tag_distributions())


def _fit_gensim(tagged: TaggedCorpus, **priors: str) -> _TagTopicFit:
    """Fit gensim's author-topic model to `tagged` with `priors`, using tags as the authors."""
    corpus = tagged.corpus
    model = AuthorTopicModel(
        [[(word_id, 1) for word_id in word_ids] for word_ids in split_into_documents(corpus)],
        num_topics=TOPIC_COUNT,
        id2word=dict(enumerate(tagged.spellings)),
        doc2author={
            post_index: [str(tag_id) for tag_id in corpus.tags[start:end]]
            for post_index, (start, end) in enumerate(pairwise(corpus.tag_offsets))
        },
        passes=_GENSIM_PASS_COUNT,
        eval_every=0,
        random_state=0,
        **priors,
    )
    gamma = model.state.gamma[[model.author2id[str(tag_id)] for tag_id in range(len(tagged.tags))]]
    return _TagTopicFit(model.get_topics().T, gamma / gamma.sum(axis=1, keepdims=True))


def _compute_perplexity(fit: _TagTopicFit, test_set: Sequence[_HeldOutPost]) -> float:
    """Return the perplexity of `test_set` under `fit`, given only each post's tags.

    This is equation 2 of Tsai (2011).
    """
    word_probabilities = [
        fit.word_distributions[post.word_ids] @ fit.tag_distributions[post.tag_ids].mean(axis=0)
        for post in test_set
        if post.tag_ids
    ]
    return float(np.exp(-np.log(np.concatenate(word_probabilities)).mean()))


def _compute_recall(
    fit: _TagTopicFit, test_set: Sequence[_HeldOutPost], tag_post_counts: Ints, name_matches: Bools
) -> float:
    """Return the mean recall of the `_TOP_K` tags that `fit` predicts for each post in `test_set`.

    `name_matches` is a (posts, tags) mask of the tags to boost because the post contains their
    name. A tag that is absent from the training set counts as a false negative.
    """
    recalls = []
    for post, is_named in zip(test_set, name_matches, strict=True):
        probabilities = compute_tag_probabilities(
            fit.word_distributions[post.word_ids], fit.tag_distributions, tag_post_counts, is_named
        )
        predicted_tag_ids = np.argsort(-probabilities)[:_TOP_K]
        recalls.append(np.isin(post.tag_ids, predicted_tag_ids).sum() / post.tag_count)
    return float(np.mean(recalls))
