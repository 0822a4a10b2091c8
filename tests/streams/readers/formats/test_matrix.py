import json

import pytest

from tests.support.log_samples import (
    MATRIX_MESSAGES,
    START_TIME,
    make_matrix_message,
)


@pytest.mark.parametrize(
    ("content", "room"),
    [
        ("\n".join(map(json.dumps, MATRIX_MESSAGES)), "!tea:x"),
        (MATRIX_MESSAGES, "!tea:x"),
        ({"chunk": MATRIX_MESSAGES[::-1]}, "!tea:x"),
        ({"room_name": "Tea", "messages": MATRIX_MESSAGES}, "Tea"),
    ],
)
def test_matrix_reader_translates_each_export_layout(reader, content, room):
    join, post, reply, edit, deletion, ban = reader.read_content("export", content)
    assert (join.kind, join.ts, join.room, post.name) == ("join", START_TIME, room, "Wren")
    assert (reply.text, reply.reply_to) == ("Moss: look", "$2")
    assert (reply.mentions, reply.links) == (("@moss:x",), ("https://shop.example",))
    assert (edit.kind, edit.target, edit.text) == ("edit", "$2", "hey")
    assert (deletion.kind, deletion.target) == ("delete", "$3")
    assert (ban.kind, ban.user) == ("ban", "@thorn:x")


def test_matrix_reader_rejects_unknown_event_type(reader):
    messages = [
        MATRIX_MESSAGES[2],
        make_matrix_message(3, {}, type="m.reaction"),
        make_matrix_message(4, {}, type="org.example.poll"),
    ]
    assert [post.text for post in reader.read_content("export", messages, rejected_count=1)] == [
        "hi"
    ]
    assert "`org.example.poll`" in reader.rejected[0].cause
