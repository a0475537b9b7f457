"""Derivatives of the model's own log-density, compiled by PyTensor."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.likelihood.kernels import kernel_for
from pmemb.model.sgns import SGNS

_GRAPH_LOCK = threading.Lock()  # PyTensor builds one graph at a time; Dask workers have threads


class Energy:
    """Minus the log-posterior of the rotation-free model, at ρ stacked on α: (2, core, dim).

    The triangle would slow the optimiser, and its Chi terms would make the mode depend on the
    anchors.
    """

    def __init__(self, model: SGNS, cells: Cells, likelihood: str | None = None) -> None:
        import pytensor

        with _GRAPH_LOCK:
            self._model = free = model._build(cells, "none", likelihood)
            self._inputs = [free.rvs_to_values[free[name]] for name in ("rho", "alpha")]
            self._value = -free.logp()
            self._gradients = pytensor.grad(self._value, self._inputs)

    def observe(self, cells: Cells) -> None:
        """Put other counts behind a kernel likelihood, as ``pm.set_data`` would."""
        self._model["pairs"].owner.op.kernel = kernel_for(cells)

    def value_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, *gradients = self._value_and_gradient(*theta.astype(float, copy=False))
        return float(value), np.stack(gradients, dtype=theta.dtype)

    def hessian_product(self, theta: np.ndarray, direction: np.ndarray) -> np.ndarray:
        arrays = (part.astype(float, copy=False) for part in (*theta, *direction))
        return np.stack(self._hessian_product(*arrays), dtype=direction.dtype)

    @cached_property
    def _value_and_gradient(self) -> Callable[..., Any]:
        return _compile(self._inputs, [self._value, *self._gradients])

    @cached_property
    def _hessian_product(self) -> Callable[..., Any]:
        from pytensor.gradient import hessian_vector_product

        direction = [variable.type() for variable in self._inputs]
        products = hessian_vector_product(self._value, self._inputs, direction)
        return _compile([*self._inputs, *direction], products)


def _compile(inputs: list[Any], outputs: list[Any]) -> Callable[..., Any]:
    import pymc as pm
    from pytensor.compile.mode import Mode

    # The kernels do the heavy work, so NumPy serves for the rest and nothing waits for a compiler.
    # A fused loop would run element by element in Python.
    mode = Mode("py", "fast_run").excluding("fusion", "inplace")
    with _GRAPH_LOCK:
        return pm.compile(inputs, outputs, mode=mode, on_unused_input="ignore")
