"""Sample logs, message factories and assertions for the tests of readers."""

import json
from datetime import UTC, date, datetime

import pytest

from streams.core.errors import UserError

MARCH_2 = date(2026, 3, 2)


def make_event_line(second=0, **fields):
    defaults = {"ts": 1772445600 + second, "room": "#tea", "user": "wren", "text": "café"}
    return json.dumps(defaults | fields, ensure_ascii=False) + "\n"


RECEIVED_AT = datetime(2026, 3, 2, 10, tzinfo=UTC)
TIME_TAG = "@time=2026-03-02T10:00:00.250Z"


def make_twitch_line(tags, command, offset_ms=0):
    source = "wren!wren@wren.tmi.twitch.tv" if "PRIVMSG" in command else "tmi.twitch.tv"
    return f"@{tags};tmi-sent-ts={1772445600000 + offset_ms} :{source} {command}\r\n"


DAILY_LOG_NAME = "#tea_20260302.log"


def list_users_and_texts(events):
    return [(event.user, event.text) for event in events]


def format_times(events):
    return [f"{event.ts:%m-%d %H:%M}" for event in events]


def make_log(*timestamps):
    return "".join(
        f"{timestamp} <wren> hi\n" if ":" in timestamp else f"{timestamp}\n"
        for timestamp in timestamps
    )


CLIENT_LOGS = {
    "irclogs/libera/#tea.log": """--- Log opened Mon Mar 02 10:00:00 2026
10:00 -!- moss [~m@host.example] has joined #tea
10:00 -!- Irssi: #tea: Total of 2 nicks [1 ops, 0 halfops, 0 voices, 1 normal]
10:01 <@wren> hi
10:02  * moss waves
10:03 -!- moss is now known as fern
10:04 -!- mode/#tea [+ob wren thorn!*@*] by wren
10:05 -!- thorn was kicked from #tea by wren [enough]
10:06 -!- fern [~m@host.example] has quit [hub.test leaf.test]
--- Log closed Mon Mar 02 10:07:00 2026
""",
    "irc.libera.#tea.weechatlog": """\
2026-03-02 10:00:00\t-->\tmoss (~m@host.example) has joined #tea
2026-03-02 10:00:00\t--\tTopic for #tea is "leaves"
2026-03-02 10:01:00\t@wren\thi
2026-03-02 10:02:00\t *\tmoss waves
2026-03-02 10:03:00\t--\tmoss is now known as fern
2026-03-02 10:04:00\t--\tMode #tea [+b thorn!*@*] by wren
2026-03-02 10:05:00\t<--\twren has kicked thorn (enough)
2026-03-02 10:06:00\t<--\tfern (~m@host.example) has quit (hub.test leaf.test)
""",
    "moddata/log/libera/#tea/2026-03-02.log": """[10:00:00] *** Joins: moss (~m@host.example)
[10:00:00] -ChanServ- Welcome
[10:01:00] <wren> hi
[10:02:00] * moss waves
[10:03:00] *** moss is now known as fern
[10:04:00] *** wren sets mode: +b thorn!*@*
[10:05:00] *** thorn was kicked by wren (enough)
[10:06:00] *** Quits: fern (~m@host.example) (hub.test leaf.test)
""",
    "hexchat/logs/Libera/#tea.log": """**** BEGIN LOGGING AT Mon Mar  2 10:00:00 2026

Mar 02 10:00:00 *\tNow talking on #tea
Mar 02 10:00:00 *\tmoss (~m@host.example) has joined
Mar 02 10:01:00 <wren>\thi
Mar 02 10:02:00 *\tmoss waves
Mar 02 10:03:00 *\tmoss is now known as fern
Mar 02 10:04:00 *\twren sets ban on thorn!*@*
Mar 02 10:05:00 *\twren has kicked thorn from #tea (enough)
Mar 02 10:06:00 *\tfern has quit (hub.test leaf.test)
**** ENDING LOGGING AT Mon Mar  2 10:07:00 2026
""",
    "#tea.Libera.log": """Session Start: Mon Mar 02 10:00:00 2026
Session Ident: #Tea
\x0303[10:00] * Now talking in #tea
\x0303[10:00] * moss (~m@host.example) has joined #tea
[10:01] <@wren> hi
\x0306[10:02] * moss waves
[10:03] * moss is now known as fern
[10:04] * wren sets mode: +b thorn!*@*
[10:05] * thorn was kicked by wren (enough\x0f)
[10:06] * fern (~m@host.example) Quit (hub.test leaf.test)
Session Close: Mon Mar 02 10:07:00 2026
""",
}
START_TIME = datetime(2026, 3, 2, 10, tzinfo=UTC)
START_TIME_S = int(START_TIME.timestamp())


def make_slack_message(second, **fields):
    return {"type": "message", "ts": f"{START_TIME_S + second}.000100"} | fields


def make_discord_export(channel, *messages):
    defaults = {"type": "Default", "timestamp": "2026-03-02T11:00:00+01:00", "content": "hi"}
    return {
        "guild": {"id": "1", "name": "Teahouse"},
        "channel": {"id": "2", "name": "tea"} | channel,
        "messages": [
            defaults
            | {"id": str(index), "author": {"id": f"9{index}", "name": "Deleted User"}}
            | message
            for index, message in enumerate(messages)
        ],
    }


TELEGRAM_LINK = {"type": "text_link", "text": "this", "href": "https://shop.example"}

TELEGRAM_EXPORT = {
    "name": "Tea",
    "id": 1,
    "messages": [
        {"id": 1, "type": "service", "date": "2026-03-02T11:00:00", "action": "pin_message"},
        {
            "id": 2,
            "type": "message",
            "date": "2026-03-02T11:00:00",
            "date_unixtime": str(START_TIME_S),
            "from": "Wren",
            "from_id": "user7",
            "reply_to_message_id": 1,
            "text": ["see ", TELEGRAM_LINK],
        },
    ],
}


def make_matrix_message(index, content, kind="message", **fields):
    defaults = {"event_id": f"${index}", "sender": "@wren:x", "room_id": "!tea:x"}
    timestamp = {"origin_server_ts": (START_TIME_S + index) * 1000}
    return defaults | timestamp | {"type": f"m.room.{kind}", "content": content} | fields


MATRIX_MESSAGES = [
    make_matrix_message(
        0, {"membership": "join", "displayname": "W"}, "member", state_key="@wren:x"
    ),
    make_matrix_message(
        1, {"membership": "join", "displayname": "Wren"}, "member", state_key="@wren:x"
    ),
    make_matrix_message(2, {"msgtype": "m.text", "body": "hi"}),
    make_matrix_message(
        3,
        {
            "body": "> <@wren:x> hi\n\nMoss: look",
            "formatted_body": '<a href="https://matrix.to/#/%40moss:x">Moss</a>: '
            '<a href="https://shop.example">look</a>',
            "m.relates_to": {"m.in_reply_to": {"event_id": "$2"}},
        },
    ),
    make_matrix_message(
        4,
        {
            "body": "* hey",
            "m.new_content": {"body": "hey"},
            "m.relates_to": {"rel_type": "m.replace", "event_id": "$2"},
        },
    ),
    make_matrix_message(5, {}, "redaction", redacts="$3"),
    make_matrix_message(6, {"membership": "ban"}, "member", state_key="@thorn:x"),
    make_matrix_message(7, {"topic": "leaves"}, "topic"),
]

POSTS_XML = """<?xml version="1.0" encoding="utf-8"?>
<posts>
<row Id="1" PostTypeId="1" CreationDate="2026-03-02T10:00:00.000" OwnerUserId="7" Title="Tea?"
 Body="&lt;p&gt;a&#x0E;b &amp;amp; c&lt;/p&gt;" Tags="&lt;green&gt;&lt;pots&gt;" />
<row Id="2" PostTypeId="2" ParentId="1" CreationDate="2026-03-02T10:01:00.000" Body="&lt;p&gt;x" />
<row Id="3" PostTypeId="2" ParentId="1" CreationDate="2026-03-02T10:03:00.000" Body="y" />
<row Id="4" PostTypeId="5" CreationDate="2026-03-02T10:04:00.000" Body="a tag wiki" />
</posts>"""

CANONICAL_CSV = """timestamp,channel,author,message
2026-03-14 10:00:00,#tea,Zoë,"café, or “tea”?"
2026-03-14 13:30:00,#tea,wren,"she said ""yes""
twice"
"""
POST_TIME = datetime(2026, 3, 14, 13, 30, tzinfo=UTC)
JSON_RECORD = {"createdAt": 1773495000000, "Author": {"id": 7, "name": "Wren"}, "content": "hi"}


def build_messages(name, texts, **fields):
    builders = {
        "events": lambda index, text: {
            "ts": START_TIME_S + index,
            "room": "#a",
            "user": "w",
            "text": text,
        },
        "table": lambda index, text: {"time": START_TIME_S + index, "author": "w", "message": text},
        "matrix": lambda index, text: (
            {"content": None} | make_matrix_message(index, {"body": text})
        ),
        "slack": lambda index, text: {"text": text} | make_slack_message(index, user="U1"),
        "telegram": lambda index, text: {
            "text": text,
            "id": index,
            "date_unixtime": START_TIME_S + index,
        },
        "discord": lambda index, text: {"content": text},
    }
    return [builders[name](index, text) | fields for index, text in enumerate(texts)]


def build_file(name, texts, **fields):
    messages = build_messages(name, texts, **fields)
    match name:
        case "slack":
            return json.dumps(messages, indent=1)
        case "telegram":
            return json.dumps({"name": "Tea", "messages": messages}, indent=1)
        case "discord":
            return json.dumps(make_discord_export({}, *messages))
    return "".join(f"{json.dumps(message)}\n" for message in messages)


LINE_FORMATS, DOCUMENT_FORMATS = ["events", "table", "matrix"], ["slack", "telegram", "discord"]
DISCOURSE_POST = {
    "post_number": 1,
    "created_at": "2026-03-02T10:00:00Z",
    "cooked": "<p><a href='x'>a</a>",
}


def expect_hint(hint, match=None):
    """Return a context manager that expects a `UserError` with `hint`."""
    return pytest.raises(UserError, match=match, check=lambda error: error.hint is hint)
