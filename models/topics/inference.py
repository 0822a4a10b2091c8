"""Inference of the topics and tags of new texts from a saved fit."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.text.bag_of_words import build_text_bags
from models.topics.fit import build_word_topic_table, compute_word_distributions
from models.topics.saved_fit import SavedFit

_FOLD_IN_STEPS = 30
# A post has several tags, and a word needs to match only one. Each lift is therefore interpolated
# with 1, by this weight.
_LIFT_SMOOTHING = 0.5
# The words of one text are correlated, so n words count as n ** _LENGTH_EXPONENT observations.
_LENGTH_EXPONENT = 0.6
# The odds multiplier for a tag whose name occurs in the text.
_NAME_MATCH_ODDS = 20.0
_STEM_LENGTH = 5
_TAG_PART_PATTERN = re.compile(r"\w+")


class TopicInferrer:
    """Infers topic and tag distributions under a saved fit."""

    def __init__(self, saved_fit: SavedFit) -> None:
        spellings = sorted({word for counts in saved_fit.word_counts for word in counts})
        self._saved_fit = saved_fit
        self._spellings = spellings
        self._word_ids = {word: word_id for word_id, word in enumerate(spellings)}
        self._word_distributions = compute_word_distributions(
            build_word_topic_table(saved_fit, spellings)
        )

    def encode_texts(self, texts: Sequence[str]) -> Ints:
        """Return the word ids of `texts`, omitting words outside the fit's vocabulary."""
        bags = build_text_bags(texts)
        word_ids = (self._word_ids.get(bags.spellings[word]) for word in bags.word_ids.tolist())
        return np.array([word_id for word_id in word_ids if word_id is not None], np.int64)

    def infer_topics(self, words: Ints) -> Floats:
        """Estimate the topic distribution of the word ids `words` by EM."""
        alphas, likelihoods = np.array(self._saved_fit.alphas), self._word_distributions[words]
        mixture: Floats = alphas / alphas.sum()
        for _ in range(_FOLD_IN_STEPS):
            counts = mixture * (likelihoods.T @ (1 / (likelihoods @ mixture)))
            mixture = (counts + alphas) / (len(words) + alphas.sum())
        return mixture

    def rank_tags(self, words: Ints) -> dict[str, float]:
        """Return each tag's probability given the word ids `words`, in descending order."""
        tags = self._saved_fit.tags
        mixtures, post_counts = (
            np.array([tag.topics for tag in tags]),
            np.array([tag.posts for tag in tags]),
        )
        is_named = match_tag_names(
            (tag.name for tag in tags), (self._spellings[word] for word in words)
        )
        probabilities = compute_tag_probabilities(
            self._word_distributions[words], mixtures, post_counts, is_named
        )
        return {
            tags[index].name: float(probabilities[index])
            for index in np.argsort(-probabilities, kind="stable")
        }


def match_tag_names(tags: Iterable[str], words: Iterable[str]) -> Bools:
    """Return a mask of the `tags` whose names occur in `words`, compared by stem.

    A compound tag such as `red-wine` matches if all its parts do.
    """
    stems = set(map(_stem_word, words))
    return np.array(
        [stems.issuperset(map(_stem_word, _TAG_PART_PATTERN.findall(tag) or [tag])) for tag in tags]
    )


def _stem_word(word: str) -> str:
    return word.rstrip("s")[:_STEM_LENGTH]


def compute_tag_probabilities(
    likelihoods: Floats, tag_distributions: Floats, tag_post_counts: Ints, is_named: Bools
) -> Floats:
    """Return P(tag | words) for each tag, by Bayes' rule.

    `likelihoods` has one row of φ for each word, and `tag_distributions` is θ. `tag_post_counts`
    gives the prior, and `is_named` marks the tags whose names occur in the text.
    """
    prior = tag_post_counts / tag_post_counts.sum()
    tag_likelihoods = likelihoods @ tag_distributions.T
    lifts = tag_likelihoods / (tag_likelihoods @ prior)[:, None]
    log_likelihoods = np.log(_LIFT_SMOOTHING + (1 - _LIFT_SMOOTHING) * lifts).sum(axis=0)
    scores = np.log(prior) + log_likelihoods * max(1, len(likelihoods)) ** (_LENGTH_EXPONENT - 1)
    probabilities = np.exp(scores - scores.max()) * np.where(is_named, _NAME_MATCH_ODDS, 1)
    return np.asarray(probabilities / probabilities.sum())
