"""Applies a changed settings file to the components of a running service."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self

import msgspec

from streams.app.settings import Settings
from streams.core.errors import UserError

log = logging.getLogger(__name__)

# The open connections and followed logs were built from these sections.
_RESTART_SECTIONS = "kafka", "readers", "sources"


class Reloadable[Value](ExitStack):
    """Holds `open_context(settings)` open, and reopens it when one of `sections` changes."""

    value: Value

    def __init__(
        self,
        open_context: Callable[[Settings], AbstractContextManager[Value]],
        settings: Settings,
        sections: Sequence[str] = Settings.__struct_fields__,
    ) -> None:
        super().__init__()
        self._open_context = open_context
        self._initial_settings = settings
        self._sections = sections
        # None while the context is closed.
        self._section_values: list[object] | None = None

    def __enter__(self) -> Self:
        self.apply_settings(self._initial_settings)
        return self

    def apply_settings(self, settings: Settings) -> None:
        """Reopen the context with `settings`, unless it is open with equal `sections`."""
        section_values = [getattr(settings, section) for section in self._sections]
        if section_values != self._section_values:
            self._section_values = None
            self.close()
            self.value = self.enter_context(self._open_context(settings))
            self._section_values = section_values


def reload_settings(
    current_settings: Settings,
    read_settings: Callable[[], Settings],
    components: Sequence[Reloadable[Any]],
) -> Settings:
    """Apply `read_settings()` to all `components` or to none, and return the settings in effect."""
    try:
        requested_settings = read_settings()
        applied_settings = msgspec.structs.replace(
            requested_settings,
            **{section: getattr(current_settings, section) for section in _RESTART_SECTIONS},
        )
        for component in components:
            component.apply_settings(applied_settings)
    except (UserError, OSError) as error:
        for component in components:
            component.apply_settings(current_settings)
        log.error("The settings were not reloaded, and the previous ones stay: %s", error)
        return current_settings
    if restart_keys := _format_changed_keys(applied_settings, requested_settings):
        log.warning("These changed keys need a restart: %s.", restart_keys)
    log.info(
        "Reloaded the settings. Changed: %s.",
        _format_changed_keys(current_settings, applied_settings) or "none",
    )
    return applied_settings


def _format_changed_keys(old: Settings, new: Settings) -> str:
    """Return the dotted keys that differ in `old` and `new`, without values: they may be secret."""
    return ", ".join(_find_changed_keys(msgspec.to_builtins(old), msgspec.to_builtins(new)))


def _find_changed_keys(old: object, new: object, path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _find_changed_keys(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield ".".join(path)
