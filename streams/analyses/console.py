"""The analyses that the console shows. The scheduler runs them, so that no request does."""

import sqlite3
from collections.abc import Container

import msgspec

from models.core.results import Post
from models.subgroups.config import SearchConfig
from models.threads.grouping import get_thread_key
from models.threads.results import Cluster, ClusterBasis
from streams.analyses.analysis import Analysis
from streams.analyses.interests import INTERESTS
from streams.analyses.maps import TopicMap, build_tag_map, build_thread_map
from streams.analyses.prediction import FORECASTS
from streams.analyses.settings import AnalysisConfig
from streams.analyses.subgroups import SubgroupReport
from streams.analyses.threads import DEFAULT_CLUSTER_COUNT
from streams.analyses.topics import DEFAULT_FIT_POST_COUNT, report_live_topics
from streams.core.errors import Hint, UserError
from streams.store.analyses import load_analysis
from streams.store.posts import list_latest_posts
lazy from models.threads.clusters import cluster_threads
lazy from streams.analyses.accounts import describe_accounts

_THREADS_PER_CLUSTER = 4


class ThreadStart(msgspec.Struct):
    """A thread's first post, which links point to: the store has no index by thread."""

    id: str
    conversation: str


# Keyed by room, then by thread.
type ThreadStarts = dict[str, dict[str, ThreadStart]]


class TopicMaps(msgspec.Struct):
    tags: TopicMap
    threads: TopicMap
    openings: ThreadStarts


class RecentClusters(msgspec.Struct):
    clusters: list[Cluster]
    openings: ThreadStarts
    bases: list[ClusterBasis]


class SpammerReport(msgspec.Struct):
    """The description of spam accounts, or else the error message in `why_not`."""

    description: SubgroupReport | None
    why_not: str | None = None
    needs_verdicts: bool = False


def _compute_trends(db: sqlite3.Connection, community: str, _: AnalysisConfig) -> object:
    return report_live_topics(db, community)


def _compute_maps(db: sqlite3.Connection, community: str, _: AnalysisConfig) -> TopicMaps:
    tags, threads = build_tag_map(db, community), build_thread_map(db, community)
    thread_keys = {(point.room, point.thread) for point in threads.points}
    posts = list_latest_posts(db, community, DEFAULT_FIT_POST_COUNT)
    return TopicMaps(tags, threads, _find_thread_starts(posts, thread_keys))


def _compute_clusters(db: sqlite3.Connection, community: str, _: AnalysisConfig) -> RecentClusters:
    """Cluster the threads of the latest posts only, since clustering holds them in memory."""
    stored = load_analysis(db, community, CLUSTERS.name, RecentClusters)
    previous_bases = stored[0].bases if stored else []
    posts = list_latest_posts(db, community, DEFAULT_FIT_POST_COUNT)
    result, bases = cluster_threads(posts, DEFAULT_CLUSTER_COUNT, "joint", None, previous_bases)
    for cluster in result.clusters:
        del cluster.threads[_THREADS_PER_CLUSTER:]
    clusters = sorted(result.clusters, key=lambda cluster: -cluster.size)
    thread_keys = {
        (thread.room, thread.thread) for cluster in clusters for thread in cluster.threads
    }
    return RecentClusters(clusters, _find_thread_starts(posts, thread_keys), bases)


def _find_thread_starts(posts: list[Post], thread_keys: Container[object]) -> ThreadStarts:
    """Return the first of `posts` in each thread whose `(room, thread)` is in `thread_keys`."""
    starts: ThreadStarts = {}
    for post in posts:
        room, thread = get_thread_key(post)
        if (room, thread) in thread_keys:
            starts.setdefault(room, {}).setdefault(thread, ThreadStart(post.id, post.conversation))
    return starts


def _describe_spammers(
    db: sqlite3.Connection, community: str, settings: AnalysisConfig
) -> SpammerReport:
    try:
        return SpammerReport(
            describe_accounts(db, community, settings.probation, "spam", SearchConfig())
        )
    except UserError as error:
        return SpammerReport(None, str(error), error.hint is Hint.RECORD_VERDICTS)


TRENDS = Analysis("topic trends", _compute_trends)
MAPS = Analysis("maps", _compute_maps)
CLUSTERS = Analysis("recent thread clusters", _compute_clusters)
SPAMMERS = Analysis("spammers", _describe_spammers)

# In order of increasing run time.
CONSOLE_ANALYSES = (TRENDS, INTERESTS, SPAMMERS, CLUSTERS, FORECASTS, MAPS)
