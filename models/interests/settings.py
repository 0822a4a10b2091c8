"""The `[interests]` section of the settings."""

import re
from typing import Annotated, Literal, NamedTuple

import msgspec

from models.core.durations import DAY_S, HOUR_S

Grouping = Literal["components", "communities"]

_WINDOW_PATTERN = re.compile(r"(\d+\.?\d*|\.\d+) *([dh]?)")
_MAX_WINDOW_STEPS = 1_000


class SlidingWindow(NamedTuple):
    """A slot is `step_count` steps of `step_s` seconds long, and slides by one step."""

    step_count: int
    step_s: int

    def __str__(self) -> str:
        unit = "day" if self.step_s == DAY_S else "hour"
        return f"{self.step_count} {unit}{'' if self.step_count == 1 else 's'}"


def parse_window(value: str | float) -> SlidingWindow:
    """Parse `value` as days (`5`, `5d`) or hours (`6h`).

    A fractional number of days, such as `0.25`, is converted to hours. Raise ValueError if `value`
    is malformed or out of range.
    """
    if match := _WINDOW_PATTERN.fullmatch(str(value).strip().lower()):
        step_count, step_s = float(match[1]), HOUR_S if match[2] == "h" else DAY_S
        if step_s == DAY_S and not step_count.is_integer():
            step_count, step_s = step_count * 24, HOUR_S
        if 1 <= round(min(step_count, 1e9)) <= _MAX_WINDOW_STEPS:
            return SlidingWindow(round(step_count), step_s)
    raise ValueError(
        f"The window must be 1 to {_MAX_WINDOW_STEPS:,} days or hours, such as 5 or 6h, not {value}"
    )


class InterestSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Parameters of interest group detection."""

    window: str | float = 5
    min_posts: Annotated[int, msgspec.Meta(ge=1)] = 10
    # Applies to correlations scaled to [0, 1]. If None, it is chosen from the data.
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    grouping: Grouping = "communities"

    def __post_init__(self) -> None:
        parse_window(self.window)
