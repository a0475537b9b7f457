"""Mean-field variational inference, on PyMC's ADVI."""

from typing import Any

import numpy as np

from pmemb.errors import require_between, require_integer
from pmemb.inference.map import find_mode, fold_in_rare, make_fit
from pmemb.inference.meanfield import MeanField
from pmemb.inference.programs import compiled, from_variables, start_at
from pmemb.likelihood.curvature import diagonal_variances
from pmemb.parallel import serial_blas
from pmemb.posterior.fit import Fit
from pmemb.progress import track
from pmemb.sgns import SGNS, require_model

FIRST_RATE, DECAY = 0.2, 0.5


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
    require_model(model)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    require_between("tolerance", tolerance, 0)
    max_iterations = require_integer("max_iterations", max_iterations)
    mode, precision = (
        find_mode(model, client=client, progressbar=progressbar),
        model.prior_scale**-2,
    )
    program, data = compiled(model, _Program)
    program.start(start_at(model, mode.core), data, seed)
    variables, diagnostics = _ascend(program, tolerance, max_iterations, progressbar)
    (core, alpha), (core_spreads, alpha_spreads) = from_variables(model, variables)
    rare = fold_in_rare(model, core, alpha, client, progressbar)
    rare_cells = model.counts.take(slice(model.core, None))
    rare_spreads = np.sqrt(diagonal_variances(rare_cells, rare, alpha, precision, alpha_spreads**2))
    rho, rho_spreads = np.vstack([core, rare]), np.vstack([core_spreads, rare_spreads])
    anchors = model.anchors if model.constraint == "triangular" else np.empty(0, int)
    posterior = MeanField(rho, alpha, rho_spreads, alpha_spreads, anchors, draws, seed)
    caution = (
        f"ADVI did not converge in {max_iterations:,} steps. Raise max_iterations or tolerance, "
        "or use fit_laplace."
    )
    cautions = [] if diagnostics["converged"] else [caution]
    return make_fit(model, "advi", rho, alpha, diagnostics, cautions, posterior)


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
        self.step = advi.objective.step_function(obj_optimizer=self._updates, score=True)

    def _updates(self, gradients: list[Any], parameters: list[Any]) -> dict[Any, Any]:
        """Natural gradients with momentum. One rate then suits common and rare words alike."""
        import pytensor.tensor as pt

        by_mean, by_raw_spread = (gradients[parameters.index(p)] for p in self._parameters)
        spread = self._group.std
        per_log_spread = spread / pt.sigmoid(self._parameters[1])  # spread is its softplus
        units = spread, per_log_spread / 3
        updates = {}
        for parameter, momentum, gradient, unit in zip(
            self._parameters, self._momenta, [by_mean, by_raw_spread], units
        ):
            updates[momentum] = 0.8 * momentum + 0.2 * pt.clip(gradient * unit, -5, 5)
            updates[parameter] = parameter - self.rate * unit * updates[momentum]
        return updates

    def start(self, variables: dict[str, np.ndarray], data: dict[str, Any], seed: int) -> None:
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
        """The ELBO at each step, and the means stacked on the spreads, averaged over the steps."""
        elbo, total = np.empty(n_steps), np.zeros((2, self._group.ddim))
        for step in range(n_steps):
            elbo[step] = -self.step()
            for row, parameter in zip(total, self._parameters):
                row += parameter.get_value(borrow=True)
        return elbo, np.stack([total[0] / n_steps, np.logaddexp(0, total[1] / n_steps)])

    def unflatten(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        places = self._group.ordering.values()
        return {name: flat[:, part].reshape(2, *shape) for name, part, shape, _ in places}


def _ascend(
    program: _Program, tolerance: float, max_iterations: int, progressbar: bool | None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    length = min(200, max_iterations)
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
