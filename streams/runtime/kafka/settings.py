"""The `[kafka]` section of the settings file."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta


class KafkaSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """See `docs/reference/settings.md`."""

    prefix: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9._-]{1,200}\Z")] = "hubbub"
    # These three apply when the topics are created. Without `replication` the broker chooses.
    partitions: Annotated[int, Meta(ge=1, le=10_000)] = 8
    replication: Annotated[int, Meta(ge=1, le=100)] | None = None
    retention_days: Annotated[float, Meta(ge=0.01, le=36_500)] = 7.0
    session_timeout_s: Annotated[float, Meta(ge=1, le=300)] = 10.0
    accept_gaps: bool = False

    # If None, TLS is enabled when a user name or a certificate is configured.
    tls: bool | None = None
    tls_ca_file: str | None = None
    tls_cert_file: str | None = None
    tls_key_file: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: str | None = None

    def __post_init__(self) -> None:
        if self.sasl_password and not self.sasl_username:
            raise ValueError("`sasl_password` needs a `sasl_username`")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("`tls_key_file` needs a `tls_cert_file`")

    def __repr__(self) -> str:
        """Return a representation that omits `sasl_password`."""
        return f"KafkaSettings(prefix={self.prefix!r}, ...)"

    @property
    def uses_tls(self) -> bool:
        if self.tls is None:
            return bool(self.sasl_username or self.tls_ca_file or self.tls_cert_file)
        return self.tls
