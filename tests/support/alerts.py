"""A factory for alerts."""

from datetime import timedelta

import msgspec

from models.core.results import Alert
from tests.support.events import START_TIME


def make_alert(alert_id="a", revision=1, **fields):
    """Return a spam wave warning, with `fields` overriding its defaults."""
    default_alert = Alert(
        community="libera",
        id=alert_id,
        kind="spam-wave",
        severity="warning",
        rooms=["#tea"],
        users=["wren"],
        opened=START_TIME,
        updated=START_TIME,
        closes=START_TIME + timedelta(minutes=5),
        summary="Three newcomers posted the same text.",
        evidence={"samples": [{"user": "wren", "text": "free coins"}]},
        revision=revision,
    )
    return msgspec.structs.replace(default_alert, **fields)
