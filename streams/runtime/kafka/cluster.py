"""Creates the clients of a Kafka cluster, and translates their errors to `UserError`."""

import logging
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, errors

from streams.core.errors import Hint, UserError
from streams.runtime.kafka.settings import KafkaSettings

PASSWORD_VARIABLE = "HUBBUB_KAFKA_PASSWORD"
CONNECT_TIMEOUT_S = 5
# Once connected, a process waits this long for an unavailable broker.
OUTAGE_TIMEOUT_S = 120

_HOST_AND_PORT = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):(?P<port>\d{1,5})")
_RECONNECT_MAX_MS = 1_000

# The library logs every retry. Final failures are raised, and reported as `UserError`.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


class BrokerUnreachableError(UserError):
    """No broker accepted the connection and its credentials."""


class KafkaCluster:
    """The address, credentials and settings from which Kafka clients are created."""

    def __init__(
        self, address: str, settings: KafkaSettings, connect_timeout_s: float = CONNECT_TIMEOUT_S
    ) -> None:
        self.address = address
        self.settings = settings
        self._connect_timeout_ms = round(connect_timeout_s * 1000)
        # kafka-python and aiokafka give these options the same names.
        self.client_options = {
            "bootstrap_servers": _parse_servers(address),
            **_build_security_options(settings),
        }

    def create_client(self, client_type: Any, **options: object) -> Any:
        """Return an instance of the kafka-python class `client_type`, with extra `options`."""
        return client_type(
            **self.client_options,
            client_id=self.settings.prefix,
            reconnect_backoff_max_ms=_RECONNECT_MAX_MS,
            **options,
        )

    def create_admin_client(self) -> KafkaAdminClient:
        """Return an admin client, or raise `BrokerUnreachableError` after `connect_timeout_s`.

        Every process creates this client first, so it is the one with a short timeout.
        """
        with _capture_connection_errors() as connection_errors:
            try:
                return self.create_client(
                    KafkaAdminClient, bootstrap_timeout_ms=self._connect_timeout_ms
                )
            except errors.KafkaTimeoutError:
                # On a wrong password the broker disconnects, sometimes before its response is read.
                broker_errors = [
                    error
                    for error in connection_errors
                    if isinstance(error, errors.BrokerResponseError)
                ]
                cause = next(iter(broker_errors + connection_errors), "no response")
                raise BrokerUnreachableError(
                    f"Cannot reach Kafka at {self.address} ({cause}). Check that it runs there, "
                    "and that the TLS settings, user name and password are right."
                ) from None

    def create_consumer(self, **options: object) -> KafkaConsumer:
        """Return a consumer with extra `options` that joins no group and never resets offsets."""
        return self.create_client(
            KafkaConsumer,
            auto_offset_reset="none",
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **options,
        )

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Re-raise any `KafkaError` from the block as a `UserError` that names the address."""
        try:
            yield
        except errors.KafkaError as error:
            raise UserError(f"Kafka at {self.address} failed: {error}") from None


@contextmanager
def _capture_connection_errors() -> Iterator[list[Exception]]:
    """Yield a list that collects the exceptions that kafka-python logs while connecting.

    The library raises only a timeout. A wrong password or certificate appears only in its log.
    """
    connection_errors: list[Exception] = []

    def collect_errors(record: logging.LogRecord) -> bool:
        connection_errors.extend(
            value for value in record.args or () if isinstance(value, Exception)
        )
        return False

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(collect_errors)
    logger.setLevel(logging.WARNING)
    try:
        yield connection_errors
    finally:
        logger.setLevel(logging.NOTSET)
        logger.removeFilter(collect_errors)


def _parse_servers(address: str) -> list[str]:
    """Split the comma-separated `address` into validated `HOST:PORT` strings."""
    servers = [server.strip() for server in address.split(",")]
    for server in servers:
        match = _HOST_AND_PORT.fullmatch(server)
        if not match or not 0 < int(match["port"]) < 2**16:
            # The message omits `address`, since a URL may contain a password.
            raise UserError("The Kafka address is malformed.", Hint.KAFKA_ADDRESS)
    return servers


def _build_security_options(settings: KafkaSettings) -> dict[str, object]:
    """Return the TLS and SASL client options for `settings`."""
    transport = "SSL" if settings.uses_tls else "PLAINTEXT"
    options: dict[str, object] = {"security_protocol": transport}
    if settings.uses_tls:
        options["ssl_context"] = _create_tls_context(settings)
    if settings.sasl_username:
        password = settings.sasl_password or os.environ.get(PASSWORD_VARIABLE)
        if not password:
            raise UserError(f"Kafka needs a password: set `sasl_password` or {PASSWORD_VARIABLE}.")
        options |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": password,
        }
    return options


def _create_tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
        if settings.tls_cert_file:
            # With no password at all, OpenSSL would prompt for an encrypted key.
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    except OSError as error:
        paths = filter(None, [settings.tls_ca_file, settings.tls_cert_file, settings.tls_key_file])
        raise UserError(f"Cannot load {', '.join(paths)} for TLS: {error.strerror}") from None
    return context
