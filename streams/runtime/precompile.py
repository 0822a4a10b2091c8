"""Fills the disk cache of the monitor's kernels on several cores, and reports the progress.

numba compiles on one thread, so each group of models compiles in a process of its own.
"""

import logging
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from types import SimpleNamespace

from models.conversations.pipeline import link_posts
from models.detectors.settings import AlertSettings
from models.features.settings import ProbationSettings
from models.kernels.caching import describe_cache_lifetime, get_cache_marker
lazy from streams.monitor.warmup import warm_up_kernels

# The slowest first. The last group has every model that is not named.
_NAMED_GROUPS = "conversations", "topics"
_LAST_GROUP = "detectors and timing"

log = logging.getLogger(__name__)


def precompile_kernels() -> None:
    """Compile the monitor's kernels, unless this version of them has been compiled here before."""
    marker_path = get_cache_marker(link_posts)
    if marker_path.exists():
        return
    log.info("Compiling the models for this machine. %s", describe_cache_lifetime())
    groups, start_s = (*_NAMED_GROUPS, _LAST_GROUP), time.monotonic()
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        futures = {executor.submit(_compile_in_subprocess, group): group for group in groups}
        for count, future in enumerate(as_completed(futures), 1):
            # After a failure, this process compiles what it needs, and reports any error itself.
            if not future.result():
                return
            elapsed_s = time.monotonic() - start_s
            log.info("  %d of %d: %s, after %.0f s", count, len(groups), futures[future], elapsed_s)
    marker_path.touch()


def _compile_in_subprocess(group: str) -> bool:
    command = [sys.executable, "-P", "-m", __name__, group]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run(command, env=environment, capture_output=True).returncode == 0


def _compile_group(group: str) -> None:
    settings = SimpleNamespace(alerts=AlertSettings(), probation=ProbationSettings(), rules=())
    warm_up_kernels(
        settings, lambda section: group == (section if section in _NAMED_GROUPS else _LAST_GROUP)
    )


if __name__ == "__main__":
    _compile_group(sys.argv[1])
