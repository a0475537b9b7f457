"""Mean-field variational inference, on PyMC's ADVI.

Each unconstrained variable z_i gets an independent normal, q(z) = Π_i N(z_i; m_i, s_i²), whose
means and standard deviations maximise

    ELBO(m, s) = E_q[log p(counts, z)] + Σ_i log s_i + constant.

The search starts with m at the mode, and s from the Hessian's diagonal (programs.py). A fit keeps
the m and s of every vector, and a query draws from those (meanfield.py).
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pmemb.errors import require_between, require_integer, wording
from pmemb.inference import programs
from pmemb.inference.engine.blocks import diagonal_variances
from pmemb.inference.map import make_fit
from pmemb.inference.meanfield import MeanField
from pmemb.inference.programs import Normals
from pmemb.model.counts.cells import RankOne
from pmemb.optimize.elbo import Elbo
from pmemb.optimize.lbfgs import Search
from pmemb.optimize.mode import Mode
from pmemb.optimize.objective import numpy_mode
from pmemb.parallel import serial_blas, track
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.sgns import SGNS, require_model

FIRST_RATE, DECAY, ROUND_STEPS = 0.2, 0.5, 200  # the rate is in standard deviations
MOMENTUM, LARGEST_GRADIENT = 0.8, 5  # the latter in standard deviations
FINEST_START = 0.01  # the tolerance of L-BFGS, past which the quadrature is the larger error
FINISHING_RATE = 0.05  # times tolerance²: so small that a step does not sway the next gradient
# n steps on P parameters measure a squared gradient to about 3 / (n √P). This makes that a
# sixtieth of tolerance².
CHECK_PRECISION, FEWEST_STEPS = 180, 32
MOMENT_DRAWS = 400  # for the moments of vectors that are functions of the variables

type Outcome = tuple[Normals, dict[str, Any]]  # and the diagnostics


def fit_advi(
    model: SGNS,
    *,
    seed: int = 0,
    draws: int = 1000,
    tolerance: float = 0.1,
    max_iterations: int = 50_000,
    client: Any = None,
    progressbar: bool | None = None,
) -> Fit:
    """Fit independent normals to every entry, by ADVI (Kucukelbir et al., 2017).

    On text with the default prior, L-BFGS first climbs a close approximation of the ELBO that
    needs no sampling. PyMC's ADVI on the declared model then takes a round of small steps, and the
    fit has converged if their mean gradient asks for a change under `tolerance`.

    Otherwise PyMC's ADVI starts from the MAP, and works in rounds. The step size is halved after a
    round that did not raise the ELBO by a standard error. It stops after such a round if the
    parameters, averaged over the round, have also stopped moving.

    Independence ignores the posterior's correlations, so intervals can be too narrow or too wide.

    Parameters
    ----------
    model : SGNS
    seed : int
    draws : int
        The number of joint draws that each query returns.
    tolerance : float
        The root-mean-square change at which to stop: of the means, in standard deviations, and of
        the logarithms of those.
    max_iterations : int
    client, progressbar
        As for `fit_map`.

    Returns
    -------
    Fit
        ``diagnostics["elbo"]`` is the trace, a value for each of PyMC's steps.
    """
    require_model(model, edits_allowed=True)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    require_between("tolerance", tolerance, 0)
    max_iterations = require_integer("max_iterations", max_iterations)

    # The core, by maximising the ELBO.
    start = programs.starting_mode(model, client, progressbar)
    has_quadrature = model.prior is None and isinstance(model.counts.negative, RankOne)
    run = _from_quadrature if has_quadrature and not model.is_edited else _from_mode
    normals, diagnostics = run(model, start, seed, Search(tolerance, max_iterations, progressbar))
    diagnostics |= {"iterations": len(diagnostics["elbo"]), "tolerance": tolerance}
    means, sds, hyperparameters = _moments(model, normals, draws, seed)
    (core_rho, alpha), (core_sd, alpha_sd) = np.array([means, sds], start.rho.dtype)

    # The other words, against those contexts.
    core, rare = replace(start, rho=core_rho, alpha=alpha), slice(model.core, None)
    estimate = model.solver().fold_in(core, model.counts, None, client, progressbar)
    precision = estimate.word_prior.take(rare).diagonals().astype(alpha.dtype)
    cells, rare_rho = model.counts.take(rare), estimate.rho[rare]
    rare_variances = diagonal_variances(cells, rare_rho, alpha, precision, alpha_sd**2)
    posterior = MeanField(
        rho=estimate.rho,
        alpha=alpha,
        rho_sd=np.vstack([core_sd, np.sqrt(rare_variances)]),
        alpha_sd=alpha_sd,
        anchors=_anchors(model),
        linear=True,
        n_draws=draws,
        seed=seed,
    )
    remedy = wording(
        "Raise max_iterations or tolerance, or use fit_laplace", "Use another --method"
    )
    warning = f"ADVI did not converge in {max_iterations:,} steps, so it is unreliable. {remedy}."
    warnings = [] if diagnostics["converged"] else [warning]
    return make_fit(model, "advi", estimate, diagnostics, warnings, posterior, hyperparameters)


def _from_mode(model: SGNS, mode: Mode, seed: int, search: Search) -> Outcome:
    program, data = programs.compiled(model, "advi", _Program)
    with program.lock:
        program.start(programs.start_at(model, mode), data, seed)
        return _ascend(program, search)


def _from_quadrature(model: SGNS, mode: Mode, seed: int, search: Search) -> Outcome:
    """Climb to twice the mode's own tolerance, or half of ADVI's. Then let PyMC finish."""
    elbo = Elbo(model.core_cells, model.prior_scale**-2, _anchors(model))
    near = min(max(2 * mode.tolerance, FINEST_START), search.tolerance / 2)
    mean, sd = programs.default_normals(model, elbo.best_axes(mode.theta))
    top = elbo.maximize(mean, sd, search._replace(tolerance=near))
    # So few steps are left that a compiler would cost more than it saved.
    program, data = programs.compiled(model, "advi", partial(_Program, mode=numpy_mode()))
    program.start(programs.as_variables(model, top.x), data, seed)
    normals, diagnostics = _finish(program, search)
    trace = diagnostics["elbo"]
    steps_left = search.max_iterations - len(trace)
    if steps_left and not diagnostics["converged"]:
        normals, diagnostics = _ascend(program, search._replace(max_iterations=steps_left))
        diagnostics["elbo"] = np.append(trace, diagnostics["elbo"])
    return normals, diagnostics | {"start_iterations": top.n_evaluations}


def _ascend(program: "_Program", search: Search) -> Outcome:
    """The mean of the last of some rounds of ever smaller steps."""
    length = min(ROUND_STEPS, search.max_iterations)
    later_rounds = range(search.max_iterations // length - 1)
    converged, change, rate = False, np.inf, FIRST_RATE
    elbo, (mean, sd) = program.run(range(length), rate)
    trace = [elbo]
    for _ in track(later_rounds, "ADVI rounds", show=search.progressbar):
        old_elbo, old_mean, old_sd = elbo, mean, sd
        elbo, (mean, sd) = program.run(range(length), rate)
        trace.append(elbo)
        moves = (mean - old_mean) / sd, np.log(sd / old_sd)
        change = float(np.sqrt(np.mean(np.square(moves), axis=1)).max())
        standard_error = np.sqrt((elbo.var() + old_elbo.var()) / length)
        if elbo.mean() - old_elbo.mean() < standard_error:
            if converged := change < search.tolerance:
                break
            rate *= DECAY
    diagnostics = {"converged": converged, "change": change, "elbo": np.concatenate(trace)}
    return program.unflatten(np.stack([mean, sd])), diagnostics


def _finish(program: "_Program", search: Search) -> Outcome:
    """The mean of one round of small steps.

    Small steps hardly move, wherever they start, so it is their gradients that are judged. Each is
    mostly noise, but the noise of two steps is independent. So the mean of g_s g_t over all s ≠ t
    estimates the square of the true gradient.
    """
    needed = max(FEWEST_STEPS, round(CHECK_PRECISION / (search.tolerance**2 * program.size**0.5)))
    n = min(needed, search.max_iterations)
    total, squares = np.zeros((2, program.size)), np.zeros(2)

    def add(gradient: np.ndarray) -> None:
        total[:] += gradient
        squares[:] += np.vecdot(gradient, gradient)

    steps = track(range(n), "ADVI", n, search.progressbar)
    elbo, average = program.run(steps, FINISHING_RATE * search.tolerance**2, add)
    change = np.inf
    if n == needed:
        products = (np.vecdot(total, total) - squares) / (n * (n - 1) * program.size)
        change = float(np.sqrt(products.max().clip(0)))
    diagnostics = {"converged": change < search.tolerance, "change": change, "elbo": elbo}
    return program.unflatten(average), diagnostics


class _Program:
    """PyMC's compiled ADVI step, with an optimiser whose steps are in standard deviations."""

    def __init__(self, pymc_model: Any, mode: Any = None) -> None:
        import pymc as pm
        import pytensor

        self._model, advi = pymc_model, pm.ADVI(model=pymc_model, random_seed=0)
        (self._group,) = advi.approx.groups
        # The means, and the inverse softplus of the standard deviations.
        self._parameters = [self._group.params_dict[name] for name in ("mu", "rho")]
        self.size = self._group.ddim
        self._momenta = [pytensor.shared(np.zeros(self.size)) for _ in self._parameters]
        self._changes = [pytensor.shared(np.zeros(self.size)) for _ in self._parameters]
        self._rate = pytensor.shared(0.0)
        self.lock = threading.Lock()  # the parameters live in the compiled function
        self._step = advi.objective.step_function(
            obj_optimizer=self._updates, score=True, compile_kwargs={"mode": mode}
        )

    def _updates(self, gradients: list[Any], parameters: list[Any]) -> dict[Any, Any]:
        """Natural gradients with momentum. One rate then suits common and rare words alike."""
        import pytensor.tensor as pt

        by_mean, by_raw_sd = (gradients[parameters.index(p)] for p in self._parameters)
        sd = self._group.std
        per_log_sd = sd / pt.sigmoid(self._parameters[1])
        # The ELBO's curvature is 1 in a mean, counted in sds, and 2 in a log sd.
        updates = dict(zip(self._changes, [by_mean * sd, by_raw_sd * per_log_sd / 2]))
        for parameter, momentum, gradient, unit in zip(
            self._parameters, self._momenta, [by_mean, by_raw_sd], [sd, per_log_sd / 3]
        ):
            clipped = pt.clip(gradient * unit, -LARGEST_GRADIENT, LARGEST_GRADIENT)
            updates[momentum] = MOMENTUM * momentum + (1 - MOMENTUM) * clipped
            updates[parameter] = parameter - self._rate * unit * updates[momentum]
        return updates

    def start(self, normals: Normals, data: dict[str, Any], seed: int) -> None:
        from pymc.pytensorf import reseed_rngs

        for name, values in data.items():
            self._model[name].set_value(values)
        mean, sd = np.hstack([normals[name].reshape(2, -1) for name in self._group.ordering])
        self._parameters[0].set_value(mean)
        self._parameters[1].set_value(np.log(np.expm1(sd)))
        for momentum in self._momenta:
            momentum.set_value(np.zeros(self.size))
        shared = self._step.get_shared()
        reseed_rngs([s for s in shared if isinstance(s.get_value(True), np.random.Generator)], seed)

    def run(
        self, steps: Iterable[int], rate: float, watch: Callable[[np.ndarray], None] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take steps. Return each one's ELBO, and the means and sds of the average parameters.

        `watch` gets each gradient, as the change that it asks of the means (in sds) and log sds.
        """
        self._rate.set_value(rate)
        elbos, total = [], np.zeros((2, self.size))
        with serial_blas():
            for _ in steps:
                elbos.append(-float(self._step()))
                total += np.stack([p.get_value(borrow=True) for p in self._parameters])
                if watch:
                    watch(np.stack([change.get_value(borrow=True) for change in self._changes]))
        mean, raw_sd = total / len(elbos)
        return np.array(elbos), np.stack([mean, np.logaddexp(0, raw_sd)])

    def unflatten(self, flat: np.ndarray) -> Normals:
        places = self._group.ordering.values()
        return {name: flat[:, part].reshape(2, *shape) for name, part, shape, _ in places}


def _moments(
    model: SGNS, normals: Normals, draws: int, seed: int
) -> tuple[np.ndarray, np.ndarray, Hyperparameters]:
    """The means and standard deviations of θ, and the prior's other variables."""
    rng, read = np.random.default_rng([seed, 1]), programs.readout(model)

    def draw() -> tuple[np.ndarray, dict[str, np.ndarray]]:
        return read({name: rng.normal(mean, sd) for name, (mean, sd) in normals.items()})

    theta, others = read({name: mean for name, (mean, _) in normals.items()})
    hyperparameters = Hyperparameters.of(model.pymc_model, others)
    hyperparameters = hyperparameters.with_draws((draw()[1] for _ in range(draws)), (1, draws))
    if model.constraint == "triangular":
        sd = np.stack([programs.from_triangle(model, normals), normals["alpha"][1]])
    elif "rho" in normals and "alpha" in normals:
        sd = np.stack([normals["rho"][1], normals["alpha"][1]])
    else:
        sd = np.sqrt(sum((draw()[0] - theta) ** 2 for _ in range(MOMENT_DRAWS)) / MOMENT_DRAWS)
    return theta, sd, hyperparameters


def _anchors(model: SGNS) -> np.ndarray:
    return model.anchors if model.constraint == "triangular" else np.empty(0, int)
