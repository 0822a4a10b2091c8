"""Size limits for dicts, with eviction by entry count and insertion order."""

from collections.abc import Callable
from itertools import islice

from models.core.state import StoredState


def evict_oldest[Key, Value](table: dict[Key, Value], max_size: int) -> list[Key]:
    """Shrink `table` to 3/4 of `max_size` if it exceeds `max_size`, and return the evicted keys.

    Call it after each insertion or in `Model.enforce_limits`; otherwise the result depends on batch
    boundaries. Eviction is in bulk because finding a dict's first entry gets slower with each entry
    deleted before it.
    """
    if len(table) <= max_size:
        return []
    evicted_keys = list(islice(table, len(table) - max_size + max_size // 4))
    for key in evicted_keys:
        del table[key]
    return evicted_keys


def put_newest[Key, Value](table: dict[Key, Value], key: Key, value: Value, max_size: int) -> None:
    """Set `table[key]` to `value` as the most recent entry, and enforce `max_size`."""
    table.pop(key, None)
    table[key] = value
    if len(table) > max_size:
        evict_oldest(table, max_size)


class GenerationalLru[Value](StoredState):
    """An approximate LRU map keyed by user, which costs one dict lookup for most posts.

    On a hot path, look in `active` first and call `get_or_create` on a miss.
    """

    active: dict[str, Value] = {}  # entries used since the last `enforce_limits`
    idle: dict[str, Value] = {}

    def __contains__(self, user: str) -> bool:
        return user in self.active or user in self.idle

    def get(self, user: str) -> Value | None:
        """Return the value for `user`, or None, without marking it as used."""
        return self.active.get(user) or self.idle.get(user)

    def get_or_create(self, user: str, factory: Callable[[], Value]) -> Value:
        """Return the value for `user` and mark it as used. Call `factory` if there is none."""
        if user not in self.active:
            self.active[user] = self.idle.pop(user) if user in self.idle else factory()
        return self.active[user]

    def pop(self, user: str) -> Value | None:
        """Remove and return the value for `user`, or return None if there is none."""
        return (self.active if user in self.active else self.idle).pop(user, None)

    def enforce_limits(self, max_size: int) -> None:
        """Mark all entries as idle, and evict the oldest if there are more than `max_size`."""
        self.idle |= self.active
        self.active.clear()
        evict_oldest(self.idle, max_size)
