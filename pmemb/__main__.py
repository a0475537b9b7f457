"""The ``pmemb`` command as a process of its own. ``python -m pmemb`` is the same."""

import gc
import sys

from pmemb.cli import main


def run() -> int:
    """`main`, with fewer of the searches for garbage that take a fifth of a query's time."""
    gc.set_threshold(500_000)  # new objects between searches; imports make some 200,000
    status = main()
    gc.freeze()  # or the last search, on the way out, would go through them all
    return status


if __name__ == "__main__":
    sys.exit(run())
