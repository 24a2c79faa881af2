"""What kernels need and Python cannot spell: addresses of numbers, and a way to hear Ctrl-C."""

import ctypes
from typing import Any

import scipy
from llvmlite import ir
from llvmlite.binding import add_symbol
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from gareg.support.threads import checkpoint

_BLAS = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
_BLAS_INT = types.int64 if _BLAS.get("cython blas ilp64") else types.int32  # Absent before 1.18.
BLAS_INT = as_dtype(_BLAS_INT).type
"""The integer that SciPy's BLAS and LAPACK take."""

# Some tens of milliseconds of arithmetic: soon enough for a user, and too rare to slow a kernel.
_OPERATIONS_PER_CHECK = 200_000_000
_TOO_FEW = 250  # Counting takes about as long as this many operations, so these go uncounted.

# The key to each thread's count of operations. Unlike a `threading.local`, it needs no GIL.
_counts = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(_counts))
# By name, because cached code cannot hold an address.
add_symbol("gareg_counts", _counts)
add_symbol("gareg_checkpoint", id(checkpoint))


@intrinsic
def address(_: Any, value: Any) -> Any:
    """The address of a copy of a number, as a `BLAS_INT` or a double, until the kernel returns."""
    stored = _BLAS_INT if isinstance(value, types.Integer) else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = cgutils.alloca_once_value(builder, context.cast(builder, *arguments, value, stored))
        return builder.ptrtoint(cell, cgutils.intp_t)

    return types.uintp(value), generate


@intrinsic
def integer_at(_: Any, place: Any) -> Any:
    """The `BLAS_INT` that a routine has left at an `address`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(_BLAS_INT).as_pointer()
        return builder.load(builder.inttoptr(arguments[0], pointer))

    return _BLAS_INT(types.uintp), generate


@intrinsic
def allow_interrupt(_: Any, operations: Any) -> Any:
    """Count roughly this many arithmetic operations, and now and then call `checkpoint`.

    That runs the signal handlers in the main thread, and stops a worker whose call has ended.
    Either exception passes up through the kernels, and numba does not free what they allocated.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        (added,) = arguments
        with builder.if_then(builder.icmp_signed(">", added, added.type(_TOO_FEW))):
            due = _count(builder, added)
            with builder.if_then(due, likely=False):
                _check(context, builder)

    return types.void(types.intp), generate


def _count(builder: Any, operations: Any) -> Any:
    """Add to this thread's count; return whether that has filled it, and so started it again."""
    word, pointer = cgutils.intp_t, cgutils.voidptr_t
    key = _symbol(builder, "gareg_counts")
    count = builder.ptrtoint(_call(builder, "PyThread_tss_get", pointer, key), word)
    count = builder.add(count, operations)
    full = builder.icmp_unsigned(">", count, word(_OPERATIONS_PER_CHECK))
    count = builder.inttoptr(builder.select(full, word(0), count), pointer)
    _call(builder, "PyThread_tss_set", cgutils.int32_t, key, count)
    return full


def _check(context: Any, builder: Any) -> None:
    """Call `checkpoint` under the GIL, and pass on what it raises."""
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    result = python.call_function_objargs(_symbol(builder, "gareg_checkpoint"), [])
    python.decref(result)
    python.gil_release(gil)
    with builder.if_then(cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)


def _symbol(builder: Any, name: str) -> Any:
    module = builder.module
    return module.globals.get(name) or ir.GlobalVariable(module, cgutils.int8_t, name)


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
