"""Serialize the same synthetic chat in every format that hubbub reads."""

import json
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

_SAMPLE_TEXT = "the kettle is on and I would rather have green tea than café au lait today thanks"


class SampleMessage(NamedTuple):
    id: int
    ts: datetime
    user: str
    text: str


def generate_messages() -> Iterator[SampleMessage]:
    """Yield an unbounded stream of messages of about 60 characters by 500 users, 1 to 9 s apart."""
    rng = random.Random(0)
    texts = [
        " ".join(rng.choices(_SAMPLE_TEXT.split(), k=rng.randint(2, 22))) for _ in range(5_000)
    ]
    ts = datetime(2026, 3, 2, tzinfo=UTC)
    for message_id in range(1, sys.maxsize):
        ts += timedelta(seconds=rng.randint(1, 9))
        yield SampleMessage(message_id, ts, f"user{rng.randrange(500)}", rng.choice(texts))


def format_event(message: SampleMessage) -> dict:
    fields = {"id": str(message.id), "ts": message.ts.isoformat(), "room": "#tea"}
    return fields | {"user": message.user, "text": message.text}


def format_generic_record(message: SampleMessage) -> dict:
    return {"date": message.ts.isoformat(), "author": message.user, "message": message.text}


def format_ircv3(message: SampleMessage) -> str:
    tags = f"time={message.ts:%FT%T}.000Z;msgid={message.id:026x};account={message.user}"
    return f"@{tags} :{message.user}!~id@host.example PRIVMSG #tea :{message.text}"


def format_twitch(message: SampleMessage) -> str:
    user = message.user
    tags = (
        f"badge-info=subscriber/5;badges=subscriber/3;color=#FFFFFF;display-name={user};"
        f"emotes=;flags=;id={message.id:036x};mod=0;room-id=71000000;subscriber=1;"
        f"tmi-sent-ts={message.ts.timestamp() * 1000:.0f};turbo=0;user-id=48000000;user-type="
    )
    return f"@{tags} :{user}!{user}@{user}.tmi.twitch.tv PRIVMSG #tea :{message.text}"


def format_matrix(message: SampleMessage) -> dict:
    return {
        "type": "m.room.message",
        "event_id": f"${message.id:043x}",
        "sender": f"@{message.user}:example.org",
        "origin_server_ts": int(message.ts.timestamp() * 1000),
        "content": {"msgtype": "m.text", "body": message.text, "m.mentions": {}},
    }


def format_slack(message: SampleMessage) -> dict:
    block = {"type": "rich_text", "elements": [{"type": "text", "text": message.text}]}
    ts = f"{message.ts.timestamp():.6f}"
    return {
        "type": "message",
        "user": message.user,
        "text": message.text,
        "ts": ts,
        "blocks": [block],
    }


def format_discord(message: SampleMessage) -> dict:
    author = {"id": message.user, "name": message.user, "nickname": message.user, "isBot": False}
    return {
        "id": str(message.id),
        "type": "Default",
        "timestamp": message.ts.isoformat(),
        "content": message.text,
        "author": author | {"avatarUrl": f"https://cdn.example/{message.id:064x}.png"},
    } | {key: [] for key in ("attachments", "embeds", "stickers", "reactions", "mentions")}


def format_telegram(message: SampleMessage) -> dict:
    return {
        "id": message.id,
        "type": "message",
        "date": f"{message.ts:%FT%T}",
        "date_unixtime": f"{message.ts.timestamp():.0f}",
        "from": message.user.title(),
        "from_id": message.user,
        "text": message.text,
        "text_entities": [{"type": "plain", "text": message.text}],
    }


def format_html(message: SampleMessage) -> str:
    return f'<p>{message.text}</p>\n<p>{message.text} <a href="https://tea.example">here</a></p>'


def format_discourse(message: SampleMessage) -> dict:
    fields = {"post_number": message.id, "created_at": message.ts.isoformat(), "trust_level": 1}
    return fields | {"username": message.user, "cooked": format_html(message)}


def format_stackexchange_row(message: SampleMessage) -> str:
    type_attributes = (
        'PostTypeId="2" ParentId="1"' if message.id > 1 else 'PostTypeId="1" Title="Tea?"'
    )
    return (
        f'<row Id="{message.id}" {type_attributes} CreationDate="{message.ts:%FT%T}.000" Score="1" '
        f'Body={quoteattr(format_html(message))} OwnerUserId="{message.user[4:]}" />'
    )


def format_csv_row(message: SampleMessage) -> str:
    return f"{message.ts:%F %T},{message.user},{message.text}"


def format_us_csv_row(message: SampleMessage) -> str:
    return f"{message.ts:%b %d %Y %I:%M:%S %p},{message.user},{message.text}"


type LogSerializer = Callable[[Iterable[SampleMessage]], Iterable[str]]


def make_line_serializer(
    format_message: Callable[[SampleMessage], object], header: str = "", footer: str = ""
) -> LogSerializer:
    """Return a streaming serializer that yields `header`, one line per message, and `footer`.

    A result of `format_message` that is not a string is encoded as JSON.
    """

    def serialize_lines(messages: Iterable[SampleMessage]) -> Iterator[str]:
        yield header
        for line in map(format_message, messages):
            yield f"{line if isinstance(line, str) else json.dumps(line, ensure_ascii=False)}\n"
        yield footer

    return serialize_lines


def make_json_serializer(
    format_message: Callable[[SampleMessage], dict], wrap_records: Callable[[list], object] = list
) -> LogSerializer:
    """Return a serializer of one JSON document, whose root `wrap_records` builds."""

    def serialize_document(messages: Iterable[SampleMessage]) -> list[str]:
        document = wrap_records(list(map(format_message, messages)))
        return [json.dumps(document, indent=1, ensure_ascii=False)]

    return serialize_document


# Maps a format name to its file name and serializer.
FORMATS: dict[str, tuple[str, LogSerializer]] = {
    "events": ("tea.jsonl", make_line_serializer(format_event)),
    "irssi": (
        "2026-03-02.log",
        make_line_serializer(
            lambda message: f"{message.ts:%H:%M} < {message.user}> {message.text}"
        ),
    ),
    "ZNC": (
        "2026-03-02.log",
        make_line_serializer(lambda message: f"[{message.ts:%T}] <{message.user}> {message.text}"),
    ),
    "WeeChat": (
        "tea.weechatlog",
        make_line_serializer(lambda message: f"{message.ts:%F %T}\t{message.user}\t{message.text}"),
    ),
    "IRCv3": ("tea.irc", make_line_serializer(format_ircv3)),
    "Twitch": ("tea.irc", make_line_serializer(format_twitch)),
    "Matrix": ("tea.jsonl", make_line_serializer(format_matrix)),
    "Slack": ("2026-03-02.json", make_json_serializer(format_slack)),
    "Discord": (
        "tea.json",
        make_json_serializer(format_discord, lambda records: {"guild": {}, "messages": records}),
    ),
    "Telegram": (
        "result.json",
        make_json_serializer(format_telegram, lambda records: {"name": "tea", "messages": records}),
    ),
    "Discourse": (
        "1.json",
        make_json_serializer(
            format_discourse, lambda records: {"post_stream": {"posts": records}, "id": 1}
        ),
    ),
    "Stack Exchange": (
        "Posts.xml",
        make_line_serializer(format_stackexchange_row, "<posts>\n", "</posts>"),
    ),
    "CSV": ("tea.csv", make_line_serializer(format_csv_row, "date,author,message\n")),
    "CSV, US dates": (
        "tea.csv",
        make_line_serializer(format_us_csv_row, "date,author,message\n"),
    ),
    "JSON Lines": ("tea.jsonl", make_line_serializer(format_generic_record)),
    "JSON": ("tea.json", make_json_serializer(format_generic_record)),
}
