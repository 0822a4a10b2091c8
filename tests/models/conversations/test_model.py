"""The conversation model's links, groups, eviction and erasure."""

import random

import pytest
from msgspec.structs import replace

from models.conversations.model import ConversationModel
from models.conversations.room import RoomLimits
from models.conversations.weights import DEFAULT_WEIGHTS_PATH
from tests.models.conversations.harness import link_events
from tests.support.events import make_event

TWO_CONVERSATIONS = [
    make_event(0, "wren", "how do I mount a usb drive that has an ntfs partition?"),
    make_event(2, "moss", "my wifi card is not detected, does anyone know which driver it needs?"),
    make_event(5, "thorn", "wren: install ntfs-3g and mount the partition with that"),
    make_event(7, "fennel", "moss: which wifi card does lspci show?"),
    make_event(9, "wren", "thorn: thanks, the drive is mounted now"),
    make_event(11, "moss", "fennel: it is a broadcom card"),
]


def get_groups(model):
    (view,) = model.get_room_views("#tea")
    assert view.supported
    return view.groups


def generate_events(event_count, seed=0):
    """Return `event_count` events from ever new users, who name, mention and reply to others."""
    rng = random.Random(seed)
    events = []
    for number in range(event_count):
        user, other_user = (f"user{number // 3 - rng.randrange(40)}" for _ in range(2))
        fields = rng.choice(
            [
                {},
                {},
                {"kind": "join"},
                {"kind": "rename", "target": other_user},
                {"name": other_user.title()},
                {"mentions": (other_user,)},
                {"reply_to": str(number - rng.randrange(-5, 600))},
                {"thread": str(rng.randrange(30))},
            ]
        )
        text = rng.choice([f"{other_user}: is it green?", "the kettle is on", "", None])
        events.append(make_event(number, user, text, **fields))
    return events


def test_update_separates_interleaved_conversations():
    model = ConversationModel("default")
    batch = link_events(TWO_CONVERSATIONS, model)
    assert batch.parents == [None, None, "0", "2", "5", "7"]
    assert batch.parent_users[-2:] == ["thorn", "fennel"]
    assert batch.conversations == ["0", "2"] * 3
    assert all(0.5 < confidence == round(confidence, 3) <= 1 for confidence in batch.confidences)
    assert get_groups(model) == [["fennel", "moss"], ["thorn", "wren"]]


def test_update_links_by_words_when_posts_have_no_names():
    unaddressed_posts = [
        replace(post, text=post.text.rpartition(": ")[2]) for post in TWO_CONVERSATIONS
    ]
    assert link_events(unaddressed_posts).conversations == ["0", "2"] * 3


@pytest.mark.parametrize("has_links", [True, False])
def test_room_views_supports_textless_groups_only_with_reply_links(has_links):
    posts = [
        make_event(
            number,
            ("wren", "moss")[number % 2],
            None,
            reply_to=str(number - 1) if has_links else None,
        )
        for number in range(20)
    ]
    model = ConversationModel("default")
    assert link_events(posts, model).parents[10:] == [str(number) for number in range(9, 19)]
    (view,) = model.get_room_views("#tea")
    assert (view.groups, view.supported) == ([["moss", "wren"]], has_links)


def test_room_views_omits_inactive_conversations():
    model = ConversationModel("default")
    link_events(
        [
            *TWO_CONVERSATIONS,
            make_event(99, "sorrel", "is anyone here?", offset_s=90_000, thread="t"),
        ],
        model,
    )
    assert get_groups(model) == []


def test_update_does_not_link_across_rooms():
    batch = link_events(
        [make_event(1, "wren", "tea?"), make_event(2, "moss", "wren: yes", room="#coffee")]
    )
    assert batch.parents == [None, None]


@pytest.mark.parametrize("kind", ["edit", "delete"])
def test_update_ignores_edits_and_deletions(kind):
    events = TWO_CONVERSATIONS.copy()
    events.insert(3, make_event(6, "thorn", "moss: no", kind=kind, target="5"))
    batch, expected = link_events(events), link_events(TWO_CONVERSATIONS)
    assert batch.parents.pop(3) is None
    assert batch.parents == expected.parents
    assert batch.confidences[batch.post_rows].tolist() == expected.confidences.tolist()


def test_forget_removes_user_from_names_candidates_and_snapshot():
    model = ConversationModel("default")
    link_events(TWO_CONVERSATIONS, model)
    model.forget_user("thorn")
    assert b"thorn" not in model.create_snapshot()
    assert get_groups(model) == [["fennel", "moss"]]
    batch = link_events(
        [make_event(12, "wren", "thorn: bye"), make_event(13, "moss", reply_to="5")], model
    )
    assert batch.mention_counts[0] == 0
    assert batch.parents[0] != "5"
    assert (batch.parent_users[1], batch.conversations[1]) == (None, "0")


@pytest.mark.parametrize("batch_size", [1, 7, 300])
def test_eviction_is_independent_of_batch_size_and_restarts(batch_size):
    limits = RoomLimits(max_participants=100, max_history_posts=400)
    events = generate_events(1500)
    expected = link_events(events, ConversationModel("default", limits=limits))

    model, batches = ConversationModel("default", limits=limits), []
    for start in range(0, len(events), batch_size):
        if start % 100 == 0:
            snapshot, model = model.create_snapshot(), ConversationModel("default", limits=limits)
            model.restore_snapshot(snapshot)
        batches.append(link_events(events[start : start + batch_size], model))

    for column in ("parents", "confidences", "conversations", "mention_counts"):
        actual = [value for batch in batches for value in getattr(batch, column)]
        assert actual == list(getattr(expected, column))
    room = model.state.rooms["#tea"]
    assert len(room.participants.identities) <= 100
    assert len(room.history.ids) <= 400


def test_snapshot_of_small_room_is_under_12_kb():
    model = ConversationModel("default")
    link_events(TWO_CONVERSATIONS, model)
    assert len(model.create_snapshot()) < 12_000


def test_weights_file_is_under_2_mb():
    assert DEFAULT_WEIGHTS_PATH.stat().st_size < 2_000_000


def test_typing_prior_penalizes_long_reply_in_same_second():
    reply_text = "wren: steep the green one for two minutes, and the black one for four or five"
    events = [
        make_event(1, "wren", "how long should tea steep?", offset_s=0),
        make_event(2, "wren", "how long should green or black tea steep?", offset_s=60),
        make_event(3, "thorn", reply_text, offset_s=60),
    ]
    assert link_events(events, resolution_s=60).parents[-1] == "2"
    assert link_events(events, resolution_s=1).parents[-1] == "1"


def test_post_rate_prior_keeps_mass_votes_unlinked():
    rng = random.Random(0)
    choices = ["!vote fire", "!vote water", "fire!!!", "water"]
    votes = [
        make_event(number, f"user{number}", rng.choice(choices), offset_s=number / 10)
        for number in range(1000)
    ]
    assert link_events(votes).parents[200:].count(None) > 700
