"""The entry point of `hubbub`: the command table, logging, and the handling of errors."""

import gc
import logging
import sqlite3
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Annotated, NoReturn
lazy from importlib.metadata import version

import typer

from streams.cli.hints import append_advice
from streams.cli.terminal import sanitize_text, stderr
from streams.core.errors import UserError
from streams.store.database import describe_store_error

# Each command's name, and its `module:function` in this package, in the order of `--help`.
# A docstring is the command's help text. A `typer.Typer` in place of a function has subcommands.
COMMANDS = {
    "demo": "demo:run_demo",
    "replay": "replay:replay_logs",
    "serve": "serve:serve_console",
    "worker": "worker:start_worker",
    "convert": "convert:convert_logs",
    "simulate": "simulate:simulate_commands",
    "status": "status:show_status",
    "room": "room:show_room",
    "topics": "topics:show_topics",
    "threads": "threads:show_thread_clusters",
    "user": "user:show_user",
    "interests": "interests:show_interests",
    "predict": "predict:predict_activity",
    "alerts": "alerts:show_alerts",
    "mark": "mark:record_verdict",
    "backtest": "backtest:backtest_settings",
    "describe": "describe:describe_subgroups",
    "export": "export:export_store",
    "forget": "forget:forget_user",
    "backup": "backup:create_backup",
}
# A batch allocates tens of thousands of short-lived objects and no cycles. At Python's default
# thresholds, the garbage collector would repeatedly traverse all of the models' state.
_GC_THRESHOLDS = 100_000, 100
_ERROR_EXIT_CODE = 2


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"hubbub {version('hubbub')}")
        raise typer.Exit


def _accept_global_options(
    show_version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declare the options that precede the command. Their callbacks implement them."""


def build_app(command_names: Iterable[str] = COMMANDS) -> typer.Typer:
    """Return the Typer application, importing only the modules of `command_names`."""
    app = typer.Typer(
        help="A real-time monitor for chat rooms and forums.",
        callback=_accept_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in command_names:
        module_name, attribute_name = COMMANDS[name].split(":")
        command = getattr(import_module(f"{__package__}.{module_name}"), attribute_name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


class _TerminalHandler(logging.Handler):
    """Prints each log record to standard error, sanitized and with the advice for its `hint`."""

    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else ""
        # Writes to a closed terminal fail, which must not interrupt the shutdown.
        with suppress(OSError):
            message = append_advice(self.format(record), getattr(record, "hint", None))
            for line in message.split("\n"):
                stderr.print(sanitize_text(line, style), soft_wrap=True)


def main() -> None:
    """Run the command in `sys.argv`. A user, OS or store error prints one line and exits with 2."""
    logging.basicConfig(format="%(message)s", handlers=[_TerminalHandler()])
    for package in ("models", "streams"):
        logging.getLogger(package).setLevel(logging.INFO)
    gc.set_threshold(*_GC_THRESHOLDS)
    # Importing only the requested command keeps the start-up of queries fast.
    app = build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    try:
        app(prog_name="hubbub")
    except UserError as error:
        _exit_with_error(append_advice(str(error), error.hint))
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except sqlite3.DatabaseError as error:
        _exit_with_error(describe_store_error(error))
    finally:
        # Otherwise interpreter shutdown deallocates the models object by object.
        gc.freeze()


def _exit_with_error(message: str) -> NoReturn:
    stderr.print(sanitize_text(message, "red"))
    sys.exit(_ERROR_EXIT_CODE)
