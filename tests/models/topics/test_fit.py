from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln

from models.kernels.intrinsics import LANES
from models.topics.corpus import Corpus, CountTables
from models.topics.fit import fit_topics
from models.topics.inference import TopicInferrer, match_tag_names
from models.topics.sampler import BETA, resample_posts
from tests.support.events import make_event
from tests.support.subject_events import events_to_posts, find_subject, make_subject_events

THREE_SUBJECTS = ["tea", "bikes", "stars"]


def test_resample_posts_samples_exact_posterior():
    words, tag_choices, alphas = [0, 1, 0], [(0, 1), (0, 1), (1,)], np.float32([0.7, 0.2])
    padded_alphas = np.pad(alphas, (0, LANES - 2))
    corpus = Corpus.from_lengths(
        np.array([2, 1]), np.array(words), np.array([2, 1]), np.array([0, 1, 1])
    )

    def compute_log_joint(tags, topics):
        word_topic, tag_topic = np.full((2, 2), float(BETA)), np.tile(alphas, (2, 1))
        np.add.at(word_topic, (words, topics), 1)
        np.add.at(tag_topic, (tags, topics), 1)
        return sum(
            gammaln(table).sum() - gammaln(table.sum(1)).sum()
            for table in (word_topic.T, tag_topic)
        )

    states = list(product(product(*tag_choices), product((0, 1), repeat=3)))
    posterior = np.exp([compute_log_joint(*state) for state in states])
    counts, state_counts, posts = CountTables.zeros(2, 2, LANES), Counter(), np.tile([0, 1], 20)
    for seed in range(20_000):
        resample_posts(corpus, counts, padded_alphas, 2, posts, seed)
        state_counts[tuple(corpus.word_tags.tolist()), tuple(corpus.word_topics.tolist())] += 1
    frequencies = [state_counts[state] / state_counts.total() for state in states]
    assert frequencies == pytest.approx(posterior / posterior.sum(), abs=0.015)


@pytest.fixture(scope="module")
def fit():
    return fit_topics(
        events_to_posts(make_subject_events(THREE_SUBJECTS, 60, tagged=True)), 3, 200, None
    )


def get_subjects_by_topic_id(fit):
    return {topic.id: find_subject(topic.words) for topic in fit.report.topics}


def test_fit_topics_recovers_topic_of_each_tag(fit):
    subjects = get_subjects_by_topic_id(fit)
    assert {tag.name: subjects[np.argmax(tag.topics)] for tag in fit.tags} == {
        name: name for name in THREE_SUBJECTS
    }
    assert [topic.posts for topic in fit.report.topics] == [120] * 3


def test_fit_topics_keeps_ids_of_previous_fit(fit):
    for subjects in (THREE_SUBJECTS[::-1], THREE_SUBJECTS[1:] + THREE_SUBJECTS[:1]):
        second_fit = fit_topics(
            events_to_posts(make_subject_events(subjects, 90, first_id=500)), 3, 50, fit
        )
        assert get_subjects_by_topic_id(second_fit) == get_subjects_by_topic_id(fit)


def test_topic_inferrer_infers_tags_and_topics_of_new_text(fit):
    inferrer = TopicInferrer(fit)
    words = inferrer.encode_texts(["Which saddle and helmet should I buy?"])
    assert next(iter(inferrer.rank_tags(words))) == "bikes"
    assert get_subjects_by_topic_id(fit)[inferrer.infer_topics(words).argmax()] == "bikes"


@pytest.mark.parametrize("events", [[], [make_event(0, text="yes")]])
def test_fit_topics_returns_no_topics_for_empty_vocabulary(events):
    assert fit_topics(events_to_posts(events), 5, 10, None).report.topics == []


def test_match_tag_names_requires_every_part_of_tag():
    is_named = match_tag_names(
        ["red-wine", "white-wine", "cellaring", "++"], ["wines", "red", "cellar"]
    )
    assert is_named.tolist() == [True, False, True, False]
