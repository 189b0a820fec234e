"""The decorators that compile the kernels.

Numba renews a cached kernel only when that kernel's own file changes. After editing a function
that it calls from another file, delete this package's ``__pycache__``.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Python wrappers, a function compiles in about half the time.
_INTERNAL = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry_point(function: Function) -> Function:
    """A kernel that Python calls. It is compiled once, and kept on disk for later processes."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is no folder to write to
        return cast(Function, numba.njit(**options)(function))


def compiled(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, numba.njit(**_INTERNAL)(function))


def inner_loop(function: Function) -> Function:
    """The same, for a function that creates no array, and so need not count references."""
    return cast(Function, numba.njit(_nrt=False, **_INTERNAL)(function))
