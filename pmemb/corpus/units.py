"""The units of a corpus that are taken as independent, and so are resampled."""

from typing import Literal, NamedTuple

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.dates import named_periods
from pmemb.errors import InputError, argument

# A warning comes with fewer effective units than this, or fewer runs of periods.
FEW_UNITS, FEWEST_UNITS = 10, 4
# With fewer effective documents than this, the text is cut into about N_BLOCKS blocks.
FEW_DOCUMENTS = 20
N_BLOCKS, SHORTEST_BLOCK = 200, 50
MOST_COPIED_ACROSS = 0.05  # of the tokens; a warning comes with more


class Units(NamedTuple):
    """A code for each document of `corpus`, which may be the user's own cut into blocks.

    With `are_periods`, the units are runs in time, such as "8 periods of about four years".
    """

    corpus: Corpus
    codes: np.ndarray
    name: str
    warnings: list[str]
    are_periods: bool = False

    @property
    def effective(self) -> float:
        return effective_number(np.bincount(self.codes, np.diff(self.corpus.offsets)))


def effective_number(sizes: np.ndarray) -> float:
    """Kish's (Σ size)² / Σ size²: how many equal units would carry as much information."""
    return float(sizes.sum() ** 2 / np.square(sizes, dtype=float).sum())


def named_units(corpus: Corpus, unit: str | None) -> Units:
    """By a column of the metadata, by periods of time such as "month", or by document."""
    if periods := named_periods(corpus.metadata, unit):
        return Units(corpus, periods.codes, periods.name, [], periods.are_runs)
    return Units(corpus, corpus.units(unit), "document" if unit is None else str(unit), [])


def describe_units(name: str, n_units: int) -> str:
    """As in "39 units (president)". A name that has their number already stands alone."""
    return name if name.startswith(f"{n_units:,} periods") else f"{n_units:,} units ({name})"


def choose_units(corpus: Corpus, unit: str | Literal[False] | None) -> Units:
    """The named units, never split; or documents; or blocks, where documents are too few."""
    unit = None if unit is False else unit
    units = named_units(corpus, unit)
    if unit is None and units.effective < FEW_DOCUMENTS:
        length = max(corpus.n_tokens // N_BLOCKS, SHORTEST_BLOCK)
        blocks = corpus.blocks(length)
        if blocks.n_documents > corpus.n_documents:
            warning = (
                "The corpus has too few documents to resample: given their lengths, they count as "
                f"{units.effective:.1f}. So it was cut into blocks of up to {length:,} tokens. "
                "Intervals then describe this text alone, and not other texts like it."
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
            f"{argument('duplicates', 'drop')}, or pass {argument('unit', False)}."
        )
    # A few long periods are as many as a time series has, and Student's t allows for that.
    if units.effective < (FEWEST_UNITS if units.are_periods else FEW_UNITS):
        warnings.append(
            f"Resampling by {units.name} gives too few units: given their sizes, they count as "
            f"only {units.effective:.1f}. So intervals are rough and may be too narrow. Bring more "
            "text, or choose a finer unit."
        )
    return warnings


def _copied_across(units: Units) -> float:
    """The share of the tokens in documents whose first copy is in another unit."""
    copies = units.corpus.units()
    first = np.unique(copies, return_index=True)[1][copies]
    lengths = np.diff(units.corpus.offsets)
    return float(lengths[units.codes != units.codes[first]].sum() / lengths.sum())
