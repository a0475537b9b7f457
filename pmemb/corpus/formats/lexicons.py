"""Small files that users write or download: word lists, dictionaries, pairs and lemmas."""

import csv
import json
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import dropwhile, filterfalse, pairwise, zip_longest
from pathlib import Path
from typing import Any

from pmemb.corpus.formats.columns import alike_labels
from pmemb.corpus.formats.files import open_one, read_text
from pmemb.corpus.formats.spreadsheets import read_sheets
from pmemb.corpus.formats.streams import OpenFile, parsed_as
from pmemb.errors import InputError, InputTypeError, warn

type Lists = dict[str, list[str]]
type Cells = list[str]

# Headings
_WORD = re.compile(r"(?i)((stop|key)[ _]?)?words?|(dic)?terms?|tokens?|(word)?forms?|features?")
_LEMMA = re.compile(r"(?i)lemma(s|ta)?|headword|base|stem")
_PAIR = re.compile(
    r"(?i)first\tsecond|(\w*)[ _]?[1a]\t\1[ _]?[2b]|source\ttarget|from\tto"
    r"|\w+\t(antonym|opposite)s?([ _]\w+)?"
)
_GROUP = re.compile(
    r"(?i)[ck]at[eé]gor\w+|list|class|label|group|topic|axis|sentiment|pole|polarity|emotion"
)
_SCALE = re.compile(r"(?i)sentiment|polarity")  # headings of categories, and of ratings too
_COUNT = re.compile(r"(?i)(\w+[ _])?(id|n|no|nr|num|number|index|rank|count|freq\w*)|#")

_NUMBER = re.compile(r"(?i)[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?%?")
# Loughran and McDonald tick a word with the year of its entry, and negate the year to remove it.
_TICK = re.compile(r"(?i)x|true|y(es)?|(1|(19|20)\d\d)([.,]0+(e\+0+)?)?")
_GAP = re.compile(r"(?i)|false|no?|n/?a|nan|(0|-(19|20)\d\d)([.,]0+(e\+0+)?)?")
_RATED = re.compile(rf"(?i)\D.*[\s:=]{_NUMBER.pattern.removeprefix('(?i)')}")
# The line over a category's words: Lexicoder's "+name#colour", or "[name]", or "name:".
_SECTION = re.compile(r"\+ ?([^\W\d][^#]*?)\s*(?:#\w*)?|\[([^\W\d].*)\]|([^\W\d].*):")
_NO_ROW = re.compile(r'(?m)^ *(#+([ \t].*)?|```\w*|"?sep=."?)$')  # a remark, a fence, Excel's hint
_REMARK = re.compile(r"(?m)((?<!\S)\||\|(?!\S)|(?<!\S)(#|//) |^;+(?!\S)).*")  # in no table
_LIWC_ENTRY = re.compile(r"([^\t]+?) *\t([\d\s,]+)|([^\t]+?) ([\d ,]+)")
_TABLES = ".csv", ".tsv", ".xlsx", ".dicx"


def read_wordlists(path: str | os.PathLike[str], *, encoding: str | None = None) -> Lists:
    """Read a dictionary's categories, to pass to queries. Wildcards such as ``kil*`` are kept.

    Parameters
    ----------
    path : path
        A LIWC ``.dic``, a Lexicoder ``.lc3``, a JSON object of lists, or a table: a headed column
        for each list, a row for each word and category, or a row for each word with a mark under
        its categories. A table that gives each word a rating and no category is refused.
    encoding : str, optional
        If it is not UTF-8.

    Returns
    -------
    dict of str to list of str
        Several columns of categories make names such as "care.virtue". A plain list of words has
        its file's name.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"path must name a file, not {path!r:.80}.")
    content = _content(path := os.fspath(path), encoding)
    return content if isinstance(content, dict) else _table_lists(content, path)


def split_name(source: str) -> tuple[str, str | None]:
    """The path and the name in ``PATH:NAME``. A file's own name may hold a colon too."""
    path, _, name = (source := os.path.expanduser(source)).rpartition(":")
    return (path, name) if os.path.isfile(path) and not os.path.isfile(source) else (source, None)


def read_list(source: str) -> list[str]:
    """The one list in ``PATH``, or the column or category in ``PATH:NAME``."""
    path, name = split_name(source)
    lists = _content(path, None)
    if isinstance(lists, list):
        for heading, *cells in lists:
            if heading == name and name not in cells and not _are_marks(cells):
                return _filled(cells)
            if name is None and len(lists) == 1 and not _WORD.fullmatch(heading):
                warn(f"{heading!r} is read as a word. If it is a heading, write {path}:{heading}.")
                return [heading, *cells]
        lists = _table_lists(lists, path)
    if name not in lists and (name is not None or len(lists) > 1):
        raise InputError(
            f"Name a list in {path}, as in {path}:{next(iter(lists))}. "
            f"It has: {', '.join(lists):.600}."
        )
    return lists[name or next(iter(lists))]


def read_pairs(path: str) -> list[tuple[str, str]]:
    """Two words on each line; or, in JSON, a list of pairs or one object."""
    rows = _pair_rows(path)
    if rows and _PAIR.fullmatch("\t".join(rows[0][-2:])):
        rows = [row[-2:] for row in rows[1:]]
    elif rows and path.lower().endswith(_TABLES):
        warn(f"{path} starts with {rows[0]}, which is read as a pair. Head it first,second.")
    return _two_each(rows, path)


def read_lemmas(path: str) -> dict[str, str]:
    """Each form's lemma. The form comes first on its line, unless headings say otherwise."""
    rows = _pair_rows(path)
    if rows and (heads := list(filter(_LEMMA.fullmatch, rows[0]))):
        forms = list(filter(_WORD.fullmatch, rows[0])) or [c for c in rows[0] if c != heads[0]]
        places = [rows[0].index(heading) for heading in forms[:1] + heads[:1]]
        rows = [[row[place] for place in places if place < len(row)] for row in rows[1:]]
    pairs = _two_each(rows, path)
    lemmas = dict(pairs) | dict(reversed(pairs))  # in the file's order, each with its first lemma
    if ambiguous := {form for form, lemma in pairs if lemmas[form] != lemma}:
        warn(
            f"{path} gives {len(ambiguous):,} forms more than one lemma, such as "
            f"{min(ambiguous)!r}, and the first is used. If the lemmas are in the first column, "
            "head the columns lemma and form.",
            quoted=repr(min(ambiguous)),
        )
    return lemmas


def _content(path: str, encoding: str | None) -> Lists | list[Cells]:
    """A table's columns, or the lists of any other file."""
    if path.lower().endswith((".yml", ".yaml", ".cat", ".ykd", ".lcd", ".xml")):
        raise InputError(f"Cannot read the categories of {path}. Save it as .dic, .csv or .json.")
    text = _text(path, encoding)
    if path.lower().endswith(".json"):
        return _json_lists(_json(text, path), [], path)
    if path.lower().endswith(".dic") or re.match(r"\s*%\s*\n\s*\d", text):
        return _liwc(text, path)
    rows = _rows(text, path)
    has_title = path.lower().endswith(".lc3") and len(rows) > 1 and not rows[0][0].startswith("+")
    if sections := _sections(rows[has_title:]):
        return _gathered(sections, path)
    is_grid = "\t" in text or (len(set(map(len, rows))) == 1 and not re.search("[,;] ", text))
    is_wide = len(rows) > 1 and len(_filled(rows[1])) > 1
    if (len(rows) > 1 and path.lower().endswith(_TABLES)) or (is_grid and is_wide):
        return [list(column) for column in zip_longest(*rows, fillvalue="") if any(column)]
    if len(rows) > 2 and all(_RATED.fullmatch(" ".join(row)) for row in rows[1:]):
        raise InputError(_about_ratings(path, " ".join(rows[1])))
    return _gathered(((Path(path).stem, cell) for row in rows for cell in row), path)


def _sections(rows: list[Cells]) -> list[tuple[str, str]]:
    """Each word after the name of the line that it stands under; none if no line is a name."""
    matches = [_SECTION.fullmatch(" ".join(_filled(row))) for row in rows]
    # A plus sign is sure to mark a name. Brackets or a colon must recur, with words between.
    recurs = sum(map(bool, matches)) > 1 and not matches[1]
    if not matches[0] or not (matches[0][1] or recurs):
        return []
    entries = []
    for row, match in zip(rows, matches):
        if match and match.lastindex == matches[0].lastindex:
            name = match[match.lastindex or 0]
        else:
            entries += [(name, cell.removeprefix("- ")) for cell in row]
    return entries


def _liwc(text: str, path: str) -> Lists:
    """Numbered categories between two lines of %, then each word with its categories' numbers."""
    _, head, body, *_ = [*re.split(r"(?m)^[^\S\n]*%[\s,;]*$", text, maxsplit=2), "", ""]
    names = {int(n): name for n, name in re.findall(r"(?m)^\s*(\d+)\s+(.+?)\s*(?:\(.*)?$", head)}
    entries, odd = [], []
    for line in filter(None, map(str.strip, body.splitlines())):
        entry = _LIWC_ENTRY.fullmatch(line)
        word, listed = filter(None, entry.groups()) if entry else ("", "")
        numbers = set(map(int, re.findall(r"\d+", listed)))
        entries += [(names[number], word) for number in sorted(numbers & names.keys())]
        if not numbers or numbers - names.keys():
            odd.append(line)
    layout = "A LIWC .dic numbers its categories between two lines of %, then lists words by them."
    if not entries:
        raise InputError(f"{path} holds no word with a category. {layout}")
    if odd:
        warn(f"{path}: skipped all or part of {len(odd):,} lines, such as {odd[0]!r:.60}. {layout}")
    return _gathered(entries, path)


def _table_lists(columns: list[Cells], path: str) -> Lists:
    """Each word of a table under its column's heading, its row's categories, or its ticks."""
    words, groups, flags = _roles([column for column in columns if column[0]], path)

    is_headed = not any(column[0] in column[1:] for column in groups)
    # As in NRC's lexicon, a lone column of 0 and 1 says whether the row counts.
    is_switch = len(flags) == 1 and all(map(_NUMBER.fullmatch, flags[0][1:]))
    entries = []
    for column in words:
        own = [column[0]] if len(words) > 1 or not (groups or flags) else []
        for row in range(is_headed, len(column)):
            ticked = [flag[0] for flag in flags if _TICK.fullmatch(flag[row])]
            if not groups:
                names = [".".join([*own, name]) for name in ticked] if flags else own
                entries += [(name, column[row]) for name in names]
            elif ticked or not is_switch:
                categories = _filled([group[row] for group in groups])
                entries.append((".".join(categories + own), column[row]))
    return _gathered(entries, path)


def _roles(columns: list[Cells], path: str) -> tuple[list[Cells], list[Cells], list[Cells]]:
    """The columns of words, those of categories, and those of ticks.

    Headings decide where they can. Otherwise a column that repeats itself holds categories.
    """
    marks = [c for c in columns if _are_marks(c[1:]) and not _WORD.fullmatch(c[0])]
    marks = list(filterfalse(_holds_codes, marks))
    flags = list(filter(_is_flag, marks))
    texts = [column for column in columns if column not in marks]
    remarks = [c for c in texts if len(c) > 3 and len(set(c[1:])) == 1]  # alike in every row

    # Columns that are headed as words leave the others to be categories.
    pair = next(([a, b] for a, b in pairwise(texts) if _PAIR.fullmatch(f"{a[0]}\t{b[0]}")), [])
    headed = pair or [column for column in texts if _WORD.fullmatch(column[0])][:1]
    others = [column for column in texts if column not in headed]
    groups = [column for column in others if _is_grouping(column, len(texts))]
    groups = groups or (others[:1] if headed else [])
    if len(columns) > 2:  # there are better things to go by than a remark
        unlikely = groups if len(flags) > 1 else [c for c in remarks if c[0] != c[1]]
        groups = [c for c in groups if _GROUP.fullmatch(c[0]) or c not in unlikely]
        texts = [c for c in texts if c in groups or c in headed or c not in unlikely]
    words = headed or [column for column in texts if column not in groups + remarks] or texts[:1]
    groups = [column for column in groups if column not in words]
    if not (headed or groups):  # with no heading, nothing says what a 1 stands for
        flags = [flag for flag in flags if not _NUMBER.fullmatch(flag[0])]

    # Where no heading names the categories, the table may be of ratings or of antonyms.
    guessed = [column for column in groups if not _GROUP.fullmatch(column[0])]
    ratings = [column for column in marks if column not in flags and _is_rating(column)]
    if words and ratings and len(flags) < 2 and not pair and guessed == groups:
        problem = _about_ratings(path, f"{words[0][1]} {ratings[0][1]}")
        if not groups:
            raise InputError(problem)
        warn(problem)
    elif guessed and len(words) == 1 and not (headed or flags):
        _doubt_categories(guessed[0], path)
    return words, groups, flags


def _doubt_categories(column: Cells, path: str) -> None:
    """A column of antonyms repeats too, but it seldom repeats every one of its words."""
    sizes = Counter(_filled(column if column[0] in column[1:] else column[1:]))
    message = (
        f"In {path}, the column that repeats {max(sizes, key=sizes.__getitem__)!r} may hold "
        "categories, or words such as antonyms. Head the columns word,category if it holds "
        "categories, or first,second if they are two lists."
    )
    if min(sizes.values()) == 1:
        raise InputError(message)
    warn(f"{message} It is read as categories.")


def _gathered(entries: Iterable[tuple[str, str]], path: str) -> Lists:
    """The distinct words under each name."""
    lists: Lists = defaultdict(list)
    for name, word in entries:
        if name and _filled([word]):
            lists[name].append(word)
    if not lists:
        raise InputError(f"{path} holds no list of words. Put words under a row of headings.")
    if alike := alike_labels(lists):
        warn(f"{path} has the separate categories {alike}. Spell them alike to merge them.")
    return {name: list(dict.fromkeys(words)) for name, words in lists.items()}


def _is_grouping(column: Cells, n_columns: int) -> bool:
    """Two columns may have no headings, so their first row is counted too."""
    readings = map(_filled, [column[1:], column] if n_columns == 2 else [column[1:]])
    repeats = any(1 < len(set(cells)) <= len(cells) / 2 for cells in readings)
    return repeats or len(set(column)) == 1 or bool(_GROUP.fullmatch(column[0]))


def _holds_codes(column: Cells) -> bool:
    """Whether a column is headed as categories, and lacks the fractions or steps of a rating."""
    has_fraction = any(re.search(r"[.,]\d*[1-9]", cell) for cell in column)
    has_steps = _SCALE.fullmatch(column[0]) and len(set(filter(_NUMBER.fullmatch, column))) > 3
    return bool(_GROUP.fullmatch(column[0])) and not (has_fraction or has_steps)


def _are_marks(cells: Cells) -> bool:
    """Whether these are numbers, ticks and gaps, but for a stray cell such as #DIV/0!."""
    filled = _filled(cells)
    n_marks = sum(any(kind.fullmatch(c) for kind in (_NUMBER, _TICK, _GAP)) for c in filled)
    return n_marks >= 0.75 * len(filled)


def _is_flag(column: Cells) -> bool:
    """Whether a column has gaps, and otherwise only ticks."""
    ticks = list(filterfalse(_GAP.fullmatch, column[1:]))
    has_gap = any(map(_GAP.fullmatch, column))
    return has_gap and any(column[1:]) and all(map(_TICK.fullmatch, ticks))


def _is_rating(column: Cells) -> bool:
    """Whether a column's numbers differ, and are not headed as counts or as ids."""
    return len(set(filter(_NUMBER.fullmatch, column))) > 1 and not _COUNT.fullmatch(column[0])


def _about_ratings(path: str, example: str) -> str:
    return (
        f"{path} holds ratings or weights, such as {example!r:.60}, and as one list its high and "
        "low words would count alike. To make two poles, add a column headed category, with high "
        "beside the highest words and low beside the lowest, under a row of headings such as "
        f"word,rating,category. To take the words alone, name their column, as in {path}:word."
    )


def _filled(cells: Cells) -> Cells:
    return [cell for cell in cells if cell not in ("", "NA")]  # as R pads a short column


def _pair_rows(path: str) -> list[Cells]:
    if not path.lower().endswith(".json"):
        rows = map(_filled, _rows(_text(path, None), path))
        return [row[0].split() if len(row) == 1 else row for row in rows]
    content = _json(_text(path, None), path)
    pairs = [*map(list, content.items())] if isinstance(content, dict) else content
    return [_strings(row, path) for row in (pairs if isinstance(pairs, list) else [pairs])]


def _two_each(rows: list[Cells], path: str) -> list[tuple[str, str]]:
    if wrong := [row for row in rows or [[]] if len(row) != 2]:
        raise InputError(
            f"{path} must hold two words on each line, not {wrong[0]!r:.100}. Part them with a tab "
            "or a comma, and remove other columns."
        )
    return [(first, second) for first, second in rows]


def _text(path: str, encoding: str | None) -> str:
    """A workbook gives its longest sheet, with tabs between the cells."""
    if not path.lower().endswith(".xlsx"):
        return unicodedata.normalize("NFC", read_text(path, encoding))
    with open_one(path) as (name, raw), parsed_as("Excel workbook", name):
        sheets = read_sheets(OpenFile(raw, name))
        filled = {title: list(filter(any, rows)) for title, rows in sheets.items()}
    title = max(filled, key=lambda title: len(filled[title]))
    if sum(map(bool, filled.values())) > 1:
        warn(f"Only the sheet {title!r} of {path} was read. Save each other one as a file.")
    lines = ("\t".join(map(_as_one_line, row)) for row in filled[title])
    return unicodedata.normalize("NFC", "\n".join(lines))


def _as_one_line(cell: Any) -> str:
    return "" if cell is None else " ".join(str(cell).split())


def _rows(text: str, path: str) -> list[Cells]:
    """The cells of each line that has any, without remarks or a table's title."""
    is_table, text = path.lower().endswith(_TABLES), _NO_ROW.sub("", text)
    lines = (text if is_table else _REMARK.sub("", text)).splitlines()
    delimiter = max("\t;,|", key=lambda mark: sum(mark in line for line in lines))
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    cells = [next(read([line])) for line in lines]  # a quotation mark may be a stop word
    with suppress(csv.Error):  # but in a grid, a quoted cell may run over several lines
        grid = list(filter(any, read((f"{line}\n" for line in lines), strict=True)))
        if len(widths := set(map(len, grid))) == 1 and widths != {1}:
            cells = [[cell.replace("\n", " ") for cell in row] for row in grid]
    if not (rows := [[cell.strip() for cell in row] for row in cells if "".join(row).strip()]):
        raise InputError(f"{path} is empty. Put a word on each line.")
    is_wide = is_table and sum(len(_filled(row)) > 1 for row in rows) > 1
    # A title fills one cell. So does the heading of one column, after that of pandas' or R's index.
    is_indexed = len(rows[0]) == 2 and not rows[0][0] and all(row[0].isdigit() for row in rows[1:])
    return list(dropwhile(lambda row: is_wide and not is_indexed and len(_filled(row)) < 2, rows))


def _json(text: str, path: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it there.") from error


def _json_lists(content: Any, keys: list[str], path: str) -> Lists:
    if not (isinstance(content, dict) and content):
        return {".".join(keys) or Path(path).stem: _strings(content, path)}
    inner = (_json_lists(value, [*keys, key], path) for key, value in content.items())
    return {name: words for lists in inner for name, words in lists.items()}


def _strings(content: Any, source: str) -> list[str]:
    if isinstance(content, int | float):
        raise InputError(_about_ratings(source, str(content)))
    if not isinstance(content, list) or not all(isinstance(item, str) for item in content):
        raise InputError(f"{source} must hold a list of words, not {content!r:.80}.")
    return content
