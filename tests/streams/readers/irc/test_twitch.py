import pytest

from tests.support.log_samples import RECEIVED_AT, make_twitch_line


def test_twitch_translator_maps_posts_bans_and_deletions(reader):
    post_tags = "id=a;badges=broadcaster/1,subscriber/3;display-name=Wren;reply-parent-msg-id=z"
    post, timeout, ban, deletion = reader.read_content(
        "raw",
        make_twitch_line(post_tags, "PRIVMSG #tea :hi")
        + make_twitch_line("ban-duration=60", "CLEARCHAT #tea :moss", 1)
        + make_twitch_line("room-id=1", "CLEARCHAT #tea :thorn", 2)
        + make_twitch_line("room-id=1", "CLEARCHAT #tea", 3)
        + make_twitch_line("login=wren;target-msg-id=a", "CLEARMSG #tea :hi", 4),
    )
    assert (post.id, post.ts, post.user, post.name, post.reply_to) == (
        "a",
        RECEIVED_AT,
        "wren",
        "Wren",
        "z",
    )
    assert post.attrs == {"broadcaster": True, "subscriber": True, "moderator": True}
    assert (timeout.kind, timeout.user, timeout.text) == ("ban", "moss", "timeout for 60 s")
    assert (ban.kind, ban.user, ban.text) == ("ban", "thorn", None)
    assert (deletion.kind, deletion.user, deletion.target) == ("delete", "wren", "a")


@pytest.mark.parametrize("step", [1, -1])
def test_twitch_translator_emits_shared_post_once_in_source_room(reader, step):
    lines = [
        make_twitch_line("id=a;room-id=1;source-id=a;source-room-id=1", "PRIVMSG #tea :hi"),
        make_twitch_line("id=b;room-id=2;source-id=a;source-room-id=1", "PRIVMSG #pots :hi"),
    ]
    assert [
        (post.id, post.room) for post in reader.read_content("raw", "".join(lines[::step]))
    ] == [("a", "#tea")]


def test_twitch_translator_keeps_shared_post_from_unmonitored_room(reader):
    line = make_twitch_line("id=b;room-id=2;source-id=a;source-room-id=1", "PRIVMSG #pots :hi")
    assert [(post.id, post.room) for post in reader.read_content("raw", line)] == [("a", "#pots")]
