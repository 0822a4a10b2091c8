"""Slack's incoming webhooks. Untrusted text goes in `plain_text` blocks, which have no markup."""

import html
import re

from models.core.results import Alert
from streams.delivery.payloads import (
    DetailLevel,
    Notifier,
    format_alert_lines,
    format_alert_title,
    join_lines_within_limit,
)

_MAX_SECTION_LENGTH = 3_000
_ERROR_CODE = re.compile(rb"[a-z_]{1,40}")


def _build_payload(alert: Alert, is_update: bool, detail_level: DetailLevel) -> object:
    title = format_alert_title(alert, is_update)
    lines = (html.escape(line, quote=False) for line in format_alert_lines(alert, detail_level))
    details = join_lines_within_limit(lines, _MAX_SECTION_LENGTH)
    blocks = [
        {"type": block_type, "text": {"type": "plain_text", "text": text, "emoji": False}}
        for block_type, text in (("header", title), ("section", details))
    ]
    return {"text": title, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


def _parse_error_code(body: bytes) -> str | None:
    """Return `body` if it is a bare error code. Any other body may contain the secret URL."""
    match = _ERROR_CODE.fullmatch(body.strip())
    return match[0].decode() if match else None


NOTIFIER = Notifier(
    _build_payload,
    min_request_interval_s=1.0,
    gone_statuses=(404, 410),
    parse_error_code=_parse_error_code,
    content_error_codes=("invalid_payload", "invalid_blocks", "msg_too_long"),
    has_detail_levels=True,
)
