"""Run a command, and print its wall seconds, CPU seconds and peak RSS in MB as JSON.

python measure_process.py STDOUT_PATH CORE_COUNT COMMAND...

Linux counts a parent's RSS towards its child's peak, so the parent must be a minimal process.
"""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(sys.argv[2]) :])
with Path(sys.argv[1]).open("wb") as stdout:
    start_s = time.perf_counter()
    exit_code = subprocess.run(sys.argv[3:], stdout=stdout).returncode
    wall_s = time.perf_counter() - start_s
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024]))
sys.exit(exit_code)
