"""A model's settings, and its one definition in PyMC. Every method takes its density from here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pmemb.errors import InputError
from pmemb.jit import without_collecting
from pmemb.model.counts.cells import Cells
from pmemb.model.counts.counting import Counting
from pmemb.model.priors import SAVED_PRIORS
from pmemb.model.priors.prior import CONTEXT_DIMS, WORD_DIMS, Normal, Prior
from pmemb.model.priors.wordprior import WordPrior
from pmemb.storage import Attributes, Record

_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Description:
    """The arguments of `SGNS`, with every default settled and the prior learnt. It is saved."""

    dim: int
    prior_scale: float
    constraint: str
    core: int
    likelihood: str
    counting: Counting | None
    prior: Prior

    @property
    def has_default_prior(self) -> bool:
        return isinstance(self.prior, Normal)

    def to_record(self) -> Record:
        kind = {cls: name for name, cls in SAVED_PRIORS.items()}.get(type(self.prior))
        if kind is None:
            raise InputError(f"To save a fit with {type(self.prior)}, name it in SAVED_PRIORS.")
        return Attributes(
            vars(self),
            counting=self.counting and Attributes(asdict(self.counting)),
            prior=Attributes(self.prior.to_record()),
            prior_kind=kind,
        )

    @classmethod
    def from_record(cls, record: Record) -> "Description":
        settings = dict(record)
        settings["prior"] = SAVED_PRIORS[settings.pop("prior_kind")].from_record(record["prior"])
        settings["counting"] = record["counting"] and Counting(**record["counting"])
        return cls(**settings)


@contextmanager
def building_graphs() -> Iterator[None]:
    """Build and compile in float64, whatever floatX is, and on one thread at a time.

    Under float32 PyMC casts counts to int16; and PyTensor's graph code is not thread-safe.
    """
    import pytensor

    with _ONE_AT_A_TIME, pytensor.config.change_flags(floatX="float64"):
        yield


@without_collecting()  # the first call imports PyMC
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


def conditional_model(
    words: list[str], contexts: list[str], prior: WordPrior, cells: Cells, alpha: np.ndarray
) -> Any:
    """See `Fit.pymc_model`. `prior` and `cells` have a row for each of `words`.

    So few rows need no tuned kernel, and plain float64 tensors suit every sampler.
    """
    import pymc as pm
    import pytensor.tensor as pt

    coords = {"word": words, "context": contexts, "dim": range(alpha.shape[1])}
    # model=None keeps this model apart from any that the user has open.
    with building_graphs(), pm.Model(coords=coords, model=None) as model:
        positive, negative = (
            pm.Data(name, counts.toarray().astype(float), dims=("word", "context"))
            for name, counts in [("positive", cells.positive), ("negative", cells.negative)]
        )
        rho = declare_words(prior)
        logits = rho @ pm.Data("alpha", alpha.astype(float), dims=CONTEXT_DIMS).T
        # n⁺ log σ(s) + n⁻ log σ(-s), with one logarithm.
        terms = positive * logits - (positive + negative) * pt.softplus(logits)
        pm.Potential("pairs", terms.sum(axis=1), dims="word")
    return model


def declare_words(prior: WordPrior) -> Any:
    """``rho`` under this prior, in the open model."""
    import pymc as pm

    if prior.precisions.ndim == 2:
        return pm.Normal("rho", prior.mean, prior.diagonals() ** -0.5, dims=WORD_DIMS)
    return pm.MvNormal("rho", prior.mean, tau=prior.blocks(), dims=WORD_DIMS)
