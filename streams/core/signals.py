"""Turns SIGINT and SIGTERM into a stop request, and SIGHUP into a reload request."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
_STDIN, _STDOUT, _STDERR = range(3)
_HANGUP_POLL_INTERVAL_S = 0.1


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """Yield an event that SIGINT or SIGTERM sets.

    A second signal ends the process immediately, which loses no committed data.
    """
    stop = threading.Event()

    def request_stop(*_: object) -> None:
        stop.set()
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_DFL)

    previous_handlers = {
        signal_number: signal.signal(signal_number, request_stop) for signal_number in _STOP_SIGNALS
    }
    try:
        yield stop
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


@contextmanager
def reload_on_signal() -> Iterator[threading.Event]:
    """Yield an event that SIGHUP sets. The caller clears it before it reloads the settings.

    SIGHUP then no longer ends the process, so closing its terminal sends it SIGTERM instead.
    """
    reload_requested = threading.Event()
    previous_handler = signal.signal(signal.SIGHUP, lambda *_: reload_requested.set())
    try:
        with _terminate_on_hangup():
            yield reload_requested
    finally:
        signal.signal(signal.SIGHUP, previous_handler)


@contextmanager
def _terminate_on_hangup() -> Iterator[None]:
    """Send this process SIGTERM when its terminal closes.

    The terminal is polled: a check on SIGHUP would miss an emulator that signals before it closes.
    """
    descriptors = _list_terminal_descriptors()
    finished = threading.Event()

    def watch_terminal() -> None:
        while descriptors and not finished.wait(_HANGUP_POLL_INTERVAL_S):
            if not all(map(os.isatty, descriptors)):
                # Output during the shutdown would fail with EIO.
                null_descriptor = os.open(os.devnull, os.O_RDWR)
                for descriptor in descriptors:
                    os.dup2(null_descriptor, descriptor)
                os.close(null_descriptor)
                os.kill(os.getpid(), signal.SIGTERM)
                return

    threading.Thread(target=watch_terminal, name="terminal", daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _list_terminal_descriptors() -> list[int]:
    """Return the standard streams that are terminals. Stdin counts only for a foreground job."""
    descriptors = [descriptor for descriptor in (_STDOUT, _STDERR) if os.isatty(descriptor)]
    with suppress(OSError):
        if os.tcgetpgrp(_STDIN) == os.getpgrp():
            descriptors.append(_STDIN)
    return descriptors
