"""The disk cache of compiled kernels.

The cache directory and its invalidation use numba's public locator hook. Skipping the compiler's
initialization on load has no public hook, so numba's version has an upper bound.
"""

import atexit
import logging
import os
import pkgutil
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_MODELS_DIRECTORY = Path(__file__).parents[1]
_TEMPORARY_PREFIX = "hubbub-kernels-"
_IMPORT = re.compile(rb"^from ([\w.]+) import", re.MULTILINE)

# The locators that choose the cache directory: NUMBA_CACHE_LOCATOR_CLASSES, or numba's default.
_DELEGATE_LOCATOR_NAMES: str = numba.config.CACHE_LOCATOR_CLASSES or (
    "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator,"
    "IPythonCacheLocator,ZipCacheLocator"
)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """A numba function cache that uses `KernelCacheLocator` and loads without the compiler."""

    def __init__(self, function: Callable[..., object]) -> None:
        # Set for each kernel, because numba reloads its configuration if the environment changes.
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{KernelCacheLocator.__name__}"
        super().__init__(function)

    def load_overload(self, signature: object, target_context: object) -> object:
        """Return the cached compilation for `signature`, or None.

        The base method calls `target_context.refresh()`, which imports numba's whole compiler and
        SciPy: a quarter of the start-up time. Cached code needs only the runtime.
        """
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)


class KernelCacheLocator:
    """A numba cache locator that wraps another, and replaces its source stamp.

    Numba's own stamp covers only the file that defines the kernel, and not the files it inlines.
    """

    def __init__(self, delegate: object, source_path: str) -> None:
        self._delegate = delegate
        self._source_path = Path(source_path)

    def __getattr__(self, name: str) -> object:
        return getattr(self._delegate, name)

    @classmethod
    def from_function(cls, function: Callable[..., object], source_path: str) -> Self | None:
        """Return a locator for `function`. Use a temporary directory if no other is writable."""
        delegate = _find_delegate_locator(function, source_path)
        if delegate is None:
            _use_temporary_cache_directory()
            delegate = _find_delegate_locator(function, source_path)
        return None if delegate is None else cls(delegate, source_path)

    def get_source_stamp(self) -> tuple[int, ...]:
        """Return the checksums of all modules that the kernel may inline from."""
        paths = list_source_files(self._source_path)
        return tuple(sorted(zlib.crc32(_read_source(path)) for path in paths))


@cache
def list_source_files(source_path: Path) -> frozenset[Path]:
    """Return `source_path`, and the modules of `models` or its own directory that it imports from.

    The result is transitive. Those modules must be imported already.
    """
    paths = {source_path}
    for name in _IMPORT.findall(_read_source(source_path)):
        file_name = getattr(sys.modules.get(name.decode()), "__file__", None) or ""
        if file_name.startswith((f"{_MODELS_DIRECTORY}{os.sep}", f"{source_path.parent}{os.sep}")):
            paths |= list_source_files(Path(file_name))
    return frozenset(paths)


@cache
def _read_source(path: Path) -> bytes:
    return path.read_bytes()


def _find_delegate_locator(function: Callable[..., object], source_path: str) -> object | None:
    """Return the first configured locator that has a writable directory for `function`."""
    for name in map(str.strip, _DELEGATE_LOCATOR_NAMES.split(",")):
        module_name, _, class_name = name.rpartition(".")
        locator_class = pkgutil.resolve_name(f"{module_name or 'numba.core.caching'}:{class_name}")
        locator: object | None = locator_class.from_function(function, source_path)
        if locator is not None:
            return locator
    return None


def _use_temporary_cache_directory() -> None:
    """Point NUMBA_CACHE_DIR at a directory that is deleted on exit. Child processes inherit it.

    The cache holds executable code, so the directory is newly created and private to the user.
    """
    directory = tempfile.mkdtemp(prefix=_TEMPORARY_PREFIX)
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = directory


def describe_cache_lifetime() -> str:
    """Return a sentence that tells the user whether compiled kernels are kept."""
    if Path(numba.config.CACHE_DIR).name.startswith(_TEMPORARY_PREFIX):
        return "This repeats on every run, until NUMBA_CACHE_DIR is a directory that you own."
    return "The result is kept for later runs."


def get_cache_marker(cached_kernel: Any) -> Path:
    """Return a path in the cache directory of `cached_kernel` for recording that it is filled.

    Its name changes with the processor, with Python, with numba and with the source of `models`.
    """
    sources = sorted(_MODELS_DIRECTORY.glob("*/*.py"))
    key = f"{get_host_cpu_name()} {sys.version} {numba.__version__}".encode()
    checksum = zlib.crc32(b"".join([key, *map(_read_source, sources)]))
    return Path(cached_kernel.stats.cache_path, f"compiled-{checksum:08x}")


class _CompileLogger(event.Listener):  # type: ignore[misc]
    """Logs when the first kernel of each package starts to compile. A cache hit emits no event."""

    def __init__(self) -> None:
        self._logged_packages: set[str] = set()

    def on_start(self, compile_event: Any) -> None:
        dispatcher = compile_event.data["dispatcher"]
        package = dispatcher.py_func.__module__.rpartition(".")[0].removeprefix("models.")
        if dispatcher.stats.cache_path and package not in self._logged_packages:
            self._logged_packages.add(package)
            logging.getLogger(__name__).info(
                "Compiling the kernels of %s. %s", package, describe_cache_lifetime()
            )

    def on_end(self, _event: object) -> None:
        pass


event.register("numba:compile", _CompileLogger())
