"""The uses of a word that best show each side of a difference."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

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
    **details: Any,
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
    places = documents.occurrences.places(word[0])
    phrases, rows = _phrases(documents, places), []
    for name, members, sign in zip(split.names, split.members, [1, -1]):
        own = np.flatnonzero(members[uses.documents])
        own = own[np.argsort(-sign * evidence[own], kind="stable")]
        shares = _shares(phrases[own])
        turns = pd.Series(own).groupby(estimator.unit.codes[uses.documents[own]]).cumcount()
        is_typical = sign * evidence[own] > 0
        # A phrase that most of the side has comes first. Then each unit's best use comes before any
        # unit's second.
        order = np.lexsort([turns, ~is_typical, shares <= 1 / 2])
        for at in islice(_without_repeats(phrases[own], order), k):
            rows.append((name, uses.documents[own[at]], places[own[at]], shares[at]))

    chosen = pd.DataFrame(rows, columns=["side", "number", "place", "phrase_share"])
    numbers = chosen["number"].to_numpy(int)
    frame = chosen[["side"]].set_axis(pd.Index(documents.origins[numbers, 0], name="document"))
    for name in split.covariates:
        column = f"{name}_metadata" if name in ("side", "phrase_share", "text") else name
        frame[column] = design.covariate(name).decode(design.values_of(name)[numbers])
    frame["phrase_share"] = chosen["phrase_share"].to_numpy(float)
    corpus = documents.corpus if corpus is None else corpus
    frame["text"] = [_quote(documents, corpus, *at, width) for at in zip(numbers, chosen["place"])]
    details["word"] = source.spell(word)[0]
    return with_info(frame, ResultInfo(Kind.PASSAGES, source.fit_settings(), details=details))


def _phrases(documents: Documents, places: np.ndarray) -> np.ndarray:
    """(uses, 2): a code for the two words before each use, and one for the two after it."""
    tokens, n_words = documents.occurrences.text.tokens, len(documents.stream.words)
    around = tokens.take(places[:, None] + np.array([-2, -1, 1, 2]), mode="clip").astype(np.int64)
    return around[:, [0, 2]] * n_words + around[:, [1, 3]]


def _shares(phrases: np.ndarray) -> np.ndarray:
    """For each use, the share of them all with its words before, or after if that is larger."""
    counts = [pd.Series(codes).groupby(codes).transform("size") for codes in phrases.T]
    return np.max(counts, axis=0) / max(len(phrases), 1)


def _without_repeats(phrases: np.ndarray, uses: np.ndarray) -> Iterator[int]:
    """The uses whose two words before, and whose two words after, no earlier one has."""
    seen_before, seen_after = set(), set()
    for use, (before, after) in zip(uses, phrases[uses]):
        if before not in seen_before and after not in seen_after:
            seen_before.add(before)
            seen_after.add(after)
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
