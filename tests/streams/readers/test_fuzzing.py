"""Any file content results in valid events, rejected lines or a `UserError`."""

import gzip
import json
import random
import re
import shutil
from contextlib import suppress
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from models.core.events import decode_event, encode_event
from streams.core.errors import UserError
from tests.support.log_samples import (
    CANONICAL_CSV,
    CLIENT_LOGS,
    DISCOURSE_POST,
    JSON_RECORD,
    MATRIX_MESSAGES,
    POSTS_XML,
    TELEGRAM_EXPORT,
    TIME_TAG,
    make_discord_export,
    make_event_line,
    make_slack_message,
    make_twitch_line,
)

IRC_COMMANDS = (
    "JOIN #tea|PRIVMSG #tea :hi|MODE #tea +ob a b|NICK fern|KICK #tea a :b|353 me = #tea :@a b|"
    "BATCH +1 draft/multiline #tea|NOTICE #tea :a|BATCH -1|REDACT #tea m|PART #tea|QUIT :bye"
)

SAMPLES = {Path(name).parts[0]: log for name, log in CLIENT_LOGS.items()} | {
    "dated": "[3/15/2026 9:00 PM] <wren> a\n2026-03-16T09:00:07.5+01:00 <moss> b\n",
    "events": make_event_line() + make_event_line(1, kind="edit", target="1", attrs={"bot": True}),
    "ircv3": "".join(
        f"{TIME_TAG};batch=1 :wren!w@h {command}\n" for command in IRC_COMMANDS.split("|")
    ),
    "twitch": make_twitch_line("id=a;badges=a/1;source-id=b", "PRIVMSG #tea :hi")
    + make_twitch_line("ban-duration=6", "CLEARCHAT #tea :moss"),
    "slack": json.dumps([make_slack_message(0, user="U1", text="<@U1> <https://a|b>")] * 2),
    "discord": json.dumps(make_discord_export({}, {"reference": {"messageId": "1"}}, {})),
    "telegram": json.dumps(TELEGRAM_EXPORT),
    "matrix": "\n".join(map(json.dumps, MATRIX_MESSAGES)),
    "discourse": json.dumps({"post_stream": {"posts": [DISCOURSE_POST]}, "id": 1}),
    "stackexchange": POSTS_XML,
    "csv": CANONICAL_CSV
    + '"Mar 14, 2026 1:30 PM GMT+1",#tea,moss,hi\n14/03/2026 13:30,#tea,moss,hi\n',
    "json": json.dumps(
        {"messages": [JSON_RECORD, JSON_RECORD | {"attrs": {"a": 1}, "tags": ["a"]}]}
    ),
}

EDGE_CASE_TOKENS = [
    *b'null [] {} "" -1 1e999 0 0001 9999 99 nan " < > : @ , \\ud800 \xff \0 \n \t'.split(b" "),
    b"",
    b" ",
    b"9" * 5_000,
    b"[" * 5_000,
    "²٣".encode(),
]
JSON_VALUE = re.compile(rb'(?<=": )(?:"[^"]*"|\w+)')
MUTATION_COUNT = 120


def mutate_sample(sample, rng):
    """Return a mutation of `sample`, usually of one JSON value, to test more than the syntax."""
    values = list(JSON_VALUE.finditer(sample))
    if values and rng.random() < 0.7:
        start, end = rng.choice(values).span()
        return (
            sample[:start]
            + rng.choice([b"%b", b'"%b"']) % rng.choice(EDGE_CASE_TOKENS)
            + sample[end:]
        )
    tokens = re.findall(rb"(?s)\w+|.", sample)
    for _ in range(rng.randint(1, 3)):
        tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([EDGE_CASE_TOKENS, tokens]))
    return b"".join(tokens)


def count_valid_events(reader, path, **options):
    with suppress(UserError):
        events = reader.read_paths(path, **options)
        assert all(event.id and decode_event(encode_event(event)) == event for event in events)
        return len(events)
    return 0


@pytest.mark.parametrize("name", SAMPLES)
def test_readers_yield_valid_events_or_user_error_for_mutated_log(reader, name):
    rng, sample = random.Random(name), SAMPLES[name].encode()
    options = {"date": date(2026, 3, 2), "timezone": ZoneInfo("Europe/Berlin")}
    paths = (reader.write_file("log", mutate_sample(sample, rng)) for _ in range(MUTATION_COUNT))
    assert (
        sum(bool(count_valid_events(reader, path, **options)) for path in paths)
        > MUTATION_COUNT / 10
    )


@pytest.mark.parametrize("kind", ["gzip", "zip"])
def test_readers_yield_valid_events_or_user_error_for_corrupt_archive(reader, kind):
    rng, log = random.Random(0), reader.write_file("logs/log", SAMPLES["events"])
    archive = Path(shutil.make_archive(log.parent, "zip", log.parent)).read_bytes()
    counts = set()
    for _ in range(MUTATION_COUNT):
        corrupted = bytearray(
            archive if kind == "zip" else gzip.compress(log.read_bytes(), mtime=0)
        )
        corrupted[rng.randrange(len(corrupted))] = rng.randrange(256)
        counts.add(count_valid_events(reader, reader.write_file("damaged", bytes(corrupted))))
    assert counts >= {0, 2}
