"""Joint factorisation of threads by participants and by words (Wu, Cheng and Li 2008).

With the tf-idf matrices X (threads × participants) and F (threads × words), it minimises

    ‖X − WH‖² + λ‖F − WG‖²

over non-negative W, H and G, which is ordinary NMF of [X, √λ·F]. A thread's cluster is the argmax
of its row of W, after each row of [H, √λ·G] is scaled to unit norm.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from models.core.arrays import Floats, Ints
from models.core.results import Post
from models.text.bag_of_words import build_post_bags
from models.text.labels import compute_recurrence_rates
from models.threads.results import ClusterBasis, ThreadView

# A user or word that occurs in only one thread cannot link it to another.
_MIN_THREAD_FREQUENCY = 2

_MAX_BASIS_ENTRIES = 300
_MAX_ITERATIONS = 200
_TOLERANCE = 1e-3
_EPSILON = 1e-9

# λ is 1 when users who are in several threads account for this fraction of X's squared norm.
_UNIT_LAMBDA_FRACTION = 0.7
# λ changes by a factor of 10 when that fraction changes by this much.
_FRACTION_PER_DECADE = 0.14
_LAMBDA_RANGE = 0.1, 20.0


class ThreadMatrix(NamedTuple):
    """A sparse matrix with one row for each thread, and a name for each column."""

    values: sparse.csr_array
    names: list[str]


def build_thread_matrices(
    threads: Sequence[Sequence[Post]],
) -> tuple[ThreadMatrix, ThreadMatrix, Floats]:
    """Return the tf-idf matrices of the users and words of `threads`, and each word's echo rate."""
    events = [post.event for thread in threads for post in thread]
    rows = np.repeat(np.arange(len(threads)), [len(thread) for thread in threads])
    user_ids: dict[str, int] = {}
    users = np.array([user_ids.setdefault(event.user, len(user_ids)) for event in events])
    bags = build_post_bags(events)
    word_matrix = _build_tfidf_matrix(rows[bags.rows], bags.word_ids, len(threads), bags.spellings)
    word_offsets = bags.rows.searchsorted(np.arange(len(events) + 1))
    rates = compute_recurrence_rates(
        word_offsets, bags.word_ids.astype(np.int32), len(bags.spellings)
    )
    rates_by_word = dict(zip(bags.spellings, rates.tolist(), strict=True))
    user_matrix = _build_tfidf_matrix(rows, users, len(threads), list(user_ids))
    return user_matrix, word_matrix, np.array([rates_by_word[word] for word in word_matrix.names])


def _build_tfidf_matrix(
    rows: Ints, columns: Ints, thread_count: int, names: list[str]
) -> ThreadMatrix:
    """Return the tf-idf matrix of the occurrences (`rows`, `columns`), with column `names`.

    Rows are normalised before single-thread columns are dropped, so a row's remaining norm measures
    how much it shares with other threads.
    """
    values = sparse.csr_array(
        (np.ones(len(rows)), (rows, columns)), shape=(thread_count, len(names))
    )
    thread_frequencies = np.bincount(values.indices, minlength=len(names))
    idf = 1 + np.log((1 + thread_count) / (1 + thread_frequencies))
    values.data = (1 + np.log(values.data)) * idf[values.indices]
    norms = np.sqrt(values.multiply(values).sum(axis=1))
    values.data /= np.repeat(norms, np.diff(values.indptr))
    shared_columns = np.flatnonzero(thread_frequencies >= _MIN_THREAD_FREQUENCY)
    return ThreadMatrix(
        values[:, shared_columns], [names[column] for column in shared_columns.tolist()]
    )


class Factors(NamedTuple):
    """The cluster assignments and the factors H and G."""

    clusters: Ints  # the cluster of each thread
    strengths: Floats  # each thread's entry in W for its cluster
    users: Floats  # H
    words: Floats  # G


def choose_lambda(user_matrix: ThreadMatrix) -> float:
    """Return a λ that grows as fewer participants of `user_matrix` recur across threads.

    Recurring participants identify a thread's cluster. Without them, only the words can.
    """
    shared_fraction = float(np.sum(user_matrix.values.data**2)) / user_matrix.values.shape[0]
    lambda_ = 10 ** ((_UNIT_LAMBDA_FRACTION - shared_fraction) / _FRACTION_PER_DECADE)
    return round(float(np.clip(lambda_, *_LAMBDA_RANGE)), 2)


def factorise_threads(
    user_matrix: ThreadMatrix,
    word_matrix: ThreadMatrix,
    cluster_count: int,
    view: ThreadView,
    lambda_: float,
    previous_bases: Sequence[ClusterBasis] = (),
) -> Factors:
    """Factorise the matrices that `view` selects, weighting `word_matrix` by `lambda_`.

    The result has fewer than `cluster_count` clusters if there are fewer non-empty rows or columns.
    If `previous_bases` has one entry for each cluster, start from it so that clusters keep their
    ids.
    """
    scales = {"joint": (1.0, lambda_**0.5), "users": (1.0, 0.0), "words": (0.0, 1.0)}[view]
    blocks = [
        matrix.values * scale
        for matrix, scale in zip((user_matrix, word_matrix), scales, strict=True)
    ]
    joint = sparse.hstack(blocks, format="csr")
    joint.eliminate_zeros()
    used_rows, used_columns = np.diff(joint.indptr) > 0, np.unique(joint.indices)
    cluster_count = min(cluster_count, int(used_rows.sum()), len(used_columns))
    if cluster_count <= 1:
        weights = np.ones((joint.shape[0], 1))
    elif len(previous_bases) == cluster_count:
        initial_basis = np.array(
            [_expand_basis(basis, user_matrix, word_matrix, scales) for basis in previous_bases]
        )
        weights = _fit_nmf(joint[:, used_columns], cluster_count, initial_basis[:, used_columns])
    else:
        weights = _fit_nmf(joint[:, used_columns], cluster_count, None)
        sizes = np.bincount(weights[used_rows].argmax(axis=1), minlength=cluster_count)
        weights = weights[:, np.argsort(-sizes, kind="stable")]

    # H and G are recomputed from each thread's own cluster, so both exist even if `view` omits one.
    assignments, strengths = weights.argmax(axis=1), weights.max(axis=1)
    assigned_weights = np.where(weights == strengths[:, None], weights, 0)
    user_weights, word_weights = (
        matrix.values.T @ assigned_weights for matrix in (user_matrix, word_matrix)
    )
    # A thread with no weight in any cluster goes to the one with the highest participant entropy.
    assignments[strengths <= _EPSILON] = np.argmax(
        [compute_entropy_bits(row) for row in user_weights.T]
    )
    return Factors(assignments, strengths, user_weights.T, word_weights.T)


def compute_entropy_bits(weights: Floats) -> float:
    """Return the entropy of the normalised `weights` in bits, or 0 if all are zero."""
    return float(stats.entropy(weights, base=2)) if weights.any() else 0.0


def select_top_entries(weights: Floats, names: Sequence[str], count: int) -> dict[str, float]:
    """Return the `count` largest positive `weights` in descending order, keyed by `names`."""
    order = np.argsort(-weights, kind="stable")[:count].tolist()
    return {names[index]: round(float(weights[index]), 6) for index in order if weights[index] > 0}


def extract_bases(
    factors: Factors, user_matrix: ThreadMatrix, word_matrix: ThreadMatrix
) -> list[ClusterBasis]:
    """Return each cluster's largest entries of H and G in `factors`, keyed by column name."""
    return [
        ClusterBasis(
            select_top_entries(user_weights, user_matrix.names, _MAX_BASIS_ENTRIES),
            select_top_entries(word_weights, word_matrix.names, _MAX_BASIS_ENTRIES),
        )
        for user_weights, word_weights in zip(factors.users, factors.words, strict=True)
    ]


def _expand_basis(
    basis: ClusterBasis,
    user_matrix: ThreadMatrix,
    word_matrix: ThreadMatrix,
    scales: tuple[float, float],
) -> list[float]:
    """Return `basis` as a dense row over the columns of both matrices, multiplied by `scales`."""
    return [scales[0] * basis.users.get(name, 0.0) for name in user_matrix.names] + [
        scales[1] * basis.words.get(name, 0.0) for name in word_matrix.names
    ]


def _fit_nmf(matrix: sparse.csr_array, cluster_count: int, initial_basis: Floats | None) -> Floats:
    """Return W from an NMF of `matrix`, scaled as if the other factor's rows had unit norm.

    If `initial_basis` is not None, it initialises the other factor.
    """
    init = "nndsvda" if initial_basis is None else "custom"
    nmf = NMF(cluster_count, init=init, max_iter=_MAX_ITERATIONS, tol=_TOLERANCE, random_state=0)
    initial_factors = {}
    if initial_basis is not None:
        initial_basis = initial_basis + _EPSILON
        initial_basis /= np.linalg.norm(initial_basis, axis=1, keepdims=True)
        initial_factors = {
            "W": np.ascontiguousarray(matrix @ initial_basis.T),
            "H": np.ascontiguousarray(initial_basis),
        }
    # The argmax of each row is stable long before the solver converges.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        weights = nmf.fit_transform(matrix, **initial_factors)
    return np.asarray(weights * np.linalg.norm(nmf.components_, axis=1))
