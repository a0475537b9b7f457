"""The one way in which pmemb compiles a loop with numba, which is imported only if one runs."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial, update_wrapper
from typing import Any

import numpy as np

type Function = Callable[..., Any]


class Jitted:
    """A function that `compile` makes on first use. Other compiled functions can call it."""

    def __init__(self, function: Function, compile: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.py_func, self._compile = function, compile

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._compiled(*args, **kwargs)
        except SystemError as error:
            # Ctrl-C is delivered while numba converts the results, which it does not expect.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise

    @cached_property
    def _compiled(self) -> Any:
        return self._compile(self.py_func)

    @cached_property
    def _numba_type_(self) -> Any:
        """What numba asks of a function that another calls."""
        from numba.core.registry import cpu_target

        # It is cached with its caller, and needs no way in from Python, which is slow to compile.
        self._callee = self._compile(self.py_func, cache=False, no_cpython_wrapper=True)
        cpu_target.typing_context.refresh()  # to learn of an intrinsic that has just been made
        return cpu_target.typing_context.resolve_value_type(self._callee)  # a weak reference

    def __reduce__(self) -> str:
        return self.py_func.__name__


def jit(**options: Any) -> Callable[[Function], Any]:
    """`numba.njit` for a function that releases the GIL, is cached on disk and obeys Ctrl-C."""
    return partial(Jitted, compile=partial(_njit, **options))


def _njit(function: Function, cache: bool = True, **options: Any) -> Any:
    import numba

    if numba.config.DISABLE_JIT:  # compiled code overflows in silence, as hashes need
        return np.errstate(over="ignore")(function)
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **options)
    compiled.compile = without_collecting()(compiled.compile)
    if cache:
        with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            compiled.enable_caching()
    return compiled


@contextmanager
def without_collecting() -> Iterator[None]:
    """Compiling and importing make many lasting objects, which each search for garbage visits."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


# Without reference counts a function cannot make an array, but it compiles sooner.
loop = jit(_nrt=False, error_model="numpy")
fast_loop = jit(_nrt=False, error_model="numpy", fastmath=True)  # it may reorder its arithmetic
