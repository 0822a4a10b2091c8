"""Thread clustering. Each fit is warm-started from the stored result of the same query."""

import shlex
import sqlite3
from functools import partial
from typing import NamedTuple

import msgspec

from models.threads.results import ClusterBasis, ThreadClusters, ThreadView
from streams.analyses.analysis import Analysis
from streams.analyses.settings import AnalysisConfig
from streams.store.analyses import load_analysis
from streams.store.posts import iter_posts
lazy from models.threads.clusters import cluster_threads

DEFAULT_CLUSTER_COUNT = 10


class ThreadQuery(NamedTuple):
    clusters: int = DEFAULT_CLUSTER_COUNT
    view: ThreadView = "joint"
    # The weight of words in the joint view. None estimates it from the data.
    lambda_: float | None = None
    # An empty tuple selects all rooms.
    rooms: tuple[str, ...] = ()

    @property
    def analysis_name(self) -> str:
        """The stored name of the result, which has the form of a command line."""
        arguments = ["threads", "--clusters", str(self.clusters), "--view", self.view]
        if self.lambda_ is not None:
            arguments += "--lambda", str(self.lambda_)
        for room in self.rooms:
            arguments += "--room", room
        return shlex.join(arguments)


class _StoredClusters(msgspec.Struct):
    result: ThreadClusters
    bases: list[ClusterBasis]


def load_or_refresh_clusters(
    db: sqlite3.Connection, community: str, settings: AnalysisConfig, query: ThreadQuery
) -> ThreadClusters:
    """Return the stored result of `query` if it is current, or else compute and store one."""
    stored, _ = Analysis(
        query.analysis_name, partial(_compute_clusters, query)
    ).load_or_refresh_result(db, community, settings, _StoredClusters)
    return stored.result


def _compute_clusters(
    query: ThreadQuery, db: sqlite3.Connection, community: str, _: AnalysisConfig
) -> _StoredClusters:
    stored = load_analysis(db, community, query.analysis_name, _StoredClusters)
    previous_bases = stored[0].bases if stored else []
    posts = iter_posts(db, community, query.rooms)
    return _StoredClusters(
        *cluster_threads(posts, query.clusters, query.view, query.lambda_, previous_bases)
    )
