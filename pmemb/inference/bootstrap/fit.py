"""The bootstrap of the MAP: reweight the documents, and refit from a warm start."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from pmemb.corpus.units import Units, choose_units
from pmemb.counts.cells import Cells, RankOne
from pmemb.counts.pairs import PairCounts
from pmemb.errors import InputError, require_integer, require_memory
from pmemb.inference.bootstrap.refits import FAY_FACTOR, Refits, unit_weights
from pmemb.inference.map import Mode, find_mode, make_fit, solve
from pmemb.likelihood.curvature import diagonal_variances
from pmemb.model.symmetry import procrustes
from pmemb.parallel import parallel_map
from pmemb.posterior.fit import Fit
from pmemb.progress import track
from pmemb.sgns import SGNS, require_model

# A refit moves about one posterior standard deviation, so this is a few percent of its way.
REFIT_TOLERANCE = 0.03


def fit_bootstrap(
    model: SGNS,
    *,
    seed: int = 0,
    draws: int = 1000,
    refits: int = 24,
    unit: str | None = None,
    client: Any = None,
    progressbar: bool | None = None,
) -> Fit:
    """Measure how the MAP would vary over other samples of documents.

    Each refit weighs a random half of the units by 1.9 and the rest by 0.1, recounts, and refits
    the core and every rare word. A query's draws are multivariate Student on an unbounded scale,
    centred on the estimate, with the refits' covariance over 0.9². For `PairCounts`, single
    observations are reweighted.

    Parameters
    ----------
    model : SGNS
    seed : int
    draws : int
        The number of joint draws that each query returns.
    refits : int
    unit : str, optional
        The metadata column to resample by, such as an author. By default documents are the units,
        with exact copies kept together; if they are too few, they are cut into blocks.
    client : dask.distributed.Client, optional
        Refit on this cluster.
    progressbar : bool, optional
        False hides the bars that a terminal or notebook would show.

    Returns
    -------
    Fit
        ``diagnostics`` holds ``unit``, ``n_units`` and ``effective_units``.
    """
    require_model(model)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    refits = require_integer("refits", refits, least=5)
    require_memory(
        4.0 * refits * (len(model.words) + model.core) * model.dim + 2 * model.bytes_to_fit(),
        f"Holding {refits} refits of {len(model.words):,} words",
        "Lower refits or dim, or raise min_count.",
    )
    units, about_units = _units(model, unit)
    mode = find_mode(model, client=client, progressbar=progressbar)
    rho, alpha = (np.empty((refits, *part.shape), np.float32) for part in (mode.rho, mode.alpha))
    refitter, numbers = _Refitter(model, units, mode, seed), range(refits)
    # Without a cluster the threads work inside each refit, which keeps one refit in memory.
    results = map(refitter, numbers) if client is None else parallel_map(refitter, numbers, client)
    n_failed = 0
    for number, refit in enumerate(track(results, "Refitting", refits, progressbar)):
        rotation = procrustes(refit.alpha, mode.alpha)
        rho[number], alpha[number] = refit.rho @ rotation, refit.alpha @ rotation
        n_failed += not refit.diagnostics["converged"]
    cautions = mode.warnings + (units.warnings if units else _shrinkage_cautions(model, mode))
    if n_failed:
        cautions.append(f"{n_failed} of {refits} refits did not converge. Lower dim.")
    converged = mode.diagnostics["converged"] and not n_failed
    diagnostics = mode.diagnostics | about_units | {"refits": refits, "converged": converged}
    posterior = Refits(
        mode.rho, mode.alpha, rho, alpha, about_units["effective_units"], draws, seed
    )
    return make_fit(model, "bootstrap", mode.rho, mode.alpha, diagnostics, cautions, posterior)


def _units(model: SGNS, unit: str | None) -> tuple[Units | None, dict[str, Any]]:
    if not isinstance(model.data, PairCounts):
        units = choose_units(model.data, unit)
        size = int(units.codes.max()) + 1
        return units, {"unit": units.name, "n_units": size, "effective_units": units.effective}
    if unit is not None:
        raise InputError("Pair counts have no documents to group by unit. Give SGNS the corpus.")
    size = int(model.counts.positive.sum() + (model.counts.negative @ np.ones(model.core)).sum())
    return None, {"unit": "observation", "n_units": size, "effective_units": float(size)}


def _shrinkage_cautions(model: SGNS, mode: Mode) -> list[str]:
    """Pair counts allow no split-half test, so say when the refits miss most of the error."""
    precision = model.prior_scale**-2
    variances = diagonal_variances(model.counts, mode.rho, mode.alpha, precision)
    caution = (
        "The prior rivals the data for most words. The bootstrap does not see how far it has "
        "shrunk them, so its intervals are too narrow. Use fit_laplace or fit_nuts."
    )
    return [caution] if np.median(precision * variances) > 0.4 else []


@dataclass(frozen=True, eq=False)
class _Refitter:
    model: SGNS
    units: Units | None
    mode: Mode
    seed: int

    def __call__(self, number: int) -> Mode:
        model, counts = self.model, self._resample(np.random.default_rng([self.seed, 1, number]))
        rare = self.mode.rho[model.core :]
        return solve(model, counts, self.mode.core, rare, REFIT_TOLERANCE)

    def _resample(self, rng: np.random.Generator) -> Cells:
        if self.units is None:
            return _reweighted(self.model.counts, rng)
        assert self.model.counting is not None
        corpus, codes = self.units.corpus, self.units.codes
        weights = unit_weights(codes.max() + 1, rng)[codes]
        weights *= corpus.n_tokens / (weights @ np.diff(corpus.offsets))
        counting = replace(self.model.counting, seed=int(rng.integers(2**31)))
        return counting.count(corpus, self.model.core, weights)


def _reweighted(cells: Cells, rng: np.random.Generator) -> Cells:
    """Give each observation a Gamma weight of mean one, so that a cell's sum is one Gamma draw."""

    def jolt(counts: sparse.csr_array) -> sparse.csr_array:
        data = rng.gamma(counts.data / FAY_FACTOR**2, FAY_FACTOR**2).astype(counts.dtype)
        return sparse.csr_array((data, counts.indices, counts.indptr), counts.shape)

    positive, negative = jolt(cells.positive), cells.negative
    if not isinstance(negative, RankOne):
        return Cells(positive, jolt(negative))
    # Expected negatives follow each word's positives.
    growth = (positive.sum(axis=1) + 1e-9) / (cells.positive.sum(axis=1) + 1e-9)
    return Cells(positive, RankOne(negative.rows * growth, negative.columns))
