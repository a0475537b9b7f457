"""Minus the declared model's log-density, and its derivatives, compiled by PyTensor."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.model.declaration import building_graphs
from pmemb.model.likelihood.kernels import Kernel, kernel_for
from pmemb.optimize.compiling import compile_quickly
from pmemb.optimize.parameters import parameterize

type Compiled = Callable[..., list[np.ndarray]]


class Objective:
    """A model's compiled functions of x, the flat vector of its unconstrained parameters.

    The likelihood is the kernel form, which differs from the Binomial by a constant, and its
    counts are an argument. Each function is compiled when it is first used.

    Parameters
    ----------
    prior_model : pymc.Model
        From `declare_prior`, without the triangle: that would slow the optimiser, and its Chi
        terms would make the mode depend on the anchors.

    Attributes
    ----------
    shape : tuple
        That of θ, which is ρ stacked on α: (2, core, dim).
    n_direct : int
        The size of θ if x starts with θ, as it does for most priors; otherwise zero.
    initial : ndarray
        PyMC's initial point, as x.
    """

    def __init__(self, prior_model: Any) -> None:
        from pytensor.link.c.type import generic

        from pmemb.model.likelihood.ops import LogLikelihood

        self.shape = 2, len(prior_model.coords["word"]), len(prior_model.coords["dim"])
        self._copies = threading.local()
        with building_graphs():
            self._graph = graph = parameterize(prior_model)
            self._kernel = generic("kernel")
            self._energy = graph.prior_energy - LogLikelihood()(*graph.vectors, self._kernel)[0]
        self.n_direct = math.prod(self.shape) if graph.direct else 0
        self.initial = _flatten(graph.initial)
        self._shapes = [value.shape for value in graph.initial]
        self._cuts = np.cumsum([value.size for value in graph.initial])[:-1]
        self.prior_model = prior_model
        self._gradient, self._product = cache(self._compile_gradient), cache(self._compile_product)

    def with_counts(self, cells: Cells) -> "Energy":
        """The objective for these counts of the core. Nothing is compiled again."""
        return Energy(self, cells, kernel_for(cells))

    def vectors(self, x: np.ndarray) -> np.ndarray:
        """θ at x."""
        if self.n_direct:
            return x[: self.n_direct].reshape(self.shape)
        return np.stack(self._call(self._vectors, x))

    def pull_back(self, x: np.ndarray, by_theta: np.ndarray) -> np.ndarray:
        """A gradient in θ as a gradient in x."""
        return _flatten(self._call(self._pull_back, x, also=list(by_theta)))

    def value_variables(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """x as a point of the ``pm.Model``."""
        return dict(zip(self._graph.values, self._call(self._value_variables, x)))

    def other_variables(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The prior's variables and deterministics, but for the vectors themselves."""
        others = self._graph.others
        return dict(zip(others, self._call(self._other_variables, x))) if others else {}

    def parts(self) -> dict[str, slice]:
        """Where each variable lies in x."""
        edges = [0, *self._cuts, len(self.initial)]
        return {v.name: slice(*ends) for v, *ends in zip(self._graph.inputs, edges, edges[1:])}

    def energy(self, x: np.ndarray, kernel: Kernel | None = None) -> tuple[float, np.ndarray]:
        """Minus the log-posterior and its gradient; without a kernel, minus the log-prior."""
        value, *gradients = self._call(self._gradient(kernel is not None), x, also=[kernel])
        return float(value), _flatten(gradients, x.dtype)

    def hessian_product(
        self, x: np.ndarray, direction: np.ndarray, kernel: Kernel | None = None
    ) -> np.ndarray:
        """The Hessian of `energy` at x, times `direction`."""
        products = self._call(self._product(kernel is not None), x, direction, also=[kernel])
        return _flatten(products, direction.dtype)

    def _call(self, function: Compiled, *flats: np.ndarray, also: Any = ()) -> list[np.ndarray]:
        arrays = [
            part.reshape(shape)
            for flat in flats
            for part, shape in zip(np.split(np.asarray(flat, float), self._cuts), self._shapes)
        ]
        # A line search may try a point of zero density, and then steps back.
        with np.errstate(all="ignore"):
            return self._own_copy(function)(*arrays, *also)

    def _own_copy(self, function: Any) -> Compiled:
        """A compiled function keeps its working arrays, so each thread needs its own."""
        copies = vars(self._copies).setdefault("of", {})
        if function not in copies:
            with building_graphs():
                copies[function] = function.copy()
        return copies[function]

    @cached_property
    def _vectors(self) -> Compiled:
        return compile_quickly(self._graph.inputs, self._graph.vectors)

    @cached_property
    def _value_variables(self) -> Compiled:
        return compile_quickly(self._graph.inputs, list(self._graph.values.values()))

    @cached_property
    def _other_variables(self) -> Compiled:
        return compile_quickly(self._graph.inputs, list(self._graph.others.values()))

    @cached_property
    def _pull_back(self) -> Compiled:
        with building_graphs():
            by_theta = [vectors.type() for vectors in self._graph.vectors]
            overlap = sum((a * b).sum() for a, b in zip(self._graph.vectors, by_theta))
            return compile_quickly([*self._graph.inputs, *by_theta], self._derive(overlap))

    def _compile_gradient(self, with_likelihood: bool) -> Compiled:
        energy = self._energy if with_likelihood else self._graph.prior_energy
        with building_graphs():
            inputs = [*self._graph.inputs, self._kernel]
            return compile_quickly(inputs, [energy, *self._derive(energy)])

    def _compile_product(self, with_likelihood: bool) -> Compiled:
        energy = self._energy if with_likelihood else self._graph.prior_energy
        with building_graphs():
            direction = [variable.type() for variable in self._graph.inputs]
            slope = sum((a * b).sum() for a, b in zip(self._derive(energy), direction))
            inputs = [*self._graph.inputs, *direction, self._kernel]
            return compile_quickly(inputs, self._derive(slope))

    def _derive(self, value: Any) -> list[Any]:
        from pytensor.gradient import NullTypeGradError, grad

        try:
            return grad(value, self._graph.inputs, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError) as error:
            raise InputError(
                f"PyTensor cannot differentiate this prior twice: {error} Write it with smooth "
                "functions that have gradients."
            ) from error


@dataclass(frozen=True, eq=False)
class Energy:
    """Minus the log-posterior for one set of counts. Results take the shape of the argument."""

    objective: Objective
    cells: Cells
    kernel: Kernel

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.objective.energy(x.ravel(), self.kernel)
        return value, gradient.reshape(x.shape)

    def hessian_product(self, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
        product = self.objective.hessian_product(x.ravel(), direction.ravel(), self.kernel)
        return product.reshape(direction.shape)


def _flatten(arrays: list[np.ndarray], dtype: Any = float) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in arrays], dtype=dtype)
