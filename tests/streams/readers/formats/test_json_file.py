import json

import pytest

from tests.support.log_samples import JSON_RECORD, POST_TIME


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(JSON_RECORD),
        f"Chat of March\n\n{json.dumps(JSON_RECORD)}\r\n",
        json.dumps([JSON_RECORD]),
        [JSON_RECORD],
        {"count": 1, "messages": [JSON_RECORD]},
        json.dumps({"messages": [JSON_RECORD]}),
    ],
)
def test_json_reader_accepts_lines_lists_and_wrappers(reader, content):
    (post,) = reader.read_paths(reader.write_file("chat.json", content))
    assert (post.ts, post.user, post.name, post.text) == (POST_TIME, "7", "Wren", "hi")
