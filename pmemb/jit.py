"""The one way in which pmemb compiles a loop with numba, which is imported only if one runs."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any

import numpy as np

type Function = Callable[..., Any]


class Jitted:
    """A function that `compile` makes on first use. Other kernels can call it.

    For them it is compiled with the options `as_callee`.
    """

    def __init__(self, function: Function, compile: Callable[..., Any], **as_callee: Any) -> None:
        update_wrapper(self, function)
        self._function, self._compile, self._as_callee = function, compile, as_callee

    @cached_property
    def _compiled(self) -> Any:
        return self._compile(self._function)

    @cached_property
    def _callee(self) -> Any:
        return self._compile(self._function, **self._as_callee)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._compiled(*args, **kwargs)
        except SystemError as error:
            # Ctrl-C is delivered while numba converts the results, which it does not expect.
            if _caused_by_interrupt(error):
                raise KeyboardInterrupt from None
            raise

    # numba reads these three from a function that a kernel calls.
    @property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        compiled, context = self._callee, cpu_target.typing_context
        context.refresh()  # to learn of an intrinsic that has just been made
        return context.resolve_value_type(compiled)

    @property
    def targetoptions(self) -> dict[str, Any]:
        return self._callee.targetoptions

    @property
    def py_func(self) -> Function:
        return self._callee.py_func

    def __reduce__(self) -> str:
        return self._function.__name__


def jit(**options: Any) -> Callable[[Function], Any]:
    """`numba.njit` for a kernel that releases the GIL, is cached on disk and obeys Ctrl-C."""

    def compile(function: Function, **changes: Any) -> Any:
        import numba

        if numba.config.DISABLE_JIT:  # compiled code overflows in silence, as hashes need
            return np.errstate(over="ignore")(function)
        settings = {"nogil": True, "cache": True, "no_cfunc_wrapper": True} | options | changes
        try:
            return numba.njit(function, **settings)
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            return numba.njit(function, **settings | {"cache": False})

    # A callee is cached with its caller, and needs no way in from Python, which is slow to compile.
    return lambda function: Jitted(function, compile, cache=False, no_cpython_wrapper=True)


def _caused_by_interrupt(error: BaseException | None) -> bool:
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)
