"""Choosing the unit: the column of the metadata whose documents err together.

A term's estimate is a sum of the documents' parts zᵢ. Its variance is Σᵢ |zᵢ|² if they are
independent, and Σ_u |Σ_{i ∈ u} zᵢ|² if only a column's clusters u are. The second over the first is
the column's design effect. It is near one for a column that had no part in the covariate.

Residuals understate a large cluster's error. So the same ratio is taken for independent noise, put
through the same regression, and divides the first.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pmemb.corpus.units import FEW_UNITS, Units, effective_number, unit_warnings
from pmemb.engine.regression import MAX_LEVERAGE, WordScores, add_up
from pmemb.variation.design.documents import Unit
from pmemb.variation.design.points import MIN_UNITS
from pmemb.variation.estimator.words import Estimator

N_WORDS, N_DIRECTIONS = 60, 16  # a sample of the words, and of each one's directions
COMMONEST, MOST_USES = 400, 20_000  # they are from so many words, of at most so many uses
# Under this design effect, a 90% interval by documents still covers 89%.
LEAST_EFFECT = 1.05
FEWEST_CLUSTERS = 2 * MIN_UNITS  # as a contrast needs
MOST_DISTINCT, LONGEST_LABEL = 0.9, 100  # past these, a column is an id or free text


def choose_unit(estimator: Estimator, base: Units) -> tuple[dict[str, Unit], list[str]]:
    """The unit for each covariate, and warnings. `base` are the documents themselves."""
    documents, design = estimator.documents, estimator.design
    default = replace(documents.unit, reason="no column of the metadata has a clear design effect")
    chosen, warnings = dict.fromkeys(design.names, default), []
    if not (
        columns := candidate_columns(base.corpus.metadata, documents.origins[:, 0], base.codes)
    ):
        return chosen, base.warnings
    tokens = np.diff(documents.stream.offsets)
    for name, (words, rows, parts) in zip(design.names, _parts(estimator)):
        effect = partial(
            _design_effect, words, rows, parts, _variances(words, base.codes[rows], parts)
        )
        covariate = design.values[:, design.index(name)]
        chosen[name], notes = clearest_unit(name, covariate, columns, tokens, effect, default)
        warnings += notes
    for unit in {unit.name: unit for unit in chosen.values()}.values():
        units = Units(base.corpus, unit.codes, unit.name, [])
        warnings += base.warnings if unit is default else unit_warnings(units, named=True)
    return chosen, warnings


def clearest_unit(
    name: str,
    covariate: np.ndarray,
    columns: dict[str, np.ndarray],
    tokens: np.ndarray,
    design_effect: Callable[[np.ndarray], tuple[float, float]],
    default: Unit,
) -> tuple[Unit, list[str]]:
    """The unit for one covariate, and warnings.

    `design_effect` maps a column's clusters to their effect, and the least that it is likely to be.
    """
    chosen, warnings = default, []
    for column, codes in columns.items():
        # With few clusters the effect is rough, and a test has little power. Such a column is
        # the unit only if the covariate belongs to it, as a party does to an author.
        sizes = np.bincount(codes, tokens)
        if effective_number(sizes) < FEW_UNITS and not is_constant(covariate, codes):
            continue
        effect, least = design_effect(codes)
        if not (effect > LEAST_EFFECT and least > chosen.effect):
            continue
        if len(sizes) >= FEWEST_CLUSTERS:
            reason = f"its design effect for {name}, {effect:.1f}, is the clearest of any column"
            chosen = Unit(column, codes, reason, least)
        else:
            warnings.append(
                f"Documents of one {column} resemble each other, and {name} is the same for "
                f"all of them. But there are too few values of {column} ({len(sizes)}) for an "
                f"interval, so these results cannot tell {name} from {column}. Bring more."
            )
    return chosen, warnings


def _design_effect(
    words: np.ndarray,
    rows: np.ndarray,
    parts: np.ndarray,
    by_document: np.ndarray,
    codes: np.ndarray,
) -> tuple[float, float]:
    """The mean over the words, and that less three standard errors."""
    real, of_noise = (_variances(words, codes[rows], parts) / by_document).T
    effects = real / of_noise.clip(1 - MAX_LEVERAGE)
    return float(effects.mean()), float(effects.mean() - 3 * effects.std() / len(effects) ** 0.5)


def is_constant(values: np.ndarray, clusters: np.ndarray) -> bool:
    one_of_each = np.empty(clusters.max() + 1)
    one_of_each[clusters] = values
    return bool((one_of_each[clusters] == values).all())


def candidate_columns(
    metadata: pd.DataFrame, origins: np.ndarray, own: np.ndarray
) -> dict[str, np.ndarray]:
    """Each document's cluster, by column. One without a value keeps its `own` unit."""
    columns = {}
    for name, cells in metadata.items():
        try:
            codes, labels = pd.factorize(cells)
        except TypeError:  # a column of lists or dicts
            continue
        blanks = [code for code, label in enumerate(labels) if not str(label).strip()]
        codes[np.isin(codes, blanks)] = -1
        n_labelled = np.count_nonzero(np.bincount(origins[codes >= 0]))
        is_id = len(labels) > MOST_DISTINCT * n_labelled
        if (
            len(labels) > 1
            and not is_id
            and np.median([len(str(v)) for v in labels[:99]]) <= LONGEST_LABEL
        ):
            columns[str(name)] = pd.factorize(np.where(codes >= 0, codes, -1 - own))[0]
    return columns


def _parts(estimator: Estimator) -> list[tuple[np.ndarray, ...]]:
    """For each covariate, the rows of a sample of words: their word, their document, and z.

    The second half of z's columns is from the noise.
    """
    design, seed = estimator.design, estimator.settings.seed
    pooled = replace(estimator, settings=replace(estimator.settings, background="pooled"))

    def of_word(word: WordScores) -> list[tuple[np.ndarray, ...]]:
        rng, results = np.random.default_rng([seed, 4, word.word]), list[tuple[np.ndarray, ...]]()
        directions = word.whitener @ rng.standard_normal((len(word.vector), N_DIRECTIONS))
        normals = rng.standard_normal((len(word.shares), N_DIRECTIONS), np.float32)
        noise = replace(word, scores=normals * np.sqrt(word.shares, dtype=np.float32)[:, None])
        for name in design.names:
            fit, null = (pooled.regression(w, pooled.test_scales([name])) for w in (word, noise))
            # A contrast between two of the word's uses, in this covariate's terms alone.
            difference = rng.standard_normal(len(design.matrix)) * np.sqrt(fit.shares)
            row = (difference - fit.shares * difference.sum()) @ design.matrix
            weights = fit.weights(np.append(row * design.columns_with([name]), 0)[None])
            parts = weights[word.patterns] * np.hstack([fit.residuals @ directions, null.residuals])
            results.append((np.full(len(parts), word.word), word.documents, parts))
        return results

    # A common word has many uses in each cluster, and so shows best what they share.
    counts = estimator.shared.vocabulary.counts
    words = np.flatnonzero((counts > 0) & (counts <= max(MOST_USES, counts[counts > 0].min())))
    words = words[:COMMONEST]
    words = words[:: len(words) // N_WORDS + 1]
    by_word = pooled.map_words(of_word, words, "Choosing the unit")
    return [tuple(map(np.concatenate, zip(*results))) for results in zip(*by_word)]


def _variances(words: np.ndarray, clusters: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Σ_u |Σ_{i ∈ u} zᵢ|²: (words, 2), for the text and for the noise."""
    cells, keys = pd.factorize(words * (clusters.max() + 1) + clusters)
    sums = add_up(cells, parts, len(keys)).reshape(len(keys), 2, -1)
    owners, distinct = pd.factorize(keys // (clusters.max() + 1))
    return add_up(owners, np.vecdot(sums, sums), len(distinct)) + 1e-30
