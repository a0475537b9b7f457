"""A model: its settings, its data, and what is computed from them once.

A model reaches its mode in four steps, each of which is made on first use:

1. `SGNS.count` turns the text into pair counts (model/counts/).
2. `SGNS.solver` learns the prior, if it has settings to choose (model/priors/).
3. `SGNS.spectral_start` estimates the vectors roughly (optimize/spectral.py).
4. That solver's `fit_core` and `fold_in` find the mode from there (optimize/mode.py).
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import (
    InputError,
    InputTypeError,
    require_between,
    require_choice,
    require_integer,
    require_memory,
    warn,
    wording,
)
from pmemb.model.counts.cells import Cells, information
from pmemb.model.counts.counting import Counting
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.declaration import Description, building_graphs, declare_prior, fingerprint
from pmemb.model.kernels import LIKELIHOODS, choose_likelihood
from pmemb.model.priors.prior import Function, Normal, Prior, PriorFamily
from pmemb.model.symmetry import choose_anchors
from pmemb.optimize.mode import Solver
from pmemb.optimize.pilot import PilotFits
from pmemb.optimize.spectral import spectral_estimate

if TYPE_CHECKING:
    import pymc as pm

SMALLEST_CORE, LARGEST_CORE, CORE_COUNT = 2048, 10_240, 100
FEWEST_TOKENS = 10_000
SMALL_CORPUS, VARIED_WORDS = 250_000, 1000  # so few tokens over so many words need outside help
MOST_ABSENT, LEAST_COVERAGE = 0.1, 0.8  # of a subset's contexts, beside those it would choose
POINTER = "Declare your own prior in a function, and pass it as pmemb.SGNS(data, prior=...)."


class _Computed(dict[str, Any]):
    """What a model works out on first use. Only its counts and its solver travel to a worker."""

    def __init__(self, **values: Any) -> None:
        super().__init__(values)
        self._lock = threading.RLock()

    def once[T](self, name: str, compute: Callable[[], T]) -> T:
        with self._lock:
            if name not in self:
                self[name] = compute()
            return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        kept = {name: self[name] for name in ("counts", "solver") if name in self}
        return partial(_Computed, **kept), ()


@dataclass(frozen=True, init=False, repr=False, eq=False)
class SGNS:
    r"""Skip-gram with negative sampling as a Bayesian model. Making one fits nothing.

    .. math:: \rho_w, \alpha_v \sim N(0, \text{prior\_scale}^2 I), \qquad
              n^+_{wv} \sim \text{Binomial}(n^+_{wv} + n^-_{wv}, \sigma(\rho_w^\top \alpha_v))

    The `core` commonest words are fitted jointly and are the contexts. Each other word is then
    fitted against those contexts, so the core never sees the rarer words' data.

    Parameters
    ----------
    data : Corpus or PairCounts
        Where a subset has some words under ``min_count`` times, the model takes the vocabulary that
        reading only its documents would have given.
    dim : int
        The length of a vector.
    prior : one of `pmemb.priors`, or callable, optional
        Replaces the Normal prior. A function ``prior(words)`` gets the core's words, and runs
        inside the model's ``pm.Model``, whose dims are ``word``, ``context`` and ``dim``. It
        declares any variables and potentials, and returns ``(rho, alpha)``. Words outside the
        core then keep the Normal prior.
    prior_scale : float
        The Normal prior's standard deviation for each entry.
    constraint : {"triangular", "none"}
        Whether anchor words fix the rotation, which the data leave free. Only the Normal prior
        is sure to leave it free too, so any other is unconstrained.
    core : int or "all", optional
        How many of the commonest words serve as contexts. By default they are the words seen
        100 times or more, but at least 2,048 and at most 10,240.
    likelihood : {"auto", "binomial", "kernel"}
        See `sgns_likelihood`.
    **counting
        Settings of `count_pairs`, when `data` is a corpus.

    Attributes
    ----------
    words, contexts : list of str
    counts : PairCounts
        Every word against the contexts.
    anchors : ndarray
        The positions of the words that form the triangle.
    pymc_model : pymc.Model
        The core, with ``rho`` on (word, dim) and ``alpha`` on (context, dim). `fit_nuts` and
        `fit_advi` honour an edit to it. Everything else refuses one: use `prior` instead.
    """

    data: Corpus | PairCounts
    dim: int
    prior_scale: float
    constraint: str
    core: int
    likelihood: str
    counting: Counting | None
    prior: Prior | PriorFamily | None
    _computed: _Computed

    def __init__(
        self,
        data: Corpus | PairCounts,
        dim: int = 100,
        *,
        prior: Prior | PriorFamily | Callable[[list[str]], Any] | None = None,
        prior_scale: float = 0.4,
        constraint: str = "triangular",
        core: int | str | None = None,
        likelihood: str = "auto",
        **counting: Any,
    ) -> None:
        settings = _counting_of(data, counting)
        data = data.with_own_words()  # or a saved fit would name the words of excluded documents
        dim = require_integer("dim", dim)
        require_between("prior_scale", prior_scale, 0)
        require_choice("constraint", constraint, ["triangular", "none"])
        require_choice("likelihood", likelihood, LIKELIHOODS)
        core = _core_size(data, core, dim)
        if isinstance(data, PairCounts) and core < data.shape[1]:
            data = data.commonest_first()
        for warning in data_warnings(data, core, prior):
            warn(warning)
        vars(self).update(  # past the frozen dataclass's __setattr__
            data=data,
            dim=dim,
            prior_scale=float(prior_scale),
            constraint=constraint if prior is None else "none",
            core=core,
            likelihood=likelihood,
            counting=settings,
            prior=_as_prior(prior),
            _computed=_Computed(),
        )
        require_memory(
            self.bytes_to_fit(),
            f"Fitting {len(self.words):,} words against {core:,} contexts in {dim:,} dimensions",
            wording("Lower core or dim, or raise min_count.", "Lower --core or --dim."),
        )
        if likelihood == "binomial":
            choose_likelihood(self.counts, likelihood)
        if isinstance(self.prior, Function):
            # Call it now: its mistakes show at once, and the variables it closes over may change.
            self._computed["prior_model"] = declare_prior(self.description, self.contexts)
            _ = self.solver().objective

    @property
    def vocabulary(self) -> Vocabulary:
        return self.data.vocabulary

    @property
    def words(self) -> list[str]:
        return self.vocabulary.words

    @property
    def contexts(self) -> list[str]:
        return self.words[: self.core]

    @property
    def counts(self) -> PairCounts:
        return self.count()

    @property
    def core_cells(self) -> Cells:
        return self.counts.take(slice(self.core))

    @property
    def description(self) -> Description:
        """The settings, with whatever the prior learns from the data."""
        return self.solver().description

    @cached_property
    def anchors(self) -> np.ndarray:
        anchors = choose_anchors(self.spectral_start[0], information(self.core_cells))
        anchors.flags.writeable = False
        return anchors

    @cached_property
    def spectral_start(self) -> np.ndarray:
        """A rough θ, from the counts alone; or the one that learning the prior has left."""
        start = self.description.prior.start
        return spectral_estimate(self.core_cells, self.dim) if start is None else start

    @property
    def pymc_model(self) -> "pm.Model":
        def declare() -> "pm.Model":
            model = self.declare(self._computed.get("prior_model"))
            self._computed["fingerprint"] = fingerprint(model)
            return model

        return self._computed.once("pymc_model", declare)

    @property
    def is_edited(self) -> bool:
        """Whether `pymc_model` has been changed since it was made."""
        declared = self._computed.get("pymc_model")
        return declared is not None and fingerprint(declared) != self._computed["fingerprint"]

    def require_unedited(self) -> None:
        """Refuse to go on where an edit to `pymc_model` would be lost."""
        if self.is_edited:
            raise InputError(
                "This model's pymc_model has been edited, and only fit_nuts and fit_advi can "
                f"follow an edit. {POINTER}"
            )

    def declare(self, prior_model: Any = None) -> "pm.Model":
        """A new ``pm.Model`` of the core."""
        from pmemb.model.components import sgns_likelihood

        anchors = self.anchors if self.constraint == "triangular" else None
        model = prior_model or declare_prior(self.description, self.contexts, anchors)
        vectors = model["rho"], model["alpha"]
        with building_graphs(), model:
            sgns_likelihood("pairs", *vectors, self.core_cells, likelihood=self.likelihood)
        return model

    def count(self, client: Any = None, progressbar: bool | None = None) -> PairCounts:
        """Count on first use, where the caller says how."""
        return self._computed.once("counts", lambda: self._counted(client, progressbar))

    def solver(self, progressbar: bool | None = None) -> Solver:
        """What finds this model's mode. The prior is learnt on first use."""
        return self._computed.once("solver", lambda: Solver(self._learnt(progressbar), self.words))

    def program[T](self, name: str, compile_program: Callable[[], T]) -> T:
        """A sampler's compiled code, made once."""
        return self._computed.once("programs", _Computed).once(name, compile_program)

    def replace(self, **changes: Any) -> "SGNS":
        """A model that differs in these arguments of `SGNS`, and shares what it can with this.

        It reuses the counts if they are the same. With other `data` of the same words and the
        default prior, it reuses the compiled code, which suits a simulation study.
        """
        self.require_unedited()
        names = "data", "dim", "prior", "prior_scale", "constraint", "core", "likelihood"
        arguments = {name: getattr(self, name) for name in names}
        if self.counting and not isinstance(changes.get("data", self.data), PairCounts):
            arguments |= vars(self.counting)
        other = SGNS(**arguments | changes)
        same_counts = (other.counting, other.core) == (self.counting, self.core)
        if other.data is self.data and same_counts and "counts" in self._computed:
            other._computed["counts"] = self.counts
        both_default = self.prior is None and other.prior is None
        if both_default and other.description == self.description and other.words == self.words:
            programs = self._computed.once("programs", _Computed)
            other._computed.update(solver=self.solver(), programs=programs)
        return other

    def on(self, corpus: Corpus) -> "SGNS":
        """The same model, with the same words and core, on a part of its corpus.

        It is for checks that compare fits row by row. A fit to be shared comes from
        ``replace(data=corpus)``, which holds no word that the part lacks.
        """
        return self.replace(data=corpus.with_fixed_words())

    def _counted(self, client: Any, progressbar: bool | None) -> PairCounts:
        data = self.data
        if not isinstance(data, PairCounts):
            assert self.counting is not None
            cells = self.counting.count(data, self.core, None, client, progressbar)
            return PairCounts(cells.positive, cells.negative, data.vocabulary, self.counting)
        if self.core == data.shape[1]:
            return data
        columns = slice(None), slice(self.core)
        positive, negative = data.positive[columns], data.negative[columns]
        return PairCounts(positive, negative, data.vocabulary, data.counting)

    def _learnt(self, progressbar: bool | None) -> Description:
        settings = self.dim, self.prior_scale, self.constraint, self.core, self.likelihood
        default, prior = Description(*settings, self.counting, Normal()), self.prior
        if isinstance(prior, PriorFamily):
            prior = prior.learn(PilotFits(default, self.data, self.count, progressbar))
        return default if prior is None else replace(default, prior=prior)

    def bytes_to_fit(self) -> float:
        """A rough estimate of the memory that finding the mode takes."""
        optimiser, vectors = 500 * self.core * self.dim, 12 * len(self.words) * self.dim
        if isinstance(self.data, PairCounts) or self.counting is None:
            return optimiser + vectors
        # Repeats fill about a third of the cells that a word's windows could.
        window = min(self.counting.window, np.diff(self.data.offsets).max())
        reach = np.minimum(2 * window * self.vocabulary.counts, self.core).sum() / 3
        return optimiser + vectors + 16 * reach

    def __getstate__(self) -> dict[str, Any]:
        self.require_unedited()  # a copy declares its pymc_model afresh
        return self.__dict__

    def __repr__(self) -> str:
        source = self.counting or "Counts given directly"
        prior = f"constraint={self.constraint!r}" if self.prior is None else f"prior={self.prior}"
        return (
            f"SGNS: {len(self.words):,} words ({self.core:,} in the core), dim={self.dim}, "
            f"prior_scale={self.prior_scale:g}, {prior}\n  {source}"
        )


def require_model(model: object, edits_allowed: bool = False) -> None:
    """Refuse a corpus, or anything else, where a model is expected."""
    if hasattr(model, "free_RVs"):
        raise InputTypeError(f"Expected a pmemb.SGNS, not a bare pm.Model. {POINTER}")
    if not isinstance(model, SGNS):
        raise InputTypeError(
            f"Expected a model, not a {type(model).__name__}: pass pmemb.SGNS(corpus)."
        )
    if not edits_allowed:
        model.require_unedited()


def data_warnings(data: Corpus | PairCounts, core: int, prior: object) -> list[str]:
    """What is wrong with any fit to this text. Bare counts do not say how much text they are."""
    counts, n_tokens = data.vocabulary.counts, data.vocabulary.counts.sum()
    if isinstance(data, PairCounts) and data.counting is None:
        return []
    if n_tokens < FEWEST_TOKENS:
        return [
            f"The vocabulary's words occur only {n_tokens:,} times in all, so under any settings "
            "the answer would be mostly prior. Embeddings need 100,000 tokens or more."
        ]
    if prior is None and n_tokens < SMALL_CORPUS and np.count_nonzero(counts) >= VARIED_WORDS:
        return [
            f"With {n_tokens:,} tokens, most words are seen too seldom to be placed well. Ask only "
            "about the commonest words, or start from what a large corpus knows, with "
            + wording("prior=pmemb.priors.Pretrained().", "--pretrained.")
        ]
    # A subset keeps its parent's order of words, and so its parent's core.
    own, best = counts[:core], np.sort(counts)[-core:]
    n_absent, n_unavoidable = (own == 0).sum(), (best == 0).sum()
    if n_absent - n_unavoidable > MOST_ABSENT * core or own.sum() < LEAST_COVERAGE * best.sum():
        return [
            f"The contexts are the {core:,} commonest words of the corpus that this subset came "
            f"from, and they suit it badly. Of them, {n_absent:,} never occur in it. They make up "
            f"{own.sum() / n_tokens:.0%} of its tokens, where its own commonest words would make "
            f"up {best.sum() / n_tokens:.0%}. Read these documents afresh with "
            "pmemb.read_corpus(subset.documents()), or raise core."
        ]
    return []


def _as_prior(prior: Any) -> Prior | PriorFamily | None:
    if prior is None or isinstance(prior, Prior | PriorFamily):
        return prior
    if isinstance(prior, type) and issubclass(prior, Prior | PriorFamily):
        raise InputTypeError(f"prior must be an instance: pmemb.priors.{prior.__name__}(...).")
    if not callable(prior):
        raise InputTypeError(
            f"prior must be one of pmemb.priors, or a function that declares rho and alpha in "
            f"PyMC, not {prior!r}. For the Normal prior's standard deviation, use prior_scale."
        )
    return Function(getattr(prior, "__name__", type(prior).__name__), prior)


def _counting_of(data: Any, keywords: dict[str, Any]) -> Counting | None:
    known = [setting.name for setting in fields(Counting)]
    if unknown := sorted(set(keywords) - set(known)):
        raise InputTypeError(f"SGNS has no option {unknown}. Its counting options are {known}.")
    if isinstance(data, PairCounts):
        if keywords:
            raise InputError(
                f"These pairs are already counted: give {list(keywords)} to count_pairs."
            )
        return data.counting
    if not isinstance(data, Corpus):
        raise InputTypeError(
            f"SGNS takes a Corpus or PairCounts, not a {type(data).__name__}: "
            "call pmemb.read_corpus on the text first."
        )
    return Counting(**keywords)


def _core_size(data: Corpus | PairCounts, core: Any, dim: int) -> int:
    n_words = len(data.words)
    if core is None:
        frequent = int((data.vocabulary.counts >= CORE_COUNT).sum())
        core = max(min(frequent, LARGEST_CORE), SMALLEST_CORE, 2 * dim)
    elif core == "all":
        core = n_words
    require_integer('core, unless it is "all",', core)
    core = min(core, data.shape[1] if isinstance(data, PairCounts) else n_words)
    if dim > core:
        raise InputError(
            f"Vectors of {dim} dimensions need as many contexts, but there are only {core:,}, in a "
            f"vocabulary of {n_words:,} words. Lower {wording('dim', '--dim')}, or bring in "
            + wording("more words through core, min_count or more text.", "more text.")
        )
    return int(core)
