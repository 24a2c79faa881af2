"""Compile each kernel once, and optimize it only where Python calls it.

Left alone, numba gives every function a Python wrapper, optimizes it and makes machine code of
it, and then does the last two again in each caller, and in each caller's caller.
"""

import gc
import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import typeof_impl

from gareg.support.jit.cache import KernelCache

# Passes that serve arrays made and freed, inner functions, and variables that change their type.
_NOT_FOR_LEAN = {
    "inline_closure_likes",
    "reconstruct_ssa",
    "strip_phis",
    "nopython_rewrites",
    "ir_legalization",
}


class _Unoptimized(JITCodeLibrary):
    """Code that is only ever linked into a caller's."""

    _final_module: Any

    def _optimize_final_module(self) -> None:
        module = self._shared_module = self._final_module
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr  # Several callees may bring a copy.
        # All that gets loaded is the variable in which numba stores a function's environment.
        variables = (str(each) for each in module.global_variables if "NumbaEnv" in each.name)
        self._final_module = llvm.parse_assembly("\n".join(variables))


class _BodyCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Unoptimized(self.state.targetctx.codegen(), "kernel")
        return super().define_pipelines()


class _LeanBodyCompiler(_BodyCompiler):
    def define_pipelines(self) -> Any:
        (manager,) = super().define_pipelines()
        manager.passes[:] = [each for each in manager.passes if each[0].name() not in _NOT_FOR_LEAN]
        manager.finalize()
        return [manager]


class _EntryCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        # Compiling makes millions of objects that live on, and each collection walks them all.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class Kernel:
    """A function that is compiled on first use, and that Python or another kernel can call.

    Parameters
    ----------
    source : str or None
        A digest of all that the machine code is made from. None turns the disk cache off.
    allocates : bool
        Whether the function makes arrays, and so must count references to them.
    """

    def __init__(
        self, function: Callable[..., Any], source: str | None, allocates: bool, **options: Any
    ) -> None:
        update_wrapper(self, function)
        # Counting references costs small fits 5% of their time, and a tenth more compiling.
        options.update(_nrt=allocates, no_cfunc_wrapper=True)
        compiler = _BodyCompiler if allocates else _LeanBodyCompiler
        body = self.body = numba.njit(
            function, pipeline_class=compiler, no_cpython_wrapper=True, **options
        )

        def entry(*arguments: Any) -> Any:
            return body(*arguments)

        # The name becomes a symbol, which must not be that of another kernel's cached code.
        entry.__qualname__ = self.name = f"{function.__module__}.{function.__qualname__}"
        self._entry = numba.njit(entry, pipeline_class=_EntryCompiler, **options)
        if source is not None:
            self._entry._cache = KernelCache(source, self.name)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if named:
            bound = inspect.signature(self).bind(*arguments, **named)
            bound.apply_defaults()
            arguments = bound.args
        return self._entry(*arguments)

    def __reduce__(self) -> str:
        return self.name.rpartition(".")[2]


@typeof_impl.register(Kernel)
def _type_of(kernel: Kernel, _: Any) -> Any:
    return numba.typeof(kernel.body)
