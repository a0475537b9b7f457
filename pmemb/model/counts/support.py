"""How many independent units stand behind each word."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.tokens import BLOCK, release, scan
from pmemb.corpus.units import Units, choose_units
from pmemb.errors import InputError
from pmemb.jit import loop

# A 90% interval that resamples the mean of n units covers 85% at n = 5, and 78% at n = 3.
FEWEST_UNITS, FEWEST_EFFECTIVE_UNITS = 5, 3


@dataclass(frozen=True, eq=False)
class Support:
    """For each word, the number of `units` that hold it, and their `effective` number.

    The latter is (Σ n)² / Σ n² over the word's counts n in the units, so it is near one when a
    single unit has nearly all of them. `checksum` identifies the text that was counted.
    """

    units: np.ndarray
    effective: np.ndarray
    checksum: int | None = None

    @classmethod
    def of(cls, corpus: Corpus, units: Units | None = None) -> "Support":
        """Count over `units`, by default those that the bootstrap would choose."""
        checksum = checksum_of(corpus)
        try:
            corpus, codes, *_ = units or choose_units(corpus, None)
        except InputError:  # one unit is too few to resample, but it can be counted
            codes = corpus.units()
        n_words, order = len(corpus.words), np.argsort(codes, kind="stable")
        n_units, squares = np.zeros(n_words, np.int64), np.zeros(n_words)
        last_seen = np.full(n_words, -1), np.zeros(n_words)
        text = np.asarray(corpus.tokens), corpus.offsets, codes
        for documents in np.array_split(order, corpus.n_tokens // BLOCK + 1):
            _tally(text, documents, last_seen, (n_units, squares))
            release(corpus.tokens)
        effective = np.square(corpus.word_counts, dtype=float) / np.maximum(squares, 1)
        return cls(n_units, effective.astype(np.float32), checksum)

    def is_thin(self, words: np.ndarray) -> np.ndarray:
        """Whether each word has too few units for its intervals to be trusted."""
        return (self.units[words] < FEWEST_UNITS) | (self.effective[words] < FEWEST_EFFECTIVE_UNITS)

    def to_record(self) -> dict[str, Any]:
        return dict(vars(self))


def checksum_of(corpus: Corpus) -> int:
    """Of the tokens and the ends of the documents."""
    checksum = zlib.crc32(corpus.offsets.tobytes())
    for _, block in scan(corpus.tokens):
        checksum = zlib.crc32(np.ascontiguousarray(block).data, checksum)
    return checksum


def few_units_warning(words: list[str]) -> str:
    """What a query says of its words whose support is thin."""
    more = f" and {len(words) - 5:,} more" if len(words) > 5 else ""
    return (
        f"Too few units hold {words[:5]}{more}. Each occurs in under {FEWEST_UNITS} units, or "
        "nearly always in one or two. So the result describes those few, and its interval may be "
        "too narrow. The columns units and few_units mark such words. Bring more varied text."
    )


@loop
def _tally(text: tuple, documents: np.ndarray, last_seen: tuple, sums: tuple) -> None:
    """Add to each word's number of units and Σ n². A unit's documents must come together."""
    (tokens, offsets, codes), (last_unit, in_unit), (n_units, squares) = text, last_seen, sums
    for document in documents:
        for word in tokens[offsets[document] : offsets[document + 1]]:
            if word >= len(n_units):
                continue
            if last_unit[word] != codes[document]:
                last_unit[word], in_unit[word] = codes[document], 0
                n_units[word] += 1
            squares[word] += 2 * in_unit[word] + 1  # (n + 1)² - n²
            in_unit[word] += 1
