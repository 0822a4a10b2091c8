"""Two-dimensional projection of topic distributions, as in Tsai (2011)."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.manifold import Isomap
from sklearn.neighbors import kneighbors_graph

from models.core.arrays import Floats

_MIN_NEIGHBOUR_COUNT = 10
# The sparse neighbour graph would treat a distance of 0 as a missing edge.
_MIN_DISTANCE = 1e-9


def compute_symmetrised_kl(distributions: Floats) -> Floats:
    """Return (KL(p‖q) + KL(q‖p)) / 2 for each pair of rows of `distributions`.

    All entries of `distributions` must be positive.
    """
    negative_cross_entropy = distributions @ np.log(distributions).T
    divergences = np.diag(negative_cross_entropy)[:, None] - negative_cross_entropy
    return np.asarray(np.maximum((divergences + divergences.T) / 2, 0))


def project_to_plane(distributions: Floats) -> Floats:
    """Return a 2-D point for each row of `distributions`.

    The projection is Isomap (Tenenbaum, de Silva and Langford 2000).
    """
    points = np.zeros((len(distributions), 2))
    if len(distributions) < 2:
        return points
    distances = compute_symmetrised_kl(distributions)
    if len(distributions) == 2 or distances.max() <= _MIN_DISTANCE:
        points[:, 0] = distances[0] - distances[0].mean()
        return points
    distances += _MIN_DISTANCE * (1 - np.eye(len(distributions)))
    neighbour_count = _choose_neighbour_count(distances)
    isomap = Isomap(n_neighbors=neighbour_count, metric="precomputed", eigen_solver="dense")
    return np.asarray(isomap.fit_transform(distances))


def _choose_neighbour_count(distances: Floats) -> int:
    """Return a k for which the k-NN graph of `distances` is connected, as Isomap requires."""
    max_count = len(distances) - 1
    neighbour_count = min(_MIN_NEIGHBOUR_COUNT, max_count)
    while (
        connected_components(kneighbors_graph(distances, neighbour_count, metric="precomputed"))[0]
        > 1
    ):
        neighbour_count = min(neighbour_count + neighbour_count // 2, max_count)
    return neighbour_count
