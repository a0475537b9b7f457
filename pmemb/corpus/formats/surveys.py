"""Stata and SPSS files, whose numbers may stand for labels or for dates."""

import codecs
import re
from collections.abc import Collection
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pandas as pd

from pmemb.corpus.formats.streams import parsed_as
from pmemb.errors import InputError, import_extra, warn

# The reader takes iconv's names for encodings. They are Python's own, with hyphens, but for these.
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>1(1[89]|2)")  # since Stata 14

# Stata counts from 1960, in the unit that the letter of a column's format names.
_STATA_DATE = re.compile(r"%-?(?:t([cCdwmqh])|d)")
_STATA_UNITS = {"c": "ms", "C": "ms", "d": "D", "m": "M", "q": "3M", "h": "6M"}
# SPSS counts seconds from the start of the Gregorian calendar.
_SPSS_DATE = re.compile(r"[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS")


def survey_frame(file: IO[bytes], name: str, format: str, encoding: str | None) -> pd.DataFrame:
    """A Stata or SPSS table. A column takes its value labels only if every value has one."""
    with parsed_as("Stata file" if format == "dta" else "SPSS file", name):
        table, about = _read(file, name, format, encoding)
    for column, written_as in about.original_variable_types.items():
        if pd.api.types.is_numeric_dtype(table[column]):
            table[column] = _dates(table[column].to_numpy(), written_as or "")
    doubtful = []
    for column, labels in about.variable_value_labels.items():
        codes = sorted(table[column].dropna().unique())
        if labels.keys() >= set(codes):
            in_order = list(dict.fromkeys(labels[code] for code in codes))
            table[column] = pd.Categorical(table[column].map(labels), in_order)
        elif pd.api.types.is_numeric_dtype(table[column]):
            named = [f"{code:g} is {labels[code]!r}" for code in _off_scale(codes, labels)]
            doubtful += [f"{column!r}, where {' and '.join(named)}"] if named else []
    if doubtful:
        warn(
            f"In {name}, only some values have labels in {'; '.join(doubtful):.600}. They are read "
            "as numbers. If such a value stands for no answer, recode it as missing before you use "
            "that column."
        )
    return table


def _read(file: IO[bytes], name: str, format: str, encoding: str | None) -> tuple[Any, Any]:
    """The table, and what the file says about its columns."""
    read = getattr(import_extra("pyreadstat", "formats"), f"read_{format}")
    # Newer Stata files should be in UTF-8, but text from an older one is saved as it was.
    is_newer = _UNICODE_STATA.match(file.read(40))
    for choice in dict.fromkeys([None, encoding] if is_newer else [encoding]):
        file.seek(0)
        with suppress(UnicodeDecodeError):
            return read(file, encoding=_iconv_name(choice))
    raise InputError(
        f"{name} holds text that cannot be decoded. Pass its encoding, such as encoding='cp1252' "
        "(Western European, Latin-1) or encoding='cp1251' (Cyrillic)."
    )


def _iconv_name(encoding: str | None) -> str | None:
    name = encoding and codecs.lookup(encoding).name.replace("_", "-")
    return name and _ICONV_NAMES.get(name, name)


def _dates(values: np.ndarray, written_as: str) -> np.ndarray:
    """The dates that a column's display format says these numbers are, or else the numbers."""
    if _SPSS_DATE.match(written_as):
        return np.datetime64("1582-10-14") + values.astype("m8[s]")
    if not (stata := _STATA_DATE.match(written_as)):
        return values
    start = np.datetime64("1960")
    if stata[1] == "w":  # each year has 52 weeks, the last of them longer
        years, weeks = np.divmod(values, 52)
        return (start + years.astype("m8[Y]") + (7 * weeks).astype("m8[D]")).astype("M8[ms]")
    return (start + values.astype(f"m8[{_STATA_UNITS[stata[1] or 'd']}]")).astype("M8[ms]")


def _off_scale(codes: list[float], labelled: Collection[float]) -> list[float]:
    """The labelled values, but for a scale's own: 1, or ends that enclose the rest, and midway."""
    plain = [code for code in codes if code not in labelled]
    ends = {plain[0] - 1, plain[-1] + 1}
    ends = {1, *ends, sum(ends) / 2} if ends <= set(labelled) else {1}
    return [code for code in codes if code in labelled and code not in ends]
