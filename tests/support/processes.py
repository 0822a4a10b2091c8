"""Start, poll and stop subprocesses for tests and benchmarks."""

import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

HUBBUB_COMMAND = (sys.executable, "-u", "-m", "streams")


def wait_until[T](condition: Callable[[], T | None], timeout_s: float = 300) -> T:
    """Poll `condition` until it returns a truthy value, and return that value.

    Raise `TimeoutError` after `timeout_s`, whose default allows for compiling the kernels.
    """
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"{condition} still returned {value!r} after {timeout_s} s.")
        time.sleep(0.05)
    return value


def fetch_url(url: str, body: bytes | None = None, headers=()) -> tuple[int, str]:
    """GET `url`, or POST `body` to it, without a proxy. Return the response's status and text."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, body, dict(headers))) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


class ChildProcess:
    """A subprocess whose stdout and stderr are redirected to a log file."""

    def __init__(self, process: subprocess.Popen, log_path: Path) -> None:
        self.process = process
        self._log_path = log_path

    @classmethod
    def start(cls, command: Iterable[object], log_path: Path, env: dict | None = None) -> Self:
        """Start `command`, with the parent of `log_path` as its working directory."""
        with log_path.open("w") as log_file:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=log_path.parent,
                env=env,
                stdout=log_file,
                stderr=log_file,
            )
        return cls(process, log_path)

    def read_output(self) -> str:
        return self._log_path.read_text()

    def check_running(self) -> None:
        """Raise `RuntimeError` if the process has exited."""
        if (exit_code := self.process.poll()) is not None:
            raise RuntimeError(
                f"{self._log_path.stem} exited unexpectedly with code {exit_code}:\n"
                + self.read_output()
            )

    def has_logged(self, text: str) -> bool:
        """Return whether the output contains `text`. Raise `RuntimeError` if the process exited."""
        self.check_running()
        return text in self.read_output()

    def stop(self) -> None:
        """Send SIGTERM, and raise `RuntimeError` unless the process exits with code 0."""
        self.process.terminate()
        if exit_code := self.process.wait(120):
            raise RuntimeError(
                f"{self._log_path.stem} exited with code {exit_code} on SIGTERM, expected 0:\n"
                + self.read_output()
            )

    def kill(self) -> None:
        """Send SIGKILL, and wait for the process to exit."""
        self.process.kill()
        self.process.wait()


class ServiceProcess(ChildProcess):
    """A hubbub process with an HTTP server."""

    @property
    def address(self) -> str:
        """The server's base URL. Reading it blocks until the process has logged the URL."""
        return wait_until(self._parse_address)

    def request(self, path: str, body: bytes | None = None, headers=()) -> tuple[int, str]:
        """GET `path`, or POST `body` to it. Return the response's status and text."""
        return fetch_url(self.address + path, body, headers)

    def post_events(self, body: bytes, headers=()) -> tuple[int, str]:
        """POST the JSON Lines `body` to the ingestion endpoint."""
        headers = {"Content-Type": "application/x-ndjson", **dict(headers)}
        return self.request("/api/events", body, headers)

    def _parse_address(self) -> str | None:
        if match := re.search(r"http://127\.0\.0\.1:\d+", self.read_output()):
            return match.group()
        self.check_running()
        return None


@contextmanager
def run_service(
    directory: Path, *arguments: object, env: dict | None = None
) -> Iterator[ServiceProcess]:
    """Run hubbub with `arguments` in `directory`, and yield it once it listens on a free port.

    On leaving the context, a process that is still running must exit with code 0 on SIGTERM.
    """
    service = ServiceProcess.start(
        [*HUBBUB_COMMAND, *arguments, "--port", 0], directory / "service.log", env
    )
    try:
        wait_until(lambda: service.address)
        yield service
        if service.process.poll() is None:
            service.stop()
    finally:
        service.kill()
