import gzip

import pytest

from streams.core.errors import UserError
from tests.support.log_samples import make_event_line


@pytest.mark.parametrize(
    "canonical", [make_event_line(0) + make_event_line(1), "10:00 <wren> café\n10:01 <moss> 茶\n"]
)
@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", "\n \n").rstrip(),
        lambda text: text.replace("\n", "\n\ufeff", 1),
        lambda text: gzip.compress(text.encode("utf-16")),
    ],
)
def test_log_file_normalizes_encodings_and_line_terminators(reader, canonical, encode):
    expected = reader.read_content("2026-03-02.txt", canonical)
    assert [post.text for post in expected] in (["café", "café"], ["café", "茶"])
    assert reader.read_content("2026-03-02.txt", encode(canonical)) == expected


def test_log_file_decodes_character_across_block_boundary(reader):
    texts = ["茶" * (50 + index % 7) for index in range(2_000)]
    assert [
        post.text
        for post in reader.read_content(
            "log", "".join(make_event_line(text=text) for text in texts)
        )
    ] == texts


def test_log_file_error_names_wrong_encoding(reader):
    with pytest.raises(UserError, match="utf-16"):
        reader.read_content("log", make_event_line(), format="events", encoding="utf-16")
