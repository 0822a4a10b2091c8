import shutil

import pytest

from tests.support.log_samples import make_slack_message


@pytest.mark.parametrize("is_zipped", [False, True])
def test_slack_reader_translates_each_message_subtype(reader, is_zipped):
    root = make_slack_message(1)["ts"]
    reader.write_file("slack/users.json", [{"id": "U1", "name": "wren", "is_admin": True}])
    reader.write_file("slack/channels.json", [{"id": "C1", "name": "tea"}])
    text = "<@U1> see <https://a.example?x&amp;y|this> in <#C1|tea> &lt;3 <!here>"
    day = [
        make_slack_message(0, user="U1", subtype="channel_join", text="<@U1> has joined"),
        make_slack_message(1, user="U1", text="hi", thread_ts=root),
        make_slack_message(2, user="U9", text=text, thread_ts=root),
        make_slack_message(
            3, bot_id="B1", username="ci", text="", attachments=[{"fallback": "built"}]
        ),
        make_slack_message(4, user="U1", subtype="channel_topic", text="set the topic"),
        make_slack_message(
            5, subtype="message_changed", message=make_slack_message(1, user="U1", text="hey")
        ),
        make_slack_message(
            6, subtype="message_deleted", original=make_slack_message(1, user="U1", text="hey")
        ),
    ]
    directory = reader.write_file("slack/tea/2026-03-02.json", day).parent.parent
    path = directory.with_suffix(".zip") if is_zipped else directory
    shutil.make_archive(directory, "zip", directory.parent, "slack")
    join, first, reply, bot, edit, deletion = reader.read_paths(path)
    assert (join.kind, join.room) == ("join", "tea")
    assert (first.name, first.attrs, first.reply_to) == ("wren", {"moderator": True}, None)
    assert (reply.user, reply.thread, reply.reply_to) == ("U9", root, root)
    assert reply.text == "@wren see this in #tea <3 @here"
    assert (reply.mentions, reply.links) == (("U1",), ("https://a.example?x&y",))
    assert (bot.user, bot.name, bot.text, bot.attrs) == ("B1", "ci", "built", {"bot": True})
    assert (edit.kind, edit.target, edit.text) == ("edit", root, "hey")
    assert (deletion.kind, deletion.user, deletion.target) == ("delete", "U1", root)
