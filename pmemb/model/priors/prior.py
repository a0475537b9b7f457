"""What a prior must say about itself, what it may ask of the data, and the two plainest priors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.model.priors.mapped import Mapped
from pmemb.model.priors.wordprior import WordPrior
from pmemb.storage import Record

WORD_DIMS, CONTEXT_DIMS = ("word", "dim"), ("context", "dim")


class Prior(ABC):
    """A prior on the core's ρ and α.

    A subclass needs only to declare itself in PyMC. The solvers then measure what they can
    exploit from PyTensor's derivatives.
    """

    start: np.ndarray | None = None
    """A θ to start from, if learning has left one. It is not saved."""

    @abstractmethod
    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        """Declare the variables in the current ``pm.Model``, and return ρ and α."""

    def mapped(self, prior_scale: float) -> Mapped | None:
        """The same prior in closed form, if it has this one. It is fitted far sooner."""
        return None

    def outside_core(self, default: WordPrior, variables: dict[str, np.ndarray]) -> WordPrior:
        """The prior of the remaining words, given the values of the declared variables."""
        return default

    def diagnostics(self) -> dict[str, Any]:
        """What a fit reports of this prior."""
        return {}

    def warnings(self) -> list[str]:
        """What a user should know before trusting a fit with this prior."""
        return []

    def to_record(self) -> Record:
        """The arrays and plain values that `from_record` needs."""
        return {name: value for name, value in vars(self).items() if name != "start"}

    @classmethod
    def from_record(cls, record: Record) -> "Prior":
        return cls(**record)


class PriorFamily(ABC):
    """A prior as the user gives it, before it has seen the vocabulary and the counts."""

    @abstractmethod
    def learn(self, pilot: "Pilot") -> Prior:
        """The prior that is matched to the vocabulary, and has every setting chosen."""


class Pilot(Protocol):
    """The data, as a `PriorFamily` sees them. optimize/pilot.py makes its trial fits."""

    vocabulary: Vocabulary
    core: int
    dim: int
    prior_scale: float

    @property
    def count(self) -> Callable[[], Cells]:
        """Gives every word's counts. A prior that needs none is spared the counting."""

    def default_mode(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under the default prior: the core's θ, and ρ of `words`."""

    def best_scale(self, prior_at: Callable[[float], Prior], multiples: Sequence[float]) -> tuple:
        """The scale whose prior best predicts held-out data, and the θ of the best trial."""


@dataclass(frozen=True)
class Normal(Prior):
    """Every entry of ρ and α is N(0, prior_scale²).

    This prior alone promises the solvers their shortcuts: it is unchanged by rotation, the best
    stretch has a closed form, and it never couples two words.
    """

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        import pymc as pm

        rho = pm.Normal("rho", 0, prior_scale, dims=WORD_DIMS)
        alpha = pm.Normal("alpha", 0, prior_scale, dims=CONTEXT_DIMS)
        return rho, alpha


@dataclass(frozen=True, repr=False)
class Function(Prior):
    """``prior=fn``. A function is code, so a saved fit keeps only its name."""

    name: str
    function: Callable[[list[str]], Any] | None = None

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        if self.function is None:
            raise InputError(f"The function {self.name} was not saved. Pass it again as prior=.")
        return self.function(list(words))

    def to_record(self) -> Record:
        return {"name": self.name}

    def __repr__(self) -> str:
        return f"function {self.name}"
