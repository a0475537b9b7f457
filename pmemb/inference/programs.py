"""What ADVI and NUTS share: compiling ``pymc_model``, and moving in and out of its variables."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pmemb.inference.engine.blocks import diagonal_variances
from pmemb.inference.map import find_core, in_reporting_form
from pmemb.model.declaration import building_graphs
from pmemb.model.kernels import choose_likelihood
from pmemb.optimize.elbo import lognormal
from pmemb.optimize.general_solver import Preconditioner, starting_point
from pmemb.optimize.mode import MAX_ITERATIONS, Mode
from pmemb.optimize.objective import compile_quickly
from pmemb.sgns import SGNS

ADDED_VARIABLE_SD = 0.1  # the starting scatter of a variable that an edit added
TRIANGLE = "rho_free", "rho_chi2"

type Point = dict[str, np.ndarray]
type Normals = dict[str, np.ndarray]
"""For each unconstrained variable, its means stacked on its standard deviations."""


def compiled[T](
    model: SGNS, name: str, compile_model: Callable[[Any], T], freeze: bool = False
) -> tuple[T, Point]:
    """Compile the model, and return the program with the ``pm.Data`` to give it.

    Compiling can take far longer than fitting, so a Binomial model keeps its program, and hands
    it on through `SGNS.replace`. To `freeze` the data instead lets PyTensor fold the constant
    terms, for quicker steps.
    """
    from pymc.model.transform.optimization import freeze_dims_and_data

    def compile_apart(declared: Any, frozen: bool = False) -> T:
        with building_graphs():
            return compile_model(freeze_dims_and_data(declared) if frozen else declared)

    declared = model.pymc_model
    if model.prior is not None or model.is_edited:
        return compile_apart(declared), {}
    if freeze or choose_likelihood(model.core_cells, model.likelihood) == "kernel":
        return compile_apart(declared, frozen=True), {}
    # From a model of its own, whose data the program may overwrite.
    program = model.program(name, lambda: compile_apart(model.declare()))
    return program, {data.name: data.get_value() for data in declared.data_vars}


def starting_mode(model: SGNS, client: Any, progressbar: bool | None) -> Mode:
    """The core's mode; or, where a learnt scale collapses there, the spectral estimate."""
    mode = find_core(model, None, MAX_ITERATIONS, client, progressbar)
    if not mode.collapsed_scale:
        return in_reporting_form(model, mode)
    solver = model.solver()
    energy = solver.objective.with_counts(model.core_cells)
    x = starting_point(energy, model.spectral_start)
    (rho, alpha), (prior, _) = solver.objective.vectors(x), solver.word_prior(energy, x)
    return replace(mode, rho=rho, alpha=alpha, word_prior=prior, parameters=x)


def start_at(model: SGNS, mode: Mode) -> Normals:
    """Each variable at `mode`, with its standard deviation by the Hessian's diagonal."""
    if model.prior is None:
        start = as_variables(model, default_normals(model, mode.theta))
    else:
        start = _any_start(model, mode)
    if model.is_edited:
        with building_graphs():
            initial = model.pymc_model.initial_point(random_seed=0)
        for name, value in initial.items():
            start.setdefault(name, np.stack([value, np.full_like(value, ADDED_VARIABLE_SD)]))
    return start


def other_names(pymc_model: Any) -> list[str]:
    """The variables and deterministics beside the vectors and the parts of their triangle."""
    names = [variable.name for variable in pymc_model.free_RVs + pymc_model.deterministics]
    triangle = TRIANGLE if "rho_order" in pymc_model.named_vars else ()
    return [name for name in names if name not in ("rho", "alpha", *triangle)]


def readout(model: SGNS) -> Callable[[Point], tuple[np.ndarray, Point]]:
    """A function from the unconstrained variables to θ and the other variables."""
    declared = model.pymc_model
    names, inputs = other_names(declared), declared.value_vars
    with building_graphs():
        outputs = declared.replace_rvs_by_values([declared[n] for n in ["rho", "alpha", *names]])
        function = compile_quickly(inputs, outputs)

    def read(point: Point) -> tuple[np.ndarray, Point]:
        rho, alpha, *others = function(*(np.asarray(point[value.name]) for value in inputs))
        return np.stack([rho, alpha]), dict(zip(names, others))

    return read


def from_triangle(model: SGNS, normals: Normals) -> np.ndarray:
    """The standard deviations of ρ. A diagonal entry's is that of its logarithm."""
    sd = np.zeros((model.core, model.dim))
    sd[*_free_entries(model)] = normals["rho_free"][1]
    sd[model.anchors, np.arange(model.dim)] = normals["rho_chi2_log__"][1] / 2
    return sd


def _vector_sd(model: SGNS, theta: np.ndarray, precisions: Any) -> np.ndarray:
    """The sd of each entry of θ by the Hessian's diagonal, given each side's prior precision."""
    cells = model.core_cells
    sides = zip([cells, cells.transposed()], theta, theta[::-1], precisions)
    return np.sqrt([diagonal_variances(*side) for side in sides])


def default_normals(model: SGNS, theta: np.ndarray) -> np.ndarray:
    """Under the default prior: θ, stacked on its sd by the Hessian's diagonal."""
    normals = np.stack([theta, _vector_sd(model, theta, [model.prior_scale**-2] * 2)])
    if model.constraint == "triangular":  # a collapsed dimension would start at log(0)
        diagonal = 0, model.anchors, np.arange(model.dim)
        normals[0, *diagonal] = normals[:, *diagonal].max(axis=0)
    return normals


def as_variables(model: SGNS, normals: np.ndarray) -> Normals:
    """The means and sds of θ, as those of the default prior's unconstrained variables."""
    rho, alpha = normals.swapaxes(0, 1)
    if model.constraint == "none":
        return {"rho": rho, "alpha": alpha}
    diagonal = rho[:, model.anchors, range(model.dim)] / model.prior_scale  # Chi distributed
    log_chi2 = 2 * np.stack(lognormal(*diagonal))
    return {"rho_free": rho[:, *_free_entries(model)], "rho_chi2_log__": log_chi2, "alpha": alpha}


def _any_start(model: SGNS, mode: Mode) -> Normals:
    """`start_at` under any prior. The sds of x are carried over to the variables."""
    objective, x = model.solver().objective, mode.variables
    curvature = Preconditioner(objective.with_counts(model.core_cells), x)
    by_vectors, by_rest = np.zeros((2, len(x)))
    if objective.n_direct:
        sd = _vector_sd(model, mode.theta, curvature.precisions[..., None])
        by_vectors[: objective.n_direct] = sd.ravel()
    by_rest[objective.n_direct :] = np.minimum(curvature.rest**-0.5, 1)
    step = 1e-4  # a whole standard deviation might cross a bound of the prior
    centre, moved = objective.value_variables(x), objective.value_variables(x + step * by_vectors)
    start = {}
    for name, value in centre.items():
        sd = abs(moved[name] - value) / step
        if not sd.any():
            sd = by_rest[objective.parts()[name]].reshape(value.shape)
        start[name] = np.stack([value, sd])
    return start


def _free_entries(model: SGNS) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of ρ that ``rho_free`` fills, in its order."""
    from pmemb.model.components import triangular_order

    rows, columns = np.tril_indices(model.core, -1, model.dim)
    return np.argsort(triangular_order(model.contexts, model.dim, model.anchors))[rows], columns
