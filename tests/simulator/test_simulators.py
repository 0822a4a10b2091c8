"""Properties that every simulator must satisfy."""

from dataclasses import replace
from datetime import datetime

import pytest

from models.core.events import decode_event, encode_event
from simulator import chat, forum, paper
from simulator.parameters import InvalidParameterError

SIMULATORS = {
    "paper": (paper.generate_events, paper.PaperParameters(posts=2000)),
    "chat": (chat.generate_events, chat.ChatParameters(posts=2000, incidents_per_hour=20)),
    "forum": (forum.generate_events, forum.ForumParameters(posts=2000, incidents=4)),
}


@pytest.fixture(params=SIMULATORS)
def run_simulator(request):
    simulate, parameters = SIMULATORS[request.param]
    return lambda **overrides: list(simulate(replace(parameters, **overrides)))


def test_simulator_emits_valid_unique_ordered_events(run_simulator):
    events = [event for event, _ in run_simulator(community="somewhere")]
    assert [decode_event(encode_event(event)) for event in events] == events
    assert len({event.id for event in events}) == len(events)
    assert [event.ts for event in events] == sorted(event.ts for event in events)
    assert {event.community for event in events} == {"somewhere"}


@pytest.mark.parametrize("posts", [1, 7, 500])
def test_simulator_emits_exactly_configured_post_count(run_simulator, posts):
    assert sum(event.kind == "post" for event, _ in run_simulator(posts=posts)) == posts


def test_simulator_output_is_determined_by_seed(run_simulator):
    assert run_simulator(seed=1) == run_simulator(seed=1)
    assert run_simulator(seed=1) != run_simulator(seed=2)


def test_simulator_parent_is_earlier_post_in_same_room_and_conversation(run_simulator):
    earlier_posts = {}
    for event, truth in run_simulator():
        if truth.parent:
            assert earlier_posts[truth.parent] == (event.room, truth.conversation)
        elif event.kind == "post":
            assert truth.conversation == event.id
        earlier_posts[event.id] = event.room, truth.conversation


def test_simulator_assigns_each_user_one_group(run_simulator):
    memberships = {(event.user, truth.group) for event, truth in run_simulator(users=30, groups=3)}
    assert len(memberships) == len(dict(memberships))
    assert {group for _, group in memberships} - {None} == {0, 1, 2}


def test_simulator_interprets_naive_start_as_utc(run_simulator):
    start = "2001-02-03T04:05"
    utc_stream = run_simulator(start=datetime.fromisoformat(f"{start}Z"))
    assert run_simulator(start=datetime.fromisoformat(start)) == utc_stream
    assert utc_stream[0].event.ts.year == 2001


@pytest.mark.parametrize(("users", "groups"), [(2, 1), (2, 8), (2000, 100)])
def test_simulator_supports_small_and_large_communities(run_simulator, users, groups):
    assert (
        sum(event.kind == "post" for event, _ in run_simulator(users=users, groups=groups)) == 2000
    )


@pytest.mark.parametrize("name", ["posts", "users", "groups", "seed"])
def test_simulator_error_names_out_of_range_parameter(run_simulator, name):
    with pytest.raises(InvalidParameterError, match=f"`{name}` must be .*, not -1"):
        run_simulator(**{name: -1})
