import msgspec
import pytest

from models.threads.clusters import cluster_threads
from tests.support.events import make_event
from tests.support.subject_events import (
    WORDS_BY_SUBJECT,
    events_to_posts,
    find_subject,
    make_subject_events,
)

ALL_SUBJECTS = list(WORDS_BY_SUBJECT)


def get_rooms_by_cluster(result):
    return {cluster.id: {thread.room for thread in cluster.threads} for cluster in result.clusters}


@pytest.mark.parametrize("view", ["joint", "users", "words"])
def test_cluster_threads_recovers_rooms_labels_and_leaders_in_each_view(view):
    result, _ = cluster_threads(events_to_posts(make_subject_events(ALL_SUBJECTS, 60)), 4, view)
    assert len(result.clusters) == 4
    for cluster in result.clusters:
        (room,) = get_rooms_by_cluster(result)[cluster.id]
        assert find_subject(cluster.words) == room
        assert sorted(cluster.leaders) == [f"{room}-fan-{letter}" for letter in "abcd"]
        assert cluster.entropy == pytest.approx(2, abs=0.1)


def test_cluster_threads_weights_words_against_users_by_lambda():
    """The words separate tea from bikes, and the users separate early threads from late ones."""
    events = [
        msgspec.structs.replace(original, user=f"{'early' if index < 240 else 'late'}-{index % 3}")
        for index, original in enumerate(make_subject_events(["tea", "bikes"], 80))
    ]

    def check_separation(lambda_):
        result, _ = cluster_threads(events_to_posts(events), 2, "joint", lambda_)
        assignments = [
            (thread.room, index < 40, thread.cluster) for index, thread in enumerate(result.threads)
        ]
        by_room = len({(room, cluster) for room, _, cluster in assignments}) == 2
        return by_room, len({(early, cluster) for _, early, cluster in assignments}) == 2

    assert check_separation(100) == (True, False)
    assert check_separation(0.01) == (False, True)


def test_cluster_threads_chooses_higher_lambda_for_one_time_users():
    recurring_user_events = make_subject_events(ALL_SUBJECTS, 40)
    one_time_user_events = [
        msgspec.structs.replace(original, user=f"guest-{original.id}")
        for original in recurring_user_events
    ]
    lambdas = [
        cluster_threads(events_to_posts(events), 4)[0].lambda_
        for events in (recurring_user_events, one_time_user_events)
    ]
    assert lambdas[0] < 1 < lambdas[1]


def test_cluster_threads_keeps_ids_from_previous_bases_when_sizes_change():
    events = make_subject_events([*ALL_SUBJECTS, "tea", "tea", "bikes"], 70)
    first_result, bases = cluster_threads(events_to_posts(events), 4)
    posts = events_to_posts(
        make_subject_events(["wool", "wool", "stars"], 150, first_id=1000) + events
    )
    assert get_rooms_by_cluster(
        cluster_threads(posts, 4, previous_bases=bases)[0]
    ) == get_rooms_by_cluster(first_result)
    assert get_rooms_by_cluster(cluster_threads(posts, 4)[0]) != get_rooms_by_cluster(first_result)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("view", ["joint", "users", "words"])
@pytest.mark.parametrize("thread_count", [0, 1, 2, 5])
def test_cluster_threads_assigns_every_thread_of_small_input(view, thread_count):
    events = [
        *make_subject_events(["tea", "bikes"], thread_count),
        make_event(99, "stranger", None),
    ]
    result, _ = cluster_threads(events_to_posts(events), 10, view)
    assert (
        len(result.threads) == sum(cluster.size for cluster in result.clusters) == thread_count + 1
    )
