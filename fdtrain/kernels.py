"""How the CPU back ends of the hot primitives are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Callable[..., Any]:
    """Compile serially and without the GIL: the engine's own threads supply the parallelism."""
    if function is None:
        return partial(kernel, **options)
    options = _OPTIONS | options
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**options)(function)
