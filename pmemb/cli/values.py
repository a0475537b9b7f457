"""From the text of arguments to the values that Python's functions take."""

import csv
import math
import os
import re
from collections.abc import Iterable
from datetime import date
from numbers import Real
from typing import Any

from pmemb.corpus.formats.lexicons import read_list, read_pairs
from pmemb.errors import InputError

FILE = "file:"  # not "@", since a word may be a user's handle
MOST_VALUES = 10_000


def words(arguments: Iterable[str]) -> list[str]:
    """The words, with each ``file:PATH`` replaced by that file's."""
    found = []
    for text in arguments:
        found += read_list(text.removeprefix(FILE)) if _names_file(text) else [text]
    return found


def pairs(arguments: Iterable[str]) -> list[tuple[str, str]]:
    """The typed words two by two, then the pairs of each ``file:PATH``."""
    typed = [text for text in arguments if not _names_file(text)]
    if len(typed) % 2:
        raise InputError(f"Words come in pairs, and {typed[-1]!r} has no partner. Add one.")
    paths = [text.removeprefix(FILE) for text in arguments if _names_file(text)]
    read = [pair for path in paths for pair in read_pairs(path)]
    return [*zip(typed[::2], typed[1::2]), *read]


def assignments(arguments: Iterable[str] | None, flag: str) -> dict[str, str]:
    """Each ``name=text``. A bare name has the empty text."""
    found: dict[str, str] = {}
    for argument in arguments or []:
        name, _, text = (part.strip() for part in argument.partition("="))
        if name in found:
            raise InputError(f"{flag} names {name!r} twice. Give its values once, between commas.")
        found[name] = text
    return found


def columns(names: list[str]) -> str | list[str]:
    """What ``--by`` names: one column, or several to cross."""
    return names[0] if len(names) == 1 else names


def one_value(text: str, known: Iterable[Any] = ()) -> Any:
    """The one of `known` that is spelt so; or else a number, if it is one; or else the text.

    Among dates, a year stands for its first day.
    """
    for value in known:
        if str(value) == text:
            return value
        if isinstance(value, date) and re.fullmatch(r"\d{4}", text):
            return f"{text}-01-01"
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text) else text


def several_values(text: str, known: Iterable[Any] = ()) -> list[Any]:
    """The values of ``a,b,c``, or of ``first:last`` or ``first:last:step``, the last included."""
    known = list(known)
    if text in map(str, known):
        return [one_value(text, known)]
    if (span := number_span(text)) is None:
        return [one_value(part.strip(), known) for part in next(csv.reader([text]), [])]
    first, last, step = [*span, 1][:3]
    if step <= 0 or not 0 <= (last - first) / step < MOST_VALUES:
        raise InputError(f"{text} must rise from first to last, in under {MOST_VALUES:,} steps.")
    n_steps = math.floor((last - first) / step + 1e-9)
    numbers = [round(first + n * step, 12) for n in range(n_steps + 1)]
    are_dates = any(isinstance(value, date) for value in known)
    return [one_value(str(year), known) for year in numbers] if are_dates else numbers


def number_span(text: str) -> list[Any] | None:
    """The two or three numbers of ``first:last:step``, or None."""
    parts = [one_value(part) for part in text.split(":")]
    return parts if len(parts) in (2, 3) and all(isinstance(p, Real) for p in parts) else None


def _names_file(text: str) -> bool:
    path = text.removeprefix("@")
    if re.search(r"\.(txt|csv|tsv|json|dic|xlsx)$", path) and os.path.isfile(path):
        raise InputError(f"To read words from that file, write {FILE}{path}.")
    return text.startswith(FILE) and text != FILE
