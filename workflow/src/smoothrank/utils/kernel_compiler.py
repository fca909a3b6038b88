"""The numba compilers of this package's kernels, which shorten and announce the first use."""

import gc
import sys
from functools import cache
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from tqdm import tqdm


class KernelCompiler(Compiler):
    """numba's default pipeline. It runs only for a kernel that the disk cache lacks."""

    def compile_extra(self, func: Any) -> Any:
        _announce_compilation()
        # Compiling creates millions of long-lived objects, so collections would take a tenth of
        # its time and free little. numba's compiler lock serializes the threads that get here.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


class InPlaceKernelCompiler(KernelCompiler):
    """The compiler of kernels without reference counting."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _SinglePassLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class _SinglePassLibrary(JITCodeLibrary):
    """Runs only LLVM's module passes. numba's function passes prepare for pruning refcounts."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout


@cache
def _announce_compilation() -> None:
    """Print one message per process if stderr is a terminal, above any progress bar."""
    if sys.stderr is not None and sys.stderr.isatty():
        tqdm.write("smoothrank: compiling numerical kernels on their first use...", sys.stderr)
