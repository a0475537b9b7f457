"""What ADVI and NUTS share: a start in the model's own variables, and reuse of compiled code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pmemb.likelihood.curvature import diagonal_variances
from pmemb.likelihood.kernels import choose_likelihood
from pmemb.sgns import SGNS

_programs: dict[tuple, Any] = {}


def compiled[T](
    model: SGNS, compile_model: Callable[[Any], T], freeze: bool = False
) -> tuple[T, dict[str, np.ndarray]]:
    """Compile the model, and return the program with the ``pm.Data`` to give it.

    Compiling can take far longer than fitting, so Binomial models of one shape share a program.
    To `freeze` the data instead lets PyTensor fold the constant terms, for quicker steps.
    """
    from pymc.model.transform.optimization import freeze_dims_and_data

    cells = model.core_cells
    if freeze or choose_likelihood(cells, model.likelihood) == "kernel":
        return compile_model(freeze_dims_and_data(model.pymc_model)), {}
    key = compile_model, model.core, model.dim, model.prior_scale, model.constraint
    if key not in _programs:
        _programs[key] = compile_model(model._build(cells, model.constraint))
    return _programs[key], {data.name: data.get_value() for data in model.pymc_model.data_vars}


def start_at(model: SGNS, theta: np.ndarray) -> dict[str, np.ndarray]:
    """Each unconstrained variable at `theta`, stacked on its spread by the Hessian's diagonal."""
    sides = zip([model.core_cells, model.core_cells.transposed()], theta, theta[::-1])
    spreads = np.sqrt([diagonal_variances(*side, model.prior_scale**-2) for side in sides])
    rho, alpha = np.stack([theta, spreads], axis=1)
    if model.constraint == "none":
        return {"rho": rho, "alpha": alpha}
    (rows, columns), diagonal = _free_entries(model), (model.anchors, np.arange(model.dim))
    lengths, spread = rho[:, *diagonal]
    lengths = np.maximum(lengths, spread)  # a collapsed dimension would start at log(0)
    log_chi2 = np.stack([2 * np.log(lengths / model.prior_scale), spread / lengths])
    return {"rho_free": rho[:, rows, columns], "rho_chi2_log__": log_chi2, "alpha": alpha}


def from_variables(model: SGNS, variables: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Back to ρ on α, and their spreads. A diagonal entry's spread is that of its logarithm."""
    rho = variables.get("rho", np.zeros((2, model.core, model.dim)))
    if model.constraint == "triangular":
        log_chi2, spread = variables["rho_chi2_log__"]
        rho[:, *_free_entries(model)] = variables["rho_free"]
        rho[:, model.anchors, np.arange(model.dim)] = (
            model.prior_scale * np.exp(log_chi2 / 2),
            spread / 2,
        )
    theta, spreads = np.stack([rho, variables["alpha"]], axis=1)
    return theta, spreads


def _free_entries(model: SGNS) -> tuple[np.ndarray, np.ndarray]:
    from pmemb.model.blocks import triangular_order

    rows, columns = np.tril_indices(model.core, -1, model.dim)
    return np.argsort(triangular_order(model.contexts, model.dim, model.anchors))[rows], columns
