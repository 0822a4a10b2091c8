"""Tests of the topic model's presentation: tags, labels, reports and projections."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import entropy

from models.text.labels import build_label, compute_recurrence_rates
from models.topics.projection import compute_symmetrised_kl, project_to_plane
from models.topics.reports import build_topic_report
from models.topics.tags import extract_tags
from tests.support.events import make_event
from tests.support.subject_events import events_to_posts


@pytest.mark.parametrize(
    ("tags", "text", "expected"),
    [
        (("Tea and Cake", "pots/pans & c#", "tea"), None, ("tea", "cake", "pots", "pans", "c#")),
        (("brandy",), "#Oolong, (#green-tea) #红茶，好", ("brandy", "oolong", "green-tea", "红茶")),
        ((), "#include <tea>\n#define POT #ff00aa #12 https://tea.example/#top a#b", ()),
    ],
)
def test_extract_tags_normalises_tags_and_hashtags(tags, text, expected):
    assert extract_tags(make_event(0, text=text, tags=tags)) == expected


def test_topic_label_keeps_one_inflection_of_each_word():
    words = "query", "queries", "cup", "cups", "compile", "compiler", "compass"
    assert build_label((word, 1) for word in words) == ["query", "cup", "compile", "compass"]


def test_word_recurrence_rate_is_higher_for_bursty_word():
    words = np.full(1000, 2, np.int32)
    words[::50], words[501:521] = 0, 1
    uniform_rate, bursty_rate, _ = compute_recurrence_rates(np.arange(1001), words, 3)
    assert bursty_rate > 10 * uniform_rate


def test_build_topic_report_classifies_trends():
    topics = [1, 2, 2, 2, 2, 2, 4, 4, 4, 4] * 10 + [1, 1, 1, 1, 3, 3, 3, 4, 4, 4] * 2
    texts = ["hm"] * 119 + ["about oolong"]
    events = [make_event(index, text=text, tags=("tea",)) for index, text in enumerate(texts)]
    report = build_topic_report(
        events_to_posts(events), topics, {topic_id: ["oolong"] for topic_id in range(1, 5)}
    )
    summaries_by_id = {topic.id: topic for topic in report.topics}
    directions = {topic_id: topic.direction for topic_id, topic in summaries_by_id.items()}
    assert directions == {1: "rising", 2: "fading", 3: "new", 4: "steady"}
    assert [example.text for example in summaries_by_id[4].examples] == ["about oolong", "hm"]
    assert report.tags[0].topics == {2: 0.417, 4: 0.383, 1: 0.15, 3: 0.05}


def test_compute_symmetrised_kl_matches_scipy():
    p, q = distributions = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
    assert compute_symmetrised_kl(distributions)[0, 1] == pytest.approx(
        (entropy(p, q) + entropy(q, p)) / 2
    )


@pytest.mark.filterwarnings("error")
def test_project_to_plane_separates_disconnected_clusters():
    sample_dirichlet = np.random.default_rng(0).dirichlet
    points = project_to_plane(
        np.vstack([sample_dirichlet([900, 9, 9], 25), sample_dirichlet([9, 9, 900], 25)])
    )
    assert cdist(points[:25], points[25:]).min() > cdist(points[:25], points[:25]).max()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("point_count", [0, 1, 2, 3, 4])
def test_project_to_plane_handles_few_or_identical_points(point_count):
    points = project_to_plane(np.random.default_rng(0).dirichlet([1, 1, 1], point_count))
    assert points.shape == (point_count, 2)
    assert len(np.unique(points, axis=0)) == point_count
    assert not project_to_plane(np.full((point_count, 4), 0.25)).any()
