"""Long work: mapped in order over threads or a Dask cluster, and shown by a progress bar."""

import os
import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, cached_property, lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from pmemb.errors import import_extra, require_boolean, require_client
from pmemb.machine import usable_cores

POLL_SECONDS = 0.5  # how soon a worker that joins a cluster gets work
ATTEMPTS = 3  # of a task whose data died with its worker

_this_thread = threading.local()


def n_threads() -> int:
    """The cores this process may use, or ``PMEMB_THREADS`` when that is set."""
    asked = os.environ.get("PMEMB_THREADS", "")
    return int(asked) if asked.isdigit() and int(asked) > 0 else usable_cores()


def slices(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its idle threads spin, and would starve ours.

    The limit is the process's in some libraries, and the calling thread's in MKL and under OpenMP.
    So every thread asks for it, and restores only what it found unlimited.
    """
    blas = _blas(len(sys.modules))
    threaded = [library.filepath for library in blas.lib_controllers if library.num_threads != 1]
    with blas.select(filepath=threaded).limit(limits=1) if threaded else nullcontext():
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
    items = iter(items)
    first = list(islice(items, 2))
    items = chain(first, items)
    with serial_blas():
        if client is not None:
            yield from _Cluster(client, function).map(items)
        elif len(first) < 2 or getattr(_this_thread, "is_worker", False) or n_threads() == 1:
            yield from map(function, items)
        else:
            yield from _on_threads(function, items, n_threads())


def _on_threads[T, R](function: Callable[[T], R], items: Iterator[T], size: int) -> Iterator[R]:
    pool, running = _pool(size, os.getpid()), deque[Future[R]]()
    try:
        for item in items:
            running.append(pool.submit(_work, function, item))
            if len(running) > size + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for task in running:
            task.cancel()


class _Cluster:
    """Runs one function on a Dask cluster.

    `Client.get_executor` puts the function in every task, which the scheduler keeps and copies:
    with 100 MB of counts that took four times the time and twice the memory. So the function
    and the items go to the workers as data. Dask cannot remake data that dies with a worker, so
    it is sent again.
    """

    def __init__(self, client: Any, function: Callable[[Any], Any]) -> None:
        self._client, self._function = client, function
        self._sent_function: Any = None

    def map(self, items: Iterator[Any]) -> Iterator[Any]:
        running: deque[tuple[Any, Any]] = deque()
        try:
            while True:
                room = 2 * sum(self._client.nthreads().values()) + 1 - len(running)
                running.extend((item, self._submit(item)) for item in islice(items, max(room, 0)))
                if not running:
                    return
                if self._ends_soon(running[0][1]):
                    yield self._result(*running.popleft())
        finally:
            for _, task in running:
                task.cancel()

    def _submit(self, item: Any) -> Any:
        if self._sent_function is None or self._sent_function.status != "finished":
            # Data needs a worker to hold it, and an adaptive cluster starts one only for a task.
            self._client.submit(int, pure=False).result()
            self._sent_function = self._send(self._function)
        return self._client.submit(_unwrap, self._sent_function, self._send(item), pure=False)

    def _send(self, value: Any) -> Any:
        pickled = _Pickled(value)
        for _ in range(ATTEMPTS - 1):
            with suppress(OSError):  # the worker that it went to has just died
                return self._client.scatter(pickled, hash=False)
        return self._client.scatter(pickled, hash=False)

    def _ends_soon(self, task: Any) -> bool:
        with suppress(TimeoutError, CancelledError):
            task.exception(timeout=POLL_SECONDS)
        return task.done()

    def _result(self, item: Any, task: Any) -> Any:
        for _ in range(ATTEMPTS - 1):
            with suppress(CancelledError):
                return task.result()
            task = self._submit(item)
        return task.result()


class _Pickled:
    """A value as it was when it was sent. Dask does not search it for keys and tasks.

    A worker passes data on to its peers while its own task is filling that data's caches. Pickling
    the live value could then fail, and the peer would wait for ever.
    """

    def __init__(self, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []  # arrays are shared, and not copied
        self._pickle = import_extra("cloudpickle", "dask").dumps(value, 5, buffers.append)
        self._buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self._pickle, buffers=self._buffers)

    def __getstate__(self) -> dict[str, Any]:
        return {"_pickle": self._pickle, "_buffers": self._buffers}


def _unwrap(function: _Pickled, item: _Pickled) -> Any:
    return _work(function.value, item.value)


def _work[T, R](function: Callable[[T], R], item: T) -> R:
    """Do one item on a worker's thread, and leave the thread as it was."""
    _this_thread.is_worker = True
    try:
        with serial_blas():
            return function(item)
    finally:
        _this_thread.is_worker = False


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(size, "pmemb")


@lru_cache(maxsize=1)
def _blas(n_modules: int) -> ThreadpoolController:
    """The search is slow, so it is repeated only after an import, which may bring another BLAS."""
    return ThreadpoolController().select(user_api="blas")


def is_watched(show: bool | None) -> bool:
    """Whether to draw a bar: not if `show` is False, nor if stderr is a file or a pipe."""
    if show is not None and not require_boolean("progressbar", show):
        return False
    return "ipykernel" in type(sys.stderr).__module__ or bool(sys.stderr and sys.stderr.isatty())


def track[T](
    steps: Iterable[T], label: str, total: int | None = None, show: bool | None = None
) -> Iterator[T]:
    """Yield the steps, after a second under a bar on stderr, which vanishes when they end."""
    return iter(tqdm(steps, label, total, leave=False, delay=1) if is_watched(show) else steps)
