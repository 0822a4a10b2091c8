"""The `[sources]` section of the settings file. See `docs/reference/settings.md`."""

from typing import Annotated

import msgspec

_TimeoutSeconds = Annotated[float, msgspec.Meta(gt=0, le=3_600)]


class IrcServerSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One host's credentials and TLS settings. Secrets are never sent to another host."""

    password: str | None = None
    password_env: str | None = None
    sasl_user: str | None = None
    sasl_password: str | None = None
    sasl_password_env: str | None = None
    room_keys: dict[str, str] = {}
    ca_file: str | None = None

    def __post_init__(self) -> None:
        if bool(self.sasl_user) != bool(self.sasl_password or self.sasl_password_env):
            raise ValueError(
                "`sasl_user` must be set together with `sasl_password` or `sasl_password_env`"
            )

    def __repr__(self) -> str:
        return "IrcServerSettings(...)"


class SourceSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    irc: dict[str, IrcServerSettings] = {}
    twitch_server: str = "ircs://irc.chat.twitch.tv:6697"
    # The idle time after which a server is pinged. After twice this time the connection is closed.
    silence_s: _TimeoutSeconds = 60.0
