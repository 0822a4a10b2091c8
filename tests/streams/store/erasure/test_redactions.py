"""`forget` erases the thread titles and private room names that other users' events repeat."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from models.core.events import decode_event, encode_event
from models.core.processed_events import expand_results
from models.core.redactions import hash_thread, make_room_pseudonym
from streams.core.serialization import decode_results, encode_results
from streams.monitor.monitor import Monitor
from streams.runtime.kafka.deduplication import filter_duplicate_results
from streams.runtime.maintenance import StoreMaintenance
from streams.store import erasure
from streams.store.alerts import iter_alerts
from streams.store.database import open_store, open_store_exclusive
from streams.store.erasure.redactions import load_digests
from streams.store.posts import select_posts
from streams.store.rooms import list_rooms
from streams.store.writer import ResultWriter
from tests.streams.store.erasure.helpers import find_in_files, submit_events
from tests.support.event_stream import SETTINGS
from tests.support.events import make_event
from tests.support.moderation import submit_forget

USER, NAME, TITLE = "user77", "Zyxwvut Qponmlk", "Marzipan allergy"
SECRETS = [USER, "Zyxwvut", "Marzipan", "marzipan"]
PSEUDONYM = make_room_pseudonym(NAME)


def make_events():
    """Return two threads and a private chat. A flood makes an alert and incident name the chat."""
    thread = {"room": "forum", "thread": "t1", "title": TITLE}
    flood = [
        make_event(
            f"flood-{n}", "user1", f"buy {n} https://a.example", offset_s=40 + n / 2, room=NAME
        )
        for n in range(40)
    ]
    return [
        # The reply arrives first, so the topic model reads the title with it.
        make_event(2, "user1", "try oolong", **thread),
        make_event(1, USER, "what is safe to eat", name=NAME, **thread),
        make_event(3, "user1", "kettle question", room="forum", thread="t2", title="Descaling"),
        make_event(4, USER, "use vinegar", name=NAME, room="forum", thread="t2", title="Descaling"),
        make_event(5, USER, "hello there", name=NAME, room=NAME),
        *flood,
    ]


def make_later_events():
    return [
        make_event(20, "user2", "or sencha", room="forum", thread="t1", title=TITLE),
        make_event(21, "user1", "are you there", room=NAME),
    ]


def forget_user(directory, user=USER):
    submit_forget(directory, SETTINGS, user)


def list_titles(directory):
    with open_store(directory) as db:
        posts = select_posts(db, "AND name = 'forum'")
        return {post.id: post.event.title for post in posts}


def assert_redacted_after_second_replay(directory):
    assert find_in_files(directory, SECRETS) == []
    assert list_titles(directory) == {"2": None, "3": "Descaling", "20": None}
    with open_store(directory) as db:
        assert {room.name: room.posts for room in list_rooms(db)} == {
            PSEUDONYM: 41,
            "forum": 3,
        }
        assert {post.room for post in select_posts(db, "")} == {PSEUDONYM, "forum"}
        assert [PSEUDONYM] in [alert.rooms for alert in iter_alerts(db)]


def test_digests_are_stable_across_releases():
    assert (PSEUDONYM, hash_thread(NAME, "t1")) == ("private-78ae253591", "c613e5c3da5768fd")


def test_embedded_forget_redacts_store_and_later_events(tmp_path):
    submit_events(tmp_path, make_events(), SETTINGS)
    assert find_in_files(tmp_path, SECRETS) == SECRETS

    forget_user(tmp_path)

    assert find_in_files(tmp_path, SECRETS) == []
    submit_events(tmp_path, make_events() + make_later_events(), SETTINGS)
    assert_redacted_after_second_replay(tmp_path)


@pytest.mark.parametrize("is_recorder_behind", [False, True])
def test_worker_without_store_redacts_state_and_results(is_recorder_behind, tmp_path):
    worker, topic = Monitor(SETTINGS), []

    def publish_results(events):
        results = expand_results(
            worker.process_events(decode_event(encode_event(event)) for event in events)
        )
        topic.append(encode_results([*results, *worker.collect_stale_views()]))

    def record_results(db):
        writer = ResultWriter(db)
        while topic:
            with db:
                writer.write_results(
                    filter_duplicate_results(decode_results(topic.pop(0)), db, writer)
                )

    with open_store_exclusive(tmp_path) as db:
        with db:
            db.execute("INSERT INTO kafka_offsets VALUES ('results', 0, 1, 0)")
        publish_results(make_events())
        record_results(db)
    if is_recorder_behind:
        publish_results(
            [make_event(6, USER, "one more", name=NAME, room=NAME), *make_later_events()]
        )

    forget_user(tmp_path)

    with open_store_exclusive(tmp_path) as db:
        StoreMaintenance(db, SETTINGS.store, publish_results).run_due_tasks()
        worker.open_community("default", worker.communities["default"].create_snapshot())
        publish_results(make_events() + make_later_events())
        record_results(db)
        erasure.vacuum_store(db)
    assert_redacted_after_second_replay(tmp_path)
    snapshot = worker.communities["default"].create_snapshot()
    assert [secret for secret in SECRETS if secret.encode() in snapshot] == []


@pytest.mark.parametrize(
    ("posts", "expected_titles"),
    [
        pytest.param(
            [
                (USER, {"title": TITLE}),
                ("moss", {"title": f"Re: {TITLE}"}),
                ("moss", {"title": "Tea"}),
            ],
            {"2": None, "3": "Tea"},
            id="subject lines",
        ),
        pytest.param(
            [(USER, {}), ("moss", {"thread": "1", "title": TITLE})],
            {"2": None},
            id="thread under the user's post",
        ),
        pytest.param(
            [("moss", {}), *[(user, {"thread": "1", "title": "Tea"}) for user in (USER, "moss")]],
            {"1": None, "3": "Tea"},
            id="thread under another user's post",
        ),
        pytest.param(
            [(user, {"thread": "t", "title": "Tea", "reply_to": "0"}) for user in (USER, "moss")],
            {"2": "Tea"},
            id="first post missing",
        ),
    ],
)
def test_forget_erases_only_titles_that_user_wrote(posts, expected_titles, tmp_path):
    events = [
        make_event(n, user, room="forum", **fields) for n, (user, fields) in enumerate(posts, 1)
    ]
    submit_events(tmp_path, events)
    forget_user(tmp_path)
    assert list_titles(tmp_path) == expected_titles
    assert find_in_files(tmp_path, SECRETS) == []


def test_forget_keeps_name_of_group_room(tmp_path):
    first = make_event(1, USER, name="general", room="general")
    submit_events(
        tmp_path, [first, *(replace(first, id=user, user=user, name=None) for user in "ab")]
    )
    forget_user(tmp_path)
    with open_store(tmp_path) as db:
        assert [room.name for room in list_rooms(db)] == ["general"]


def test_forget_renames_one_of_two_telegram_chats_with_same_name(hubbub, tmp_path):
    def make_chat(chat_id):
        messages = [
            {"id": n, "type": "message", "date": f"2026-03-02T10:0{n}:00", "text": "hello"}
            | {"from": name, "from_id": f"user{user_id}"}
            for n, (name, user_id) in enumerate([(NAME, chat_id), ("Moss", 1)], 1)
        ]
        return {"name": NAME, "type": "personal_chat", "id": chat_id, "messages": messages}

    export = {"chats": {"list": [make_chat(77), make_chat(88)]}}
    Path(tmp_path, "result.json").write_text(json.dumps(export))
    hubbub("replay", "result.json", "--format", "telegram")

    hubbub("forget", USER)
    hubbub("replay", "result.json", "--format", "telegram")

    assert find_in_files(tmp_path / "hubbub-data", [USER, f"{NAME} 77"]) == []
    with open_store(tmp_path / "hubbub-data") as db:
        post_counts = {room.name: room.posts for room in list_rooms(db)}
    assert post_counts == {f"{NAME} 88": 2, make_room_pseudonym(f"{NAME} 77"): 1}


def test_stored_digests_restore_redactions_of_rebuilt_community(tmp_path):
    submit_events(tmp_path, make_events())
    forget_user(tmp_path)
    community = Monitor(SETTINGS).open_community("default")
    with open_store(tmp_path) as db:
        community.redactions.add_digests(load_digests(db, "default"))
    posts = expand_results(community.process_events(make_later_events()))
    assert [(post.room, post.event.title) for post in posts] == [("forum", None), (PSEUDONYM, None)]
