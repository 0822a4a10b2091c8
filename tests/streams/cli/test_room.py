import json

from tests.support.events import make_event


def test_room_lists_the_participants_of_each_replayed_conversation(
    replay_events, chat_events, hubbub, tmp_path
):
    assert "5 posts in 2 conversations" in replay_events(chat_events, "--out", "out").stdout

    output = hubbub("room").stdout

    assert "wren, moss" in output
    assert "thorn, fern" in output
    assert "Timing alone supports no groups" in output
    posts = [json.loads(line) for line in (tmp_path / "out/posts.jsonl").open()]
    assert [post["parent"] for post in posts] == [None, None, "1", "2", "3"]
    assert " ".join(posts[0]) == "community room id ts user parent confidence conversation topic"
    views = json.loads(hubbub("room", "tea", "--json").stdout)["groups"]
    assert [view["method"] for view in views] == ["replies"]


def test_room_lists_a_conversation_under_its_label_after_labels_wrap_around(replay_events, hubbub):
    # Each thread is a conversation, and there are more threads than labels.
    other_posts = [
        make_event(index, f"user{index}", "hello", thread=str(index)) for index in range(3, 720)
    ]
    replay_events(
        [
            make_event(1, "wren", "tea?", thread="t"),
            make_event(2, "moss", "yes", thread="t"),
            *other_posts,
        ]
    )

    rows = [line.split() for line in hubbub("room", "--last", "1000").stdout.splitlines()]

    assert ["A", "moss", "yes"] in (row[1:] for row in rows)
    assert ["A", "2", "wren,", "moss"] in rows


def test_room_rejects_an_unknown_or_ambiguous_name(replay_events, hubbub):
    replay_events([make_event(1, community="north"), make_event(1, community="south")])
    assert "Did you mean #tea?" in hubbub("room", "#tee", exit_code=2).stderr
    assert "Give --community" in hubbub("room", "#tea", exit_code=2).stderr
    assert "#tea in south" in hubbub("room", "#tea", "--community", "south").stdout
