"""CPU time, peak memory and CPU affinity of Linux processes."""

import ctypes
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def get_cpu_s(pid: int) -> float:
    """Return the CPU seconds used by all threads of process `pid`.

    Read its CPU clock, because /proc has a resolution of 10 ms, too coarse for a small workload.
    """
    clock_id = ctypes.c_int()
    if error_code := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock_id)):
        raise OSError(error_code, os.strerror(error_code))
    return time.clock_gettime(clock_id.value)


def get_peak_mb(pid: int) -> int:
    """Return the peak resident set size of process `pid`, in MB."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def measure_cpu_s(function: Callable[..., object], *arguments: object) -> float:
    """Call `function(*arguments)`, and return the CPU seconds that this process used meanwhile."""
    start_s = time.process_time()
    function(*arguments)
    return time.process_time() - start_s


def pin_to_core(pid: int, core_index: int = 0) -> None:
    """Restrict all threads of process `pid` to one core. New threads and children inherit it.

    `core_index` counts down from the highest-numbered core, which is usually the least loaded.
    """
    cores = sorted(os.sched_getaffinity(0), reverse=True)
    for thread_directory in Path(f"/proc/{pid}/task").iterdir():
        with suppress(ProcessLookupError):  # The thread exited after the directory was listed.
            os.sched_setaffinity(int(thread_directory.name), {cores[core_index % len(cores)]})
