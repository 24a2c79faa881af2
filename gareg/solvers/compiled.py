"""The one way kernels are compiled, and linked to BLAS and LAPACK."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

# Sums may be reordered, for SIMD; infinities keep their meaning.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any], *, allocates: bool = True) -> Callable[..., Any]:
    """Compile `function` on first use, serial and free of the GIL."""
    try:
        return numba.njit(cache=True, _nrt=allocates, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install nor the home directory can hold a cache.
        return numba.njit(_nrt=allocates, **_OPTIONS)(function)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` that makes no arrays, and so is spared counting references to them."""
    return kernel(function, allocates=False)


def link(library: str, name: str, arguments: int) -> Any:
    """A routine of SciPy's "blas" or "lapack", which takes every argument by address."""
    # By name, because numba cannot cache a kernel that holds a function pointer.
    add_symbol(f"gareg_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"gareg_{name}", types.void(*[types.uintp] * arguments))
