"""Selects, by timestamp, the posts that retention erases."""

from typing import NamedTuple

from models.core.events import Event


class Expiry(NamedTuple):
    """Covers each timestamp below `before_s`, and each that `timestamps` lists.

    `timestamps` belongs to posts that arrived before `before_s` with a later timestamp.
    """

    before_s: float
    timestamps: frozenset[str] = frozenset()

    @classmethod
    def from_event(cls, forget: Event) -> Expiry:
        """Read the `forget` with target `EXPIRED` that retention issues."""
        return cls(forget.ts.timestamp(), frozenset(forget.tags))

    def covers(self, time_s: float) -> bool:
        return time_s < self.before_s or format_timestamp(time_s) in self.timestamps


def format_timestamp(time_s: float) -> str:
    """Return the form of `time_s` in `Expiry.timestamps`."""
    return f"{time_s:.3f}"
