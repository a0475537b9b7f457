"""Which group each document belongs to."""

from collections.abc import Mapping, Set
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.labels import find_column, require_document_order, to_labels
from pmemb.errors import InputError

CROSS = " / "  # joins the labels of crossed columns


def label_documents(corpus: Corpus, by: Any) -> tuple[np.ndarray, list[Any]]:
    """Each document's group (-1 where it has no label), and the groups' labels in order."""
    columns = [to_labels(column, _name(column)) for column in _columns(corpus, by)]
    codes = np.column_stack([column.codes for column in columns])
    labelled = (codes >= 0).all(axis=1)
    present, inverse = np.unique(codes[labelled], axis=0, return_inverse=True)
    groups = np.full(corpus.n_documents, -1)
    groups[labelled] = inverse.ravel()
    labels = [as_label(tuple(c.categories[i] for c, i in zip(columns, row))) for row in present]
    if len(set(labels)) != len(labels):
        raise InputError(f"Two groups would share a label among {labels}. Rename one of them.")
    if len(labels) < 2:
        raise InputError(f"by gives only the groups {labels}. Give labels with two values or more.")
    return groups, labels


def as_label(value: Any) -> Any:
    """Numbers and text stay as they are; anything else, such as an interval, becomes text."""
    if isinstance(value, tuple):
        return (
            as_label(value[0]) if len(value) == 1 else CROSS.join(str(as_label(v)) for v in value)
        )
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return value if isinstance(value, str | Real) else str(value)


def _columns(corpus: Corpus, by: Any) -> list[Any]:
    names = list(corpus.metadata.columns)
    if pd.api.types.is_scalar(by) and (named := find_column(corpus.metadata, by)) is not None:
        return [named]
    if isinstance(by, Set | Mapping):
        return [by]  # for to_labels to refuse
    size = len(by) if hasattr(by, "__len__") and not isinstance(by, str) else 0
    crossed = isinstance(by, list | tuple) and 0 < size < corpus.n_documents
    if crossed and all(_is_column(part, corpus) for part in by):
        return [column for part in by for column in _columns(corpus, part)]
    if size == corpus.n_documents:
        require_document_order(by)
        return (
            [column for _, column in pd.DataFrame(by).items()]
            if getattr(by, "ndim", 1) > 1
            else [by]
        )
    given = f"{by!r:.80}" if size < 6 else f"{size:,} labels"
    raise InputError(
        f"by must name metadata columns, out of {names}, or give a label for each of the "
        f"{corpus.n_documents:,} documents, not {given}."
    )


def _is_column(part: Any, corpus: Corpus) -> bool:
    if pd.api.types.is_scalar(part):
        return find_column(corpus.metadata, part) is not None
    return not isinstance(part, tuple) and np.shape(part) == (corpus.n_documents,)


def _name(column: Any) -> str:
    return "by" if getattr(column, "name", None) is None else f"The column {column.name!r}"
