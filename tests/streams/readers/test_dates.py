import pytest

from streams.core.errors import Hint
from tests.support.log_samples import POST_TIME, expect_hint


@pytest.mark.parametrize(
    "date_text",
    [
        "2026-03-14T14:30:00+01:00",
        "2026/03/14 13:30",
        "14/03/2026 13:30",
        "3/14/26 1:30 PM",
        "14.03.2026 13:30:00",
        "March 14, 2026 1:30\u202fpm",
        "Sat, 14 Mar 2026 13:30:00 GMT",
        "Sat Mar 14 2026 14:30:00 GMT+0100",
        "1773495000",
        "1773495000000",
        "46095.5625",
    ],
)
def test_date_parser_accepts_each_notation(reader, date_text):
    assert (
        reader.read_content("chat.csv", f'date,user,text\n"{date_text}",wren,hi\n')[0].ts
        == POST_TIME
    )


@pytest.mark.parametrize(
    ("date_text", "cause", "hint"),
    [
        ("soon", "not a date", None),
        ("13:30", "lacks a day", Hint.DATE),
        ("2026-03-14 13:30 IST", "IST", Hint.TIMEZONE),
        ("1.77E+12", "spreadsheet", None),
        ("", "missing", None),
    ],
)
def test_date_parser_rejects_invalid_or_incomplete_date(reader, date_text, cause, hint):
    with expect_hint(hint, match=cause):
        reader.read_content("chat.csv", f"date,user,text\n{date_text},wren,hi\n")


def test_date_parser_requires_or_infers_order_of_ambiguous_date(reader):
    table = "date,user,text\n3/4/2026 9:05 AM,wren,hi\n"
    with expect_hint(Hint.DATE_ORDER, match=r"3/4/2026 9:05 AM.*ambiguous"):
        reader.read_content("chat.csv", table)
    assert reader.read_content("chat.csv", table, date_order="dmy")[0].ts.month == 4
    assert reader.read_content("chat.csv", table + "3/13/2026 9:05 AM,moss,hi\n")[0].ts.month == 3


def test_date_parser_hint_reaches_rejected_line(reader):
    dates = ["2026-03-14 13:30", "13:31", "2026-03-14 13:32 IST", "soon"]
    table = "date,user\n" + "".join(f"{date_text},wren\n" for date_text in dates)
    reader.read_content("chat.csv", table, rejected_count=3)
    assert [rejected.hint for rejected in reader.rejected] == [Hint.DATE, Hint.TIMEZONE, None]
