"""The bootstrap: reweight the documents, and see how far the vectors move.

The estimate θ̂ maximises Σ_u ℓ_u(θ) + log p(θ), where ℓ_u is the log-likelihood of unit u, which is
by default a document. A replicate gives a random half of the units the weight w = 1 + f, and the
rest 1 - f (Fay's method, with f = 0.9). Its refit θ* maximises Σ_u w_u ℓ_u(θ) + log p(θ). To first
order,

    θ* - θ̂ = H⁻¹ Σ_u (w_u - 1) ∇ℓ_u,

so a quantity's variance over the replicates, divided by f², is its variance over other samples.

The full scheme refits every replicate. The fast one takes that first-order step in all of them
(newton.py), and refits only a few, to measure what the steps miss. A fit keeps the moves, and a
query turns them into draws (replicated.py).
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import batched, chain
from typing import Any

import numpy as np
from scipy import sparse

from pmemb import storage
from pmemb.corpus.tokens import MOST_IN_MEMORY
from pmemb.corpus.units import Units, choose_units
from pmemb.errors import InputError, argument, require_integer, require_memory, wording
from pmemb.inference.engine import resampling
from pmemb.inference.engine.blocks import diagonal_variances
from pmemb.inference.map import find_mode, make_fit
from pmemb.inference.newton import WeightedText, matched, matched_map, newton_steps
from pmemb.inference.replicated import Moves, Replicated
from pmemb.model.counts.cells import Cells, RankOne, replace_data
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.counts.windows import IndexedText
from pmemb.model.symmetry import procrustes
from pmemb.optimize.mode import Mode
from pmemb.parallel import parallel_map, track
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.sgns import SGNS, require_model
from pmemb.storage import PathLike, Record

N_REPLICATES = 24
N_FAST_REFITS = 4  # of those replicates, how many the fast scheme refits in full
# A refit moves about one posterior standard deviation, so this is a few percent of its way.
REFIT_TOLERANCE = 0.03
START_SHARE = 0.6  # of its Newton step, where a refit starts: a whole step overshoots
SMALL_REFIT, SIDE_BY_SIDE = 1e10, 4  # up to so many words × core × dim, so many refits run at once
MOST_PRIOR_SHARE = 0.4  # of the median entry's curvature, before a fit of pair counts warns
CHECKPOINT = "bootstrap checkpoint"
# As a share of the contexts' length, after a rotation. Another BLAS kernel moves them by 0.003.
SAME_ESTIMATE = 0.02


def fit_bootstrap(
    model: SGNS,
    *,
    seed: int = 0,
    draws: int = 1000,
    refits: int | None = None,
    unit: str | None = None,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progressbar: bool | None = None,
) -> Fit:
    """Measure how the MAP would vary over other samples of documents.

    Each replicate weighs a random half of the units by 1.9 and the rest by 0.1. The default, fast
    scheme moves every word by one Newton step in each of 24 replicates, and refits four of them
    in full to measure what those steps miss. A query's draws are multivariate Student on an
    unbounded scale, centred on the estimate, with the replicates' covariance over 0.9².

    Parameters
    ----------
    model : SGNS
    seed : int
        The same seed gives the same result.
    draws : int
        The number of joint draws that each query returns.
    refits : int, optional
        Run the full bootstrap, with this many refits. `PairCounts` always get the full scheme, by
        default with 24 refits, and their single observations are reweighted. A prior that ties
        words together always gets the full scheme too.
    unit : str, optional
        The column whose values are taken as independent, such as the author. By default documents
        are the units, with copies kept together; if they are too few, they are cut into blocks.
    checkpoint : path, optional
        A file that keeps each finished refit. The same call, made again after an interruption,
        repeats only the first fit and the missing refits, and gives the same answer.
    client : dask.distributed.Client, optional
        Refit on this cluster.
    progressbar : bool, optional
        False hides the bars that a terminal or notebook would show.

    Returns
    -------
    Fit
        ``diagnostics`` holds ``scheme`` (``"fast"`` or ``"full"``), ``replicates``, ``refits``,
        ``unit``, ``n_units`` and ``effective_units``.
    """
    require_model(model)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    fast = refits is None and not isinstance(model.data, PairCounts)
    n_replicates = N_REPLICATES if refits is None else require_integer("refits", refits, least=5)
    bytes_an_entry = 2 * n_replicates + 8 * N_FAST_REFITS if fast else 5 * n_replicates
    require_memory(
        bytes_an_entry * (len(model.words) + model.core) * model.dim + 2.0 * model.bytes_to_fit(),
        f"Holding {n_replicates} replicates of {len(model.words):,} words",
        f"Lower {argument('refits')} or {argument('dim')}, or raise {argument('min_count')}.",
    )
    units, about_units = _choose_units(model, unit)
    file = None if checkpoint is None else _Checkpoint(checkpoint, model, units, seed)

    # The estimate.
    mode = find_mode(model, client=client, progressbar=progressbar)
    if mode.collapsed_scale:  # there is no estimate to resample
        return make_fit(model, "bootstrap", mode)
    fast = fast and not mode.coupled  # a Newton step moves each word on its own
    n_refits = N_FAST_REFITS if fast else n_replicates

    # How far each replicate moves it.
    replicates = Replicates(model, units, mode, seed)
    steps = replicates.newton_steps(n_replicates, progressbar) if fast else None
    refitted = _run_refits(replicates, steps, n_refits, file, client, progressbar)
    rho_shifts = np.subtract(refitted["rho"], mode.rho, out=refitted["rho"])
    alpha_shifts = np.subtract(refitted["alpha"], mode.alpha, out=refitted["alpha"])
    if steps:
        rho_moves = matched(mode.rho, steps, rho_shifts)
        alpha_moves = Moves.rounded(alpha_shifts, n_steps=0)
        context_map = matched_map(mode.alpha, rho_moves, replicates.context_map, alpha_shifts)
    else:  # each refit takes the place of a step
        rho_moves = Moves.rounded(rho_shifts, n_steps=n_refits)
        alpha_moves, context_map = Moves.rounded(alpha_shifts, n_steps=n_refits), None

    # What turns those moves into draws.
    posterior = Replicated(
        rho=mode.rho,
        alpha=mode.alpha,
        rho_moves=rho_moves,
        alpha_moves=alpha_moves,
        context_map=context_map,
        n_units=about_units["effective_units"],
        n_draws=draws,
        seed=seed,
    )
    others = None
    if mode.parameters is not None:
        # The draws are linear in the refits, so the identity's draws are their weights.
        identity = np.eye(n_refits) / resampling.FAY_FACTOR
        weights = resampling.student_errors(identity, draws, seed, posterior.n_units)
        shifts = refitted["parameters"] - mode.parameters
        others = Hyperparameters.around(model.solver().objective, mode.parameters, weights, shifts)

    warnings = mode.warnings + (units.warnings if units else _shrinkage_warnings(model, mode))
    if n_failed := int((~refitted["converged"]).sum()):
        warnings.append(
            f"{n_failed} of {n_refits} refits did not converge, so the intervals are unreliable. "
            f"Fit again with a lower {wording('dim', '--dim')}."
        )
    diagnostics = mode.diagnostics | about_units
    diagnostics |= {
        "scheme": "fast" if fast else "full",
        "replicates": n_replicates,
        "refits": n_refits,
        "converged": mode.converged and not n_failed,
    }
    return make_fit(model, "bootstrap", mode, diagnostics, warnings, posterior, others, units)


@dataclass(frozen=True, eq=False)
class Replicates:
    """Replicate r depends on the seed and on r alone, so any worker or later run can make it.

    `units` is None for counts without documents.
    """

    model: SGNS
    units: Units | None
    mode: Mode
    seed: int

    def newton_steps(self, n_replicates: int, progressbar: bool | None) -> Moves:
        """The first-order step of ρ in each of the first replicates."""
        model, units = self.model, self.units
        assert units is not None and model.counting is not None
        weights = np.ones((units.codes.max() + 1, 1 + n_replicates), np.float32)
        for number in range(n_replicates):
            weights[:, 1 + number] = self._weights(self._rng(number))
        no_weights = np.ones(0)  # of the documents: only counting would read them
        window = model.counting.window_over(model.vocabulary.counts, model.core, no_weights)
        text = WeightedText(self._text, units.codes, window, weights)
        return newton_steps(model, self.mode, text, progressbar)

    def refit(self, number: int, step: np.ndarray | None = None) -> Record:
        """Recount under a replicate's weights, fit every word, and turn them to face the estimate.

        The search starts from the estimate, moved by the replicate's Newton `step` of ρ.
        """
        start, core = self.mode, self.model.core
        if step is not None:
            step = START_SHARE * step
            alpha = start.alpha + step[:core] @ self.context_map
            start = replace(start, rho=start.rho + step, alpha=alpha)
        counts = self._counts(number)
        mode = self.model.solver().fold_in(self._fit_core(counts, start), counts, start.rho[core:])
        rotation = procrustes(mode.alpha, self.mode.alpha)
        rho, alpha = ((side @ rotation).astype(np.float32) for side in (mode.rho, mode.alpha))
        return _estimates(mode) | {"rho": rho, "alpha": alpha, "converged": mode.converged}

    def contexts(self, number: int) -> np.ndarray:
        """The α of `refit`, which needs only the core."""
        alpha = self._fit_core(self._counts(number), self.mode).alpha
        return (alpha @ procrustes(alpha, self.mode.alpha)).astype(np.float32)

    def map[R](self, method: Callable[..., R], jobs: Iterable[tuple], client: Any) -> Iterator[R]:
        """Call a `method` of these replicates with each job's arguments.

        Threads take a few small refits side by side. They share a large one, which saves memory,
        and one under another prior, which may be too slow to leave running after Ctrl-C.
        """

        def call(job: tuple) -> R:
            return method(self, *job)

        if client is not None:
            return parallel_map(call, jobs, client)
        model = self.model
        is_small = len(model.words) * model.core * model.dim <= SMALL_REFIT
        is_short = self.units is None or self.units.corpus.n_tokens <= MOST_IN_MEMORY
        at_once = SIDE_BY_SIDE if is_small and is_short and model.prior is None else 1
        return chain.from_iterable(parallel_map(call, few) for few in batched(jobs, at_once))

    @cached_property
    def context_map(self) -> np.ndarray:
        """The orthogonal Q for which α ≈ ρQ. A context's step is its word's step times Q."""
        return procrustes(*self.mode.theta).astype(np.float32)

    @cached_property
    def _text(self) -> IndexedText:
        assert self.units is not None and self.model.counting is not None
        return IndexedText(self.units.corpus, self.model.counting.window)

    def _rng(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1, number])

    def _weights(self, rng: np.random.Generator) -> np.ndarray:
        """Each unit's weight, scaled to keep the corpus's length, which alone moves cosines."""
        assert self.units is not None
        sizes = np.bincount(self.units.codes, np.diff(self.units.corpus.offsets))
        weights = resampling.unit_weights(len(sizes), rng)
        return weights * (sizes.sum() / (weights @ sizes))

    def _counts(self, number: int) -> Cells:
        rng, counting = self._rng(number), self.model.counting
        if self.units is None or counting is None:
            return _reweighted(self.model.counts, rng)
        weights = self._weights(rng)[self.units.codes]
        counting = replace(counting, seed=int(rng.integers(2**31)))
        return counting.count(self.units.corpus, self.model.core, weights, index=self._text)

    def _fit_core(self, counts: Cells, start: Mode) -> Mode:
        tolerance = max(REFIT_TOLERANCE, self.mode.tolerance)
        return self.model.solver().fit_core(counts.take(slice(self.model.core)), start, tolerance)


def _run_refits(
    replicates: Replicates,
    steps: Moves | None,
    n_refits: int,
    checkpoint: "_Checkpoint | None",
    client: Any,
    progressbar: bool | None,
) -> Record:
    """Each entry of `Replicates.refit`, stacked over the first replicates."""
    estimates = _estimates(replicates.mode)
    refits = {name: np.empty((n_refits, *value.shape), "f4") for name, value in estimates.items()}
    refits["converged"] = np.zeros(n_refits, bool)
    n_done = checkpoint.restore(estimates, refits) if checkpoint else 0
    todo = range(n_done, n_refits)
    starts = (None if steps is None else steps.step(number) for number in todo)
    results = replicates.map(Replicates.refit, zip(todo, starts), client)
    for number, result in enumerate(track(results, "Refitting", len(todo), progressbar), n_done):
        for name, value in result.items():
            refits[name][number] = value
        if checkpoint:
            checkpoint.save(estimates, {name: rows[: number + 1] for name, rows in refits.items()})
    return refits


def _estimates(mode: Mode) -> Record:
    """What a refit moves: the vectors, and all the parameters if the prior adds any."""
    parameters = np.empty(0) if mode.parameters is None else mode.parameters
    return {"rho": mode.rho, "alpha": mode.alpha, "parameters": parameters}


def _choose_units(model: SGNS, unit: str | None) -> tuple[Units | None, dict[str, Any]]:
    """The units, and what the diagnostics say of them."""
    if not isinstance(model.data, PairCounts):
        units = choose_units(model.data, unit)
        size = int(units.codes.max()) + 1
        return units, {"unit": units.name, "n_units": size, "effective_units": units.effective}
    if unit is not None:
        raise InputError("Pair counts have no documents to group by unit. Give SGNS the corpus.")
    size = int(model.counts.positive.sum() + (model.counts.negative @ np.ones(model.core)).sum())
    return None, {"unit": "observation", "n_units": size, "effective_units": float(size)}


def _reweighted(cells: Cells, rng: np.random.Generator) -> Cells:
    """Give each observation a Gamma weight of mean one, so that a cell's sum is one Gamma draw."""

    def redraw(counts: sparse.csr_array) -> sparse.csr_array:
        variance = resampling.FAY_FACTOR**2
        data = rng.gamma(counts.data / variance, variance)
        return replace_data(counts, data.astype(counts.dtype))

    positive, negative = redraw(cells.positive), cells.negative
    if not isinstance(negative, RankOne):
        return Cells(positive, redraw(negative))
    # Expected negatives follow each word's positives.
    growth = (positive.sum(axis=1) + 1e-9) / (cells.positive.sum(axis=1) + 1e-9)
    return Cells(positive, RankOne(negative.rows * growth, negative.columns))


def _shrinkage_warnings(model: SGNS, mode: Mode) -> list[str]:
    """Pair counts allow no split-half test, so say when the refits miss most of the error."""
    precision = mode.word_prior.diagonals()
    variances = diagonal_variances(model.counts, mode.rho, mode.alpha, precision)
    if np.median(precision * variances) <= MOST_PRIOR_SHARE:
        return []
    others = wording("fit_laplace or fit_nuts", "--method laplace or nuts")
    return [
        "The prior rivals the data for most words. The bootstrap does not see how far it has "
        f"shrunk them, so its intervals are too narrow. Use {others}."
    ]


class _Checkpoint:
    """The finished refits, in a file that is replaced after each. Another run's file is refused.

    Data and settings are compared at once. A prior may be any function, so it is compared by its
    effect: the run must find the same estimate again, but for a rotation and the optimiser's
    tolerance, by which two machines differ.
    """

    def __init__(self, path: PathLike, model: SGNS, units: Units | None, seed: int) -> None:
        if units is None:
            positive = model.counts.positive
            data = positive.data, positive.indices, positive.indptr
        else:
            data = units.corpus.tokens, units.corpus.offsets, model.vocabulary.counts
        self._path = path
        self._settings = {
            "seed": seed,
            "dim": model.dim,
            "core": model.core,
            "prior_scale": model.prior_scale,
            "counting settings": model.counting and asdict(model.counting),
            "data": _digest(*data),
            "unit": units and _digest(units.codes),
            "estimate's constraint": model.description.constraint,
        }
        storage.read_checkpoint(path, CHECKPOINT, self._settings)

    def save(self, estimates: Record, refits: Record) -> None:
        header = {"kind": CHECKPOINT, "settings": self._settings, "estimate": estimates["alpha"]}
        storage.write(self._path, header | {"centres": estimates} | refits)

    def restore(self, estimates: Record, refits: Record) -> int:
        """Fill the leading rows of the `refits` with saved ones, and say how many."""
        saved = storage.read_checkpoint(self._path, CHECKPOINT, self._settings)
        if saved is None:
            return 0
        rotation = procrustes(saved["estimate"], estimates["alpha"])
        gap = np.linalg.norm(saved["estimate"] @ rotation - estimates["alpha"])
        if gap > SAME_ESTIMATE * np.linalg.norm(estimates["alpha"]):
            raise storage.other_run(self._path, "estimate, perhaps from another prior")
        n = min(len(saved["rho"]), len(refits["rho"]))
        refits["converged"][:n] = saved["converged"][:n]
        for name, estimate in estimates.items():
            # Each refit keeps its shift from the estimate. In an older file it is only turned.
            old, new = (saved["centres"][name], estimate) if "centres" in saved else (0, 0)
            shifts = saved[name][:n] - old
            refits[name][:n] = new + (shifts if name == "parameters" else shifts @ rotation)
        return n


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
