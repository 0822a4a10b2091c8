"""The parameters that all simulators share, and their validation."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime


class InvalidParameterError(ValueError):
    """The simulation parameter `name` has an invalid value."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"`{name}` {reason}")
        self.name = name
        self.reason = reason


@dataclass(frozen=True, kw_only=True)
class SimulationParameters:
    """Equal parameters produce equal events. A naive `start` is interpreted as UTC."""

    seed: int = 0
    community: str = "simulated"
    start: datetime = datetime(2026, 1, 5, 17, tzinfo=UTC)

    def __post_init__(self) -> None:
        self.validate_range("seed", 0)
        if not self.community:
            raise InvalidParameterError("community", "is empty")
        if not 1970 <= self.start.year < 8000:
            raise InvalidParameterError(
                "start", f"must be in 1970 to 7999, not in {self.start.year}"
            )

    @property
    def start_s(self) -> float:
        return self.start.replace(tzinfo=self.start.tzinfo or UTC).timestamp()

    @property
    def id_prefix(self) -> str:
        """The prefix of event ids: empty for the default `start`, otherwise its Unix time.

        A live run starts at the current time, and its events would be dropped as duplicates if they
        reused the previous run's ids.
        """
        return "" if self.start == SimulationParameters.start else f"{self.start_s:.0f}-"

    def validate_range(self, name: str, minimum: float, maximum: float = math.inf) -> None:
        """Raise unless parameter `name` is None, or is finite and in [`minimum`, `maximum`]."""
        value = getattr(self, name)
        if value is not None and not (minimum <= value <= maximum and value < math.inf):
            valid_range = (
                f"at least {minimum}" if maximum == math.inf else f"{minimum} to {maximum}"
            )
            raise InvalidParameterError(name, f"must be {valid_range}, not {value}")
