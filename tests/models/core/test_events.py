import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.core.events import Event, InvalidEventError, decode_event, decode_events, encode_event

TEN = datetime(2026, 3, 2, 10, tzinfo=UTC)


def line(**fields):
    return json.dumps({"ts": "2026-03-02T10:00:00Z", "room": "#tea", "user": "wren"} | fields)


@pytest.mark.parametrize(
    "ts",
    [
        "2026-03-02T10:00:00Z",
        "2026-03-02T11:00:00+01:00",
        "2026-03-02T10:00:00",
        "2026-03-02 10:00:00.000",
        TEN.timestamp(),
        int(TEN.timestamp()),
    ],
)
def test_every_spelling_of_a_time_is_written_in_utc(ts):
    assert json.loads(encode_event(decode_event(line(ts=ts))))["ts"] == "2026-03-02T10:00:00Z"


def test_defaults_fill_in_and_unknown_fields_are_ignored():
    event = decode_event(line(colour="green"))
    assert (event.community, event.kind, event.id, event.text) == ("default", "post", "", None)


def test_numbers_serve_as_ids_and_null_as_absent():
    event = decode_event(line(id=7, user=12, reply_to=6, mentions=[3], tags=None, community=None))
    assert (event.id, event.user, event.reply_to, event.mentions) == ("7", "12", "6", ("3",))
    assert (event.tags, event.community) == ((), "default")


def test_a_verdict_needs_no_room():
    assert decode_event(line(room=None, kind="verdict", target="ok")).room == ""


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("not json", "malformed"),
        ("[1]", "Expected `object`"),
        (line(ts=None), "`ts`"),
        (line(ts="yesterday"), "ts"),
        (line(ts="0001-01-01T00:00:00+01:00"), "year 1"),
        (line(ts="1900-01-01T00:00:00+01:00"), "year 1899"),
        (line(ts="8999-12-31T23:59:59-05:00"), "year 9000"),
        (line(ts="9999-12-31T23:59:59-05:00"), "year 9999"),
        (line(user=""), "user"),
        (line(room=None), "`room` is missing"),
        (line(kind="shout"), "kind"),
        (line(kind="rename"), "`target` is missing"),
        (line(kind="verdict", target="perhaps"), "`spam` or `ok`"),
        (line(text="a" * 200_001), "`text` is longer than 200,000"),
        (line(user="a" * 1_001), "`user` is longer than 1,000"),
        (line(tags=["a"] * 1_001), "`tags` has more than 1,000"),
        (line(attrs={"bio": "a" * 1_001}), "`attrs` is longer"),
        (line(attrs={"nested": {}}), "attrs"),
        (line().encode().replace(b"wren", b"caf\xe9"), "(?i)utf-8"),
        ('{"x":' + "[" * 100_000, "more than 500 levels"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_line_names_its_cause(bad, cause):
    with pytest.raises(InvalidEventError, match=cause):
        decode_event(bad)


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
_VALUES = _SCALARS | st.lists(_SCALARS) | st.dictionaries(st.text(), _SCALARS)


@settings(derandomize=True, max_examples=500, database=None, deadline=None)
@given(st.dictionaries(st.sampled_from(Event.__struct_fields__), _VALUES, max_size=2))
def test_any_line_is_rejected_or_can_be_stored_and_read_back(fields):
    try:
        event = decode_event(line(**fields))
    except InvalidEventError:
        return
    assert decode_event(encode_event(event)) == event


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"ts": "2026-03-02T12:00:00+02:00"},
        {"ts": 1772445600},
        {"kind": "join"},
        {"text": "a" * 5_000},
    ],
)
def test_decode_events_matches_decode_event(fields):
    lines = [line(text="oolong"), line(**fields)]
    assert list(map(encode_event, decode_events(lines))) == [
        encode_event(decode_event(text)) for text in lines
    ]


@pytest.mark.parametrize(
    "invalid_line",
    [line(room=""), line(ts="1899-12-31T23:59:59Z"), line(user="a" * 1_001), line(user=""), "{"],
)
def test_decode_events_raises_error_of_decode_event(invalid_line):
    with pytest.raises(InvalidEventError) as expected:
        decode_event(invalid_line)
    with pytest.raises(InvalidEventError, match=re.escape(str(expected.value))):
        decode_events([line(), invalid_line])
