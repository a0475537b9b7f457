"""Small files that users write by hand or in a spreadsheet: word lists, pairs and lemmas."""

import csv
import json
import os
from typing import Any

from pmemb.errors import InputError, warn
from pmemb.io.streams import decoded, decompressed, explained

# A first line with one of these is likelier a heading than a word to ask about.
HEADINGS = {"word", "words", "term", "terms", "token", "word1", "word2", "lemma"}


def read_text(path: str) -> str:
    with explained(path), open(os.path.expanduser(path), "rb") as file:
        return "".join(decoded(decompressed(file), path, None))


def split_name(source: str) -> tuple[str, str | None]:
    """The path and the name in ``PATH:NAME``. A file's own name may hold a colon too."""
    path, _, name = source.rpartition(":")
    is_named = os.path.isfile(os.path.expanduser(path)) and not os.path.isfile(source)
    return (path, name) if is_named else (source, None)


def read_list(source: str) -> list[str]:
    """The words or phrases of ``PATH``, or of the column or JSON key in ``PATH:NAME``."""
    path, name = split_name(source)
    if path.lower().endswith(".json"):
        content = _read_json(path)
        if name is None and isinstance(content, list):
            return _strings(content, path)
        return _strings(_choose(content if isinstance(content, dict) else {}, name, path), source)
    rows = _read_rows(path)
    has_heading = len(rows) > 1 and any(cell.casefold() in HEADINGS for cell in rows[0])
    is_table = path.lower().endswith((".csv", ".tsv")) and len(rows) > 1
    if name is None and not (is_table and (has_heading or len(rows[0]) > 1)):
        return [cell for row in rows for cell in row if cell]
    place = _choose({heading: place for place, heading in enumerate(rows[0])}, name, path)
    return [row[place] for row in rows[1:] if place < len(row) and row[place]]


def read_pairs(path: str) -> list[tuple[str, str]]:
    """Two words on each line; or, in JSON, a list of pairs or one object."""
    if path.lower().endswith(".json"):
        content = _read_json(path)
        rows = [*map(list, content.items())] if isinstance(content, dict) else content
        rows = [_strings(row, path) for row in (rows if isinstance(rows, list) else [rows])]
    else:
        rows = [row if len(row) > 1 else row[0].split() for row in _read_rows(path)]
        rows = [list(filter(None, row)) for row in rows]
        if len(rows) > 1 and any(cell.casefold() in HEADINGS - {"word"} for cell in rows[0][1:]):
            rows = rows[1:]
    if wrong := [row for row in rows if len(row) != 2]:
        raise InputError(
            f"{path} must hold two words on each line, not {wrong[0]!r:.100}. Part them with a tab "
            "or a comma, and remove other columns."
        )
    return [(first, second) for first, second in rows]


def read_lemmas(path: str) -> dict[str, str]:
    """Each form's lemma. The form comes first on its line."""
    lemmas: dict[str, str] = {}
    rows = read_pairs(path)
    ambiguous = {form for form, lemma in rows if lemmas.setdefault(form, lemma) != lemma}
    if ambiguous:
        warn(
            f"{path} gives {len(ambiguous):,} forms more than one lemma, such as "
            f"{min(ambiguous)!r}, and the first is used. If the lemmas are in the first column, "
            "swap the columns."
        )
    return lemmas


def _read_rows(path: str) -> list[list[str]]:
    """The cells of each line that has any. Spaces part cells only in a file of one plain line."""
    text = read_text(path)
    lines = [line for line in text.splitlines() if line.strip()]
    delimiter = next((mark for mark in "\t;," if mark in text), " " if len(lines) == 1 else ",")
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(f"{path} is not a list of words ({error}). Check its quotes.") from error
    if not (filled := [[cell.strip() for cell in row] for row in rows if any(row)]):
        raise InputError(f"{path} is empty. Put a word on each line.")
    return filled


def _read_json(path: str) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it there.") from error


def _choose(lists: dict[str, Any], name: str | None, path: str) -> Any:
    if name not in lists:
        raise InputError(
            f"Name a list in {path}, as in file:{path}:{next(iter(lists), 'NAME')}. "
            f"It has: {', '.join(lists) or 'no named lists':.600}."
        )
    return lists[name]


def _strings(content: Any, source: str) -> list[str]:
    if not isinstance(content, list) or not all(isinstance(item, str) for item in content):
        raise InputError(f"{source} must hold a list of words, not {content!r:.80}.")
    return content
