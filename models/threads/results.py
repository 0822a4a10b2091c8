"""Result types of thread clustering."""

from typing import Literal

import msgspec

ThreadView = Literal["joint", "users", "words"]


class ClusterBasis(msgspec.Struct):
    """The largest entries of a cluster's rows of H and G, which initialise the next fit."""

    users: dict[str, float]
    words: dict[str, float]


class ClusteredThread(msgspec.Struct):
    """A thread with its cluster id and post count."""

    thread: str
    room: str
    cluster: int
    title: str
    posts: int


class Cluster(msgspec.Struct):
    """A cluster of threads, with its label words and highest-weighted participants."""

    id: int
    size: int
    words: list[str]
    leaders: list[str]
    # The entropy of the participants' weights, in bits. A high value marks a miscellaneous cluster.
    entropy: float
    # In descending order of typicality.
    threads: list[ClusteredThread]


class ThreadClusters(msgspec.Struct):
    """The result of one clustering, listed by thread and by cluster."""

    view: ThreadView
    # The weight of the word matrix. None unless `view` is "joint".
    lambda_: float | None = msgspec.field(name="lambda")
    threads: list[ClusteredThread]
    clusters: list[Cluster]
