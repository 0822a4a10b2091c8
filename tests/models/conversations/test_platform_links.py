"""Reply links, mentions and threads from the platform take precedence over inferred links."""

from tests.models.conversations.harness import link_events
from tests.support.events import make_event

INITIAL_POSTS = [
    make_event(1, "wren", "how long does green tea steep?"),
    make_event(2, "moss", "which bus goes to the station?"),
]


def test_reply_link_overrides_typed_name():
    batch = link_events([*INITIAL_POSTS, make_event(3, "thorn", "moss: the 12", reply_to="1")])
    assert (batch.parents[-1], batch.parent_users[-1]) == ("1", "wren")
    assert (batch.conversations[-1], batch.confidences[-1]) == ("1", 1)


def test_reply_link_resolves_parent_outside_window():
    filler_posts = [make_event(number, f"user{number % 50}") for number in range(4, 5000)]
    reply = make_event(3, "thorn", "two minutes", reply_to="1")
    batch = link_events(
        [*INITIAL_POSTS, reply, *filler_posts, make_event(5000, "moss", "three", reply_to="3")]
    )
    assert (batch.parents[-1], batch.parent_users[-1]) == ("3", "thorn")
    assert batch.conversations[-1] == "1"


def test_reply_links_to_unknown_post_share_conversation():
    batch = link_events(
        [make_event(1, "wren", reply_to="missing"), make_event(2, "moss", reply_to="missing")]
    )
    assert batch.parents == batch.conversations == ["missing", "missing"]
    assert batch.parent_users == [None, None]


def test_reply_link_to_self_is_ignored():
    assert link_events([make_event(1, reply_to="1")]).parents == [None]


def test_mention_overrides_typed_name():
    batch = link_events(
        [*INITIAL_POSTS, make_event(3, "thorn", "moss: the 12", mentions=("wren",))]
    )
    assert batch.parents[-1] == "1"


def test_mention_of_long_inactive_user_is_not_decisive():
    text = "hello, does anyone know how I can install a printer driver?"
    batch = link_events(
        [*INITIAL_POSTS, make_event(3, "thorn", text, mentions=("wren",), offset_s=500_000)]
    )
    assert batch.confidences[-1] < 1


def test_mentions_count_as_named_users():
    mentions = ("wren", "stranger", "thorn", "wren")
    assert (
        link_events(
            [*INITIAL_POSTS, make_event(3, "thorn", None, mentions=mentions)]
        ).mention_counts[-1]
        == 2
    )


def test_thread_is_one_conversation():
    events = [
        make_event(number, f"user{number % 7}", f"user{number % 5}: yes", thread=f"t{number % 3}")
        for number in range(60)
    ]
    batch = link_events(events)
    assert batch.conversations == [str(number % 3) for number in range(60)]
    assert batch.parents[:3] == [None] * 3
    assert all(int(parent) % 3 == number % 3 for number, parent in enumerate(batch.parents[3:]))


def test_thread_resumes_after_leaving_window():
    other_threads = [make_event(number, thread=f"t{number}") for number in range(3, 500)]
    batch = link_events(
        [
            make_event(1, thread="old"),
            make_event(2, thread="old"),
            *other_threads,
            make_event(500, thread="old"),
        ]
    )
    assert (batch.parents[-1], batch.conversations[-1]) == ("2", "1")


def test_thread_is_rooted_at_post_with_its_id():
    batch = link_events([*INITIAL_POSTS, make_event(3, "thorn", "two minutes", thread="1")])
    assert (batch.parents[-1], batch.conversations[-1]) == ("1", "1")


def test_thread_excludes_post_without_thread_id():
    batch = link_events(
        [make_event(1, "wren", "tea?", thread="t"), make_event(2, "moss", "wren: yes please")]
    )
    assert batch.conversations == ["1", "2"]
