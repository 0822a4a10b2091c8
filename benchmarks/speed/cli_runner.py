"""Time a hubbub command in a new process, including its start-up."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HUBBUB_COMMAND = [sys.executable, "-m", "streams"]
_MEASURE_SCRIPT = Path(__file__).with_name("measure_process.py")
_USER_ERROR_EXIT_CODE = 2


class CommandMeasurement(NamedTuple):
    # The first field is the sort key for medians.
    wall_s: float
    cpu_s: float
    peak_mb: int
    stdout: bytes

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.peak_mb:,} MB"


class InputRejectedError(Exception):
    """The command exited with a user error: its input does not support the operation."""


def measure_command(*arguments: object, capture_stdout: bool = True) -> CommandMeasurement:
    """Run hubbub with `arguments` on one core, and return its resource usage."""
    return measure_process([*HUBBUB_COMMAND, *arguments], capture_stdout=capture_stdout)


def measure_process(
    command: Sequence[object], *, core_count: int = 1, capture_stdout: bool = True
) -> CommandMeasurement:
    """Run `command` on `core_count` cores in an empty working directory."""
    with tempfile.TemporaryDirectory() as directory:
        stdout_path = Path(directory, "output") if capture_stdout else Path(os.devnull)
        arguments = map(str, [_MEASURE_SCRIPT, stdout_path, core_count, *command])
        result = subprocess.run(
            [sys.executable, "-I", *arguments],
            cwd=directory,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            is_user_error = result.returncode == _USER_ERROR_EXIT_CODE
            error_type = InputRejectedError if is_user_error else RuntimeError
            raise error_type(f"{command}: {result.stderr}")
        wall_s, cpu_s, peak_mb = json.loads(result.stdout)
        return CommandMeasurement(wall_s, cpu_s, peak_mb, stdout_path.read_bytes())


def measure_median(run_count: int, *arguments: object) -> CommandMeasurement:
    """Run hubbub `run_count` times with `arguments`, and return the run of median wall time."""
    return statistics.median_low(measure_command(*arguments) for _ in range(run_count))
