import pytest

from streams.core.errors import UserError
from streams.sources.irc.endpoint import parse_irc_endpoint, parse_twitch_endpoint
from streams.sources.settings import IrcServerSettings, SourceSettings

SASL_SETTINGS = SourceSettings(
    irc={"irc.test": IrcServerSettings(sasl_user="bot", sasl_password="hush")}
)


@pytest.mark.parametrize(
    ("address", "expected_message"),
    [
        ("ircs://irc.test", "names no room"),
        ("ircs://irc.test:port/tea", "expected the form"),
        ("ircs://bot:hush@irc.test/tea", "command line"),
        ("irc://irc.test/tea", "unencrypted"),
        ("ircs://irc.test/tea%0D%0AQUIT", "not a valid IRC name"),
    ],
)
def test_parse_irc_endpoint_error_names_cause_without_secret(address, expected_message):
    with pytest.raises(UserError, match=expected_message) as error_info:
        parse_irc_endpoint(address, SASL_SETTINGS, None)
    assert "hush" not in str(error_info.value)


def test_parse_twitch_endpoint_uses_tls():
    endpoint = parse_twitch_endpoint(["twitch://Tea", "twitch://coffee/"], SourceSettings(), None)
    assert (endpoint.host, endpoint.port, endpoint.rooms) == (
        "irc.chat.twitch.tv",
        6697,
        ("#tea", "#coffee"),
    )
    assert endpoint.tls_context.check_hostname
