from datetime import UTC, datetime

import pytest
from irctokens.line import tokenise

from models.core.events import InvalidEventError
from streams.readers.irc.messages import IrcTranslator, parse_line
from tests.support.log_samples import RECEIVED_AT


def translate_lines(*lines):
    messages = IrcTranslator("libera")
    return [
        event for line in lines for event in messages.translate_line(parse_line(line), RECEIVED_AT)
    ]


def test_irc_translator_maps_ircv3_tags_to_event_fields():
    assert parse_line(r"@a=x=1;b=two\swords\:ok PING").tags == {"a": "x=1", "b": "two words;ok"}
    tags = "@time=2016-12-31T23:59:60.250Z;msgid=m2;+draft/reply=m1;bot;account=wren"
    (post,) = translate_lines(f"{tags} :wren!w@h PRIVMSG #Tea :\x01ACTION nods\x01")
    assert (post.id, post.reply_to, post.room) == ("m2", "m1", "#tea")
    assert (post.text, post.action, post.attrs) == ("nods", True, {"bot": True, "account": "wren"})
    assert post.ts == datetime(2016, 12, 31, 23, 59, 59, 250_000, UTC)


def test_irc_translator_emits_multiline_batch_as_one_post_on_close():
    lines = [
        "@msgid=m1 :wren!w@h BATCH +1 draft/multiline #tea",
        "@batch=1 :wren!w@h PRIVMSG #tea :list:",
        "@batch=1 :wren!w@h PRIVMSG #tea :oa",
        "@batch=1;draft/multiline-concat :wren!w@h PRIVMSG #tea :ts",
    ]
    assert translate_lines(*lines) == []
    assert [(post.id, post.text) for post in translate_lines(*lines, "BATCH :-1")] == [
        ("m1", "list:\noats")
    ]


def test_irc_translator_emits_quit_and_nick_for_each_joined_room():
    events = translate_lines(
        ":irc.test 353 hubbub = #tea :@wren moss",
        ":wren!w@h JOIN #pots",
        ":wren!w@h NICK fern",
        ":fern!w@h PRIVMSG #tea :hi",
        ":fern!w@h MODE #tea +b-o moss!*@* fern",
        ":fern!w@h KICK #tea moss :enough",
        ":fern!w@h REDACT #tea m1",
        ":FERN!w@h QUIT :hub.test leaf.test",
    )
    assert [
        (event.kind, event.room, event.user, event.target or event.text) for event in events
    ] == [
        ("join", "#pots", "wren", None),
        ("rename", "#tea", "wren", "fern"),
        ("rename", "#pots", "wren", "fern"),
        ("post", "#tea", "fern", "hi"),
        ("ban", "#tea", "moss", None),
        ("leave", "#tea", "moss", "enough"),
        ("delete", "#tea", "fern", "m1"),
        ("leave", "#tea", "FERN", "hub.test leaf.test"),
        ("leave", "#pots", "FERN", "hub.test leaf.test"),
    ]
    assert events[3].attrs == {"moderator": True}


def test_irc_translator_ignores_private_messages_and_ctcp_queries():
    private, query = ":wren!w@h PRIVMSG hubbub :secret", ":wren!w@h PRIVMSG #tea :\x01VERSION\x01"
    assert translate_lines(private, query, ":irc.test NOTICE #tea :restarting", "PING :x") == []


@pytest.mark.parametrize(
    "tags", ["@a=x=1;b;c=;a=2", r"@a=two\swords", "@", "@a=\0", "@a=1 @b=2", "@a=1 "]
)
def test_parse_line_fast_path_matches_irctokens(tags):
    text = f"{tags} :wren!w@h PRIVMSG #tea :hi"
    try:
        expected = vars(tokenise(text))
    except IndexError:
        with pytest.raises(InvalidEventError):
            parse_line(text)
    else:
        assert vars(parse_line(text)) == expected


def test_irc_translator_validates_multiline_batch_timestamp():
    with pytest.raises(InvalidEventError, match="year 9999"):
        translate_lines(
            "@time=9999-12-31T00:00:00Z :wren!w@h BATCH +1 draft/multiline #tea",
            "@batch=1 :wren!w@h PRIVMSG #tea :hi",
            "BATCH -1",
        )
