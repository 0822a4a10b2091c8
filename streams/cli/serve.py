"""`hubbub serve`: runs the monitor on live sources, with the console and the API."""

from functools import partial
from typing import Annotated

import typer

from streams.app.log_input import add_configured_relays
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.input_options import add_read_options
from streams.readers.options import ReadOptions
lazy from streams.app.service import run_service
lazy from streams.sources.registry import build_sources
lazy from streams.web.console import make_console_server


@add_read_options
def serve_console(
    read_options: ReadOptions,
    source_addresses: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]…",
            help="ircs://host/room, twitch://channel, or a growing log or directory of logs.",
        ),
    ] = None,
    host: options.Host = options.DEFAULT_HOST,
    port: options.Port = options.DEFAULT_PORT,
    kafka_address: options.KafkaAddress = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
) -> None:
    """Watch live chat, and serve the console, the API and the metrics.

    SIGHUP reloads the settings file.
    """
    settings = load_settings(settings_path)
    read_options = add_configured_relays(read_options, settings)
    sources = build_sources(source_addresses or [], read_options, settings.sources, data_directory)
    open_server = make_console_server(data_directory, host, port)
    read_settings = partial(load_settings, settings_path)
    run_service(data_directory, settings, read_settings, open_server, kafka_address, sources)
