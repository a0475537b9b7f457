"""What a user can get wrong, and the checks that say so before long work starts."""

import math
import os
import re
import shlex
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType
from typing import Any

from pmemb.machine import free_memory

# The most that an argument of this name may be, wherever it is taken, and why.
LIMITS = {
    "window": (10_000, "It is the reach on each side of a word; 2 to 10 is usual."),
    "draws": (1_000_000, "Each query, and to_datatree(words=...), holds all draws in memory."),
    "tune": (1_000_000, "A few thousand are enough for any model that NUTS can sample."),
    "chains": (1_000, "Four are usual."),
    "probes": (100_000, "Each is held in memory; fit.exact() needs none."),
    "refits": (10_000, "Each costs a fit, and a few dozen are enough."),
    "resamples": (10_000, "Each query repeats them, and a few dozen are enough."),
    "splits": (1_000, "Each costs two fits, and a few are enough."),
}
# What a terminal would obey and not show. Tabs and line feeds are harmless.
CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# An argument's flag is its name, as --min-count is for min_count, except for these.
FLAGS = {
    "format": "--input-format",
    "phrases": "--phrase",
    "replace": "--lemmas",
    "client": "--scheduler",
    "n_pairs": "--pairs",
    "columns": "--column",
    "unit=False": "--by-document",
    "placebo=False": "--no-placebo",
}
_typed: Collection[str] | None = None  # while the shell runs a command, the options given to it


class PmembError(Exception):
    """Base of the errors a user can cause. Each also derives from the fitting built-in."""

    def __str__(self) -> str:
        return printable(Exception.__str__(self))  # KeyError's would put it all in quotes


class InputError(PmembError, ValueError):
    """An argument, or the content of a file, cannot be used."""


class NoTextError(InputError):
    """A file is sound, but holds no text to read, as a scan does."""


class InputTypeError(PmembError, TypeError):
    """An argument is of the wrong kind."""


class MissingFileError(PmembError, FileNotFoundError):
    """A path names nothing."""


class FileAccessError(PmembError, OSError):
    """A file cannot be read or written."""


class UnknownWordError(PmembError, KeyError):
    """A query names a word that has no vector."""


class TooLargeError(PmembError, MemoryError):
    """A request cannot fit in this machine's memory."""


class LimitError(TooLargeError, InputError):
    """An argument is past its stated limit."""


class MissingExtraError(PmembError, ImportError):
    """An optional dependency is not installed."""


class PmembWarning(UserWarning):
    """A result needs care: data were dropped, a fit did not converge, a method is out of range."""

    without_text = ""  # the message for a report, which others read


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a user's data stay text."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def in_shell(typed: Collection[str]) -> Iterator[None]:
    """Word every message for the shell, on all threads. `typed` names the options given there."""
    global _typed
    before, _typed = _typed, typed
    try:
        yield
    finally:
        _typed = before


def wording(python: str, shell: str = "") -> str:
    """The advice that this user can follow, where Python's and the shell's differ."""
    return python if _typed is None else shell


def flag(name: str) -> str:
    """The shell's name for an argument."""
    return FLAGS.get(name, f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}")


def argument(name: str, value: object = None) -> str:
    """An argument as this user would write it: ``min_count=1``, or ``--min-count 1``."""
    if value is None:
        return wording(f"{name}=", flag(name))
    python = f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"
    shell = flag(name) if value is True else f"{flag(name)} {shlex.quote(str(value))}"
    return wording(python, FLAGS.get(python, shell))


def _as_typed(name: str) -> str:
    return flag(name) if name in (_typed or ()) else name


def warn(message: str, quoted: str = "") -> None:
    """Issue a `PmembWarning` that points at the user's own line.

    `quoted` is the part of the message that comes from the user's text, and may hold names.
    """
    warning = PmembWarning(printable(message))
    warning.without_text = printable(message.replace(quoted, "[…]") if quoted else message)
    warnings.warn(warning, skip_file_prefixes=(str(Path(__file__).parent),))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        limit = " It needs Python 3.13 or older." if extra == "gensim" else ""
        raise MissingExtraError(
            f"This needs {module}, which comes with pmemb's '{extra}' extra: "
            f'run pip install ".[{extra}]" in the pmemb folder.{limit}'
        ) from error


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse work whose estimated size exceeds the memory that is free now.

    ``PMEMB_MEMORY``, in GB, replaces that figure; ``inf`` refuses nothing.
    """
    override = os.environ.get("PMEMB_MEMORY")
    try:
        free = float(override) * 1e9 if override else free_memory()
    except ValueError as error:
        raise InputError(f"PMEMB_MEMORY must be a number of GB, not {override!r}.") from error
    if n_bytes > free:
        raise TooLargeError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {remedy} "
            "To go ahead anyway, set the environment variable PMEMB_MEMORY to a number of GB."
        )


def require_integer(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Refuse anything but a whole number from `least` to `most`, or to the name's `LIMITS`.

    Use the Python integer that this returns: arithmetic on ``np.uint8(200)`` would overflow.
    """
    limit, reason = LIMITS.get(name, (math.inf, "")) if most is None else (most, "")
    name = _as_typed(name)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    if int(value) > limit:
        raise LimitError(f"{name} must be at most {limit:,}, not {int(value):,}. {reason}".strip())
    return int(value)


def require_boolean(name: str, value: Any) -> bool:
    """Refuse anything but True or False: the text ``"no"`` would count as true."""
    if getattr(value, "shape", ()) or value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def require_client(client: object) -> None:
    """Refuse anything but None or a Dask client."""
    if client is not None and not (hasattr(client, "submit") and hasattr(client, "nthreads")):
        raise InputTypeError(
            f"client must be a dask.distributed.Client, not {client!r}. "
            "Connect first, as in client=Client(address)."
        )


def require_between(name: str, value: object, low: float, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between the bounds."""
    if not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low}" if high == math.inf else f"between {low} and {high}"
        raise InputError(f"{_as_typed(name)} must be a number {bounds}, not {value!r}.")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of the choices."""
    if value not in list(choices):
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{_as_typed(name)} must be one of {listed}, not {value!r}.")
