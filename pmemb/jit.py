"""The one way in which pmemb compiles a loop with numba."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
import numpy as np


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` for a kernel that releases the GIL, is cached on disk and obeys Ctrl-C."""

    def decorate(function: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:
            return _interpreted(function)
        try:
            compiled = numba.njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            compiled = numba.njit(function, nogil=True, **options)

        @wraps(function)
        def kernel(*args: Any, **kwargs: Any) -> Any:
            try:
                return compiled(*args, **kwargs)
            except SystemError as error:
                # Ctrl-C is delivered while numba converts the results, which it does not expect.
                if _caused_by_interrupt(error):
                    raise KeyboardInterrupt from None
                raise

        vars(kernel)["_numba_type_"] = numba.typeof(compiled)  # so that other kernels can call it
        return kernel

    return decorate


def _interpreted(function: Callable[..., Any]) -> Any:
    """Under NUMBA_DISABLE_JIT=1. Compiled code overflows in silence, as hashes need."""
    return np.errstate(over="ignore")(function)


def _caused_by_interrupt(error: BaseException | None) -> bool:
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)
