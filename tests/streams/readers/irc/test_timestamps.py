from datetime import date
from zoneinfo import ZoneInfo

import pytest

from streams.core.errors import Hint
from tests.support.log_samples import DAILY_LOG_NAME, expect_hint, format_times, make_log


@pytest.mark.parametrize(
    ("timestamp", "expected"),
    [
        ("09:00:07", "02 09:00:07"),
        ("09:00 ", "02 09:00:00"),
        ("[9:00] ", "02 09:00:00"),
        ("(09:00:07) ", "02 09:00:07"),
        ("[9:00 PM] ", "02 21:00:00"),
        ("[12:05:00 a.m.] ", "02 00:05:00"),
        ("[2026-03-05 09:00:07] ", "05 09:00:07"),
        ("2026-03-05T09:00:07.5+01:00 ", "05 08:00:07"),
        ("[2026/03/05] [09:00] ", "05 09:00:00"),
        ("[05.03.2026 09:00] ", "05 09:00:00"),
        ("[3/15/2026 9:00 AM] ", "15 09:00:00"),
        ("[15-Mar-2026 09:00] ", "15 09:00:00"),
        ("[Mar 15, 2026 09:00] ", "15 09:00:00"),
        ("Mar 05 09:00:07 ", "05 09:00:07"),
        ("Mär 05 09:00:07 ", "05 09:00:07"),
    ],
)
def test_timestamp_resolver_parses_each_notation(reader, timestamp, expected):
    (post,) = reader.read_content(DAILY_LOG_NAME, f"{timestamp}< wren> moss: hi\n")
    assert (post.user, post.text) == ("wren", "moss: hi")
    assert f"{post.ts:%Y-%m-%d %T}" == f"2026-03-{expected}"


@pytest.mark.parametrize(
    ("timestamps", "expected"),
    [
        (["23:59", "00:00"], ["03-02 23:59", "03-03 00:00"]),
        (["23:59", "--- Day changed Tue Mar 03 2026", "00:00"], ["03-02 23:59", "03-03 00:00"]),
        (["12:59", "01:00"], ["03-02 12:59", "03-02 13:00"]),
        (["12:59", "01:00", "13:00"], ["03-02 12:59", "03-03 01:00", "03-03 13:00"]),
        (
            ["12:10", "01:00", "11:59", "12:00", "01:00"],
            ["03-02 00:10", "03-02 01:00", "03-02 11:59", "03-02 12:00", "03-02 13:00"],
        ),
        (["14:05", "14:03", "14:06"], ["03-02 14:05", "03-02 14:03", "03-02 14:06"]),
        (["23:59", "00:00", "23:59"], ["03-02 23:59", "03-03 00:00", "03-02 23:59"]),
        (
            ["14:00", "16:00", "14:30", "16:01"],
            ["03-02 14:00", "03-02 16:00", "03-02 14:30", "03-02 16:01"],
        ),
        (["11:00", "09:30", "11:01"], ["03-02 11:00", "03-02 09:30", "03-02 11:01"]),
        (
            ["23:00", "00:10", "23:30", "00:11"],
            ["03-02 23:00", "03-03 00:10", "03-02 23:30", "03-03 00:11"],
        ),
        (["17:00", "09:00"], ["03-02 17:00", "03-03 09:00"]),
        (["23:00", "00:30", "20:00"], ["03-02 23:00", "03-03 00:30", "03-03 20:00"]),
        (["00:01", "23:59"], ["03-02 00:01", "03-02 23:59"]),
        (
            [
                "12:30",
                "--- Day changed Mar 04 2026",
                "11:00",
                "--- Day changed Mar 05 2026",
                "9:00",
            ],
            ["03-02 12:30", "03-04 11:00", "03-05 09:00"],
        ),
    ],
)
def test_timestamp_resolver_handles_midnight_and_twelve_hour_wraps(reader, timestamps, expected):
    assert format_times(reader.read_content(DAILY_LOG_NAME, make_log(*timestamps))) == expected


def test_timestamp_resolver_keeps_order_at_end_of_daylight_saving_time(reader):
    log = make_log("02:50", "02:10", "02:55", "03:00")
    events = reader.read_content("2026-10-25.log", log, timezone=ZoneInfo("Europe/Berlin"))
    assert format_times(events) == ["10-25 00:50", "10-25 01:10", "10-25 01:55", "10-25 02:00"]


def test_timestamp_resolver_requires_date_option_for_undated_log(reader):
    with expect_hint(Hint.DATE):
        reader.read_content("notes.txt", make_log("[10:00]"))
    (post,) = reader.read_content("notes.txt", make_log("[10:00]"), date=date(2026, 3, 2))
    assert (post.room, format_times([post])) == ("notes", ["03-02 10:00"])


def test_timestamp_resolver_requires_order_for_ambiguous_date(reader):
    with expect_hint(Hint.DATE_ORDER):
        reader.read_content("tea.log", make_log("[3/4/2026 10:00]"))
    assert (
        format_times(
            reader.read_content("tea.log", make_log("[3/4/2026 10:00]", "[13/4/2026 10:00]"))
        )[0]
        == "04-03 10:00"
    )


def test_timestamp_resolver_advances_omitted_year(reader):
    log = "**** BEGIN LOGGING AT Wed Dec 31 23:00:00 2025\n" + make_log(
        "Dec 31 23:59", "Jan 01 00:01"
    )
    assert [event.ts.year for event in reader.read_content("#tea.log", log)] == [2025, 2026]
