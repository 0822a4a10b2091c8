import os
import subprocess
import sys

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Report a skipped test as failed if `--no-skips` is set."""
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture
def hubbub(tmp_path):
    """Return a function that runs hubbub in `tmp_path`, and asserts its `exit_code`."""

    def run_hubbub(*arguments, stdin=None, exit_code=0):
        result = subprocess.run(
            [sys.executable, "-m", "streams", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"COLUMNS": "160"},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
        )
        assert result.returncode == exit_code, result.stderr
        return result

    return run_hubbub
