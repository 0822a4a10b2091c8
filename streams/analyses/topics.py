"""Reports on the online topic model, batch topic fits, and tag suggestions from those fits."""

import logging
import sqlite3
from collections.abc import Sequence

import msgspec

from models.topics.reports import TopicReport, build_topic_report
from models.topics.saved_fit import SavedFit
from models.topics.views import Topics
from streams.analyses.topic_names import TopicNames
from streams.core.errors import Hint, NotFoundError, UserError
from streams.store.analyses import compute_revision, load_analysis, save_analysis
from streams.store.posts import list_latest_posts, list_thread_posts
from streams.store.rooms import count_posts
from streams.store.views import list_views
lazy from models.text.bag_of_words import iter_titled_texts
lazy from models.topics.fit import fit_topics
lazy from models.topics.inference import TopicInferrer

log = logging.getLogger(__name__)

# The post limits of a batch fit, and of a report on the live topics, which must be fast.
DEFAULT_FIT_POST_COUNT, DEFAULT_REPORT_POST_COUNT = 100_000, 15_000
# As in Tsai (2011).
DEFAULT_TOPIC_COUNT = 50
DEFAULT_SWEEP_COUNT = 2000

_FIT_ANALYSIS_NAME = "topic-fit"
# The sweep count of an implicit fit, which a map or a tag suggestion triggers.
_QUICK_SWEEPS = 200
_REFIT_GROWTH_FACTOR = 1.1
_MAX_SUGGESTIONS = 5


class _StoredFit(msgspec.Struct):
    fit: SavedFit
    # The community's post count at the time of the fit, including posts beyond its limit.
    community_posts: int


class TagSuggestion(msgspec.Struct):
    tag: str
    probability: float


def report_live_topics(
    db: sqlite3.Connection,
    community: str,
    max_posts: int = DEFAULT_REPORT_POST_COUNT,
    room: str | None = None,
    *,
    with_examples: bool = True,
) -> TopicReport:
    """Report the live topics, from the assignments stored with the latest `max_posts` posts."""
    current_topics = [topic for view in list_views(db, Topics, community) for topic in view.topics]
    labels, names = {topic.id: topic.words for topic in current_topics}, TopicNames(current_topics)
    posts = list_latest_posts(db, community, max_posts, room)
    topic_ids = [
        None if post.topic is None else names.resolve_merged_id(post.topic) for post in posts
    ]
    return build_topic_report(posts, topic_ids, labels, with_examples=with_examples)


def refit_topics(
    db: sqlite3.Connection,
    community: str,
    topic_count: int = DEFAULT_TOPIC_COUNT,
    sweep_count: int = DEFAULT_SWEEP_COUNT,
    max_posts: int = DEFAULT_FIT_POST_COUNT,
) -> SavedFit:
    """Fit topics to the latest `max_posts` posts, and replace the stored fit.

    The stored fit, if there is one, initialises the new one.
    """
    revision, community_posts = compute_revision(db, community), count_posts(db, community)
    stored = load_analysis(db, community, _FIT_ANALYSIS_NAME, _StoredFit)
    posts = list_latest_posts(db, community, max_posts)
    log.info("Fitting %d topics, in %d sweeps over the stored posts.", topic_count, sweep_count)
    fit = fit_topics(posts, topic_count, sweep_count, stored[0].fit if stored else None)
    save_analysis(db, community, _FIT_ANALYSIS_NAME, _StoredFit(fit, community_posts), revision)
    return fit


def load_or_refresh_fit(db: sqlite3.Connection, community: str) -> SavedFit:
    """Return the stored fit, or refit with `_QUICK_SWEEPS` if it is missing or outdated.

    It is outdated once the post count has grown by more than `_REFIT_GROWTH_FACTOR`.
    """
    topic_count = DEFAULT_TOPIC_COUNT
    if stored := load_analysis(db, community, _FIT_ANALYSIS_NAME, _StoredFit):
        fit, fitted_post_count = stored[0].fit, stored[0].community_posts
        if count_posts(db, community) <= _REFIT_GROWTH_FACTOR * fitted_post_count:
            return fit
        topic_count = len(fit.alphas) or topic_count
    return refit_topics(db, community, topic_count, _QUICK_SWEEPS)


def suggest_tags(
    db: sqlite3.Connection, community: str, texts: Sequence[str]
) -> list[TagSuggestion]:
    """Return the most probable tags for `texts`, which count as one document."""
    fit = load_or_refresh_fit(db, community)
    if not fit.tags:
        raise UserError(f"No post in {community} has tags or hashtags, so none can be suggested.")
    inferrer = TopicInferrer(fit)
    word_ids = inferrer.encode_texts(texts)
    if not len(word_ids):
        return []
    top_tags = list(inferrer.rank_tags(word_ids).items())[:_MAX_SUGGESTIONS]
    return [TagSuggestion(tag, round(probability, 4)) for tag, probability in top_tags]


def load_thread_texts(
    db: sqlite3.Connection, community: str, item_id: str, room: str | None
) -> list[str]:
    """Return the texts of the thread or conversation `item_id`, or else of that post."""
    posts = list_thread_posts(db, community, item_id, room)
    if not posts:
        raise NotFoundError(f"There is no thread or post {item_id} in {room or community}.")
    if len({post.room for post in posts}) > 1:
        raise UserError(f"Several rooms have a {item_id}, such as {posts[0].room}.", Hint.ROOM)
    return list(iter_titled_texts([post.event for post in posts]))
