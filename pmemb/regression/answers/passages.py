"""The uses of a word that best show each side of a difference."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.errors import InputError, InputTypeError, argument, require_integer
from pmemb.queries.info import Kind, ResultInfo, with_info
from pmemb.queries.lookup import Resolver
from pmemb.regression.answers.varying import VaryingQueries
from pmemb.regression.design.points import Documents

UNSAVED = "[…]"  # stands for a word that was too rare to be saved


class Split(NamedTuple):
    """How a word's uses fall on two sides.

    Attributes
    ----------
    names : list of str
    members : ndarray
        (2, documents): the documents of each side.
    gap : ndarray
        The word's vector on the first side, less that on the second.
    covariates : list of str
        Those that differ between the sides.
    """

    names: list[str]
    members: np.ndarray
    gap: np.ndarray
    covariates: list[str]


def one_word(source: VaryingQueries, word: str) -> np.ndarray:
    """The word's number, in an array."""
    if not isinstance(word, str):
        raise InputTypeError(f"passages takes one word, not {word!r:.80}.")
    (found,) = Resolver(source.vocabulary, "raise", may_drop=False).lists(word=[word])
    if len(found) > 1:
        raise InputError(f"passages takes one word, and {word!r} matches {len(found):,}.")
    if not source.vocabulary.counts[found[0]]:
        raise InputError(f"{word!r} occurs in none of the documents, so there is nothing to quote.")
    return found


def passages(
    source: VaryingQueries,
    word: np.ndarray,
    split: Split,
    k: int,
    width: int,
    corpus: Corpus | None,
    **details: str,
) -> pd.DataFrame:
    """See `Regression.passages`.

    A use with the gradient g is about g · gap more likely, on the log scale, under the first side's
    vector than under the second's.
    """
    k, width = require_integer("k", k), require_integer("width", width, 0, most=100_000)
    estimator = source.estimator
    documents, design = estimator.documents, estimator.design
    if corpus is not None and not (isinstance(corpus, Corpus) and source.fitted_part(corpus)):
        raise InputError(
            f"{argument('corpus')} is not the corpus that was fitted. Read the same text with the "
            "same options, or leave it out to quote the tokens that the result holds."
        )
    (uses,) = estimator.gradients(word, by_occurrence=True)
    expected = np.outer(uses.shares, uses.gradients.sum(axis=0)).astype(np.float32)
    evidence = uses.curvature.efficient(uses.gradients - expected) @ split.gap
    places, rows = documents.occurrences.places(word[0]), []
    for name, members, sign in zip(split.names, split.members, [1, -1]):
        own = np.flatnonzero(members[uses.documents])
        own = own[np.argsort(-sign * evidence[own], kind="stable")]
        # Each unit's best use comes before any unit's second, and a formula is quoted once.
        turns = pd.Series(own).groupby(estimator.unit.codes[uses.documents[own]]).cumcount()
        is_typical = sign * evidence[own] > 0
        chosen = _without_repeats(documents, places, own[np.lexsort([turns, ~is_typical])])
        rows += [(name, uses.documents[use], places[use]) for use in islice(chosen, k)]

    sides, numbers = [row[0] for row in rows], np.array([row[1] for row in rows], int)
    frame = pd.DataFrame({"side": sides}, pd.Index(documents.origins[numbers, 0], name="document"))
    for name in split.covariates:
        values = design.values_of(name)[numbers]
        column = f"{name}_metadata" if name in ("side", "text") else name
        frame[column] = design.covariate(name).decode(values)
    corpus = documents.corpus if corpus is None else corpus
    frame["text"] = [_quote(documents, corpus, number, place, width) for _, number, place in rows]
    details["word"] = source.spell(word)[0]
    return with_info(frame, ResultInfo(Kind.PASSAGES, source.fit_settings(), details=details))


def _without_repeats(documents: Documents, places: np.ndarray, uses: np.ndarray) -> Iterator[int]:
    """The uses whose two words before, and whose two words after, no earlier one has."""
    tokens, seen = documents.occurrences.text.tokens, set[tuple[int, ...]]()
    for use, place in zip(uses, places[uses]):
        phrases = {tuple(tokens[max(place - 2, 0) : place + 1]), tuple(tokens[place : place + 3])}
        if seen.isdisjoint(phrases):
            seen |= phrases
            yield use


def _quote(documents: Documents, corpus: Corpus | None, number: int, place: int, width: int) -> str:
    """`place` counts the vocabulary's tokens alone, and the passage holds the rarer ones too."""
    stream = documents.stream
    tokens = np.asarray(stream.tokens[stream.offsets[number] : stream.offsets[number + 1]])
    earlier = documents.occurrences.text.documents.searchsorted(np.int32(number))
    centre = np.flatnonzero(tokens < len(stream.words))[place - earlier]
    start, stop = max(centre - width, 0), min(centre + width + 1, len(tokens))
    if corpus is not None:
        first = documents.origins[number, 1]
        return corpus.quote(first + start, first + stop)
    return " ".join(
        stream.words[t] if t < len(stream.words) else UNSAVED for t in tokens[start:stop]
    )
