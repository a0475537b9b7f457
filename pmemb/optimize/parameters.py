"""Choosing the parameters in which a declared prior is optimised.

The solvers know the Hessian's blocks in terms of ρ and α, so they do best when those are the
parameters. A non-centred ρ = b + a·z is therefore rewritten with z = (ρ - b) / a. That only renames
points, with no Jacobian, so the mode and the Laplace approximation stay the declared model's.
"""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pmemb.model.declaration import building_graphs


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

    names = [variable.name for variable in model.free_RVs + model.deterministics]
    names = ["rho", "alpha", *(name for name in names if name not in ("rho", "alpha"))]
    rho, alpha, *others = model.replace_rvs_by_values([model[name] for name in names])
    point = make_initial_point_fn(model=model, return_transformed=True)(0)
    inputs = model.value_vars
    declared = Parameters(
        inputs,
        [np.asarray(point[variable.name], float) for variable in inputs],
        False,
        -model.logp(),
        [rho, alpha],
        {variable.name: variable for variable in inputs},
        dict(zip(names[2:], others)),
    )
    shape = len(model.coords["word"]), len(model.coords["dim"])
    candidates = [v for v, value in zip(inputs, declared.initial) if value.shape == shape]
    # The variables that are themselves ρ and α come first, and need no rewriting.
    pairs = sorted(product(candidates, repeat=2), key=lambda pair: pair != (rho, alpha))
    for pair in pairs:
        if pair[0] is not pair[1] and (direct := _solved_for(pair, declared, shape)):
            return direct
    return declared


def compile_quickly(inputs: list[Any], outputs: list[Any]) -> Callable[..., Any]:
    """Compile to NumPy calls: the kernels do the heavy work, so nothing waits for a compiler."""
    import pymc as pm
    from pytensor.compile.mode import Mode

    # A fused loop would run element by element in Python.
    mode = Mode("py", "fast_run").excluding("fusion", "inplace")
    with building_graphs():
        return pm.compile(inputs, outputs, mode=mode, on_unused_input="ignore")


def _solved_for(pair: tuple[Any, ...], declared: Parameters, shape: tuple) -> Parameters | None:
    """Replace the two variables of `pair` by ρ and α, if those are b + a·z entry by entry."""
    import pytensor.tensor as pt
    from pytensor.graph import graph_replace

    kept = [place for place, variable in enumerate(declared.inputs) if variable not in pair]
    rest, rest_initial = [declared.inputs[i] for i in kept], [declared.initial[i] for i in kept]
    initial = [np.zeros(shape), np.zeros(shape), *rest_initial]
    if list(pair) == declared.vectors:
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
