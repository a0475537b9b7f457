"""Learning what a user's query measures, by watching it run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pmemb.queries.quantities import Quantity


class Asked(NamedTuple):
    """One query: what answered it, and the quantities whose items are its values, in order."""

    source: Any
    quantities: list[Quantity]
    result: Any


_asked: ContextVar[list[Asked] | None] = ContextVar("asked", default=None)


@contextmanager
def recording() -> Iterator[list[Asked]]:
    """Collect the queries that this thread makes inside the block."""
    asked: list[Asked] = []
    token = _asked.set(asked)
    try:
        yield asked
    finally:
        _asked.reset(token)


def is_recording() -> bool:
    return _asked.get() is not None


def record(query: Asked) -> None:
    if (asked := _asked.get()) is not None:
        asked.append(query)
