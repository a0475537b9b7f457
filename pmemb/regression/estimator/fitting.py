"""The work that is done once: the shared fit, its refits, and the scales of the smooths."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units, choose_units
from pmemb.errors import InputError, warn
from pmemb.inference.bootstrap import Replicates
from pmemb.inference.map import find_mode, make_fit
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import Documents
from pmemb.regression.design.unitchoice import Outcome, choose_unit
from pmemb.regression.estimator.estimator import ContextRefits, Estimator, Settings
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
    documents = Documents.of(corpus, kept, units)
    # The documents may be blocks of the design's.
    design = replace(design, values=design.values[np.cumsum(kept)[documents.origins[:, 0]] - 1])

    mode = find_mode(model, client=client, progressbar=progressbar)
    shared, scales = make_fit(model, "map", mode), np.full(len(design.terms), model.prior_scale)
    no_refits, no_background = ContextRefits(np.empty(0)), np.empty((0, model.dim))
    estimator = Estimator(shared, documents, design, settings, scales, no_refits, {}, no_background)
    estimator = estimator.with_background()
    if unit is None:
        chosen, of_units = choose_unit(design, units, _outcomes(estimator), runs_along_time=False)
        # A level's error is partly the pooled vector's, so it takes the unit that matters most.
        main = max(chosen.values(), key=lambda unit: unit.effect)
        others = {name: other for name, other in chosen.items() if other is not main}
        estimator = replace(estimator.by(main), units=others)
        units = Units(units.corpus, main.codes, main.name, of_units)
    contexts = ContextRefits(Replicates(model, units, mode, settings.seed), progressbar)
    if client is not None:  # it may be closed by the time of a query
        contexts(client)
    warnings += [TIED_WORDS] * mode.coupled + units.warnings
    facts = {"unit": units.name, "unit_reason": estimator.documents.unit.reason}
    estimator = noting(estimator, warnings, **facts, dropped_documents=n_dropped)
    return replace(estimator, scales=choose_scales(estimator), context_refits=contexts)


def _outcomes(estimator: Estimator) -> list[Outcome]:
    """The scores of some common words, whose many uses show best what a cluster shares."""

    def outcome(word: WordGradients) -> Outcome:
        return Outcome(word.documents, word.scores @ word.curvature.whitener, word.shares)

    counts = estimator.shared.vocabulary.counts
    most_uses = max(MOST_USES, counts[counts > 0].min())
    words = np.flatnonzero((counts > 0) & (counts <= most_uses))[:COMMON]
    return estimator.map_words(outcome, words[:: len(words) // N_WORDS + 1], "Choosing the unit")


def noting(estimator: Estimator, warnings: list[str], **facts: Any) -> Estimator:
    """Issue the warnings, and keep them and the facts in the diagnostics."""
    for message in warnings:
        warn(message)
    diagnostics = estimator.shared.diagnostics | facts
    diagnostics["warnings"] = diagnostics["warnings"] + warnings
    return replace(estimator, shared=replace(estimator.shared, diagnostics=diagnostics))


def require_documents(model: SGNS) -> Corpus:
    """The model's corpus."""
    require_model(model)
    if not isinstance(model.data, Corpus):
        raise InputError("Pair counts have no documents to compare. Give SGNS the corpus.")
    return model.data
