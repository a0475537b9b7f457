"""Progress bars for long work: shown in a terminal or a notebook, never in a log."""

import sys
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from pmemb.errors import require_boolean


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
