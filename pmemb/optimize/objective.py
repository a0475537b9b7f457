"""Derivatives of the model's own log-density, compiled by PyTensor."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.likelihood.kernels import Kernel, kernel_for

MAX_GRAPHS = 16

_GRAPH_LOCK = threading.RLock()  # PyTensor builds one graph at a time; Dask workers have threads
_graphs: dict[tuple, "_Graph"] = {}


class Energy:
    """Minus the log-posterior of the rotation-free model, at ρ stacked on α: (2, core, dim).

    The triangle would slow the optimiser, and its Chi terms would make the mode depend on the
    anchors. The likelihood is the kernel form, which differs from the Binomial by a constant.
    Models of one shape share a compiled graph, so a refit compiles nothing.
    """

    def __init__(self, model: Any, cells: Cells) -> None:
        self._kernel = kernel_for(cells)
        key = threading.get_ident(), model.core, model.dim, model.prior_scale
        with _GRAPH_LOCK:
            if key not in _graphs:
                _graphs[key] = _Graph(model._build(cells, "none", "kernel"))
            self._graph = _graphs[key]
            if len(_graphs) > MAX_GRAPHS:
                del _graphs[next(iter(_graphs))]

    def value_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, *gradients = self._graph.call(self._graph.value_and_gradient, self._kernel, *theta)
        return float(value), np.stack(gradients, dtype=theta.dtype)

    def hessian_product(self, theta: np.ndarray, direction: np.ndarray) -> np.ndarray:
        products = self._graph.call(self._graph.hessian_product, self._kernel, *theta, *direction)
        return np.stack(products, dtype=direction.dtype)


class _Graph:
    """The compiled derivatives of a ``pm.Model``, whose counts are given at each call."""

    def __init__(self, pymc_model: Any) -> None:
        import pytensor

        self._model, self._lock = pymc_model, threading.Lock()
        self._inputs = [pymc_model.rvs_to_values[pymc_model[name]] for name in ("rho", "alpha")]
        self._value = -pymc_model.logp()
        self._gradients = pytensor.grad(self._value, self._inputs)

    def call(self, function: Callable[..., Any], kernel: Kernel, *arrays: np.ndarray) -> Any:
        arrays = tuple(array.astype(float, copy=False) for array in arrays)
        with self._lock:
            op = self._model["pairs"].owner.op
            op.kernel = kernel
            try:
                return function(*arrays)
            finally:
                op.kernel = None  # the graph outlives the fit, and must not keep its counts

    @cached_property
    def value_and_gradient(self) -> Callable[..., Any]:
        return _compile(self._inputs, [self._value, *self._gradients])

    @cached_property
    def hessian_product(self) -> Callable[..., Any]:
        from pytensor.gradient import hessian_vector_product

        with _GRAPH_LOCK:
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
