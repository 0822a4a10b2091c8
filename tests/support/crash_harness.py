"""Kill `replay` and `serve` at random times, and compare their results with a crash-free run's."""

import http.client
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from models.core.events import Event, encode_events
from simulator.chat import ChatParameters, generate_events
from streams.queries.export import export_results
from streams.store.database import open_store
from tests.support.processes import ServiceProcess, run_service

_EVENTS_PER_REQUEST = 50
_MAX_KILL_DELAY_S = 0.6


def simulate_events(seed: int, post_count: int) -> list[Event]:
    """Simulate `post_count` posts in two communities, merged by timestamp.

    With two communities, their snapshots are at different positions in one event log.
    """
    communities = [
        ChatParameters(
            seed=seed + index, community=f"c{index}", posts=post_count // 2, incidents_per_hour=10
        )
        for index in range(2)
    ]
    events = [event for parameters in communities for event, _ in generate_events(parameters)]
    return sorted(events, key=lambda event: event.ts)


def start_replay(
    directory: Path, events: list[Event], *options: str, **popen_options
) -> subprocess.Popen:
    """Write `events` to a log in `directory`, and start `replay` on it with `options`."""
    directory.mkdir(exist_ok=True)
    (directory / "log.jsonl").write_bytes(encode_events(events))
    command = [sys.executable, "-m", "streams", "replay", "log.jsonl", *options]
    return subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, **popen_options)


def run_replay(directory: Path, events: list[Event]) -> float:
    """Replay `events` in `directory` to completion, and return the wall time in seconds."""
    start_s = time.monotonic()
    if exit_code := start_replay(directory, events).wait():
        raise RuntimeError(f"replay exited with code {exit_code}, expected 0.")
    return time.monotonic() - start_s


def read_exports(directory: Path) -> dict[str, bytes]:
    """Export the store in `directory`, and return each file's content by name."""
    with open_store(directory / "hubbub-data") as db:
        file_names = export_results(db, directory / "out")
    return {name: (directory / "out" / name).read_bytes() for name in file_names}


def replay_with_crashes(
    directory: Path, events: list[Event], kill_count: int, rng: random.Random
) -> None:
    """Replay a growing prefix of `events` until `kill_count` runs are killed, then all of them.

    A run that finishes before its kill time writes a snapshot, which the next run restores.
    """
    run_time_s = run_replay(directory, events[: len(events) // (kill_count + 1)])
    killed_count = 0
    while killed_count < kill_count:
        prefix_length = len(events) * (killed_count + 2) // (kill_count + 1)
        process = start_replay(directory, events[:prefix_length])
        try:
            process.wait(rng.uniform(0.5, 1.3) * run_time_s)
        except subprocess.TimeoutExpired:
            process.kill()
        if process.wait() == -signal.SIGKILL:
            killed_count += 1
        elif process.returncode:
            raise RuntimeError(f"replay exited with code {process.returncode}, expected 0.")
        else:
            run_time_s *= 0.9
    run_replay(directory, events)


def serve_with_crashes(
    directory: Path, events: list[Event], kill_count: int, rng: random.Random
) -> None:
    """POST `events` to `serve`, killing and restarting it `kill_count` times.

    Only unacknowledged events are resent, so the loss of an acknowledged event is detected.
    """
    directory.mkdir()
    acked_count = 0
    for _ in range(kill_count):
        if rng.random() < 0.3:
            with run_service(directory, "serve") as service:
                acked_count = _send_events(service, events, acked_count, acked_count + 1)
        with run_service(directory, "serve") as service:
            acked_count = _send_events(service, events, acked_count, acked_count + 1)
            kill_timer = threading.Timer(rng.uniform(0, _MAX_KILL_DELAY_S), service.process.kill)
            kill_timer.start()
            acked_count = _send_events(service, events, acked_count, len(events))
            service.process.wait()
    with run_service(directory, "serve") as service:
        _send_events(service, events, acked_count, len(events))


def _send_events(service: ServiceProcess, events: list[Event], start: int, end: int) -> int:
    """POST whole batches of `events` from index `start`, until index `end` or a failed request.

    Return the index of the first unacknowledged event.
    """
    index = start
    with suppress(OSError, http.client.HTTPException):
        while index < end:
            body = encode_events(events[index : index + _EVENTS_PER_REQUEST])
            status, _ = service.post_events(body)
            if status != 200:
                break
            index += _EVENTS_PER_REQUEST
    return index


def find_crash_mismatches(
    directory: Path, seed: int, post_count: int, kill_count: int
) -> list[str]:
    """Kill each command `kill_count` times, and list the exports that differ from the reference."""
    events, rng = simulate_events(seed, post_count), random.Random(seed)
    run_replay(directory / "reference", events)
    replay_with_crashes(directory / "replay", events, kill_count, rng)
    serve_with_crashes(directory / "serve", events, kill_count, rng)
    expected = read_exports(directory / "reference")
    return [
        f"{command}: {file_name}"
        for command in ("replay", "serve")
        for file_name, content in read_exports(directory / command).items()
        if content != expected[file_name]
    ]
