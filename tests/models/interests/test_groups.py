from itertools import combinations

import pytest

from models.interests.groups import find_interests
from models.interests.settings import InterestSettings
from tests.support.forum_histories import generate_board_history, make_history, simulate_forum_posts

DEFAULT_SETTINGS = InterestSettings()


@pytest.fixture(scope="module")
def forum():
    return simulate_forum_posts(users=42, posts=2_500)


def get_member_sets(interests):
    return {frozenset(group.members) for group in interests.groups}


@pytest.mark.parametrize("grouping", ["communities", "components"])
def test_find_interests_recovers_planted_groups_at_default_threshold(forum, grouping):
    posts, true_groups = forum
    interests = find_interests(make_history(posts), InterestSettings(grouping=grouping))
    assert get_member_sets(interests) == {
        frozenset(user for user in true_groups if true_groups[user] == group) for group in range(3)
    }
    edges = {(source, target) for source, target, _ in interests.edges}
    is_correct = [
        ((first_user, second_user) in edges)
        == (true_groups[first_user] == true_groups[second_user])
        for first_user, second_user in combinations(sorted(true_groups), 2)
    ]
    assert sum(is_correct) / len(is_correct) >= 0.98


def test_find_interests_reports_distinctive_rooms_of_each_group(forum):
    for group in find_interests(make_history(forum[0]), DEFAULT_SETTINGS).groups:
        assert len(group.rooms) == 2 and group.topics
        assert sum(room.share for room in group.rooms) > 0.9
        assert all(room.share_elsewhere < 0.05 for room in group.rooms)


@pytest.mark.parametrize("grouping", ["communities", "components"])
def test_find_interests_avoids_giant_group_without_planted_structure(grouping):
    interests = find_interests(generate_board_history(150), InterestSettings(grouping=grouping))
    sizes = [len(group.members) for group in interests.groups]
    assert len(sizes) > 1 and sizes[0] <= 2 / 3 * sum(sizes)


def test_find_interests_keeps_disconnected_groups_whole():
    posts = [
        (day + ord(user) % 4, user, user < "e", None)
        for user in "abcdefgh"
        for day in range(0, 40, 3)
    ]
    interests = find_interests(make_history(posts), DEFAULT_SETTINGS)
    assert get_member_sets(interests) == {frozenset("abcd"), frozenset("efgh")}


def test_find_interests_applies_threshold_to_scaled_correlations(forum):
    history = make_history(forum[0])
    assert len(find_interests(history, InterestSettings(threshold=1)).edges) == 1
    unfiltered, filtered = (
        find_interests(history, InterestSettings(threshold=threshold)) for threshold in (0, 0.8)
    )
    assert (
        filtered.edges == [edge for edge in unfiltered.edges if edge[2] >= 0.8] != unfiltered.edges
    )


def test_find_interests_keeps_group_ids_and_never_reuses_them(forum):
    posts, true_groups = forum

    def find_groups(is_absent, previous):
        interests = find_interests(
            make_history(post for post in posts if not is_absent(post[1])),
            DEFAULT_SETTINGS,
            previous,
        )
        return interests, {true_groups[group.members[0]]: group.id for group in interests.groups}

    initial, ids = find_groups(lambda user: False, None)
    largest_group = initial.groups[0].members
    shrunk, same_ids = find_groups(lambda user: user in largest_group[:5], initial)
    assert same_ids == ids and shrunk.groups[-1].id == initial.groups[0].id
    without_group, _ = find_groups(lambda user: user in largest_group, shrunk)
    _, later_ids = find_groups(lambda user: False, without_group)
    assert later_ids == ids | {true_groups[largest_group[0]]: 4}


@pytest.mark.parametrize(
    "posts", [[(0, "a", "x", None)], [(0, user, user, None) for user in "ab" * 10]]
)
def test_find_interests_returns_no_groups_without_correlated_users(posts):
    interests = find_interests(make_history(posts), DEFAULT_SETTINGS)
    assert (interests.groups, interests.edges) == ([], [])
