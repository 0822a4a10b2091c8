"""`hubbub demo`: serves a simulated community, and prints its chat and alerts live."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer
from rich.console import RenderableType
from rich.panel import Panel

from models.core.processed_events import expand_results
from models.core.results import Alert, Post, Result
from streams.cli import options
from streams.cli.chat_output import ChatRenderer
from streams.cli.terminal import print_text, sanitize_text, stdout
from streams.core.rejected import RejectedLine
lazy from streams.app.demo import open_demo
lazy from streams.web.console import make_console_server

# The models learn from all of the history, and the terminal shows only its end.
_HISTORY_DURATION_SHOWN = timedelta(seconds=30)
_URL_REPEAT_INTERVAL_LINES = 20


def run_demo(
    seed: Annotated[int, typer.Option("--seed", help="Picks the community.")] = 0,
    speed: Annotated[float, typer.Option("--speed", min=0.01, help="Times real time.")] = 1.0,
    port: options.Port = options.DEFAULT_PORT,
    kafka_address: options.KafkaAddress = None,
    data_directory: Annotated[
        Path | None,
        typer.Option(
            "--data", metavar="DIR", help="Keep the store here, or resume an earlier demo."
        ),
    ] = None,
    settings_path: options.SettingsPath = None,
) -> None:
    """Watch a simulated community in the console, with its conversations and alerts live."""
    with open_demo(data_directory, settings_path, kafka_address, seed, speed) as demo:
        open_server = make_console_server(demo.data_directory, options.DEFAULT_HOST, port)
        room = demo.source.first_room
        print_text(f"A simulated community. Each conversation in {room} gets a letter.")
        advice = f"In another terminal, try: hubbub status --data {demo.data_directory}"
        stdout.print(sanitize_text(advice), soft_wrap=True)
        printer = _LiveChatPrinter(room, demo.live_start - _HISTORY_DURATION_SHOWN)
        demo.serve_until_stopped(open_server, printer, printer.print_console_url)


class _LiveChatPrinter:
    """A `Listener` that prints, from `start_time`, the posts of `room` and each alert once."""

    def __init__(self, room: str, start_time: datetime) -> None:
        self._room = room
        self._start_time = start_time
        self._renderer = ChatRenderer()
        self._printed_alert_ids: set[str] = set()
        self._url_line = sanitize_text("")
        self._line_count = 0

    def print_console_url(self, url: str) -> None:
        self._url_line = sanitize_text("Open the console: ", "bold")
        self._url_line += sanitize_text(url, "bold cyan")
        stdout.print(Panel.fit(self._url_line, padding=(1, 3), subtitle="Ctrl-C stops"))

    def on_results(self, results: Sequence[Result]) -> None:
        for result in expand_results(results):
            if isinstance(result, Post):
                if result.room == self._room and result.ts >= self._start_time:
                    self._print_line(self._renderer.render_post(result))
            elif isinstance(result, Alert) and self._is_new_alert(result):
                self._printed_alert_ids.add(result.id)
                line = f"{result.opened:%H:%M:%S} {result.severity} {result.kind}: {result.summary}"
                style = "bold" if result.severity == "info" else "bold red"
                self._print_line(sanitize_text(line, style))

    def on_rejected(self, lines: Sequence[RejectedLine]) -> None:
        """Ignore `lines`, which are already logged."""

    def _is_new_alert(self, alert: Alert) -> bool:
        return alert.updated >= self._start_time and alert.id not in self._printed_alert_ids

    def _print_line(self, line: RenderableType) -> None:
        """Print `line`, and periodically repeat the console's URL, which scrolls off the screen."""
        stdout.print(line)
        self._line_count += 1
        if self._line_count % _URL_REPEAT_INTERVAL_LINES == 0:
            stdout.print(self._url_line)
