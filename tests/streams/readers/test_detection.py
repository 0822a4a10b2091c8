import gzip
import json

import pytest

from tests.support.log_samples import (
    DOCUMENT_FORMATS,
    LINE_FORMATS,
    build_file,
    make_event_line,
)


def test_detection_selects_generic_json_for_events_without_room(reader):
    assert (
        reader.read_content("pots.jsonl.gz", gzip.compress(make_event_line(room=None).encode()))[
            0
        ].room
        == "pots"
    )


def test_detection_selects_generic_json_for_aliased_text_key(reader):
    content = json.dumps({"ts": 1773495000, "room": "#tea", "user": "wren", "message": "hi"})
    assert reader.read_content("chat.jsonl", content)[0].text == "hi"


@pytest.mark.parametrize("name", LINE_FORMATS + DOCUMENT_FORMATS)
@pytest.mark.parametrize("character", "a😀")
def test_detection_reads_past_long_first_message(reader, name, character):
    texts = [character * 140_000, "short"]
    events = reader.read_content("log", build_file(name, texts))
    assert [event.text for event in events] == texts
    assert events[0].user == reader.read_content("log", build_file(name, ["short"]))[0].user
