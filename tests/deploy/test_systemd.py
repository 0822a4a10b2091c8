"""Tests of the systemd units."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNIT_DIRECTORY = Path(__file__).parents[2] / "deploy/systemd"
EXECUTABLE = "/opt/hubbub/bin/hubbub"

pytestmark = pytest.mark.parametrize("name", ["hubbub.service", "hubbub-worker@.service"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="no systemd")
def test_unit_is_valid_and_sandboxed(name, tmp_path):
    unit_path = tmp_path / name.replace("@", "@1")
    # `verify` requires the executable to exist.
    unit_path.write_text((UNIT_DIRECTORY / name).read_text().replace(EXECUTABLE, sys.executable))
    # The threshold is an exposure of 2.0 out of 10.
    for arguments in (["verify"], ["security", "--offline=true", "--threshold=20"]):
        command = ["systemd-analyze", *arguments, unit_path]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert unit_path.name not in result.stderr


def test_unit_command_uses_valid_options(name, hubbub):
    (line,) = re.findall(f"ExecStart={EXECUTABLE} (.*)", (UNIT_DIRECTORY / name).read_text())
    arguments = line.split()
    assert hubbub(*arguments, "--help").stdout.startswith(f"Usage: hubbub {arguments[0]}")
