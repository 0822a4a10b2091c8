"""`hubbub export`: writes the store's results to files."""

from pathlib import Path
from typing import Annotated

import typer

from streams.cli import options
from streams.cli.terminal import print_table
from streams.queries.export import export_results
from streams.store.database import open_store


def export_store(
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Where the files go.")
    ],
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    _settings_path: options.ValidatedSettingsPath = None,
) -> None:
    """Write posts, timing, groups and alerts as files of JSON lines."""
    with open_store(data_directory) as db:
        line_counts = export_results(db, output_directory)
    rows = ((output_directory / name, line_count) for name, line_count in line_counts.items())
    print_table(["File", "Lines>"], rows)
