import json

import pytest

from streams.core.errors import UserError
from tests.support.log_samples import make_discord_export


def test_json_document_rejects_only_invalid_message_with_line_number(reader):
    export = make_discord_export({}, {}, {"timestamp": "soon"}, {})
    assert [post.id for post in reader.read_content("export.json", export, rejected_count=1)] == [
        "0",
        "2",
    ]
    lines = json.dumps(export, indent=1).split("\n")
    assert "soon" in lines[reader.rejected[0].line_number + 1]
    assert "timestamp" in reader.rejected[0].cause


def test_json_document_reports_truncation(reader):
    with pytest.raises(UserError, match="truncated"):
        reader.read_content("export.json", json.dumps(make_discord_export({}, {}, {}))[:-20])
