"""The purity table of Wu, Cheng and Li (2008), on a forum's three largest rooms."""

import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.logs import read_events
from benchmarks.tables import print_table
from benchmarks.topics.adapters import collect_posts, prepare_batches
from models.core.results import Post
from models.threads.clusters import cluster_threads
from models.threads.grouping import group_by_thread
from models.threads.results import ClusteredThread, ThreadClusters, ThreadView

_ROOM_COUNT = 3
_CLUSTER_COUNTS = (3, 6, 9, 12, 15)
_VIEWS: tuple[ThreadView, ...] = ("joint", "users", "words")


def measure_purity(forum_paths: list[Path]) -> None:
    """Print the purity of thread clusters by room, on a balanced sample of each of FORUM_PATHS."""
    for path in forum_paths:
        posts = _sample_balanced_rooms(collect_posts(prepare_batches(read_events(path))))
        rows = []
        for cluster_count in _CLUSTER_COUNTS:
            clusterings = [cluster_threads(posts, cluster_count, view)[0] for view in _VIEWS]
            purities = [_compute_purity(clustering) for clustering in clusterings]
            joint_purity, *single_view_purities = purities
            threads = clusterings[0].threads
            baseline = _count_majority_room(threads) / len(threads)
            cells = (f"{purity:.3f}" for purity in (*purities, baseline))
            rows.append((cluster_count, *cells, f"{joint_purity - max(single_view_purities):+.3f}"))
        print_table(
            ["k>", "Joint>", "Users>", "Words>", "Largest board>", "Joint − better single>"],
            rows,
            f"{path.name}: {len(threads):,} threads, λ = {clusterings[0].lambda_}",
        )


def _sample_balanced_rooms(posts: Iterable[Post]) -> list[Post]:
    """Return the `posts` of the `_ROOM_COUNT` largest rooms, sampled to equal thread counts."""
    threads_by_room: dict[str, list[list[Post]]] = {}
    for (room, _), thread in group_by_thread(posts).items():
        threads_by_room.setdefault(room, []).append(thread)
    largest_rooms = sorted(threads_by_room.values(), key=len, reverse=True)[:_ROOM_COUNT]
    rng = random.Random(0)
    return [
        post
        for room_threads in largest_rooms
        for thread in rng.sample(room_threads, len(largest_rooms[-1]))
        for post in thread
    ]


def _count_majority_room(threads: Iterable[ClusteredThread]) -> int:
    """Return how many of `threads` are in their most frequent room."""
    return max(Counter(thread.room for thread in threads).values())


def _compute_purity(clustering: ThreadClusters) -> float:
    """Return the fraction of threads in `clustering` that are in their cluster's majority room."""
    majority_count = sum(_count_majority_room(cluster.threads) for cluster in clustering.clusters)
    return majority_count / len(clustering.threads)
