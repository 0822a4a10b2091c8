"""Conditions on a single feature, from which both subgroup patterns and rules are built."""

import math

import msgspec

from models.core.events import Attribute

type FeatureValue = Attribute | frozenset[str]


class Condition(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A predicate on one feature. A missing value satisfies only `missing`."""

    feature: str
    equals: Attribute = None
    at_least: int | float | None = None
    below: int | float | None = None
    has: str | None = None
    missing: bool = False

    def __post_init__(self) -> None:
        tests = self.equals is not None, self.is_interval, self.has is not None, self.missing
        if sum(tests) != 1:
            raise ValueError(
                f"the condition on `{self.feature}` needs exactly one test: "
                "`equals`, `at_least` or `below` or both, `has`, or `missing = true`"
            )
        if not self.bounds[0] < self.bounds[1]:
            raise ValueError(f"no number satisfies `{self}`")

    @property
    def is_interval(self) -> bool:
        return self.at_least is not None or self.below is not None

    @property
    def bounds(self) -> tuple[float, float]:
        """The half-open interval [`at_least`, `below`), with infinity for an absent bound."""
        return (
            -math.inf if self.at_least is None else self.at_least,
            math.inf if self.below is None else self.below,
        )

    def matches_value(self, value: FeatureValue) -> bool:
        """Return whether `value` satisfies the condition."""
        if value is None:
            return self.missing
        if isinstance(value, frozenset):
            return self.has in value
        if self.is_interval:
            low, high = self.bounds
            return not isinstance(value, str) and low <= value < high
        return value == self.equals

    def __str__(self) -> str:
        if self.missing:
            return f"{self.feature} is missing"
        if self.has is not None:
            return f"{self.feature} has {self.has}"
        if isinstance(self.equals, bool):
            return f"{self.feature} = {str(self.equals).lower()}"
        if self.equals is not None:
            return f"{self.feature} = {self.equals}"
        if self.below is None:
            return f"{self.feature} >= {self.at_least}"
        if self.at_least is None:
            return f"{self.feature} < {self.below}"
        return f"{self.at_least} <= {self.feature} < {self.below}"
