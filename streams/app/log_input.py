"""Opens the logs that a command reads."""

from dataclasses import dataclass, replace
from pathlib import Path

from streams.app.settings import Settings
from streams.core.rejected import RejectCallback
from streams.readers.options import ReadOptions
lazy from streams.readers.logs import MergedLogs


@dataclass(frozen=True)
class LogInput:
    """The `paths` of some logs, and the `read_options` that apply to all of them."""

    paths: list[Path]
    read_options: ReadOptions

    def open_logs(self, settings: Settings, on_reject: RejectCallback) -> MergedLogs:
        """Open the logs, which pass each unreadable line to `on_reject`.

        It raises for a path without events, so call it before creating any output.
        """
        return MergedLogs(self.paths, add_configured_relays(self.read_options, settings), on_reject)


def add_configured_relays(read_options: ReadOptions, settings: Settings) -> ReadOptions:
    """Return a copy of `read_options` that also has the relay bots listed in `settings`."""
    configured_relays = {name.lower() for name in settings.readers.relays}
    return replace(read_options, relays=read_options.relays | configured_relays)
