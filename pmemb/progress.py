"""Progress bars for long work: shown in a terminal or a notebook, never in a log."""

import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pmemb.errors import require_boolean


def is_watched(show: bool | None) -> bool:
    """Whether to draw a bar: not if `show` is False, nor if stderr is a file or a pipe."""
    if show is not None and not require_boolean("progressbar", show):
        return False
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


def track[T](
    steps: Iterable[T], label: str, total: int | None = None, show: bool | None = None
) -> Iterator[T]:
    """Yield the steps under a bar on stderr, which vanishes when they end.

    Parameters
    ----------
    steps : iterable
    label : str
    total : int, optional
        The number of steps, where that is known.
    show : bool, optional
        False hides the bar. Otherwise it is drawn when someone is watching.
    """
    if not is_watched(show):
        return iter(steps)
    return (_in_notebook if Console().is_jupyter else _in_terminal)(steps, label, total)


def _in_terminal[T](steps: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    columns = (
        TextColumn(label, markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        yield from bar.track(steps, total)


def _in_notebook[T](steps: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    """Plain HTML, shown after a second: rich's bars need ipywidgets here."""
    from IPython.display import DisplayHandle

    handle, show, shown_at = DisplayHandle(), DisplayHandle.display, time.monotonic()
    try:
        for done, step in enumerate(steps):
            if time.monotonic() > shown_at + 1:
                extent = f'value="{done}" max="{total}"' if total else ""
                html = f"{label} <progress {extent}></progress> {done}/{total or '?'}"
                show(handle, {"text/html": html}, raw=True)
                show, shown_at = DisplayHandle.update, time.monotonic()
            yield step
    finally:
        if show is DisplayHandle.update:
            handle.update({"text/plain": ""}, raw=True)
