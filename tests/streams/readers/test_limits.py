import gzip
import json
import zipfile

import pytest

from streams.core.errors import UserError
from streams.readers import limits
from streams.readers.files import LogFile
from tests.support.log_samples import (
    DISCOURSE_POST,
    DOCUMENT_FORMATS,
    JSON_RECORD,
    LINE_FORMATS,
    build_file,
    make_event_line,
)

OVERNESTED_LIST = json.loads("[" * 500 + "]" * 500)


@pytest.mark.parametrize("name", LINE_FORMATS)
def test_depth_limit_rejects_json_line(reader, name):
    content = build_file(name, ["kept"]) + build_file(name, ["deep"], extra=OVERNESTED_LIST)
    assert [event.text for event in reader.read_content("log", content, rejected_count=1)] == [
        "kept"
    ]
    assert "500 levels" in reader.rejected[0].cause


@pytest.mark.parametrize("name", DOCUMENT_FORMATS)
def test_depth_limit_rejects_json_document(reader, name):
    with pytest.raises(UserError, match="500 levels"):
        reader.read_content("log", build_file(name, ["deep"], extra=OVERNESTED_LIST), format=name)


@pytest.mark.parametrize("valid_line", [make_event_line(), "2026-03-02 10:00 <wren> hi\n"])
def test_line_limit_rejects_only_the_overlong_line(reader, valid_line):
    overlong_line = valid_line[:-3] + "x" * 3 * limits.MAX_LINE_CHARS + "\n"
    assert (
        len(reader.read_content("log", valid_line + overlong_line + valid_line, rejected_count=1))
        == 2
    )
    assert (reader.rejected[0].line_number, reader.rejected[0].cause) == (
        2,
        limits.LINE_TOO_LONG_MESSAGE,
    )


def test_nesting_limits_reject_deep_json_and_html(reader):
    nested_json = '{"a":' * 100_000 + "1" + "}" * 100_000
    assert (
        len(
            reader.read_content(
                "lines", f"{json.dumps(JSON_RECORD)}\n{nested_json}\n", rejected_count=1
            )
        )
        == 1
    )
    with pytest.raises(UserError, match="more than 500 levels"):
        reader.read_content("document", nested_json)
    posts = [DISCOURSE_POST, DISCOURSE_POST | {"cooked": "<div>" * 100_000}]
    assert (
        len(
            reader.read_content(
                "topic", {"post_stream": {"posts": posts}, "id": 1}, rejected_count=1
            )
        )
        == 1
    )


def test_read_document_raises_above_max_bytes(reader):
    path = reader.write_file("log.gz", gzip.compress(json.dumps([JSON_RECORD] * 1_000).encode()))
    with pytest.raises(UserError, match="shorter periods"):
        LogFile(path).read_document(max_bytes=10_000)


def test_compression_ratio_limit_rejects_gzip_and_zip_bombs(reader):
    content = make_event_line().encode() + b"x" * 70_000_000
    assert len(reader.read_content("log.gz", gzip.compress(content, 6), rejected_count=1)) == 1
    assert "decompresses" in reader.rejected[0].cause
    with zipfile.ZipFile(reader.directory / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log", content)
    with pytest.raises(UserError, match="decompresses"):
        reader.read_paths(reader.directory / "log.zip")
