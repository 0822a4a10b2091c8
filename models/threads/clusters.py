"""Clustering of threads, with a label and the top participants of each cluster."""

from collections.abc import Iterable, Sequence

import numpy as np

from models.core.results import Post
from models.text.labels import label_topics
from models.threads.factorisation import (
    build_thread_matrices,
    choose_lambda,
    compute_entropy_bits,
    extract_bases,
    factorise_threads,
    select_top_entries,
)
from models.threads.grouping import get_thread_title, group_by_thread
from models.threads.results import (
    Cluster,
    ClusterBasis,
    ClusteredThread,
    ThreadClusters,
    ThreadView,
)

_LEADER_COUNT = 5


def cluster_threads(
    posts: Iterable[Post],
    cluster_count: int,
    view: ThreadView = "joint",
    lambda_: float | None = None,
    previous_bases: Sequence[ClusterBasis] = (),
) -> tuple[ThreadClusters, list[ClusterBasis]]:
    """Group the threads of `posts` into at most `cluster_count` clusters.

    `view` selects the participants, the words or both. `lambda_` weights the words in the joint
    view, and is chosen from the data if None. Return the clusters and their bases. Passing those as
    `previous_bases` to the next call keeps the cluster ids.
    """
    threads = group_by_thread(posts)
    if not threads:
        return ThreadClusters(view, None, [], []), []
    user_matrix, word_matrix, word_echo_rates = build_thread_matrices(list(threads.values()))
    if lambda_ is None:
        lambda_ = choose_lambda(user_matrix)
    factors = factorise_threads(
        user_matrix, word_matrix, cluster_count, view, lambda_, previous_bases
    )
    clustered_threads = [
        ClusteredThread(thread, room, cluster, get_thread_title(thread_posts), len(thread_posts))
        for ((room, thread), thread_posts), cluster in zip(
            threads.items(), factors.clusters.tolist(), strict=True
        )
    ]
    # Rows have unit norm, so without the post count a one-post thread would rank as most typical.
    typicality = factors.strengths * np.log1p([thread.posts for thread in clustered_threads])
    members: list[list[ClusteredThread]] = [[] for _ in factors.users]
    for index in np.argsort(-typicality, kind="stable").tolist():
        members[clustered_threads[index].cluster].append(clustered_threads[index])
    labels = label_topics(factors.words.T, word_matrix.names, word_echo_rates)
    clusters = [
        Cluster(
            id=cluster,
            size=len(members[cluster]),
            words=labels[cluster],
            leaders=list(select_top_entries(weights, user_matrix.names, _LEADER_COUNT)),
            entropy=round(compute_entropy_bits(weights), 3),
            threads=members[cluster],
        )
        for cluster, weights in enumerate(factors.users)
        if members[cluster]
    ]
    result = ThreadClusters(view, lambda_ if view == "joint" else None, clustered_threads, clusters)
    return result, extract_bases(factors, user_matrix, word_matrix)
