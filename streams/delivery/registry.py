"""The notifiers, by the name that a destination gives as its `service`.

To add one, define `NOTIFIER` in a module of `notifiers`, and list it in `_NOTIFIER_MODULES`.
"""

import importlib
from typing import Literal

lazy from streams.delivery.payloads import Notifier

# A module is imported on first use, so that loading the settings imports none of them.
_NOTIFIER_MODULES = {
    "webhook": "streams.delivery.notifiers.webhook",
    "slack": "streams.delivery.notifiers.slack",
    "discord": "streams.delivery.notifiers.discord",
}
SERVICE_NAMES = tuple(_NOTIFIER_MODULES)

# msgspec validates the settings against this type, which mypy cannot evaluate.
type ServiceName = Literal[*SERVICE_NAMES]  # type: ignore[valid-type]


def load_notifier(service: ServiceName) -> Notifier:
    """Import and return the notifier for `service`."""
    notifier: Notifier = importlib.import_module(_NOTIFIER_MODULES[service]).NOTIFIER
    return notifier
