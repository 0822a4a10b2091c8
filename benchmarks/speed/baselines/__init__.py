"""Scripts that use other projects' libraries as baselines, and their virtual environments."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPT_DIRECTORY = Path(__file__).parent


def get_venv_python(requirement: str, base_python: str = sys.executable) -> Path:
    """Return the interpreter of a cached virtual environment with `requirement` installed.

    `base_python` creates it on first use. It isolates dependencies that conflict with hubbub's.
    """
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    venv_directory = cache_directory / "hubbub" / requirement.replace("==", "-")
    python, marker_file = venv_directory / "bin" / "python", venv_directory / "installed"
    if not marker_file.exists():
        print(f"Installing {requirement} into {venv_directory}", file=sys.stderr)
        subprocess.run([base_python, "-m", "venv", "--clear", venv_directory], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
        marker_file.touch()
    return python
