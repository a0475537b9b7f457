"""The one way from an argument to a list of words, and from a wildcard to its words."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pmemb.errors import InputError, InputTypeError

# A star anywhere but in "Bürger*innen", or a question mark before the end.
_WILDCARD = re.compile(r"\*(?!in(nen|\b))|\?.")


def has_wildcard(word: str) -> bool:
    return bool(_WILDCARD.search(word) and re.search(r"[\w#@]", word))


def matches(pattern: str, lines: str) -> list[str]:
    """The lines that fit a pattern, in which * is any letters and ? is one. Neither is a space."""
    first, *rest = (re.escape(part).replace(r"\?", r"\S") for part in pattern.split("*"))
    # Atomic groups, so that many stars take no longer than one.
    rest = [rf"(?>\S*?{part})" for part in rest[:-1]] + [rf"\S*{part}" for part in rest[-1:]]
    return re.findall(rf"\n({first}{''.join(rest)})(?=\n)", f"\n{lines}\n")


def stop_words_among(words: list[str], stopwords: frozenset[str]) -> frozenset[str]:
    """The words that are listed, or that fit a listed wildcard."""
    patterns = list(filter(has_wildcard, stopwords))
    lines = "\n".join(words) if patterns else ""
    return stopwords.intersection(words).union(*(matches(each, lines) for each in patterns))


def word_list(value: Any, name: str = "words") -> list[str]:
    """A list of at least one word. A bare string is one word, never its letters."""
    words = as_list(value, name)
    if wrong := [word for word in words if not isinstance(word, str)]:
        blank = wrong[0] is None or str(wrong[0]) in ("nan", "<NA>")
        advice = " Leave out a column's blank cells with .dropna()." if blank else ""
        raise InputTypeError(f"{name} must hold words as strings, not {wrong[0]!r:.80}.{advice}")
    return [str(word) for word in words]


def as_list(value: Any, name: str) -> list[Any]:
    """The items of a sequence, a set, or a table with one column.

    Looping over a table or a dict would give its column names or keys, which may well be words.
    """
    if isinstance(value, Mapping):
        raise InputTypeError(
            f"{name} must be a list, not a {type(value).__name__}. Pass one of its entries, or "
            "list(...) for its keys."
        )
    if isinstance(value, str):
        items = [value]
    elif hasattr(value, "__array__"):
        items = _cells(np.asarray(value, dtype=object), name)
    elif isinstance(value, set | frozenset):
        items = sorted(value, key=str)  # a set's order changes from one process to the next
    elif isinstance(value, Iterable) and not isinstance(value, bytes):
        items = list(value)
    else:
        raise InputTypeError(f"{name} must be a list, not {value!r:.80}.")
    if not items:
        raise InputError(f"{name} is empty. Give at least one.")
    return items


def _cells(table: np.ndarray, name: str) -> list[Any]:
    if any(length != 1 for length in table.shape[1:]):
        raise InputTypeError(
            f"{name} must be a list, not a table of shape {table.shape}. Pass one column, as in "
            'table["word"].'
        )
    return table.ravel().tolist()
