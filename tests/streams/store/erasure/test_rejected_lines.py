import json

import pytest

from streams.store.database import open_store_exclusive
from streams.store.erasure.rejected_lines import erase_user_lines
from streams.store.rejected import count_rejected_lines, insert_rejected_lines
from streams.store.rooms import RoomIds
from tests.streams.store.rejected_samples import list_stored_lines, make_lines


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as connection:
        yield connection


@pytest.mark.parametrize(
    ("user", "line"),
    [
        ("josé", json.dumps({"user": "josé"})),
        ("josé", '{"user": "jos\\u00E9"'),
        ("josé", json.dumps(json.dumps({"user": "josé"}))),
        ("josé", "<jos\\xe9> hi"),
        ("josé", "<jos\\xc3\\xa9> hi"),
        ("josé", "<jos\ufffd> hi"),
        ("josé", "<jose\u0301> hi"),
        ("josé", 'name="jos&#233;"'),
        ("josé", "user=jos%C3%A9"),
        ("🐦wren", json.dumps({"user": "🐦wren"})),
        ("wren", "<Wren> hi"),
        ("wren", json.dumps({"text": "hi\nwren"})),
        ("wren", "<\x0304wren\x03> hi"),
        ("wren\\n", "<wren\\n> hi"),
        ("wren\\n", json.dumps({"user": "wren\\n"})),
        ('a"b/c', '{"user": "a\\"b\\/c"'),
        ("wren", '{"community": "default", "user": "wren"'),
    ],
)
def test_erase_user_lines_matches_escaped_name(db, user, line):
    insert_rejected_lines(db, make_lines([line, "other"]))
    erase_user_lines(db, "default", user)
    assert list_stored_lines(db) == ["other"]


@pytest.mark.parametrize(
    ("user", "line"),
    [
        ("al", '{"user": "alice", "text": "total"'),
        ("invalid", "garbage"),
        ("jos", json.dumps({"user": "josé"})),
        ("李", "<\ufffd> hi"),
        ("al", '{"community": "other", "user": "al"'),
        ("aB3", '{"user": "Ab3"'),
    ],
)
def test_erase_user_lines_keeps_lines_of_other_users(db, user, line):
    room_ids = RoomIds(db).get_or_create_ids([("other", "#tea"), ("default", "video")])
    db.execute(
        "INSERT INTO events (room, id, ts, kind, user) VALUES (?, 1, 0, 'ban', 'Ab3')",
        (room_ids["default", "video"],),
    )
    insert_rejected_lines(db, make_lines([line]))
    erase_user_lines(db, "default", user)
    assert list_stored_lines(db) == [line]


def test_erase_user_lines_matches_value_quoted_in_cause(db):
    insert_rejected_lines(db, make_lines([""], cause="Invalid enum value 'wren'"))
    erase_user_lines(db, "default", "wren")
    assert list_stored_lines(db) == []


def test_erased_line_is_not_restored_from_another_source(db):
    insert_rejected_lines(db, make_lines(["<wren> hi"]))
    erase_user_lines(db, "default", "wren")
    insert_rejected_lines(db, make_lines(["other", "<wren> hi"], source="./copy.jsonl"))
    assert (list_stored_lines(db), count_rejected_lines(db)) == (["other"], 2)
