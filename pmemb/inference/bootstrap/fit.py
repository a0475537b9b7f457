"""The bootstrap of the MAP: reweight the documents, and see how far the vectors move."""

from typing import Any

import numpy as np

from pmemb.corpus.units import Units, choose_units
from pmemb.errors import InputError, require_integer, require_memory
from pmemb.inference.bootstrap.checkpoint import Checkpoint
from pmemb.inference.bootstrap.matching import matched, matched_map
from pmemb.inference.bootstrap.replicated import Moves, Replicated
from pmemb.inference.bootstrap.replicates import Replicates
from pmemb.inference.bootstrap.steps import newton_steps
from pmemb.inference.engine.blocks import diagonal_variances
from pmemb.inference.engine.resampling import FAY_FACTOR, student_errors
from pmemb.inference.map import find_mode, make_fit
from pmemb.model.counts.pairs import PairCounts
from pmemb.optimize.mode import Mode
from pmemb.parallel import slices
from pmemb.progress import track
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.sgns import SGNS, require_model
from pmemb.storage import PathLike

N_REPLICATES = 24
N_FAST_REFITS = 4  # of those replicates, how many the fast scheme refits in full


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
    draws : int
        The number of joint draws that each query returns.
    refits : int, optional
        Run the full scheme, which refits each of this many replicates. `PairCounts` always get
        the full scheme, by default with 24 refits, and their single observations are reweighted.
    unit : str, optional
        The metadata column to resample by, such as an author. By default documents are the units,
        with copies kept together; if they are too few, they are cut into blocks.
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
    n_refits = N_FAST_REFITS if fast else n_replicates
    bytes_an_entry = 2 * n_replicates + 8 * n_refits if fast else 5 * n_refits
    require_memory(
        bytes_an_entry * (len(model.words) + model.core) * model.dim + 2.0 * model.bytes_to_fit(),
        f"Holding {n_replicates} replicates of {len(model.words):,} words",
        "Lower refits or dim, or raise min_count.",
    )
    units, about_units = _units(model, unit)
    saved = None if checkpoint is None else Checkpoint(checkpoint, model, units, seed)

    mode = find_mode(model, client=client, progressbar=progressbar)
    if "collapsed_scale" in mode.diagnostics:  # there is no estimate to resample
        return make_fit(model, "bootstrap", mode)
    if mode.coupled:  # a Newton step moves each word on its own
        fast, n_refits = False, n_replicates
    replicates = Replicates(model, units, mode, seed)
    steps = newton_steps(replicates, n_replicates, progressbar) if fast else None
    rho, alpha, converged, parameters = _refit(
        replicates, steps, n_refits, saved, client, progressbar
    )
    rho -= mode.rho
    alpha -= mode.alpha
    if steps:
        rho_moves, alpha_moves = matched(mode.rho, steps, rho), _rounded(alpha, n_steps=0)
        to_contexts = matched_map(mode.alpha, rho_moves, replicates.context_map, alpha)
    else:
        rho_moves, alpha_moves = _rounded(rho, n_refits), _rounded(alpha, n_refits)
        to_contexts = None
    posterior = Replicated(
        rho=mode.rho,
        alpha=mode.alpha,
        rho_moves=rho_moves,
        alpha_moves=alpha_moves,
        context_map=to_contexts,
        n_units=about_units["effective_units"],
        n_draws=draws,
        seed=seed,
    )

    warnings = mode.warnings + (units.warnings if units else _shrinkage_warnings(model, mode))
    if not converged.all():
        warnings.append(f"{(~converged).sum()} of {n_refits} refits did not converge. Lower dim.")
    diagnostics = mode.diagnostics | about_units
    diagnostics |= {
        "scheme": "fast" if fast else "full",
        "replicates": n_replicates,
        "refits": n_refits,
        "converged": bool(mode.diagnostics["converged"] and converged.all()),
    }
    others = None
    if mode.parameters is not None:
        # The draws are linear in the refits, so the identity's draws are their weights.
        weights = student_errors(np.eye(n_refits) / FAY_FACTOR, draws, seed, posterior.n_units)
        shifts = parameters - mode.parameters
        others = Hyperparameters.around(model.solver().objective, mode.parameters, weights, shifts)
    return make_fit(model, "bootstrap", mode, diagnostics, warnings, posterior, others, units)


def _rounded(shifts: np.ndarray, n_steps: int) -> Moves:
    """Refits as `Moves`. In the full scheme, each is a step."""
    moves = Moves.empty(n_steps, len(shifts) - n_steps, shifts.shape[1:])
    for rows in slices(shifts.shape[1], 128):
        moves.put(rows, shifts[:, rows])
    return moves


def _refit(
    replicates: Replicates,
    steps: Moves | None,
    n_refits: int,
    checkpoint: Checkpoint | None,
    client: Any,
    progressbar: bool | None,
) -> tuple[np.ndarray, ...]:
    """Each field of `Refit`, stacked over the first replicates."""
    mode = replicates.mode
    n_parameters = 0 if mode.parameters is None else len(mode.parameters)
    refits = {
        "rho": np.empty((n_refits, *mode.rho.shape), np.float32),
        "alpha": np.empty((n_refits, *mode.alpha.shape), np.float32),
        "converged": np.zeros(n_refits, bool),
        "parameters": np.empty((n_refits, n_parameters), np.float32),
    }
    n_done = checkpoint.restore(mode, refits) if checkpoint else 0
    todo = range(n_done, n_refits)
    starts = (steps and steps.steps[number] * steps.quanta for number in todo)
    results = replicates.map(Replicates.refit, zip(todo, starts), client)
    for number, result in enumerate(track(results, "Refitting", len(todo), progressbar), n_done):
        for name, value in result._asdict().items():
            refits[name][number] = value
        if checkpoint:
            checkpoint.save(mode, refits, number + 1)
    return tuple(refits.values())


def _units(model: SGNS, unit: str | None) -> tuple[Units | None, dict[str, Any]]:
    if not isinstance(model.data, PairCounts):
        units = choose_units(model.data, unit)
        size = int(units.codes.max()) + 1
        return units, {"unit": units.name, "n_units": size, "effective_units": units.effective}
    if unit is not None:
        raise InputError("Pair counts have no documents to group by unit. Give SGNS the corpus.")
    size = int(model.counts.positive.sum() + (model.counts.negative @ np.ones(model.core)).sum())
    return None, {"unit": "observation", "n_units": size, "effective_units": float(size)}


def _shrinkage_warnings(model: SGNS, mode: Mode) -> list[str]:
    """Pair counts allow no split-half test, so say when the refits miss most of the error."""
    precision = mode.word_prior.diagonals()
    variances = diagonal_variances(model.counts, mode.rho, mode.alpha, precision)
    warning = (
        "The prior rivals the data for most words. The bootstrap does not see how far it has "
        "shrunk them, so its intervals are too narrow. Use fit_laplace or fit_nuts."
    )
    return [warning] if np.median(precision * variances) > 0.4 else []
