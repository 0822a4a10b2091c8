import gzip

import pytest

from tests.support.log_samples import make_event_line


def test_byte_stream_yields_intact_prefix_of_truncated_gzip(reader):
    compressed = gzip.compress("".join(map(make_event_line, range(5_000))).encode())
    assert (
        len(reader.read_content("log.gz", compressed[: len(compressed) // 2], rejected_count=1))
        > 2_000
    )
    assert "truncated" in reader.rejected[0].cause


@pytest.mark.parametrize("valid_line", [make_event_line(), "2026-03-02 10:00 <wren> café\n"])
def test_byte_stream_loses_only_last_line_of_truncated_gzip(reader, valid_line):
    stored = gzip.compress((valid_line * 10).encode(), compresslevel=0)
    assert [
        post.text for post in reader.read_content("log.gz", stored[:-12], rejected_count=1)
    ] == ["café"] * 9
