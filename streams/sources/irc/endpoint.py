"""Resolves an address and the settings to an IRC server, its credentials and its rooms."""

import os
import random
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit

from streams.core.errors import UserError
from streams.readers.irc import twitch
from streams.sources.settings import IrcServerSettings, SourceSettings

_DEFAULT_PORTS = {"irc": 6667, "ircs": 6697}
_LOOPBACK_HOSTS = frozenset({"127.0.0.1", "::1", "localhost"})
_VALID_NAME = re.compile(r"[^\s\x00-\x1f,:]+")


@dataclass(frozen=True)
class IrcEndpoint:
    """The parameters of one IRC connection. `name` contains no secret."""

    name: str
    community: str
    host: str
    port: int
    tls_context: ssl.SSLContext | None
    nick: str
    rooms: tuple[str, ...]
    is_twitch: bool = False
    password: str | None = field(default=None, repr=False)
    sasl_credentials: tuple[str, str] | None = field(default=None, repr=False)
    room_keys: dict[str, str] = field(default_factory=dict, repr=False)


def parse_irc_endpoint(
    address: str, settings: SourceSettings, community: str | None
) -> IrcEndpoint:
    """Parse `address`, which has the form `ircs://nick@host:port/#tea,#coffee`.

    The nick, the port and each `#` are optional. `community` defaults to the host name.
    """
    endpoint = _parse_server_url(address, settings)
    if not endpoint.rooms:
        raise UserError(f"{endpoint.name} names no room. Add one, as in {endpoint.name}/tea.")
    name = f"{endpoint.name}/{','.join(endpoint.rooms)}"
    return replace(endpoint, name=name, community=community or endpoint.community)


def parse_twitch_endpoint(
    addresses: Sequence[str], settings: SourceSettings, community: str | None
) -> IrcEndpoint:
    """Return one endpoint for all channels in `addresses`, which share its join rate limit."""
    rooms = _parse_rooms(",".join(address.partition("://")[2].lower() for address in addresses))
    if not rooms:
        raise UserError("twitch:// names no channel. Add one, as in twitch://channel.")
    return replace(
        _parse_server_url(settings.twitch_server, settings),
        name=f"twitch://{','.join(room[1:] for room in rooms)}",
        community=community or twitch.COMMUNITY,
        # Twitch grants anonymous read access to nicks of this form.
        nick=f"justinfan{random.randrange(10_000, 100_000)}",
        rooms=rooms,
        is_twitch=True,
    )


def _parse_server_url(address: str, settings: SourceSettings) -> IrcEndpoint:
    """Parse the irc:// or ircs:// URL `address`, and add its host's secrets from `settings`."""
    try:
        url = urlsplit(address.replace("#", "%23"))
        host, port = url.hostname, url.port or _DEFAULT_PORTS[url.scheme]
    except ValueError, KeyError:
        host = None
    if not host:
        raise UserError("Invalid IRC address: expected the form ircs://host:6697/room.")
    if url.password is not None or url.query:
        raise UserError(
            "An address must not contain secrets, since other users can see the command line. "
            f'Put them under [sources.irc."{host}"] instead.'
        )
    server_settings = settings.irc.get(host, IrcServerSettings())
    password = _resolve_secret(server_settings.password, server_settings.password_env)
    sasl_password = _resolve_secret(
        server_settings.sasl_password, server_settings.sasl_password_env
    )
    uses_tls = url.scheme == "ircs"
    if (password or sasl_password) and not uses_tls and host not in _LOOPBACK_HOSTS:
        raise UserError(f"A password would be sent to {host} unencrypted. Use ircs://.")
    return IrcEndpoint(
        name=f"{url.scheme}://{url.netloc.rpartition('@')[2]}",
        community=host,
        host=host,
        port=port,
        tls_context=_create_tls_context(server_settings) if uses_tls else None,
        nick=_validate_name(unquote(url.username or "hubbub")),
        rooms=_parse_rooms(unquote(url.path)),
        password=password,
        sasl_credentials=(server_settings.sasl_user, sasl_password)
        if server_settings.sasl_user and sasl_password
        else None,
        room_keys={room.lower(): key for room, key in server_settings.room_keys.items()},
    )


def _create_tls_context(server_settings: IrcServerSettings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=server_settings.ca_file)
    except OSError as error:
        raise UserError(
            f"The `ca_file` {server_settings.ca_file} cannot be used: {error}"
        ) from None


def _parse_rooms(room_list: str) -> tuple[str, ...]:
    """Return the distinct rooms in the comma-separated `room_list`, each with a prefix."""
    names = filter(None, (name.strip("/") for name in room_list.split(",")))
    rooms = (name if name[0] in "#&" else f"#{name}" for name in names)
    return tuple(dict.fromkeys(map(_validate_name, rooms)))


def _validate_name(name: str) -> str:
    """Return `name`, or raise `UserError` if it is not a single IRC parameter."""
    if not _VALID_NAME.fullmatch(name):
        raise UserError(f"{name!r} is not a valid IRC name.")
    return name


def _resolve_secret(literal_value: str | None, variable: str | None) -> str | None:
    """Return the value of the environment `variable` if one is named, or else `literal_value`."""
    if variable is not None and variable not in os.environ:
        raise UserError(f"The environment variable {variable} is not set.")
    return literal_value if variable is None else os.environ[variable].strip()
