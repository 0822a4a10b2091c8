"""The decorators that compile all kernels, with one set of numba options."""

from collections.abc import Callable
from typing import cast

import numba

from models.kernels.caching import KernelCache

# The fast-math flags allow reassociation, so that LLVM can vectorize sums.
_JIT_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` on its first call from Python, and cache the machine code on disk.

    Kernels on the per-post path avoid `sum`, `argmax` and the like, which import SciPy on load.
    """
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_JIT_OPTIONS)(function)
    # `cache=True` does the same with numba's own class, and has no option to choose another.
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def subkernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` for inlining into kernels. Python cannot call the result.

    The private option `_nrt=False` disables reference counting, so `function` cannot allocate.
    """
    compile_function = numba.njit(
        _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_JIT_OPTIONS
    )
    return cast(Function, compile_function(function))
