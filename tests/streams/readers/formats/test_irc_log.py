import pytest

from streams.readers.context import ReadContext
from streams.readers.files import LogFile
from streams.readers.formats.irc_log import create_line_parser
from streams.readers.options import ReadOptions
from tests.support.log_samples import (
    CLIENT_LOGS,
    DAILY_LOG_NAME,
    format_times,
    list_users_and_texts,
)


def test_client_log_ignores_time_at_start_of_pasted_text(reader):
    events = reader.read_content(
        DAILY_LOG_NAME, "[15:00] <wren> a\n3:15 suits me\n[15:01] <moss> b\n", rejected_count=1
    )
    assert format_times(events) == ["03-02 15:00", "03-02 15:01"]
    assert reader.rejected[0].line_number == 2


def test_client_log_maps_nick_prefixes_to_moderator_attr(reader):
    events = reader.read_content(
        DAILY_LOG_NAME, "".join(f"10:00 <{rank}wren> hi\n" for rank in "@%&~ +")
    )
    assert {event.user for event in events} == {"wren"}
    assert [event.attrs for event in events] == [{"moderator": True}] * 4 + [None] * 2


def test_client_log_keeps_empty_line_in_undated_weechat_post(reader):
    log = "10:00\twren\ta\n10:00\t\t\n10:00\t\tb\n10:01\tmoss\tc\n10:01\t\t\n"
    assert list_users_and_texts(reader.read_content(DAILY_LOG_NAME, log)) == [
        ("wren", "a\n\nb"),
        ("moss", "c"),
    ]


def test_client_log_accepts_spaces_and_brackets_in_nicks(reader):
    log = "[10:00] <+Wren of Tea> a > b\n[10:00] <-> moss> <3\n[10:00] <thorn>\n"
    assert list_users_and_texts(reader.read_content(DAILY_LOG_NAME, log))[::2] == [
        ("Wren of Tea", "a > b"),
        ("thorn", ""),
    ]


@pytest.mark.parametrize("continuation", ["oats", "2026-03-02 10:00:00\t\toats"])
def test_client_log_joins_continuation_lines(reader, continuation):
    log = f"2026-03-02 10:00:00\t@wren\tlist:\n{continuation}\n2026-03-02 10:00:09\tmoss\tok\n"
    assert list_users_and_texts(reader.read_content("tea.weechatlog", log)) == [
        ("wren", "list:\noats"),
        ("moss", "ok"),
    ]


@pytest.mark.parametrize(
    ("raw_text", "expected_text"),
    [
        ("\x0304250 coins", "250 coins"),
        ("\x0242\x02 left", "42 left"),
        ("\x033,ok", ",ok"),
        ("\x0304,01so \x1dvery\x1d\x0f hot", "so very hot"),
        ("one\u2028line\x0cstill", "one\u2028line\x0cstill"),
        # The models compare these as the same text. A reader keeps them as typed.
        ("nice run \U000e0000", "nice run \U000e0000"),
        ("nice run \u034f", "nice run \u034f"),
        ("frее cоins", "frее cоins"),
    ],
)
def test_client_log_strips_only_formatting_codes(reader, raw_text, expected_text):
    assert list_users_and_texts(
        reader.read_content(DAILY_LOG_NAME, f"10:00 <wren> {raw_text}\n")
    ) == [("wren", expected_text)]


@pytest.mark.parametrize("name", CLIENT_LOGS)
def test_client_log_yields_same_events_for_every_client(reader, name):
    events = reader.read_content(name, CLIENT_LOGS[name])
    assert [
        (event.kind, event.user, event.text, event.target, event.action) for event in events
    ] == [
        ("join", "moss", None, None, False),
        ("post", "wren", "hi", None, False),
        ("post", "moss", "waves", None, True),
        ("rename", "moss", None, "fern", False),
        ("ban", "thorn", None, None, False),
        ("leave", "thorn", "enough", None, False),
        ("leave", "fern", "hub.test leaf.test", None, False),
    ]
    assert format_times(events) == [f"03-02 10:0{minute}" for minute in range(7)]
    assert {(event.community, event.room) for event in events} == {("libera", "#tea")}


def test_client_log_gives_untimed_line_the_latest_timestamp(reader):
    log = "=== moss [m@h]  has joined #tea\n[10:00] <wren> a\n[10:05] <wren> b\n=== moss\n"
    events = reader.read_content(DAILY_LOG_NAME, log)
    assert format_times(events) == ["03-02 10:00"] * 2 + ["03-02 10:05"] * 2
    assert (events[0].kind, events[3].text, events[3].action) == ("join", "", True)


def test_client_log_does_not_parse_action_as_notice(reader):
    (post,) = reader.read_content(DAILY_LOG_NAME, "10:00  * thorn sets mode: +b wren!*@*\n")
    assert (post.kind, post.user) == ("post", "thorn")


def test_client_log_expands_irssi_netsplit_per_nick(reader):
    log = (
        "10:00 -!- Netsplit hub.test <-> leaf.test quits: @wren, moss (+3 more, use /NETSPLIT)\n"
        "10:01 -!- Netsplit over, joins: wren\n"
    )
    assert [
        (event.kind, event.user, event.text) for event in reader.read_content(DAILY_LOG_NAME, log)
    ] == [
        ("leave", "wren", "hub.test leaf.test"),
        ("leave", "moss", "hub.test leaf.test"),
        ("join", "wren", None),
    ]


def test_client_log_keeps_only_new_posts_from_playback(reader):
    log = """10:00 <wren> hi
10:09 <***> Buffer Playback...
10:09 <wren> [10:00:03] hi
10:09 <moss> [10:05:00] missed
10:09 <***> Playback Complete.
10:10 <wren> hi
"""
    assert list_users_and_texts(reader.read_content(DAILY_LOG_NAME, log)) == [
        ("wren", "hi"),
        ("moss", "missed"),
        ("wren", "hi"),
    ]


def test_line_parser_buffers_weechat_post_until_flush(tmp_path):
    log = create_line_parser(
        ReadContext(LogFile(tmp_path / DAILY_LOG_NAME), ReadOptions(), print), []
    )
    assert (
        format_times(log.parse_line("23:59 <wren> a") + log.parse_line("00:00 <moss> b"))[1]
        == "03-03 00:00"
    )
    assert log.parse_line("2026-03-03 10:00:00\twren\tlist:") == []
    assert list_users_and_texts(log.flush()) == [("wren", "list:")]
