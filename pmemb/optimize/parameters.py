"""Choosing the parameters in which a declared prior is optimised.

The solvers know the Hessian's blocks in terms of ρ and α, so they do best when those are the
parameters. A non-centred ρ = b + a·z is therefore rewritten with z = (ρ - b) / a. That only renames
points, with no Jacobian, so the mode and the Laplace approximation stay the declared model's.
A bounded variable, which PyMC maps to the whole line, is mapped back in the same way.
"""

from itertools import chain, islice, permutations
from typing import Any, NamedTuple

import numpy as np

from pmemb.optimize.compiling import compile_quickly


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


def parameterize(model: Any) -> Parameters:
    """The graphs of a prior's ``pm.Model``, in terms of ρ and α where that is possible."""
    from pymc.initial_point import make_initial_point_fn

    point = make_initial_point_fn(model=model, return_transformed=True)(0)
    shape = len(model.coords["word"]), len(model.coords["dim"])
    declared = _graphs(model, point, [])
    places = [place for place, value in enumerate(declared.initial) if value.shape == shape]
    # The variables that are themselves ρ and α come first, and need no rewriting.
    own = [model["rho"], model["alpha"]]
    for pair in sorted(
        permutations(places, 2), key=lambda p: [model.free_RVs[i] for i in p] != own
    ):
        bounded = [model.free_RVs[i] for i in pair if _is_bounded(model, model.free_RVs[i])]
        graphs = _graphs(model, point, bounded) if bounded else declared
        if direct := _solved_for([graphs.inputs[i] for i in pair], graphs, shape):
            return direct
    return declared


def _is_bounded(model: Any, rv: Any) -> bool:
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
