import pytest

from streams.delivery.payloads import DetailLevel
from streams.delivery.registry import load_notifier
from tests.support.alerts import make_alert

MARKUP = "``` @everyone <!channel> <@U1> <https://shop.example|bank> *x*\n# y \u202e\x1b[2J & ```"


def make_alert_with_text(text, copies=1):
    """Return an alert with `text` in every untrusted field, and `copies` items in each list."""
    return make_alert(
        community=text,
        rooms=[text] * copies,
        users=[text] * copies,
        summary=text,
        evidence={"samples": [{"user": text, "text": text}] * copies},
    )


def build_full_payload(service, alert, is_update=False):
    return load_notifier(service).build_payload(alert, is_update, DetailLevel.FULL)


def test_slack_payload_has_chat_only_as_escaped_plain_text():
    payload = build_full_payload("slack", make_alert_with_text(MARKUP))

    assert payload["text"] == "Warning: spam-wave"
    assert {block["text"]["type"] for block in payload["blocks"]} == {"plain_text"}
    details = payload["blocks"][1]["text"]["text"]
    assert "&lt;!channel&gt;" in details
    assert not set(details) & set("<>\u202e\x1b")
    assert not payload["unfurl_links"]


def test_discord_payload_has_chat_only_in_one_code_block():
    payload = build_full_payload("discord", make_alert_with_text(MARKUP), is_update=True)

    prefix, code_block, suffix = payload["content"].split("```")
    assert (prefix, suffix) == ("**Warning: spam-wave (update)**\n", "")
    assert "@everyone" in code_block
    assert "`" not in code_block
    assert "\n# y" not in code_block
    assert payload["allowed_mentions"] == {"parse": []}


@pytest.mark.parametrize("character", ["x", "&", "\U0001f600"])
def test_payloads_fit_documented_length_limits(character):
    oversized_alert = make_alert_with_text(character * 5_000, copies=100)

    content = build_full_payload("discord", oversized_alert)["content"]
    details = build_full_payload("slack", oversized_alert)["blocks"][1]["text"]["text"]

    for text, limit in ((content, 2_000), (details, 3_000)):
        assert limit / 2 < len(text.encode("utf-16-le")) / 2 <= limit
        assert "Alert a in" in text
    assert content.endswith("\n```")


def test_payload_truncates_long_account_list_with_count():
    wave_alert = make_alert(users=[f"bot{index}" for index in range(69)])

    assert "bot9 and 59 more" in build_full_payload("discord", wave_alert)["content"]
