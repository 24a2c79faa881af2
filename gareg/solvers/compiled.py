"""The one way kernels are compiled, and linked to BLAS and LAPACK."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from gareg.support.jit.cache import digest
from gareg.support.jit.intrinsics import BLAS_INT, address, allow_interrupt, integer_at
from gareg.support.jit.pipeline import Kernel

__all__ = ["BLAS_INT", "address", "allow_interrupt", "integer_at", "kernel", "lean_kernel", "link"]

# Sums may be reordered, for SIMD; infinities keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}

_PACKAGE = Path(__file__).parent.parent
_FILES = sorted([*_PACKAGE.glob("solvers/**/[!.]*.py"), *_PACKAGE.glob("support/jit/[!.]*.py")])
# Read at import, or an upgrade under a running process would file old code as new.
_SOURCE = digest(BLAS_INT, *(path.read_bytes() for path in _FILES))


def kernel(function: Callable[..., Any], *, allocates: bool = True) -> Callable[..., Any]:
    """Compile `function` on first use, serial and free of the GIL.

    The code is kept on disk if `function` is at the top level of a module of the solvers, whose
    source is then all that it depends on. So take constants from the solvers alone.
    """
    top_level = function.__qualname__ == function.__name__
    cached = top_level and function.__module__.startswith(f"{__package__}.")
    return Kernel(function, _SOURCE if cached else None, allocates, **_OPTIONS)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` that makes no arrays, and so is spared counting references to them.

    It also compiles sooner, on two conditions: each variable keeps one type, as in C, and there
    are no inner functions or comprehensions.
    """
    return kernel(function, allocates=False)


def link(library: str, name: str, arguments: int) -> Any:
    """A routine of SciPy's "blas" or "lapack", which takes every argument by address.

    Pass `address(number)`, or ``array.ctypes.data``. An array of integers must hold `BLAS_INT`.
    """
    # By name, because a kernel that holds a function pointer cannot be cached.
    add_symbol(f"gareg_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"gareg_{name}", types.void(*[types.uintp] * arguments))
