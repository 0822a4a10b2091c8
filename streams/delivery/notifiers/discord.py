"""Discord's webhooks. Untrusted text goes in a code block, which has no markup."""

import msgspec

from models.core.results import Alert
from streams.delivery.payloads import (
    HUBBUB_VERSION,
    DetailLevel,
    Notifier,
    format_alert_lines,
    format_alert_title,
    join_lines_within_limit,
)

_MAX_CONTENT_LENGTH = 2_000
_SUPPRESS_EMBEDS_FLAG = 1 << 2


class _DiscordError(msgspec.Struct):
    code: int


def _build_payload(alert: Alert, is_update: bool, detail_level: DetailLevel) -> object:
    prefix, suffix = f"**{format_alert_title(alert, is_update)}**\n```\n", "\n```"
    # A backtick cannot be escaped inside a code block, so it is replaced with a homoglyph.
    lines = (
        line.replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")
        for line in format_alert_lines(alert, detail_level)
    )
    details = join_lines_within_limit(lines, _MAX_CONTENT_LENGTH - len(prefix + suffix))
    return {
        "content": prefix + details + suffix,
        "allowed_mentions": {"parse": []},
        "flags": _SUPPRESS_EMBEDS_FLAG,
    }


def _parse_error_code(body: bytes) -> str | None:
    try:
        return str(msgspec.json.decode(body, type=_DiscordError).code)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None


# There is no fixed request interval, since Discord sends its rate limits in response headers.
NOTIFIER = Notifier(
    _build_payload,
    # Without `wait`, Discord may drop a message and report success.
    query_parameters={"wait": "true"},
    gone_statuses=(401, 404),
    # Discord requires `DiscordBot ($url, $versionNumber)`.
    user_agent=f"DiscordBot (pkg:generic/hubbub, {HUBBUB_VERSION})",
    parse_error_code=_parse_error_code,
    # Request too large, invalid form body, blocked by AutoMod, and blocked as a harmful link.
    content_error_codes=("40005", "50035", "200000", "240000"),
    has_detail_levels=True,
)
