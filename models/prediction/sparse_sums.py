"""Sums of weights by user and action, without a dense table of all such pairs."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints

_ACTION_BITS = 32


def pack_keys(users: Ints, actions: Ints) -> Ints:
    """Pack `users` and `actions` into int64 keys that sort by user and then by action."""
    return np.asarray((users.astype(np.int64) << _ACTION_BITS) + actions)


def unpack_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return the users and the actions packed in `keys`."""
    return np.divmod(keys, 1 << _ACTION_BITS)


def sum_by_key(query_keys: Ints, keys: Ints, weights: Floats | None = None) -> Floats:
    """Return the sum of `weights` over the entries of `keys` that equal each of `query_keys`.

    Without `weights`, count the entries. A 2-D `weights` gives one result for each of its rows.
    """
    weights = np.ones(len(keys)) if weights is None else weights
    unique_keys, inverse = np.unique(query_keys.ravel(), return_inverse=True)
    bins = unique_keys.searchsorted(keys)
    # The extra bin collects the keys that are not in `query_keys`.
    bins[np.append(unique_keys, 0)[bins] != keys] = len(unique_keys)
    sums = [np.bincount(bins, row, len(unique_keys) + 1)[inverse] for row in np.atleast_2d(weights)]
    return np.array(sums, float).reshape(*weights.shape[:-1], *query_keys.shape)


_FORECAST_ACTION_COUNT = 5


class ActionScores(NamedTuple):
    """Action ids, and a method's score for each."""

    actions: Ints
    values: Floats

    def select_top(self, count: int) -> ActionScores:
        """Return the `count` highest-scoring actions. Ties go to the name that sorts first."""
        order = np.argsort(-self.values, kind="stable")[:count]
        return ActionScores(self.actions[order], self.values[order])

    def list_top(self) -> list[tuple[int, float]]:
        """Return the (action, score) pairs that a forecast shows, highest first."""
        top = self.select_top(_FORECAST_ACTION_COUNT)
        return list(zip(top.actions.tolist(), top.values.tolist(), strict=True))


def sum_by_action(actions: Ints, weights: Floats) -> ActionScores:
    """Return the sum of `weights` for each distinct value of `actions`."""
    unique_actions, inverse = np.unique(actions, return_inverse=True)
    return ActionScores(
        unique_actions, np.bincount(inverse, weights, len(unique_actions)).astype(float)
    )
