"""Interest groups with stable ids, and the rooms and topics that characterise each."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy import sparse

from models.core.arrays import Ints
from models.interests.graph import InterestGraph, build_interest_graph
from models.interests.results import InterestGroup, Interests, Neighbour, SharedAction
from models.interests.settings import InterestSettings
from models.timelines.history import Aspect, CommunityHistory

_MAX_SHARED_ACTIONS = 3
_MAX_NEIGHBOURS = 10
# A group inherits a previous group's id if they overlap in at least this fraction of the smaller.
_MIN_ID_OVERLAP = 0.5


def find_interests(
    history: CommunityHistory, settings: InterestSettings, previous: Interests | None = None
) -> Interests:
    """Find the interest groups in `history`. Groups that persist from `previous` keep their ids."""
    return describe_graph(history, build_interest_graph(history, settings), settings, previous)


def describe_graph(
    history: CommunityHistory,
    graph: InterestGraph,
    settings: InterestSettings,
    previous: Interests | None,
) -> Interests:
    """Return the groups, edges and neighbours of `graph`, with the names in `history`."""
    names = [history.names.users[user] for user in graph.members]
    group_indices = graph.find_groups(settings.grouping)
    groups = [[names[index] for index in indices] for indices in group_indices]
    ids, next_id = assign_group_ids(groups, previous)
    rooms, topics = (
        _ActionDistributions(history, graph.members, aspect) for aspect in ("rooms", "topics")
    )
    edges = _list_named_edges(graph, names)
    return Interests(
        settings=settings,
        users=len(names),
        approximate=graph.approximate,
        threshold=graph.threshold,
        strongest_correlation=graph.strongest_correlation,
        groups=[
            InterestGroup(
                group_id,
                members,
                rooms.find_shared_actions(indices),
                topics.find_shared_actions(indices),
            )
            for group_id, members, indices in zip(ids, groups, group_indices, strict=True)
        ],
        next_id=next_id,
        edges=edges,
        neighbours=_collect_neighbours(edges),
    )


def assign_group_ids(
    groups: Sequence[list[str]], previous: Interests | None
) -> tuple[list[int], int]:
    """Return an id for each of `groups`, and the next unused id.

    The ids of `previous` are matched greedily, in descending order of overlap.
    """
    previous_groups = {group.id: group.members for group in previous.groups} if previous else {}
    previous_id_by_user = {
        user: group_id for group_id, members in previous_groups.items() for user in members
    }
    overlaps = Counter(
        (index, previous_id_by_user[user])
        for index, members in enumerate(groups)
        for user in members
        if user in previous_id_by_user
    )
    ids: dict[int, int] = {}
    for (index, group_id), overlap in overlaps.most_common():
        if index in ids or group_id not in previous_groups:
            continue
        if overlap >= _MIN_ID_OVERLAP * min(len(groups[index]), len(previous_groups[group_id])):
            ids[index] = group_id
            del previous_groups[group_id]
    new_ids = count(previous.next_id if previous else 1)
    return [ids.get(index) or next(new_ids) for index in range(len(groups))], next(new_ids)


class _ActionDistributions:
    """The fraction of each member's posts in each room, or in each topic."""

    def __init__(self, history: CommunityHistory, members: Ints, aspect: Aspect) -> None:
        self._names = history.get_action_names(aspect)
        posts = history[history.get_actions(aspect) >= 0]
        fractions = 1 / history.count_posts_per_user()[posts.users]
        shape = len(history.names.users), len(self._names)
        self._fractions = sparse.csr_array(
            (fractions, (posts.users, posts.get_actions(aspect))), shape
        )[members]
        self._totals = self._fractions.sum(axis=0)

    def find_shared_actions(self, group: Ints) -> list[SharedAction]:
        """Return the actions that best distinguish `group`, an array of member indices.

        The score is the number of members who take the action, less one, times the difference
        between its mean fraction inside and outside the group.
        """
        group_fractions = self._fractions[group]
        actions, inverse, member_counts = np.unique(
            group_fractions.indices, return_inverse=True, return_counts=True
        )
        sums = np.bincount(inverse, group_fractions.data, len(actions))
        group_means = sums / len(group)
        other_means = np.maximum(self._totals[actions] - sums, 0)
        other_means /= max(1, self._fractions.shape[0] - len(group))
        scores = (member_counts - 1) * (group_means - other_means)
        return [
            SharedAction(
                self._names[actions[index]],
                int(member_counts[index]),
                float(group_means[index]),
                float(other_means[index]),
            )
            for index in np.argsort(-scores, kind="stable")[:_MAX_SHARED_ACTIONS]
            if scores[index] > 1e-9
        ]


def _list_named_edges(graph: InterestGraph, names: list[str]) -> list[tuple[str, str, float]]:
    """Return the edges of `graph` as (name, name, weight), in descending order of weight."""
    edges = graph.edges.take(np.argsort(-graph.edges.weights, kind="stable"))
    rows = zip(edges.sources.tolist(), edges.targets.tolist(), edges.weights.tolist(), strict=True)
    return [(names[source], names[target], weight) for source, target, weight in rows]


def _collect_neighbours(edges: list[tuple[str, str, float]]) -> dict[str, list[Neighbour]]:
    """Return each user's first `_MAX_NEIGHBOURS` neighbours in the sorted `edges`."""
    neighbours: dict[str, list[Neighbour]] = {}
    for source, target, correlation in edges:
        for user, neighbour in (source, target), (target, source):
            if len(user_neighbours := neighbours.setdefault(user, [])) < _MAX_NEIGHBOURS:
                user_neighbours.append(Neighbour(neighbour, correlation))
    return neighbours
