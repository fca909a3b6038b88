"""The array type alias, and the decorators that compile every numba kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

from smoothrank.utils.compilation_cache import KernelCache
from smoothrank.utils.kernel_compiler import InPlaceKernelCompiler, KernelCompiler

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def compile_with_numba(function: _Function) -> _Function:
    """Compile `function` on first use, cache it on disk if possible, and run it without the GIL.

    The compiler may reassociate floating-point operations and fuse multiply-adds. NaN and
    infinity keep their IEEE meaning, and division by zero raises no exception.
    """
    return _create_kernel(function, pipeline_class=KernelCompiler)


def compile_in_place_kernel(function: _Function) -> _Function:
    """Like `compile_with_numba`, for a kernel that neither allocates nor returns an array.

    It needs no reference counting, and so compiles in about half the time. Its caller passes the
    outputs, any workspace and any random numbers as arrays.
    """
    return _create_kernel(function, pipeline_class=InPlaceKernelCompiler, _nrt=False)


def _create_kernel(function: _Function, **options: Any) -> _Function:
    options |= {
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"},
        "no_cfunc_wrapper": True,
    }
    kernel: Any = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # Neither the package nor the home directory is writable.
        kernel._cache = KernelCache(function)
    return cast(_Function, kernel)
