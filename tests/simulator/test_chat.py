from collections import Counter, defaultdict
from itertools import islice, pairwise

import numpy as np
import pytest

from simulator.chat import ChatParameters, generate_events
from simulator.topics import TOPICS

ATTACKS = {"flood", "repeat", "mention-spam", "fast-wave", "slow-wave", "join-wave"}
BENIGN_INCIDENTS = {"paste", "commit-bot", "netsplit", "chant"}


def simulate_posts(**parameters):
    stream = generate_events(ChatParameters(incidents_per_hour=0, **parameters))
    return [labeled_event for labeled_event in stream if labeled_event.event.kind == "post"]


@pytest.fixture(scope="module")
def stream_with_incidents():
    return list(generate_events(ChatParameters(posts=20_000)))


def test_chat_is_unbounded_without_post_limit():
    assert len(list(islice(generate_events(ChatParameters(posts=None)), 12_000))) == 12_000


def test_chat_interleaves_conversations_and_users_switch_between_them():
    kitchen_posts = [
        (event, truth) for event, truth in simulate_posts() if event.room == "#kitchen"
    ]
    changes = [
        previous.conversation != current.conversation
        for (_, previous), (_, current) in pairwise(kitchen_posts)
    ]
    assert np.mean(changes) > 0.5
    conversations = Counter(
        user for user, _ in {(event.user, truth.conversation) for event, truth in kitchen_posts}
    )
    assert np.median(list(conversations.values())) > 3


@pytest.mark.parametrize("addressing", [0, 0.4, 1])
def test_chat_addresses_parent_author_at_configured_rate(addressing):
    posts = simulate_posts(addressing=addressing, posts=3000)
    authors = {event.id: event.user for event, _ in posts}
    is_addressed = [
        event.text.startswith(f"{authors[truth.parent]}: ")
        for event, truth in posts
        if truth.parent and authors[truth.parent] != event.user
    ]
    assert np.mean(is_addressed) == pytest.approx(addressing, abs=0.03)


def test_chat_activity_is_higher_in_evening_than_early_morning():
    hours = Counter(event.ts.hour for event, _ in simulate_posts(users=30, posts=15_000))
    assert hours[18] > 2.5 * hours[6] > 0


def test_chat_has_no_post_after_leave_and_no_duplicate_join(stream_with_incidents):
    present = {}
    for event, _ in stream_with_incidents:
        membership = event.room, event.user
        if event.kind == "join":
            assert not present.get(membership)
        else:
            assert present.get(membership, True)
        present[membership] = event.kind not in ("leave", "ban")


@pytest.mark.parametrize(("rooms", "topics"), [(1, 3), (4, 12), (6, 16), (8, 2)])
def test_chat_uses_every_room_and_topic(rooms, topics):
    posts = simulate_posts(rooms=rooms, topics=topics)
    assert len({event.room for event, _ in posts}) == rooms
    assert {truth.topic for _, truth in posts} == {topic.name for topic in TOPICS[:topics]}


def test_chat_introduces_late_topic_after_configured_post_count():
    topics = [truth.topic for _, truth in simulate_posts(topics=8, late_topic_after=3000)]
    assert 3000 <= topics.index(TOPICS[8].name) < 3500
    assert topics.count(TOPICS[8].name) > 400


def test_chat_injects_every_incident_kind_unless_disabled(stream_with_incidents):
    kinds = {truth.incident: truth.harmful for _, truth in stream_with_incidents if truth.incident}
    assert kinds == dict.fromkeys(ATTACKS, True) | dict.fromkeys(BENIGN_INCIDENTS, False)
    assert not any(
        truth.incident for _, truth in generate_events(ChatParameters(incidents_per_hour=0))
    )


def test_chat_waves_differ_in_duration_and_obfuscate_text_around_one_link(stream_with_incidents):
    waves = defaultdict(list)
    for event, truth in stream_with_incidents:
        if event.kind == "post" and truth.incident_number in (1, 4):
            waves[truth.incident].append(event)
    spans_s = {kind: (posts[-1].ts - posts[0].ts).total_seconds() for kind, posts in waves.items()}
    assert spans_s["fast-wave"] < 120
    assert spans_s["slow-wave"] > 3600
    for posts in waves.values():
        assert len({post.user for post in posts}) == len(posts) >= 8
        assert len({post.text for post in posts}) > 3
        assert len({post.text.split("https://")[1].split()[0] for post in posts}) == 1


def test_chat_attackers_emit_only_harmful_events(stream_with_incidents):
    attackers = {event.user for event, truth in stream_with_incidents if truth.harmful}
    assert all(truth.harmful for event, truth in stream_with_incidents if event.user in attackers)


def test_chat_ids_are_disjoint_across_start_times():
    starts = [ChatParameters.start.replace(day=day) for day in (5, 6, 7)]
    ids = [
        event.id
        for start in starts
        for event, _ in generate_events(ChatParameters(posts=50, start=start))
    ]
    assert len(set(ids)) == len(ids)
