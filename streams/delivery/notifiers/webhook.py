"""A generic webhook, which receives each alert as JSON."""

from models.core.results import Alert
from streams.delivery.payloads import DetailLevel, Notifier


def _build_payload(alert: Alert, _is_update: bool, _detail_level: DetailLevel) -> object:
    return alert


NOTIFIER = Notifier(_build_payload)
