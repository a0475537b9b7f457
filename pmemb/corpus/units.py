"""The units of a corpus that are taken as independent, and so are resampled."""

from typing import Literal, NamedTuple

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.errors import InputError

FEW_UNITS, FEW_DOCUMENTS = 10, 20
N_BLOCKS, SHORTEST_BLOCK = 200, 50
MOST_COPIED_ACROSS = 0.05  # of the tokens


class Units(NamedTuple):
    """A code for each document of `corpus`, which may be the user's own cut into blocks."""

    corpus: Corpus
    codes: np.ndarray
    name: str
    warnings: list[str]

    @property
    def effective(self) -> float:
        return effective_number(np.bincount(self.codes, np.diff(self.corpus.offsets)))


def effective_number(sizes: np.ndarray) -> float:
    """Kish's (Σ size)² / Σ size²: how many equal units would carry as much information."""
    return float(sizes.sum() ** 2 / np.square(sizes, dtype=float).sum())


def choose_units(corpus: Corpus, unit: str | Literal[False] | None) -> Units:
    """The named units, never split; or documents; or blocks, where documents are too few."""
    unit = None if unit is False else unit
    units = Units(corpus, corpus.units(unit), "document" if unit is None else str(unit), [])
    if unit is None and units.effective < FEW_DOCUMENTS:
        length = max(corpus.n_tokens // N_BLOCKS, SHORTEST_BLOCK)
        blocks = corpus.blocks(length)
        if blocks.n_documents > corpus.n_documents:
            warning = (
                f"The corpus has in effect {units.effective:.1f} documents, too few to resample, "
                f"so it was cut into blocks of up to {length:,} tokens. Intervals then speak of "
                "this text alone, not of other texts like it."
            )
            units = Units(blocks, blocks.units(), "block", [warning])
    if units.codes.max() == 0:
        raise InputError(f"There is only one {units.name} to resample. Choose a finer unit.")
    return units._replace(warnings=units.warnings + unit_warnings(units, named=unit is not None))


def unit_warnings(units: Units, named: bool) -> list[str]:
    """What may make intervals by these units too narrow."""
    warnings = []
    if named and (share := _copied_across(units)) > MOST_COPIED_ACROSS:
        warnings.append(
            f"{share:.0%} of the tokens are copies of documents from another {units.name}, so "
            "the units are not independent and intervals may be too narrow. Read the corpus with "
            'duplicates="drop", or pass unit=False.'
        )
    if units.effective < FEW_UNITS:
        warnings.append(
            f"Resampling by {units.name} gives in effect only {units.effective:.1f} units, so "
            "intervals are rough and may be too narrow. Bring more, or choose a finer unit."
        )
    return warnings


def _copied_across(units: Units) -> float:
    """The share of the tokens in documents whose first copy is in another unit."""
    copies = units.corpus.units()
    first = np.unique(copies, return_index=True)[1][copies]
    lengths = np.diff(units.corpus.offsets)
    return float(lengths[units.codes != units.codes[first]].sum() / lengths.sum())
