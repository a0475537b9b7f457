"""Cutting a long text into pieces of bounded size, never inside a word."""

from collections.abc import Iterable, Iterator

import regex

from pmemb.errors import InputError

CHUNK = 1_000_000
LONGEST_RUN = 10_000_000  # characters with no whitespace

_LAST_SPACE = regex.compile(r"(?r)\s")


def cut(chunks: Iterable[str]) -> Iterator[str]:
    """Regroup text into parts of about `CHUNK` characters that end at a line break or a space."""
    held = ""
    for chunk in chunks:
        held += chunk
        while len(held) > CHUNK and (end := _boundary(held)):
            yield held[:end]
            held = held[end:]
        if len(held) > LONGEST_RUN:
            raise InputError(
                f"The text at {held[:40]!r} runs for over {LONGEST_RUN:,} characters with no "
                "space or line break. Split it into documents, or pass lists of tokens."
            )
    yield held


def _boundary(text: str) -> int:
    if end := text.rfind("\n", 0, CHUNK) + 1:
        return end
    space = _LAST_SPACE.search(text, 0, CHUNK) or _LAST_SPACE.search(text)
    return space.end() if space else 0
