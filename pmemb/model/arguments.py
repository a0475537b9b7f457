"""Checking and settling the arguments of `SGNS`."""

from dataclasses import fields
from typing import Any

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.errors import (
    InputError,
    InputTypeError,
    require_integer,
)
from pmemb.model.counts.counting import Counting
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.priors.base import Prior
from pmemb.model.priors.function import Function

SMALLEST_CORE, LARGEST_CORE, CORE_COUNT = 2048, 10_240, 100
FEWEST_TOKENS = 10_000
SMALL_CORPUS, VARIED_WORDS = 250_000, 1000  # so few tokens over so many words need outside help


def data_warnings(data: Corpus | PairCounts, core: int, prior: object) -> list[str]:
    """What is wrong with any fit to this text. Bare counts do not say how much text they are."""
    counts = data.vocabulary.counts
    if isinstance(data, PairCounts) and data.counting is None:
        return []
    if counts.sum() < FEWEST_TOKENS:
        return [
            f"With only {counts.sum():,} tokens in the vocabulary, the answer would be mostly "
            "prior, whatever dim and min_count are. Embeddings need 100,000 tokens or more."
        ]
    small = counts.sum() < SMALL_CORPUS and np.count_nonzero(counts) >= VARIED_WORDS
    if small and prior is None:
        return [
            f"With {counts.sum():,} tokens in the vocabulary, most words are seen too seldom to "
            "move far from the prior. Lend them what a large corpus knows, with "
            "prior=pmemb.priors.Pretrained(), or ask only about the commonest words."
        ]
    # A subset keeps its parent's order of words, and so its parent's core.
    n_absent, best = int((counts[:core] == 0).sum()), np.sort(counts)[-core:]
    wasted = n_absent - (best == 0).sum() > core / 10
    if wasted or counts[:core].sum() < 0.8 * best.sum():
        return [
            f"The contexts are the {core:,} commonest words of the corpus that this subset came "
            f"from, and suit it badly: {n_absent:,} never occur in it, and they cover "
            f"{counts[:core].sum() / counts.sum():.0%} of its tokens where its own commonest "
            f"would cover {best.sum() / counts.sum():.0%}. Read these documents afresh with "
            "pmemb.read_corpus(subset.documents()), or raise core."
        ]
    return []


def as_prior(prior: Any) -> Prior | None:
    if prior is None or isinstance(prior, Prior):
        return prior
    if isinstance(prior, type) and issubclass(prior, Prior):
        raise InputTypeError(f"prior must be an instance: pmemb.priors.{prior.__name__}(...).")
    if not callable(prior):
        raise InputTypeError(
            f"prior must be one of pmemb.priors, or a function that declares rho and alpha in "
            f"PyMC, not {prior!r}. For the Normal prior's standard deviation, use prior_scale."
        )
    return Function(getattr(prior, "__name__", type(prior).__name__), prior)


def counting_of(data: Any, keywords: dict[str, Any]) -> Counting | None:
    known = [setting.name for setting in fields(Counting)]
    if unknown := sorted(set(keywords) - set(known)):
        raise InputTypeError(f"SGNS has no option {unknown}. Its counting options are {known}.")
    if isinstance(data, PairCounts):
        if keywords:
            raise InputError(
                f"These pairs are already counted: give {list(keywords)} to count_pairs."
            )
        return data.counting
    if not isinstance(data, Corpus):
        raise InputTypeError(
            f"SGNS takes a Corpus or PairCounts, not a {type(data).__name__}: "
            "call pmemb.read_corpus on the text first."
        )
    return Counting(**keywords)


def core_size(data: Corpus | PairCounts, core: Any, dim: int) -> int:
    n_words = len(data.words)
    if core is None:
        frequent = int((data.vocabulary.counts >= CORE_COUNT).sum())
        core = max(min(frequent, LARGEST_CORE), SMALLEST_CORE, 2 * dim)
    elif core == "all":
        core = n_words
    require_integer('core, unless it is "all",', core)
    core = min(core, data.shape[1] if isinstance(data, PairCounts) else n_words)
    if dim > core:
        raise InputError(
            f"dim={dim} is more than the {core:,} words in the core (the vocabulary has "
            f"{n_words:,}). Lower dim, or bring in more words through core, min_count or more text."
        )
    return int(core)


def commonest_first(counts: PairCounts) -> PairCounts:
    """The core is the leading words, and a user's own counts may come in any order."""
    order = np.argsort(-counts.vocabulary.counts, kind="stable")
    if counts.counting is not None or (order == np.arange(len(order))).all():
        return counts
    positive, negative = (part[order, :][:, order] for part in (counts.positive, counts.negative))
    return PairCounts.from_arrays(positive, negative, [counts.words[i] for i in order])
