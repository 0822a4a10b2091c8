"""Options that several commands share.

The aliases are assignments, because Typer ignores an `Annotated` inside a `type` statement.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from streams.web import address
lazy from streams.app.settings import load_settings

type CommandFunction = Callable[..., Any]

DEFAULT_DATA_DIRECTORY = Path("hubbub-data")
DEFAULT_HOST = address.DEFAULT_HOST
DEFAULT_PORT = address.DEFAULT_PORT


def add_option_group(build_group: CommandFunction, command: CommandFunction) -> CommandFunction:
    """Return `command` with its first parameter replaced by the parameters of `build_group`.

    Typer reads options from that signature. The result of `build_group` becomes the first argument.
    """
    group_parameters = inspect.signature(build_group).parameters
    _, *command_parameters = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run_command(**arguments: Any) -> Any:
        group = build_group(**{name: arguments.pop(name) for name in group_parameters})
        return command(group, **arguments)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in (*group_parameters.values(), *command_parameters)
    ]
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _validate_settings_file(path: Path | None) -> None:
    if path:
        load_settings(path)


DataDirectory = Annotated[
    Path, typer.Option("--data", metavar="DIR", help="The directory of the store.")
]
_CONFIG_HELP = "A settings file, in TOML."
SettingsPath = Annotated[Path | None, typer.Option("--config", metavar="FILE", help=_CONFIG_HELP)]
# For a command that no setting affects. An invalid file is still rejected.
ValidatedSettingsPath = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help=_CONFIG_HELP, callback=_validate_settings_file),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
CommunityName = Annotated[
    str | None,
    typer.Option("--community", metavar="NAME", help="Needed only where there are several."),
]
KafkaAddress = Annotated[
    str | None, typer.Option("--kafka", metavar="HOST:PORT", help="Go through this Kafka broker.")
]
Host = Annotated[
    str,
    typer.Option(
        "--host", metavar="ADDRESS", help="Listen here. Any but loopback needs HUBBUB_TOKEN."
    ),
]
Port = Annotated[int, typer.Option("--port", min=0, max=65535, help="The HTTP port.")]
Speed = Annotated[
    float | None,
    typer.Option("--speed", min=0, help="Times real time. Without it, as fast as possible."),
]
