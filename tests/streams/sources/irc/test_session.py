import base64

import pytest

from models.core.events import InvalidEventError
from streams.readers.irc.messages import parse_line
from streams.sources.irc.endpoint import parse_irc_endpoint
from streams.sources.irc.session import REJOIN_DELAY_S, IrcSession, SessionEndedError
from streams.sources.settings import IrcServerSettings, SourceSettings
from tests.support.events import START_TIME

SASL_SETTINGS = SourceSettings(
    irc={"irc.test": IrcServerSettings(sasl_user="bot", sasl_password="hush")}
)
WELCOME = ":irc.test 001 hubbub :Welcome"


class SessionDriver:
    """Drives an `IrcSession` with scripted server lines, and collects its events."""

    def __init__(self, address="ircs://irc.test/tea", settings=None):
        endpoint = parse_irc_endpoint(address, settings or SourceSettings(), None)
        self.session = IrcSession(endpoint, idle_timeout_s=60, now_s=0)
        self.events = []
        self.initial_lines = self.exchange_lines()

    def exchange_lines(self, *lines, offset_s=0):
        """Pass `lines` to the session at time `offset_s`, and return the lines that it sends."""
        for line in lines:
            self.events += self.session.receive_line(parse_line(line), offset_s, START_TIME)
        self.session.run_timers(offset_s)
        sent_lines = [line.format() for line in self.session.outgoing_lines]
        self.session.outgoing_lines.clear()
        return sent_lines


def test_session_requests_only_offered_capabilities_and_authenticates():
    driver = SessionDriver(settings=SASL_SETTINGS)
    assert driver.exchange_lines(":irc.test CAP * LS * :sasl=PLAIN away-notify") == []
    assert driver.exchange_lines(":irc.test CAP * LS :server-time") == ["CAP REQ :server-time sasl"]
    assert driver.exchange_lines(":irc.test CAP * ACK :server-time sasl") == ["AUTHENTICATE PLAIN"]
    (response,) = driver.exchange_lines("AUTHENTICATE +")
    assert base64.b64decode(response.split()[1]) == b"\0bot\0hush"
    assert driver.exchange_lines(":irc.test 903 hubbub :Logged in", WELCOME) == [
        "CAP END",
        "JOIN #tea",
    ]


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [(":irc.test 904 * :Wrong password", "Wrong password"), (WELCOME, "no SASL")],
)
def test_session_ends_without_joining_if_sasl_fails(line, expected_message):
    with pytest.raises(SessionEndedError, match=expected_message):
        SessionDriver(settings=SASL_SETTINGS).exchange_lines(line)


def test_session_pings_idle_server_then_times_out():
    driver = SessionDriver()
    driver.exchange_lines(WELCOME, ":hubbub!h@h JOIN #tea")
    assert driver.exchange_lines("PING :abc") == ["PONG abc"]
    assert driver.exchange_lines(offset_s=61) == ["PING hubbub"]
    assert driver.exchange_lines(offset_s=100) == []
    with pytest.raises(SessionEndedError, match="sent nothing"):
        driver.exchange_lines(offset_s=121)


def test_session_limits_joins_to_twenty_in_ten_seconds():
    rooms = ",".join(f"r{index}" for index in range(50))
    driver = SessionDriver(f"ircs://irc.test/{rooms}")
    joins = driver.exchange_lines(WELCOME)
    for step in range(1, 1001):
        joins += driver.exchange_lines(offset_s=step / 100)
    assert 15 <= len(joins) <= 20


def test_session_reports_join_error_until_rejoined():
    driver = SessionDriver("ircs://irc.test/#Tea,#coffee")
    driver.exchange_lines(WELCOME, ":hubbub!h@h JOIN #tea")
    driver.exchange_lines(offset_s=1)
    assert driver.exchange_lines(":irc.test 474 hubbub #coffee :You are banned", offset_s=1) == []
    assert driver.session.get_join_error(1) == "not in #coffee: You are banned"

    assert driver.exchange_lines("PONG x", offset_s=REJOIN_DELAY_S + 2) == ["JOIN #coffee"]
    driver.exchange_lines(":hubbub!h@h JOIN #coffee", offset_s=63)
    assert driver.session.is_in_all_rooms

    driver.exchange_lines(":moss!m@h KICK #coffee HUBBUB :out", offset_s=64)
    assert driver.session.get_join_error(64) == "not in #coffee: kicked"


@pytest.mark.parametrize(("mapping", "room"), [("rfc1459", "#tea{1}"), ("ascii", "#tea[1]")])
def test_session_applies_server_case_mapping_and_prefixes(mapping, room):
    driver = SessionDriver("ircs://irc.test/tea[1]")
    driver.exchange_lines(
        WELCOME,
        f":irc.test 005 hubbub CASEMAPPING={mapping} PREFIX=(Yov)!*+ :are supported",
        ":irc.test 353 hubbub = #Tea[1] :!+wren +moss",
        ":Wren!w@h PRIVMSG #TEA[1] :hello",
        ":moss!m@h PRIVMSG #tea[1] :hello",
        ":moss!m@h PRIVMSG hubbub :this is private",
    )
    actual = [(event.room, event.attrs) for event in driver.events]
    assert actual == [(room, {"moderator": True}), (room, None)]


@pytest.mark.parametrize("line", ["CAP", "001", ":irc.test 005 hubbub PREFIX=x :x", ":a!b@c KICK"])
def test_session_rejects_malformed_line(line):
    with pytest.raises(InvalidEventError):
        SessionDriver().exchange_lines(line)


def test_session_sends_environment_password_only_to_its_host(monkeypatch):
    settings = SourceSettings(irc={"irc.test": IrcServerSettings(password_env="BOUNCER")})
    monkeypatch.setenv("BOUNCER", "hush")
    assert "PASS hush" in SessionDriver("ircs://irc.test/tea", settings).initial_lines
    assert "hush" not in str(SessionDriver("ircs://other.test/tea", settings).initial_lines)


@pytest.mark.parametrize(
    "preceding_line",
    [":irc.test 470 hubbub #pots #other :Forwarding to another channel", "PING :bouncer"],
)
def test_session_emits_events_only_for_configured_rooms(preceding_line):
    driver = SessionDriver("ircs://irc.test/Tea[1],pots")
    driver.exchange_lines(
        WELCOME, ":hubbub!h@h JOIN #tea{1}", preceding_line, ":hubbub!h@h JOIN #other"
    )
    driver.exchange_lines(
        ":irc.test 353 hubbub = #other :wren moss",
        ":irc.test 353 hubbub = #tea{1} :wren",
        ":fern!f@h JOIN #other",
        ":wren!w@h PRIVMSG #other :private",
        "@time=invalid :wren!w@h PRIVMSG #other :not even a rejected line",
        ":wren!w@h MODE #other +b fern!*@*",
        ":wren!w@h PRIVMSG @#TEA[1] :public",
        ":moss!m@h NICK thorn",
        ":wren!w@h QUIT :bye",
    )
    assert [(event.room, event.kind, event.text) for event in driver.events] == [
        ("#tea{1}", "post", "public"),
        ("#tea{1}", "leave", "bye"),
    ]
