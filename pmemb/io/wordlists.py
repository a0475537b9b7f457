"""Small files that users write or download: word lists, dictionaries, pairs and lemmas."""

import csv
import json
import os
import re
from collections import defaultdict
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Any

from pmemb.errors import InputError, warn
from pmemb.io.streams import read_text

type Lists = dict[str, list[str]]

_WORD = re.compile(r"(?i)((stop|key)[ _]?)?words?|(dic)?terms?|tokens?|(word)?forms?|features?")
_LEMMA = re.compile(r"(?i)lemma(s|ta)?|headword|base|stem")
_PAIR = re.compile(r"(?i)first\tsecond|(\w*)[ _]?[1a]\t\1[ _]?[2b]|source\ttarget|from\tto")
_GROUP = re.compile(r"(?i)categor(y|ies)|list|class|label|group|topic|axis|sentiment")
_MARK = re.compile(r"(?i)x|true|false|-?\d+([.,]\d+)?|")
_REMARK = re.compile(r"\|.*|^\s*#+(\s.*|$)")  # Snowball's bar, and a hash that is no tag
_TABLES = ".csv", ".tsv", ".xlsx", ".dicx"


def read_wordlists(path: str | os.PathLike[str], *, encoding: str | None = None) -> Lists:
    """Read a dictionary's categories, to pass to queries. Wildcards such as ``kil*`` are kept.

    Parameters
    ----------
    path : path
        A LIWC ``.dic``, a JSON object of lists, or a table: a headed column for each list, a row
        for each word and category, or a row for each word with a mark under its categories.
    encoding : str, optional
        If it is not UTF-8.

    Returns
    -------
    dict of str to list of str
        Several columns of categories make names such as "care.virtue". A plain list of words has
        its file's name.
    """
    content = _content(path := os.fspath(path), encoding)
    return content if isinstance(content, dict) else _table_lists(content, path)


def split_name(source: str) -> tuple[str, str | None]:
    """The path and the name in ``PATH:NAME``. A file's own name may hold a colon too."""
    path, _, name = (source := os.path.expanduser(source)).rpartition(":")
    return (path, name) if os.path.isfile(path) and not os.path.isfile(source) else (source, None)


def read_list(source: str) -> list[str]:
    """The one list in ``PATH``, or the column or category in ``PATH:NAME``."""
    path, name = split_name(source)
    lists = content = _content(path, None)
    if isinstance(content, list):
        for heading, *cells in _columns(content):
            if heading == name and name not in cells and not all(map(_MARK.fullmatch, cells)):
                return _filled(cells)
        if name is None and len(content[0]) == 1 and not _WORD.fullmatch(first := content[0][0]):
            warn(f"{first!r} is read as a word. If it is a heading, write {path}:{first}.")
            return [row[0] for row in content]
        lists = _table_lists(content, path)
    assert isinstance(lists, dict)
    if name not in lists and (name is not None or len(lists) > 1):
        raise InputError(
            f"Name a list in {path}, as in {path}:{next(iter(lists))}. "
            f"It has: {', '.join(lists):.600}."
        )
    return lists[name or next(iter(lists))]


def read_pairs(path: str) -> list[tuple[str, str]]:
    """Two words on each line; or, in JSON, a list of pairs or one object."""
    rows = _pair_rows(path)
    if len(rows) > 1 and _PAIR.fullmatch("\t".join(rows[0][-2:])):
        rows = [row[-2:] for row in rows[1:]]
    elif len(rows) > 1 and path.lower().endswith(_TABLES):
        warn(f"{path} starts with {rows[0]}, which is read as a pair. Head it first,second.")
    return _two_each(rows, path)


def read_lemmas(path: str) -> dict[str, str]:
    """Each form's lemma. The form comes first on its line, unless headings say otherwise."""
    rows = _pair_rows(path)
    if len(rows) > 1 and (heads := list(filter(_LEMMA.fullmatch, rows[0]))):
        forms = list(filter(_WORD.fullmatch, rows[0])) or [c for c in rows[0] if c != heads[0]]
        places = [rows[0].index(heading) for heading in forms[:1] + heads[:1]]
        rows = [[row[place] for place in places if place < len(row)] for row in rows[1:]]
    lemmas: dict[str, str] = {}
    pairs = _two_each(rows, path)
    if ambiguous := {form for form, lemma in pairs if lemmas.setdefault(form, lemma) != lemma}:
        warn(
            f"{path} gives {len(ambiguous):,} forms more than one lemma, such as "
            f"{min(ambiguous)!r}, and the first is used. If the lemmas are in the first column, "
            "head the columns lemma and form."
        )
    return lemmas


def _content(path: str, encoding: str | None) -> Lists | list[list[str]]:
    """A table's rows, or the lists of any other file."""
    text = _text(path, encoding)
    if path.lower().endswith(".json"):
        return _json_lists(_json(text, path), Path(path).stem, path, top=True)
    if path.lower().endswith(".dic") or re.match(r"\s*%\s*\n\s*\d", text):
        return _liwc(text, path)
    rows = _rows(text, path)
    is_grid = "\t" in text or (len(set(map(len, rows))) == 1 and not re.search("[,;] ", text))
    if len(rows) > 1 and (
        path.lower().endswith(_TABLES) or (is_grid and len(_filled(rows[1])) > 1)
    ):
        return [list(row) for row in zip(*_columns(rows))]
    return {Path(path).stem: [cell for row in rows for cell in row if cell]}


def _liwc(text: str, path: str) -> Lists:
    """Numbered categories between two lines of %, then each word with its categories' numbers."""
    _, head, body, *_ = [*re.split(r"(?m)^[^\S\n]*%[\s,;]*$", text, maxsplit=2), "", ""]
    names = {int(n): name for n, name in re.findall(r"(?m)^\s*(\d+)\s+(.+?)\s*(?:\(.*)?$", head)}
    lists, odd = defaultdict(list), []
    for line in filter(None, map(str.strip, body.splitlines())):
        entry = re.fullmatch(
            r"([^\t]+?) *\t([\d\s,]+)" if "\t" in line else r"(.+?) ([\d ,]+)", line
        )
        numbers = set(map(int, re.findall(r"\d+", entry[2]))) if entry else set()
        if not entry or not numbers <= names.keys():
            odd.append(line)
        for number in numbers & names.keys() if entry else ():
            lists[names[number]].append(entry[1])  # type: ignore[index]
    layout = "A LIWC .dic numbers its categories between two lines of %, then lists words by them."
    if not lists:
        raise InputError(f"{path} holds no word with a category. {layout}")
    if odd:
        warn(f"{path}: skipped all or part of {len(odd):,} lines, such as {odd[0]!r:.60}. {layout}")
    return {name: lists[name] for name in names.values() if name in lists}


def _table_lists(rows: list[list[str]], path: str) -> Lists:
    """A column that repeats itself holds categories, and one of marks or numbers is a category."""
    columns = [column for column in _columns(rows) if column[0]]
    marks = [c for c in columns if all(map(_MARK.fullmatch, c[1:])) and not _GROUP.fullmatch(c[0])]
    texts = [column for column in columns if column not in marks]
    words = [column for column in texts if _WORD.fullmatch(column[0])][:1]
    groups = [column for column in texts if column not in words and _is_grouping(column)]
    if words and not groups:
        groups = [column for column in texts if column not in words][:1]
    words = words or [column for column in texts if column not in groups] or texts[:1]
    groups = [column for column in groups if column not in words]
    is_headed = not any(column[0] in column[1:] for column in groups)
    flags = [c for c in marks if {"", "0", "false"} & {cell.lower() for cell in c}]
    lists: Lists = defaultdict(list)
    for at in range(is_headed, len(rows)):
        for column in words:
            own = [column[0]] if len(words) > 1 or not (groups or flags) else []
            ticked = [[c[0]] for c in flags if re.fullmatch(r"(?i)x|true|[1-9]\d*", c[at])]
            if groups:  # a lone flag says whether the word is in its row's category, as in NRC's
                ticked = [[]] if ticked or len(flags) != 1 or {*flags[0][1:]} - {*"01"} else []
            for flag in ticked if flags else [[]]:
                name = ".".join(_filled([group[at] for group in groups]) + own + flag)
                lists[name] += _filled([column[at]])
    if any(cell[:1] == "-" for c in marks for cell in c) and not groups and len(flags) < 2:
        raise InputError(f"{path} has opposed weights. Add a column with each word's category.")
    if not (
        found := {name: [*dict.fromkeys(each)] for name, each in lists.items() if name and each}
    ):
        raise InputError(f"{path} holds no list of words. Put words under a row of headings.")
    return found


def _is_grouping(column: list[str]) -> bool:
    cells = _filled(column[1:])
    return bool(_GROUP.fullmatch(column[0])) or len(set(cells)) <= len(cells) / 2


def _pair_rows(path: str) -> list[list[str]]:
    if not path.lower().endswith(".json"):
        rows = map(_filled, _rows(_text(path, None), path))
        return [row[0].split() if len(row) == 1 else row for row in rows]
    content = _json(read_text(path), path)
    pairs = [*map(list, content.items())] if isinstance(content, dict) else content
    return [_strings(row, path) for row in (pairs if isinstance(pairs, list) else [pairs])]


def _two_each(rows: list[list[str]], path: str) -> list[tuple[str, str]]:
    if wrong := [row for row in rows if len(row) != 2]:
        raise InputError(
            f"{path} must hold two words on each line, not {wrong[0]!r:.100}. Part them with a tab "
            "or a comma, and remove other columns."
        )
    return [(first, second) for first, second in rows]


def _text(path: str, encoding: str | None) -> str:
    if not path.lower().endswith(".xlsx"):
        return read_text(path, encoding)
    from pmemb.io.tables import sheet_as_text  # which imports pandas

    return sheet_as_text(path)


def _rows(text: str, path: str) -> list[list[str]]:
    """The cells of each line that has any, without remarks or a table's title."""
    is_table = path.lower().endswith(_TABLES)
    lines = [line if is_table else _REMARK.sub("", line) for line in text.splitlines()]
    delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in lines))
    cells = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
    if not (rows := [[cell.strip() for cell in row] for row in cells if "".join(row).strip()]):
        raise InputError(f"{path} is empty. Put a word on each line.")
    is_wide = is_table and max(len(_filled(row)) for row in rows) > 1
    return list(dropwhile(lambda row: is_wide and len(_filled(row)) < 2, rows))


def _columns(rows: list[list[str]]) -> list[list[str]]:
    return [list(column) for column in zip_longest(*rows, fillvalue="") if any(column)]


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell not in ("", "NA")]  # as R pads a short column


def _json(text: str, path: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it there.") from error


def _json_lists(content: Any, name: str, path: str, top: bool = False) -> Lists:
    if not (isinstance(content, dict) and content):
        return {name: _strings(content, path)}
    inner = (_json_lists(v, key if top else f"{name}.{key}", path) for key, v in content.items())
    return {name: words for lists in inner for name, words in lists.items()}


def _strings(content: Any, source: str) -> list[str]:
    if not isinstance(content, list) or not all(isinstance(item, str) for item in content):
        raise InputError(f"{source} must hold a list of words, not {content!r:.80}.")
    return content
