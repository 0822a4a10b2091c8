"""The `[notify.NAME]` tables of the settings. See `docs/reference/settings.md`."""

import os
from typing import Annotated

import msgspec

from models.core.durations import DAY_S
from models.core.results import Severity
from streams.core.errors import UserError
from streams.delivery.registry import ServiceName


class Destination(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where to send which alerts. The URL is a credential, so no message or `repr` shows it."""

    service: ServiceName
    url: str | None = None
    url_env: str | None = None
    min_severity: Severity = "warning"
    communities: tuple[str, ...] = ()
    update_after_s: Annotated[float, msgspec.Meta(gt=0, le=DAY_S)] = 300.0

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("set exactly one of `url` and `url_env`")

    def __repr__(self) -> str:
        return f"Destination(service={self.service!r})"

    def resolve_url(self, name: str) -> str:
        """Return `url`, or the value of the variable `url_env`. `name` is for the error message.

        The environment is read only here, so that commands which send nothing need no secret.
        """
        url = self.url if self.url_env is None else os.environ.get(self.url_env)
        if url is None:
            raise UserError(f"notify.{name}: the variable that `url_env` names is not set.")
        return url.strip()
