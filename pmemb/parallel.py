"""Mapping work over this machine's threads or a Dask cluster, with results in a fixed order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy  # noqa: F401  (loads the BLAS that the controller looks for)
from threadpoolctl import ThreadpoolController

from pmemb.errors import require_client

_this_thread = threading.local()


def n_threads() -> int:
    """The cores this process may use, or ``PMEMB_THREADS`` when that is set."""
    asked = os.environ.get("PMEMB_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def slices(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its idle threads spin, and would starve ours."""
    if _is_worker():
        yield
    else:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield


def parallel_map[T, R](
    function: Callable[[T], R], items: Iterable[T], client: Any = None
) -> Iterator[R]:
    """Yield ``function(item)`` for each item, in order.

    Only a few items are in flight at once, so `items` may be a stream larger than memory, and
    Ctrl-C waits for no queue. A call from inside another runs on the caller's thread.

    Parameters
    ----------
    function : callable
        To gain from threads it must release the GIL, as BLAS and ``nogil`` kernels do.
    items : iterable
        Consumed on the calling thread.
    client : dask.distributed.Client, optional
        Run on this cluster instead of local threads.
    """
    require_client(client)
    if client is not None:
        yield from _on_cluster(function, items, client)
        return
    items = iter(items)
    first = list(islice(items, 2))
    with serial_blas():
        if len(first) < 2 or _is_worker() or n_threads() == 1:
            yield from map(function, chain(first, items))
        else:
            pool = _pool(n_threads(), os.getpid())
            tasks = (pool.submit(function, item) for item in chain(first, items))
            yield from _in_order(tasks, ahead=n_threads() + 1)


def _on_cluster[T, R](function: Callable[[T], R], items: Iterable[T], client: Any) -> Iterator[R]:
    # A task, unlike scattered data, is run again when the worker that held it dies.
    shared = client.submit(_identity, function, pure=False)
    tasks = (client.submit(_call, shared, _Opaque(item), pure=False) for item in items)
    yield from _in_order(tasks, ahead=sum(client.nthreads().values()) + 1)


class _Opaque:
    """Hides an item from Dask, which would search it for keys and tasks."""

    def __init__(self, item: Any) -> None:
        self.item = item


def _identity[T](value: T) -> T:
    return value


def _call(function: Callable[[Any], Any], wrapped: _Opaque) -> Any:
    _thread_pools().limit(limits=1, user_api="blas")
    _become_worker()
    return function(wrapped.item)


def _in_order(tasks: Iterator[Any], ahead: int) -> Iterator[Any]:
    running: deque[Any] = deque()
    try:
        for task in tasks:
            running.append(task)
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for task in running:
            task.cancel()


def _is_worker() -> bool:
    return getattr(_this_thread, "is_worker", False)


def _become_worker() -> None:
    _this_thread.is_worker = True


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(size, "pmemb", initializer=_become_worker)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
