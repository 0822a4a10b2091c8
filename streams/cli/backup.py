"""`hubbub backup`: writes a consistent copy of the store."""

from pathlib import Path
from typing import Annotated

import typer

from streams.cli import options
from streams.cli.terminal import sanitize_text, stdout
from streams.store.database import back_up_store


def create_backup(
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="A directory that has no store yet.")
    ],
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    _settings_path: options.ValidatedSettingsPath = None,
) -> None:
    """Copy the store, also while `serve` runs. `--data DIR` opens the copy."""
    output_path = back_up_store(data_directory, output_directory)
    stdout.print(sanitize_text(f"Backed up the store to {output_path}."), soft_wrap=True)
