"""Telling the documents of a folder or archive from the files that describe them."""

import re
from functools import cached_property
from pathlib import PurePath
from urllib.parse import unquote

import pandas as pd

from pmemb.errors import InputError, warn
from pmemb.io.columns import named_columns
from pmemb.io.files import File, open_each
from pmemb.io.formats import Reading, format_of
from pmemb.io.streams import explained

_NOTES = re.compile(r"readme|licen[cs]e|citation|codebook", re.IGNORECASE)
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")


class Collection:
    """The files to read, and those to skip because they only describe the others."""

    def __init__(self, files: list[File], reading: Reading) -> None:
        self._reading, self._text = reading, reading.text
        self._tables = [file for file in files if reading.format_for(file.name) != "text"]
        self._texts = [file for file in files if reading.format_for(file.name) == "text"]
        self._notes = [file for file in self._texts if self._tables and _is_note(file)]
        self._side_tables: list[File] = []
        self.files = [file for file in files if file not in self._notes]
        if self._text is not None and files and not self._tables:
            raise self._no_table()

    def sets_aside(self, file: File, first_rows: pd.DataFrame) -> bool:
        """Whether a table lists the text files, or lacks the text that other files have."""
        if named := named_columns(first_rows, self._text):
            is_side = self._lists_texts(first_rows.filter(named))
        else:
            n_texts = len(self._texts) - len(self._notes)
            among_texts = self._text is None and n_texts > len(self._tables)
            is_side = among_texts or self._lists_texts(first_rows) or self._has_named_table
        if is_side:
            self._side_tables.append(file)
        return is_side

    def report(self) -> None:
        """Warn of the files that were skipped."""
        if self._text is not None and self._tables and self._side_tables == self._tables:
            raise self._no_table()
        if self._notes:
            warn(f"Skipped {_some(self._notes)}, as notes about the data and not documents.")
        if self._side_tables:
            warn(
                f"Skipped {_some(self._side_tables)}, which seems to describe the documents and "
                "not to hold them. To attach such a table, read it with pandas and set "
                'corpus.metadata = corpus.metadata.merge(table, how="left", left_on="file", '
                "right_on=...), or merge on another shared column. To read it as documents, pass "
                "it alone, with text=."
            )

    def _lists_texts(self, table: pd.DataFrame) -> bool:
        """Whether most cells of some column are names of the text files."""
        columns = (cells.head(100) for _, cells in table.items() if self._texts)
        found = ([isinstance(c, str) and c in self._text_names for c in cells] for cells in columns)
        return any(sum(is_name) > len(is_name) / 2 for is_name in found)

    @cached_property
    def _text_names(self) -> set[str]:
        paths = [PurePath(file.label) for file in self._texts]
        # Not the stems that are numbers, because any table has row numbers.
        stems = {path.stem for path in paths if not path.stem.isdigit()}
        return stems | {name for path in paths for name in (path.as_posix(), path.name)}

    @cached_property
    def _has_named_table(self) -> bool:
        for file, raw in open_each(self._tables):
            with explained(file.name):
                first_rows = next(self._reading.frames(raw, file.name), pd.DataFrame())
                if named_columns(first_rows, self._text):
                    return True
        return False

    def _no_table(self) -> InputError:
        return InputError(
            f"text={self._text!r} names a column, but none of these files is a table of documents. "
            'If their names do not say what they are, pass format=, such as format="jsonl". '
            "Otherwise leave text= out."
        )


def readable(files: list[File]) -> list[File]:
    """The files that are no pictures, word-processor files or the like."""
    known = [file for file in files if format_of(file.name)]
    if others := [file for file in files if not format_of(file.name)]:
        remedy = "Unpack or save such files as .txt, .csv, .jsonl, .parquet or .xlsx."
        if not known:
            raise InputError(f"Cannot read the format of {_some(others)}. {remedy}")
        warn(f"Skipped {_some(others)}: not text or a table. {remedy}")
    return known


def partition_keys(file: File) -> list[tuple[str, str | None]]:
    """The columns that a partitioned table keeps in its folders' names, as in year=1999/."""
    return [
        (unquote(key), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for key, value in _PARTITION.findall(file.label)
    ]


def _is_note(file: File) -> bool:
    return bool(_NOTES.fullmatch(PurePath(file.label).stem))


def _some(files: list[File]) -> str:
    names = ", ".join(file.name for file in files[:3])
    return f"{names} and {len(files) - 3:,} more" if len(files) > 3 else names
