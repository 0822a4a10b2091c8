"""Tests of the Makefile's handling of `.venv`, in a temporary directory with stub interpreters."""

import shutil
import subprocess
from pathlib import Path

import pytest

MAKEFILE = Path(__file__).parents[2] / "Makefile"
OLD_PYTHON = '[ "$1" = --version ] && echo Python 3.11.2'

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="no make")


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def create_checkout(directory, venv_python):
    write_script(directory / ".venv/bin/python", venv_python)
    write_script(directory / ".venv/bin/pip", "true")
    for name in ("pyproject.toml", "constraints.txt", ".venv/installed"):
        (directory / name).touch()


def run_make(directory, *arguments):
    command = ["make", "--file", MAKEFILE, "install", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_install_rejects_old_python_before_clearing_venv(tmp_path):
    create_checkout(tmp_path, OLD_PYTHON)
    write_script(tmp_path / "python", OLD_PYTHON)
    result = run_make(tmp_path, "PYTHON=./python")
    assert result.returncode == 2
    assert "needs Python 3.15 or later, but ./python is Python 3.11.2" in result.stderr
    assert (tmp_path / ".venv/installed").exists()


@pytest.mark.parametrize(("venv_python", "is_stale"), [(OLD_PYTHON, True), ("true", False)])
def test_install_rebuilds_venv_only_if_stale(tmp_path, venv_python, is_stale):
    create_checkout(tmp_path, venv_python)
    result = run_make(tmp_path, "--dry-run")
    assert result.returncode == 0
    assert ("-m venv --clear .venv" in result.stdout) == is_stale
    assert ("pip install" in result.stdout) == is_stale
