"""Progress bars for long work: shown in a terminal or a notebook, never in a log."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


def is_watched(show: bool | None) -> bool:
    """Whether to draw a bar: not if `show` is False, nor if stderr is a file or a pipe."""
    if show is False:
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
        yield from steps
        return
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=total)
        for step in steps:
            yield step
            bar.advance(task)
