"""The work that is done once: the shared fit, the background, the unit and the smooths' scales."""

from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units, choose_units
from pmemb.errors import InputError, argument, warn, wording
from pmemb.inference.bootstrap import Replicates
from pmemb.inference.map import find_mode, make_fit
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import MIN_UNITS, Documents, Unit
from pmemb.regression.design.unitchoice import Outcome, choose_unit, clusters_by_level
from pmemb.regression.estimator.background import find_background
from pmemb.regression.estimator.estimator import ContextRefits, Estimator, Settings
from pmemb.regression.estimator.linearization import Linearization
from pmemb.regression.estimator.scales import choose_scales
from pmemb.regression.estimator.wordregression import WordGradients
from pmemb.sgns import SGNS, require_model

# The unit is chosen on a sample of the commonest words, but for those that would take too long.
N_WORDS, COMMON, MOST_USES = 60, 400, 20_000

TIED_WORDS = (
    "This prior ties words together. Each group, or value of a covariate, holds a word to its "
    "partners' vectors in the whole corpus, so tied words cannot move together and their "
    "differences come out too small. Use the default prior to compare them."
)


def fit_estimator(
    model: SGNS,
    design: Design,
    kept: np.ndarray,
    lacking: str,
    unit: str | Literal[False] | None,
    settings: Settings,
    client: Any,
    progressbar: bool | None,
) -> Estimator:
    """`design` is that of the documents marked in `kept`. The others have no `lacking`."""
    corpus, warnings, n_dropped = require_documents(model), [], int((~kept).sum())
    if n_dropped:
        warnings.append(f"Dropped {n_dropped:,} of {len(kept):,} documents that have no {lacking}.")
        model = model.replace(data=corpus.subset(kept))
    units = choose_units(require_documents(model), unit)
    documents = Documents.of(corpus, kept, units.corpus)
    parents = np.cumsum(kept)[documents.origins[:, 0]] - 1  # the documents may be blocks of these
    design = replace(design, values=design.values[parents])

    mode = find_mode(model, client=client, progressbar=progressbar)
    shared, main = make_fit(model, "map", mode), Unit(units.name, units.codes)
    pooled = Linearization.pooled(shared, documents, main, design)
    linear = replace(pooled, background=find_background(pooled, settings.background))
    others = {}
    if unit is None:
        chosen, of_units = choose_unit(design, units, _outcomes(linear), runs_along_time=False)
        # A level's error is partly the pooled vector's, so it takes the unit that matters most.
        main = max(chosen.values(), key=lambda unit: unit.effect)
        others = {name: other for name, other in chosen.items() if other is not main}
        units = Units(units.corpus, main.codes, main.name, of_units)
    scales = choose_scales(replace(linear, unit=main), settings.seed)
    refits = ContextRefits(Replicates(model, units, mode, settings.seed), progressbar)
    if client is not None:  # it may be closed by the time of a query
        refits(client)

    warnings += [TIED_WORDS] * mode.coupled + units.warnings + _thin_groups(design, main)
    for message in warnings:
        warn(message)
    warned = shared.diagnostics | {"warnings": shared.diagnostics["warnings"] + warnings}
    fields = replace(shared, diagnostics=warned), documents, main, design, linear.background
    return Estimator(*fields, settings, scales, refits, others, n_dropped)


def _outcomes(linear: Linearization) -> list[Outcome]:
    """The gradients of some common words, whose many uses show best what a cluster shares."""

    def outcome(word: WordGradients) -> Outcome:
        return Outcome(word.documents, word.gradients @ word.curvature.whitener, word.shares)

    counts = linear.shared.vocabulary.counts
    most_uses = max(MOST_USES, counts[counts > 0].min())
    words = np.flatnonzero((counts > 0) & (counts <= most_uses))[:COMMON]
    return linear.map_words(outcome, words[:: len(words) // N_WORDS + 1], "Choosing the unit")


def _thin_groups(design: Design, unit: Unit) -> list[str]:
    """A warning, if some of `fit_groups`' groups have too few units."""
    if design.formula is not None:
        return []
    labels = design.covariates[0].levels
    n_units = clusters_by_level(design.patterns, unit.codes)
    thin = [label for label, n in zip(labels, n_units) if n < MIN_UNITS]
    if not thin:
        return []
    named = f"{thin[:12]}" + (f" and {len(thin) - 12:,} more" if len(thin) > 12 else "")
    warning = (
        f"The groups {named} have under {MIN_UNITS} units ({unit.name}) to resample, so their "
        f"results are masked. Merge them with other groups, or pass {argument('unit', False)} to "
        f"resample the documents.{wording(' corpus.blocks(length) cuts long texts into several.')}"
    )
    if all(isinstance(label, Real) for label in labels) and len(labels) > 2:
        curve = wording('pmemb.fit_regression(model, "smooth(x)")', "--formula 'smooth(x)'")
        warning += f" For a number, such as a year, use {curve}."
    return [warning]


def require_documents(model: SGNS) -> Corpus:
    """The model's corpus."""
    require_model(model)
    if not isinstance(model.data, Corpus):
        raise InputError("Pair counts have no documents to compare. Give SGNS the corpus.")
    return model.data
