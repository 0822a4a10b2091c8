from datetime import date

import pytest

from streams.core.errors import Hint
from streams.readers.ids import DuplicateEventFilter
from tests.support.log_samples import TIME_TAG, expect_hint


def test_capture_splits_lines_only_at_newlines(reader):
    (post,) = reader.read_content(
        "raw", f"{TIME_TAG} :wren!w@h PRIVMSG #tea\u2005room :so \x1dvery\x1d hot\r\n"
    )
    assert (post.room, post.text) == ("#tea\u2005room", "so very hot")


@pytest.mark.parametrize("tags", [TIME_TAG, f"{TIME_TAG};msgid=m1"])
def test_capture_gives_played_back_message_the_same_id(reader, tags):
    line = f"{tags} :wren!w@h PRIVMSG #tea :hi\n"
    events = reader.read_content("raw", f"{line}:irc.test 001 hubbub :Welcome\n{line}")
    assert [post.text for post in DuplicateEventFilter().filter_events(events)] == ["hi"]


def test_capture_without_time_tags_requires_date_option(reader):
    with expect_hint(Hint.DATE):
        reader.read_content("raw", ":wren!w@h PRIVMSG #tea :hi\n")
    assert (
        len(reader.read_content("raw", ":wren!w@h PRIVMSG #tea :hi\n", date=date(2026, 3, 2))) == 1
    )


def test_capture_rejects_malformed_lines(reader):
    valid_line = f"{TIME_TAG} :wren!w@h PRIVMSG #tea :hi\n"
    invalid_lines = [
        "@only=tags",
        ":wren!w@h PRIVMSG",
        "@time=soon :wren!w@h JOIN #tea",
        "stray words",
    ]
    assert (
        len(reader.read_content("raw", valid_line + "\n".join(invalid_lines), rejected_count=4))
        == 1
    )
