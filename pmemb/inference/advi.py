"""Mean-field variational inference, on PyMC's ADVI."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from pmemb.engine.blocks import diagonal_variances
from pmemb.errors import require_between, require_integer
from pmemb.inference.map import make_fit
from pmemb.inference.meanfield import MeanField
from pmemb.inference.programs import compiled, from_triangle, readout, start_at, starting_mode
from pmemb.parallel import serial_blas
from pmemb.posterior.fit import Fit
from pmemb.posterior.hyperparameters import Hyperparameters
from pmemb.progress import track
from pmemb.sgns import SGNS, require_model

FIRST_RATE, DECAY, ROUND_STEPS = 0.2, 0.5, 200
MOMENTUM, LARGEST_GRADIENT = 0.8, 5  # the latter in standard deviations
MOMENT_DRAWS = 400  # for the moments of vectors that are functions of the variables

type Normals = dict[str, np.ndarray]
"""For each variable, its means stacked on its standard deviations."""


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

    It starts from the MAP, with scales from the Hessian's diagonal, and works in rounds. The
    step size is halved after a round that did not raise the ELBO by a standard error. It stops
    after such a round if the parameters, averaged over the round, have also stopped moving.
    Independence ignores the posterior's correlations, so intervals can be too narrow or too wide.

    Parameters
    ----------
    model : SGNS
    seed : int
    draws : int
        The number of joint draws that each query returns.
    tolerance : float
        The root-mean-square change between two rounds at which to stop: of the means, in
        standard deviations, and of the logarithms of those.
    max_iterations : int
    client, progressbar
        As for `fit_map`.

    Returns
    -------
    Fit
        ``diagnostics["elbo"]`` is the trace, a value for each step.
    """
    require_model(model, edits_allowed=True)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    require_between("tolerance", tolerance, 0)
    max_iterations = require_integer("max_iterations", max_iterations)
    start = starting_mode(model, client, progressbar)
    program, data = compiled(model, "advi", _Program)
    with program.lock:
        program.start(start_at(model, start), data, seed)
        normals, diagnostics = _ascend(program, tolerance, max_iterations, progressbar)
    (core_rho, alpha), (core_sd, alpha_sd), hyperparameters = _moments(model, normals, draws, seed)
    estimate = replace(start, rho=core_rho, alpha=alpha)
    estimate = model.solver().fold_in(estimate, model.counts, None, client, progressbar)
    rare = slice(model.core, None)
    precision = estimate.word_prior.take(rare).diagonals()
    rare_variances = diagonal_variances(
        model.counts.take(rare), estimate.rho[rare], alpha, precision, alpha_sd**2
    )
    rho_sd = np.vstack([core_sd, np.sqrt(rare_variances)])
    anchors = model.anchors if model.constraint == "triangular" else np.empty(0, int)
    posterior = MeanField(
        rho=estimate.rho,
        alpha=alpha,
        rho_sd=rho_sd,
        alpha_sd=alpha_sd,
        anchors=anchors,
        n_draws=draws,
        seed=seed,
    )
    warning = (
        f"ADVI did not converge in {max_iterations:,} steps. Raise max_iterations or tolerance, "
        "or use fit_laplace."
    )
    warnings = [] if diagnostics["converged"] else [warning]
    return make_fit(model, "advi", estimate, diagnostics, warnings, posterior, hyperparameters)


def _moments(
    model: SGNS, normals: Normals, draws: int, seed: int
) -> tuple[np.ndarray, np.ndarray, Hyperparameters]:
    """The means and standard deviations of θ, and the prior's other variables."""
    rng, read = np.random.default_rng([seed, 1]), readout(model)

    def draw() -> tuple[np.ndarray, dict[str, np.ndarray]]:
        return read({name: np.asarray(rng.normal(m, sd)) for name, (m, sd) in normals.items()})

    theta, others = read({name: mean for name, (mean, _) in normals.items()})
    hyperparameters = Hyperparameters.of(model.pymc_model, others)
    hyperparameters = hyperparameters.with_draws((draw()[1] for _ in range(draws)), (1, draws))
    if model.constraint == "triangular":
        return (
            theta,
            np.stack([from_triangle(model, normals), normals["alpha"][1]]),
            hyperparameters,
        )
    if "rho" in normals and "alpha" in normals:
        return theta, np.stack([normals["rho"][1], normals["alpha"][1]]), hyperparameters
    variances = sum((draw()[0] - theta) ** 2 for _ in range(MOMENT_DRAWS)) / MOMENT_DRAWS
    return theta, np.sqrt(variances), hyperparameters


class _Program:
    """PyMC's compiled ADVI step, with an optimiser whose steps are in standard deviations."""

    def __init__(self, pymc_model: Any) -> None:
        import pymc as pm
        import pytensor

        self._model, advi = pymc_model, pm.ADVI(model=pymc_model, random_seed=0)
        (self._group,) = advi.approx.groups
        self._parameters = [self._group.params_dict[name] for name in ("mu", "rho")]
        self._momenta = [pytensor.shared(np.zeros(self._group.ddim)) for _ in self._parameters]
        self.rate = pytensor.shared(0.0)
        self.lock = threading.Lock()  # the parameters live in the compiled function
        self.step = advi.objective.step_function(obj_optimizer=self._updates, score=True)

    def _updates(self, gradients: list[Any], parameters: list[Any]) -> dict[Any, Any]:
        """Natural gradients with momentum. One rate then suits common and rare words alike."""
        import pytensor.tensor as pt

        by_mean, by_raw_sd = (gradients[parameters.index(p)] for p in self._parameters)
        sd = self._group.std
        per_log_sd = sd / pt.sigmoid(self._parameters[1])  # sd is its softplus
        units = sd, per_log_sd / 3
        updates = {}
        for parameter, momentum, gradient, unit in zip(
            self._parameters, self._momenta, [by_mean, by_raw_sd], units
        ):
            clipped = pt.clip(gradient * unit, -LARGEST_GRADIENT, LARGEST_GRADIENT)
            updates[momentum] = MOMENTUM * momentum + (1 - MOMENTUM) * clipped
            updates[parameter] = parameter - self.rate * unit * updates[momentum]
        return updates

    def start(self, variables: Normals, data: dict[str, Any], seed: int) -> None:
        from pymc.pytensorf import reseed_rngs

        for name, values in data.items():
            self._model[name].set_value(values)
        flat = np.hstack([variables[name].reshape(2, -1) for name in self._group.ordering])
        self._parameters[0].set_value(flat[0])
        self._parameters[1].set_value(np.log(np.expm1(flat[1])))
        for momentum in self._momenta:
            momentum.set_value(np.zeros(self._group.ddim))
        shared = self.step.get_shared()
        reseed_rngs([s for s in shared if isinstance(s.get_value(True), np.random.Generator)], seed)
        self.rate.set_value(FIRST_RATE)

    def run(self, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The ELBO at each step, and the means stacked on the sds, averaged over the steps."""
        elbo, total = np.empty(n_steps), np.zeros((2, self._group.ddim))
        for step in range(n_steps):
            elbo[step] = -self.step()
            for row, parameter in zip(total, self._parameters):
                row += parameter.get_value(borrow=True)
        return elbo, np.stack([total[0] / n_steps, np.logaddexp(0, total[1] / n_steps)])

    def unflatten(self, flat: np.ndarray) -> Normals:
        places = self._group.ordering.values()
        return {name: flat[:, part].reshape(2, *shape) for name, part, shape, _ in places}


def _ascend(
    program: _Program, tolerance: float, max_iterations: int, progressbar: bool | None
) -> tuple[Normals, dict[str, Any]]:
    length = min(ROUND_STEPS, max_iterations)
    converged, change = False, np.inf
    with serial_blas():
        elbo, average = program.run(length)
        traces = [elbo]
        for _ in track(range(max_iterations // length - 1), "ADVI rounds", show=progressbar):
            old_elbo, old = elbo, average
            elbo, average = program.run(length)
            traces.append(elbo)
            moves = (average[0] - old[0]) / average[1], np.log(average[1] / old[1])
            change = float(np.sqrt(np.mean(np.square(moves), axis=1)).max())
            if elbo.mean() - old_elbo.mean() < np.sqrt((elbo.var() + old_elbo.var()) / length):
                if converged := change < tolerance:
                    break
                program.rate.set_value(DECAY * program.rate.get_value())
    trace = np.concatenate(traces)
    diagnostics = {"converged": converged, "iterations": len(trace), "change": change}
    return program.unflatten(average), diagnostics | {"tolerance": tolerance, "elbo": trace}
