"""The one definition of the model in PyMC. Every method takes its log-density from here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.model.description import Description
from pmemb.model.priors.base import CONTEXT_DIMS, WORD_DIMS

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def building_graphs() -> Iterator[None]:
    """Build and compile in float64, whatever floatX is, and on one thread at a time.

    Under float32 PyMC casts counts to int16; and PyTensor's graph code is not thread-safe.
    """
    import pytensor

    with _ONE_AT_A_TIME, pytensor.config.change_flags(floatX="float64"):
        yield


def declare_prior(
    description: Description, words: list[str], anchors: np.ndarray | None = None
) -> Any:
    """A ``pm.Model`` with ``rho`` and ``alpha`` for the core's `words`, and no likelihood yet.

    Given `anchors`, the default prior is declared in its triangular form.
    """
    import pymc as pm

    from pmemb.model.components import triangular_embedding

    scale = description.prior_scale
    coords = {"word": list(words), "context": list(words), "dim": range(description.dim)}
    # model=None keeps this model apart from any that the user has open.
    with building_graphs(), pm.Model(coords=coords, model=None) as model:
        if anchors is None:
            _name_vectors(model, description.prior.declare(words, scale))
        else:
            triangular_embedding("rho", scale=scale, anchors=anchors, dims=WORD_DIMS)
            pm.Normal("alpha", 0, scale, dims=CONTEXT_DIMS)
    return model


def observe(model: Any, cells: Cells, likelihood: str) -> Any:
    """Add the likelihood of `cells` to what `declare_prior` made."""
    from pmemb.model.components import sgns_likelihood

    with building_graphs(), model:
        sgns_likelihood("pairs", model["rho"], model["alpha"], cells, likelihood=likelihood)
    return model


def fingerprint(model: Any) -> list[Any]:
    """Everything in a ``pm.Model`` that bears on its density: an edit changes this list."""
    terms = [*model.basic_RVs, *model.potentials]
    return [
        [(id(term), *map(id, term.owner.inputs if term.owner else [])) for term in terms],
        [id(model.rvs_to_values[variable]) for variable in model.basic_RVs],
        [id(model.rvs_to_transforms[variable]) for variable in model.basic_RVs],
        [hash(data.get_value().tobytes()) for data in model.data_vars],
    ]


def _name_vectors(model: Any, returned: Any) -> None:
    """Check what a prior returned, and make it ``model["rho"]`` and ``model["alpha"]``."""
    import pymc as pm
    from pytensor.graph import Variable
    from pytensor.xtensor.type import XTensorVariable

    pair = isinstance(returned, tuple | list) and len(returned) == 2
    if not pair or not all(isinstance(vectors, Variable) for vectors in returned):
        raise InputError(
            f"The prior must return (rho, alpha), two PyMC variables, not {returned!r}. Declare "
            'them as in pm.Normal("rho", 0, 0.4, dims=("word", "dim")).'
        )
    if discrete := model.discrete_value_vars:
        raise InputError(
            f"The prior has discrete variables {discrete}, and every method needs gradients. Sum "
            "them out, for instance with pm.Mixture."
        )
    expected = len(model.coords["word"]), len(model.coords["dim"])
    for name, dims, vectors in zip(["rho", "alpha"], [WORD_DIMS, CONTEXT_DIMS], returned):
        is_named = name in model.named_vars
        if is_named and model[name] is not vectors:
            raise InputError(
                f"The prior has a variable named {name!r}, but returns another in its place. "
                "Return (rho, alpha) in that order, or rename the variable."
            )
        if isinstance(vectors, XTensorVariable):  # from pymc.dims, whose dims come in any order
            vectors = vectors if is_named else vectors.transpose(..., "dim", missing_dims="ignore")
            vectors = vectors.values
        shape = tuple(map(int, vectors.shape.eval(mode="FAST_COMPILE")))
        if shape != expected:
            raise InputError(f"The prior's {name} is {shape}, not {expected}. Give it dims={dims}.")
        if not is_named:
            pm.Deterministic(name, vectors, dims=dims)
    if "pairs" in model.named_vars:
        raise InputError(
            'The name "pairs" is the likelihood\'s, which SGNS adds itself. Declare only the '
            "prior, and rename that variable."
        )
