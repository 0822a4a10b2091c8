"""Authentication and cross-site request checks.

Any web page can reach loopback through the browser, by a form or by DNS rebinding, so a server
without a token accepts only loopback names in the Host header. With a token it accepts any name:
proxies and Prometheus use their own, and a page that rebinds one lacks the token.
"""

import hmac
import os

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streams.core.errors import UserError

TOKEN_VARIABLE = "HUBBUB_TOKEN"

_LOOPBACK_HOSTS = frozenset({"127.0.0.1", "::1", "localhost"})
# These paths serve no data, and the sign-in page needs them.
_PUBLIC_PATHS = frozenset({"/", "/healthz", "/static", "/plotly.js"})


def load_token(host: str) -> str | None:
    """Return the token in `TOKEN_VARIABLE`. It may be unset only if `host` is loopback."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and host not in _LOOPBACK_HOSTS:
        raise UserError(
            f"Other machines could reach {host or 'this address'}, so it needs a token. Set "
            f"{TOKEN_VARIABLE} to a long random value, such as that of `openssl rand -hex 24`."
        )
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"{TOKEN_VARIABLE} is sent in a header, so it must be printable ASCII.")
    return token or None


def make_auth_middleware(token: str | None) -> Middleware:
    """Return a middleware that requires `token`, or a loopback Host header if it is None."""

    @web.middleware
    async def authorize_request(request: web.Request, handler: Handler) -> web.StreamResponse:
        _reject_cross_site(request)
        if token is None:
            _require_loopback_host(request)
        elif not _is_public(request):
            _require_token(request, token)
        return await handler(request)

    return authorize_request


def _reject_cross_site(request: web.Request) -> None:
    """Raise 403 if `request` is cross-site. The scheme is ignored: a proxy may terminate TLS."""
    origin = request.headers.get("Origin")
    is_cross_origin = origin is not None and origin.partition("://")[2] != request.host
    # A browser sends no Origin for an image or a script, whose load time could still leak data.
    is_embedded = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if is_cross_origin or (is_embedded and not _is_public(request)):
        raise web.HTTPForbidden(text="Cross-site requests are forbidden.\n")


def _require_loopback_host(request: web.Request) -> None:
    hostname, _, port = request.host.rpartition(":")
    if (hostname if port.isdigit() else request.host).strip("[]").lower() not in _LOOPBACK_HOSTS:
        raise web.HTTPForbidden(text="The Host header is not a loopback name.\n")


def _require_token(request: web.Request, token: str) -> None:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    is_valid = hmac.compare_digest(credentials.strip().encode(errors="replace"), token.encode())
    if scheme.lower() != "bearer" or not is_valid:
        raise web.HTTPUnauthorized(
            text="Send the token as `Authorization: Bearer TOKEN`.\n",
            headers={"WWW-Authenticate": "Bearer"},
        )


def _is_public(request: web.Request) -> bool:
    resource = request.match_info.route.resource
    return resource is not None and resource.canonical in _PUBLIC_PATHS
