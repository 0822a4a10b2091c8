"""Posts one payload to a destination, and classifies the response."""

import asyncio
import os
import ssl
import time
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from http import HTTPStatus
from http.client import responses
from typing import NamedTuple

import aiohttp
import msgspec
from yarl import URL

from models.core.durations import DAY_S
from streams.delivery.payloads import Notifier

_MAX_PAUSE_S = DAY_S
_MAX_BODY_BYTES = 4_096
# These statuses reject the payload's content, unless the service's error code shows another cause.
# Any other error status is a destination failure, after which the delivery stays pending.
_CONTENT_ERROR_STATUSES = (400, 413, 422)


class RequestOutcome(Enum):
    SENT = auto()
    # The payload's content was rejected.
    REFUSED = auto()
    FAILED = auto()
    THROTTLED = auto()
    # The URL is permanently invalid.
    GONE = auto()


class RequestResult(NamedTuple):
    outcome: RequestOutcome
    # Never a library's or a server's own message, which may contain the secret URL.
    error_message: str | None = None
    # The delay that the server requested before the next request.
    pause_s: float = 0.0


class _RateLimitBody(msgspec.Struct):
    retry_after: float


async def post_payload(
    session: aiohttp.ClientSession, notifier: Notifier, url: URL, payload: object, timeout_s: float
) -> RequestResult:
    """Post `payload` to `url` as JSON, and return the result within `timeout_s`.

    A redirect is not followed, since it would send the alert to a URL that is not configured.
    """
    try:
        async with session.post(
            url.update_query(notifier.query_parameters),
            data=msgspec.json.encode(payload),
            headers={"Content-Type": "application/json", "User-Agent": notifier.user_agent},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=timeout_s),
        ) as response:
            return await _classify_response(response, notifier)
    except (aiohttp.ClientError, OSError) as error:
        return RequestResult(RequestOutcome.FAILED, _describe_connection_error(error, timeout_s))


async def _classify_response(response: aiohttp.ClientResponse, notifier: Notifier) -> RequestResult:
    status, headers = response.status, response.headers
    pause_s = _parse_pause_header(headers.get("Retry-After", ""))
    if headers.get("X-RateLimit-Remaining") == "0":
        pause_s = max(pause_s, _parse_pause_header(headers.get("X-RateLimit-Reset-After", "")))
    if HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
        return RequestResult(RequestOutcome.SENT, None, pause_s)
    error_message = f"HTTP {status} {responses.get(status, '')}".rstrip()
    body = await _read_body(response)
    if error_code := notifier.parse_error_code(body):
        error_message += f", code {error_code}"
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        pause_s = pause_s or _parse_pause_body(body)
        return RequestResult(
            RequestOutcome.THROTTLED if pause_s else RequestOutcome.FAILED, error_message, pause_s
        )
    if status in notifier.gone_statuses:
        return RequestResult(RequestOutcome.GONE, error_message)
    is_refusal = (
        error_code in notifier.content_error_codes
        if error_code
        else status in _CONTENT_ERROR_STATUSES
    )
    return RequestResult(
        RequestOutcome.REFUSED if is_refusal else RequestOutcome.FAILED, error_message, pause_s
    )


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    """Return up to `_MAX_BODY_BYTES` of the body, or no bytes if the connection fails."""
    try:
        return await response.content.readexactly(_MAX_BODY_BYTES)
    except asyncio.IncompleteReadError as error:
        return error.partial
    except aiohttp.ClientError, OSError:
        return b""


def _parse_pause_header(header: str) -> float:
    """Return the delay in `header`, which is seconds or an HTTP date, or 0 if it is invalid."""
    try:
        date = parsedate_tz(header)
        return _clamp_pause(mktime_tz(date) - time.time() if date else float(header))
    except ValueError, OverflowError:
        return 0.0


def _parse_pause_body(body: bytes) -> float:
    """Return the `retry_after` field of the JSON `body`, or 0 if it has none."""
    try:
        return _clamp_pause(msgspec.json.decode(body, type=_RateLimitBody).retry_after)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return 0.0


def _clamp_pause(pause_s: float) -> float:
    """Clamp `pause_s` to between 0 and `_MAX_PAUSE_S`. NaN becomes 0."""
    return min(pause_s, _MAX_PAUSE_S) if pause_s > 0 else 0.0


def _describe_connection_error(error: Exception, timeout_s: float) -> str:
    """Describe `error` without its own message, which may contain the secret URL."""
    if isinstance(error, TimeoutError):
        return f"no response in {timeout_s} s"
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed, or the certificate is not trusted"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the host name was not found"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return "the connection was lost, or the response was not HTTP"
