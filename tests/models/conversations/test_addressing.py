"""Name matching and addressee resolution."""

import pytest

from tests.models.conversations.harness import link_events, list_last_event_names
from tests.support.events import make_event

QUESTIONS = ["how long does green tea steep?", "which bus goes to the station?"]


def link_reply(text, *, user="U1", name=None, extra_events=()):
    """Link a question by `user`, `extra_events`, two other questions, and a post with `text`."""
    return link_events(
        [
            make_event(1, user, "is the library open on sundays?", name=name),
            *extra_events,
            make_event(5, "thorn", QUESTIONS[0]),
            make_event(6, "moss", QUESTIONS[1]),
            make_event(9, "wren", text),
        ]
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Fennel", "fennel: yes"),
        ("Fennel", "@Fennel yes"),
        ("Fennel", "yes, FENNEL"),
        ("[fennel]_", "[fennel]_: yes"),
        ("fennel__", "fennel, yes"),
        ("Ada von der Au", "@Ada von der Au yes"),
        ("Dr. O'Fennel (away)", "Dr. O'Fennel (away): yes"),
        ("Жаворонок", "жаворонок, да"),
        ("小林", "小林さん、開いています"),
        ("さくら", "さくらさん はい"),
        ("سلمى", "سلمى، نعم"),
        ("🦊", "🦊: yes"),
    ],
)
@pytest.mark.parametrize("as_user", [True, False])
def test_addressing_matches_user_id_or_display_name(name, text, as_user):
    batch = link_reply(text, user=name) if as_user else link_reply(text, name=name)
    assert batch.parents[-1] == "1"
    assert batch.mention_counts[-1] == 1


@pytest.mark.parametrize("text", ["marjo: yes", "marjroam42: yes", "marjoram yes it is"])
def test_addressing_matches_abbreviated_or_mistyped_name(text):
    assert link_reply(text, user="marjoram42").parents[-1] == "1"


def test_addressing_requires_marker_for_ordinary_word():
    batch = link_reply("moss, it was the cable:)", user="cable")
    assert (batch.parent_users[-1], batch.mention_counts[-1]) == ("moss", 1)
    assert list_last_event_names(batch) == ["moss"]
    assert link_reply("cable: it was", user="cable").parent_users[-1] == "cable"


@pytest.mark.parametrize(
    "text", ["look in /home/fennel/notes", "see https://fennel.example", "fennel@tea.example works"]
)
def test_addressing_ignores_name_in_path_url_or_email(text):
    assert link_reply(text, user="fennel").mention_counts[-1] == 0


def test_addressing_reclassifies_frequent_foreign_word_as_ordinary():
    posts = [
        make_event(number, f"gast{number}", "se on kuitenkin totta") for number in range(2, 12)
    ]
    batch = link_events(
        [make_event(1, "kuitenkin", "moi"), *posts, make_event(12, "wren", "@kuitenkin moi")]
    )
    assert batch.mention_counts[[1, -2, -1]].tolist() == [1, 0, 1]


def test_named_count_excludes_duplicates_and_author():
    batch = link_reply("thorn moss fennel thorn wren", user="fennel")
    assert batch.mention_counts[-1] == 3
    assert list_last_event_names(batch) == ["thorn", "moss", "fennel", "thorn", "wren"]


def test_named_count_includes_listed_inactive_users_on_every_repeat():
    inactive_users = [f"lurk{first}{second}" for first in "abcde" for second in "fghijk"]
    joins = [
        make_event(number, user, None, kind="join") for number, user in enumerate(inactive_users)
    ]
    posts = [make_event(number) for number in range(100, 400)]
    list_posts = [
        make_event(number, "thorn", "look " + " ".join(inactive_users))
        for number in range(400, 410)
    ]
    assert link_events(joins + posts + list_posts).mention_counts[-10:].tolist() == [30] * 10


@pytest.mark.parametrize("text", ["sorrel: yes", "fennel: yes"])
@pytest.mark.parametrize("identity", [{"user": "fennel"}, {"user": "U1", "name": "fennel"}])
def test_addressing_matches_old_and_new_name_after_rename(identity, text):
    rename = make_event(2, identity["user"], None, kind="rename", target="sorrel")
    assert link_reply(text, **identity, extra_events=[rename]).parents[-1] == "1"


def test_rename_keeps_link_to_own_previous_post():
    events = [
        make_event(1, "fennel", "my kettle will not switch off"),
        make_event(2, "fennel", None, kind="rename", target="sorrel"),
        make_event(3, "sorrel", "even when it boils"),
    ]
    assert link_events(events).parents[-1] == "1"


def test_addressing_resolves_shared_name_to_latest_author():
    events = [
        make_event(1, "U1", "hello", name="Fennel"),
        make_event(2, "U2", "hello", name="Fennel"),
        make_event(3, "U1", QUESTIONS[0], name="Fennel"),
        make_event(4, "wren", "Fennel: two minutes"),
    ]
    assert link_events(events).parent_users[-1] == "U1"


def test_addressing_finds_parent_among_ten_thousand_authors():
    posts = [
        make_event(number, f"user{number}", "what a goal", offset_s=number / 100)
        for number in range(10_000)
    ]
    posts[17] = make_event(17, "fennel", QUESTIONS[0], offset_s=0.17)
    batch = link_events([*posts, make_event(10_000, "wren", "fennel: two minutes", offset_s=101)])
    assert (batch.parents[-1], batch.mention_counts[-1]) == ("17", 1)
