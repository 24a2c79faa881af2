"""The one way kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, for SIMD; infinities keep their meaning.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, serial and free of the GIL."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install nor the home directory can hold a cache.
        return numba.njit(**_OPTIONS)(function)
