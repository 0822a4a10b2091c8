from collections import Counter, defaultdict

import pytest

from simulator.forum import ForumParameters, generate_events
from simulator.topics import TOPICS


def test_forum_thread_has_constant_board_title_tags_and_topic():
    thread_fields = {
        (event.thread, event.room, event.title, event.tags, truth.topic)
        for event, truth in generate_events(ForumParameters(posts=3000))
    }
    assert len(thread_fields) == len({thread for thread, *_ in thread_fields}) > 200
    assert all(topic in tags for *_, tags, topic in thread_fields)


def test_forum_duration_approximates_configured_days():
    parameters = ForumParameters(days=50)
    *_, (last_event, _) = generate_events(parameters)
    assert (last_event.ts - parameters.start).days == pytest.approx(50, rel=0.12)


@pytest.mark.parametrize(("groups", "rooms"), [(3, 6), (3, 3), (6, 2)])
def test_forum_groups_share_no_board_topic_at_full_loyalty(groups, rooms):
    groups_by_interest = defaultdict(set)
    for event, truth in generate_events(ForumParameters(groups=groups, rooms=rooms, loyalty=1)):
        groups_by_interest[event.room, truth.topic].add(truth.group)
    assert len(groups_by_interest) == 12
    assert all(len(interest_groups) == 1 for interest_groups in groups_by_interest.values())


@pytest.mark.parametrize(("drift", "final_trending_slice"), [(0, slice(0, 6)), (1, slice(6, 12))])
def test_forum_trending_words_shift_by_configured_drift(drift, final_trending_slice):
    posts = [event for event, _ in generate_events(ForumParameters(topics=1, drift=drift))]
    components = TOPICS[0].components

    def find_most_frequent(post_range):
        counts = Counter(
            component for post in post_range for component in components if component in post.text
        )
        return {component for component, _ in counts.most_common(6)}

    assert len(find_most_frequent(posts[:800]) & set(components[:6])) >= 5
    assert len(find_most_frequent(posts[-800:]) & set(components[final_trending_slice])) >= 5


def test_forum_bans_spammers_but_not_legitimate_newcomers():
    stream = list(generate_events(ForumParameters(incidents=8)))
    incidents = {truth.incident_number: truth.incident for _, truth in stream if truth.incident}
    assert list(incidents.values()) == ["spammer", "slow-wave", "newcomer", "fast-wave"] * 2
    spammers = {event.user for event, truth in stream if truth.harmful}
    assert {event.user for event, _ in stream if event.kind == "ban"} == spammers
    assert len(spammers) >= 34
