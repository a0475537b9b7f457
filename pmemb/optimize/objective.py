"""Minus the declared model's log-density, and its derivatives, compiled by PyTensor.

The solvers know the Hessian's blocks in terms of ρ and α, so they do best when those are the
parameters. A non-centred ρ = b + a·z is therefore rewritten with z = (ρ - b) / a. That only renames
points, with no Jacobian, so the mode and the Laplace approximation stay the declared model's.
A bounded variable, which PyMC maps to the whole line, is mapped back in the same way.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice, pairwise, permutations
from typing import Any, NamedTuple

import numpy as np

from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.model.declaration import building_graphs
from pmemb.model.kernels import Kernel, kernel_for

AFTER_THE_REST = 48.9  # in PyTensor's order of rewrites; any earlier, and it would undo ours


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

        from pmemb.model.components import LogLikelihood

        self.prior_model = prior_model
        self.shape = 2, len(prior_model.coords["word"]), len(prior_model.coords["dim"])
        with building_graphs():
            self._graph = graph = _parameterize(prior_model, self.shape[1:])
            x, kernel = graph.inputs, generic("kernel")
            energy = graph.prior_energy - LogLikelihood()(*graph.vectors, kernel)[0]
            direction, by_theta = [each.type() for each in x], [v.type() for v in graph.vectors]
        self.n_direct = math.prod(self.shape) if graph.direct else 0
        self.initial = _flatten(graph.initial)

        def derivatives(value: Any) -> tuple[_Compiled, _Compiled]:
            return (
                _Compiled([*x, kernel], lambda: [value, *_grad(value, x)]),
                _Compiled([*x, *direction, kernel], lambda: _vjp(_grad(value, x), direction, x)),
            )

        self._prior_gradient, self._prior_product = derivatives(graph.prior_energy)
        self._gradient, self._product = derivatives(energy)
        self._vectors = _Compiled(x, lambda: graph.vectors)
        self._pull_back = _Compiled([*x, *by_theta], lambda: _vjp(graph.vectors, by_theta, x))
        self._values = _Compiled(x, graph.values.values)
        self._others = _Compiled(x, graph.others.values)

    def with_counts(self, cells: Cells) -> "Energy":
        """The objective for these counts of the core. Nothing is compiled again."""
        return Energy(self, cells, kernel_for(cells))

    def energy(self, x: np.ndarray, kernel: Kernel | None = None) -> tuple[float, np.ndarray]:
        """Minus the log-posterior and its gradient; without a kernel, minus the log-prior."""
        function = self._gradient if kernel else self._prior_gradient
        value, *gradients = function(*self._split(x), kernel)
        return float(value), _flatten(gradients, x.dtype).reshape(x.shape)

    def hessian_product(
        self, x: np.ndarray, step: np.ndarray, kernel: Kernel | None = None
    ) -> np.ndarray:
        """The Hessian of `energy` at x, times `step`."""
        function = self._product if kernel else self._prior_product
        products = function(*self._split(x), *self._split(step), kernel)
        return _flatten(products, step.dtype).reshape(step.shape)

    def vectors(self, x: np.ndarray) -> np.ndarray:
        """θ at x."""
        if self.n_direct:
            return x[: self.n_direct].reshape(self.shape)
        return np.stack(self._vectors(*self._split(x)))

    def pull_back(self, x: np.ndarray, by_theta: np.ndarray) -> np.ndarray:
        """A gradient in θ as a gradient in x."""
        return _flatten(self._pull_back(*self._split(x), *by_theta))

    def value_variables(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """x as a point of the ``pm.Model``."""
        return dict(zip(self._graph.values, self._values(*self._split(x))))

    def other_variables(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The prior's variables and deterministics, but for the vectors themselves."""
        others = self._graph.others
        return dict(zip(others, self._others(*self._split(x)))) if others else {}

    def parts(self) -> dict[str, slice]:
        """Where each variable lies in x."""
        edges = np.cumsum([0, *(value.size for value in self._graph.initial)])
        return {v.name: slice(*ends) for v, ends in zip(self._graph.inputs, pairwise(edges))}

    def _split(self, x: np.ndarray) -> list[np.ndarray]:
        values = self._graph.initial
        parts = np.split(np.asarray(x, float).ravel(), np.cumsum([value.size for value in values]))
        return [part.reshape(value.shape) for part, value in zip(parts, values)]


@dataclass(frozen=True, eq=False)
class Energy:
    """Minus the log-posterior for one set of counts. Results take the shape of the argument."""

    objective: Objective
    cells: Cells
    kernel: Kernel

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        return self.objective.energy(x, self.kernel)

    def hessian_product(self, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return self.objective.hessian_product(x, direction, self.kernel)


class _Compiled:
    """A function that is built and compiled on first use, and that any thread may call."""

    def __init__(self, inputs: list[Any], build_outputs: Callable[[], Any]) -> None:
        self.function = cache(lambda: compile_quickly(inputs, list(build_outputs())))
        self._thread = threading.local()

    def __call__(self, *arguments: Any) -> list[np.ndarray]:
        if not hasattr(self._thread, "copy"):  # it keeps its working arrays, so each needs a copy
            with building_graphs():
                self._thread.copy = self.function().copy()
        # A line search may try a point of zero density, and then steps back.
        with np.errstate(all="ignore"):
            return self._thread.copy(*arguments)


def compile_quickly(inputs: list[Any], outputs: list[Any]) -> Any:
    """A function in NumPy calls: the kernels do the heavy work, so no compiler is waited for."""
    import pymc as pm

    with building_graphs():
        return pm.compile(inputs, outputs, mode=numpy_mode(), on_unused_input="ignore")


@cache
def numpy_mode() -> Any:
    """PyTensor's Python mode, without what it would run element by element.

    That is a fused loop, and any function that it knows no NumPy name for.
    """
    import pytensor.tensor as pt
    from pytensor.compile.mode import Mode
    from pytensor.graph.rewriting.basic import in2out, node_rewriter

    spelt_out = {
        pt.softplus: lambda x: pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x))),
        pt.log1mexp: lambda x: pt.where(x < -0.693, pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x))),
    }

    @node_rewriter(list(spelt_out))
    def in_numpy_terms(_: Any, node: Any) -> list[Any]:
        return [spelt_out[node.op](*node.inputs).astype(node.outputs[0].dtype)]

    mode = Mode("py", "fast_run").excluding("fusion", "inplace")
    return mode.register((in2out(in_numpy_terms), AFTER_THE_REST))


def _grad(value: Any, inputs: list[Any]) -> list[Any]:
    from pytensor.gradient import NullTypeGradError, grad

    try:
        return grad(value, inputs, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError) as error:
        raise InputError(
            f"PyTensor cannot differentiate this prior twice: {error} Write it with smooth "
            "functions that have gradients."
        ) from error


def _vjp(outputs: list[Any], weights: list[Any], inputs: list[Any]) -> list[Any]:
    """The vector-Jacobian product: the gradient of the weighted sum of the `outputs`."""
    return _grad(sum((output * weight).sum() for output, weight in zip(outputs, weights)), inputs)


def _flatten(arrays: list[np.ndarray], dtype: Any = float) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in arrays], dtype=dtype)


class Parameters(NamedTuple):
    """A prior's PyTensor graphs, as functions of `inputs`.

    Attributes
    ----------
    direct : bool
        Whether the first two inputs are ρ and α.
    values : dict
        The ``pm.Model``'s own value variables, by name.
    others : dict
        Its variables and deterministics on their natural scales, but for the vectors.
    """

    inputs: list[Any]
    initial: list[np.ndarray]
    direct: bool
    prior_energy: Any
    vectors: list[Any]
    values: dict[str, Any]
    others: dict[str, Any]


def _parameterize(model: Any, shape: tuple[int, ...]) -> Parameters:
    """The graphs of a prior's ``pm.Model``, in terms of ρ and α where that is possible."""
    from pymc.initial_point import make_initial_point_fn

    point = make_initial_point_fn(model=model, return_transformed=True)(0)
    declared = _graphs(model, point, [])
    rvs, own = model.free_RVs, [model["rho"], model["alpha"]]
    places = [place for place, value in enumerate(declared.initial) if value.shape == shape]
    # The variables that are themselves ρ and α come first, and need no rewriting.
    for pair in sorted(permutations(places, 2), key=lambda pair: [rvs[i] for i in pair] != own):
        bounded = [rvs[i] for i in pair if is_bounded(model, rvs[i])]
        graphs = _graphs(model, point, bounded) if bounded else declared
        if direct := _solved_for([graphs.inputs[i] for i in pair], graphs, shape):
            return direct
    return declared


def is_bounded(model: Any, rv: Any) -> bool:
    return getattr(model.rvs_to_transforms[rv], "name", None) in ("interval", "log", "logodds")


def _graphs(model: Any, point: dict[str, np.ndarray], bounded: list[Any]) -> Parameters:
    """The model in terms of its value variables; but the `bounded` variables stand for themselves.

    Their transforms' Jacobians stay in the energy, where they rise to infinity at a bound.
    """
    from pymc.logprob.basic import transformed_conditional_logp
    from pymc.logprob.utils import replace_rvs_by_values

    values, transforms = dict(model.rvs_to_values), dict(model.rvs_to_transforms)
    for rv in bounded:
        values[rv], transforms[rv] = rv.type(rv.name), None
    maps = {"rvs_to_values": values, "rvs_to_transforms": transforms}

    unconstrained, jacobians = {}, []
    for rv in model.free_RVs:
        name, value = model.rvs_to_values[rv].name, values[rv]
        if rv in bounded:
            arguments = replace_rvs_by_values(rv.owner.inputs, **maps)
            transform = model.rvs_to_transforms[rv]
            value = transform.forward(value, *arguments)
            jacobians.append(transform.log_jac_det(value, *arguments))
        unconstrained[name] = value
    terms = transformed_conditional_logp(model.basic_RVs, **maps)
    terms += replace_rvs_by_values(model.potentials, **maps) + jacobians

    names = [variable.name for variable in model.free_RVs + model.deterministics]
    names = ["rho", "alpha", *(name for name in names if name not in ("rho", "alpha"))]
    variables = replace_rvs_by_values([model[name] for name in names], **maps)
    inputs, initial = [values[rv] for rv in model.free_RVs], [point[name] for name in unconstrained]
    if bounded:
        starts = [rv if rv in bounded else model.rvs_to_values[rv] for rv in model.free_RVs]
        initial = compile_quickly(model.value_vars, model.replace_rvs_by_values(starts))(*initial)

    inputs, (terms, (rho, alpha, *others), flat) = _as_tensors(
        inputs, [terms, variables, list(unconstrained.values())]
    )
    return Parameters(
        inputs,
        [np.asarray(value, float) for value in initial],
        False,
        -sum(term.sum() for term in terms),
        [rho, alpha],
        dict(zip(unconstrained, flat)),
        dict(zip(names[2:], others)),
    )


def _as_tensors(inputs: list[Any], groups: list[list[Any]]) -> tuple[list[Any], list[list[Any]]]:
    """The same graphs without the labelled tensors of ``pymc.dims``."""
    import pytensor.tensor as pt
    from pytensor.graph import graph_replace, rewrite_graph
    from pytensor.xtensor import as_xtensor
    from pytensor.xtensor.type import XTensorVariable

    plain = {
        x: pt.tensor(x.name, dtype=x.type.dtype, shape=x.type.shape)
        for x in inputs
        if isinstance(x, XTensorVariable)
    }
    labelled = {x: as_xtensor(tensor, x.dims) for x, tensor in plain.items()}
    outputs = [pt.as_tensor(x, allow_xtensor_conversion=True) for x in chain(*groups)]
    if labelled:
        outputs = graph_replace(outputs, labelled, strict=False)
        outputs = rewrite_graph(outputs, include=["lower_xtensor"])
    lowered = iter(outputs)
    return [plain.get(x, x) for x in inputs], [list(islice(lowered, len(g))) for g in groups]


def _solved_for(pair: list[Any], declared: Parameters, shape: tuple) -> Parameters | None:
    """Replace the two variables of `pair` by ρ and α, if those are b + a·z entry by entry."""
    import pytensor.tensor as pt
    from pytensor.graph import graph_replace

    kept = [place for place, variable in enumerate(declared.inputs) if variable not in pair]
    rest, rest_initial = [declared.inputs[i] for i in kept], [declared.initial[i] for i in kept]
    vectors_initial = compile_quickly(declared.inputs, declared.vectors)(*declared.initial)
    initial = [*vectors_initial, *rest_initial]
    if pair == declared.vectors:
        return declared._replace(inputs=[*pair, *rest], initial=initial, direct=True)

    def substitute(graphs: list[Any], values: Any) -> list[Any]:
        return graph_replace(graphs, dict(zip(pair, values)), strict=False)

    vectors = [pt.tensor(name, shape=z.type.shape) for name, z in zip(["rho", "alpha"], pair)]
    at_zero = substitute(declared.vectors, [pt.zeros(shape)] * 2)
    at_one = substitute(declared.vectors, [pt.ones(shape)] * 2)
    solved = [(v - b) / (one - b) for v, b, one in zip(vectors, at_zero, at_one)]
    # Trust it only if random vectors come back from the round trip.
    rng = np.random.default_rng(0)
    trial = [value + rng.normal(0, 0.1, value.shape) for value in initial]
    with np.errstate(all="ignore"):
        returned = compile_quickly([*vectors, *rest], substitute(declared.vectors, solved))(*trial)
    if not np.allclose(returned, trial[:2]):
        return None
    others = {n: g for n, g in declared.others.items() if g not in pair}
    return Parameters(
        [*vectors, *rest],
        initial,
        True,
        substitute([declared.prior_energy], solved)[0],
        vectors,
        dict(zip(declared.values, substitute(list(declared.values.values()), solved))),
        dict(zip(others, substitute(list(others.values()), solved))),
    )
