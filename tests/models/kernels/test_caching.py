import subprocess
import sys
from pathlib import Path

from models.conversations import pipeline
from models.kernels.caching import list_source_files

CALLER_SOURCE = """
from callee import get_value
from models.kernels.decorators import kernel

@kernel
def call_subkernel():
    return get_value()

print(call_subkernel(), len(call_subkernel.stats.cache_hits))
"""
CALLEE_TEMPLATE = """
from models.kernels.decorators import subkernel

@subkernel
def get_value():
    return {}
"""


def test_kernel_cache_is_invalidated_when_sibling_module_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER_SOURCE)

    def run_caller(value):
        (tmp_path / "callee.py").write_text(CALLEE_TEMPLATE.format(value))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.check_output(command, text=True).split()

    assert [run_caller(1), run_caller(1), run_caller(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_list_source_files_is_transitive_and_omits_unimported_modules():
    names = {path.name for path in list_source_files(Path(pipeline.__file__))}
    assert {"pipeline.py", "network.py", "simd.py", "tokens.py", "characters.py"} <= names
    assert "history.py" not in names
