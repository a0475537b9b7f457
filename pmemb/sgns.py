"""The model's description: data, size and prior."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.counts.cells import Cells
from pmemb.counts.counting import Counting
from pmemb.counts.pairs import PairCounts
from pmemb.counts.spectral import information, spectral_estimate
from pmemb.errors import (
    InputError,
    InputTypeError,
    require_between,
    require_choice,
    require_integer,
    require_memory,
    warn,
)
from pmemb.likelihood.kernels import LIKELIHOODS, choose_likelihood
from pmemb.model.symmetry import choose_anchors

if TYPE_CHECKING:
    import pymc as pm

    from pmemb.corpus.corpus import Corpus

SMALLEST_CORE, LARGEST_CORE, CORE_COUNT = 2048, 10_240, 100
FEWEST_TOKENS = 10_000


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
    dim : int
        The length of a vector.
    prior_scale : float
        The prior standard deviation of each entry.
    constraint : {"triangular", "none"}
        Whether anchor words fix the rotation, which the data leave free.
    core : int or "all", optional
        By default the words seen 100 times or more, but at least 2,048 and at most 10,240.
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
        The core, with ``rho`` on (word, dim) and ``alpha`` on (context, dim).
    """

    data: "Corpus | PairCounts"
    dim: int
    prior_scale: float
    constraint: str
    core: int
    likelihood: str
    counting: Counting | None

    def __init__(
        self,
        data: "Corpus | PairCounts",
        dim: int = 100,
        *,
        prior_scale: float = 0.4,
        constraint: str = "triangular",
        core: int | str | None = None,
        likelihood: str = "auto",
        **counting: Any,
    ) -> None:
        settings = _counting_of(data, counting)
        dim = require_integer("dim", dim)
        require_between("prior_scale", prior_scale, 0)
        require_choice("constraint", constraint, ["triangular", "none"])
        require_choice("likelihood", likelihood, LIKELIHOODS)
        for caution in data_cautions(data):
            warn(caution)
        core = _core_size(data, core, dim)
        if isinstance(data, PairCounts) and core < data.shape[1]:
            data = _commonest_first(data)
        values = data, int(dim), float(prior_scale), constraint, core, likelihood, settings
        vars(self).update(zip([field.name for field in fields(self)], values))
        require_memory(
            self.bytes_to_fit(),
            f"Fitting {len(self.words):,} words with core={core:,} and dim={dim:,}",
            "Lower core or dim, or raise min_count.",
        )
        if likelihood == "binomial":
            choose_likelihood(self.counts, likelihood)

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

    @cached_property
    def anchors(self) -> np.ndarray:
        return choose_anchors(self._estimate[0], information(self.core_cells))

    @cached_property
    def pymc_model(self) -> "pm.Model":
        return self._build(self.core_cells, self.constraint)

    @cached_property
    def _estimate(self) -> np.ndarray:
        return np.stack(spectral_estimate(self.core_cells, self.dim))

    def on(self, corpus: "Corpus") -> "SGNS":
        """The same model, with the same core, on a part of its corpus."""
        assert self.counting is not None
        names = "prior_scale", "constraint", "core", "likelihood"
        settings = {name: getattr(self, name) for name in names}
        return SGNS(corpus, self.dim, **settings, **vars(self.counting))

    def _build(self, cells: Cells, constraint: str, likelihood: str | None = None) -> "pm.Model":
        """The one definition of the model. Every method takes its log-density from here."""
        import pymc as pm

        from pmemb.model.blocks import sgns_likelihood, triangular_embedding

        scale, dims = self.prior_scale, ("word", "dim")
        coords = {"word": self.contexts, "context": self.contexts, "dim": range(self.dim)}
        with pm.Model(coords=coords) as model:
            if constraint == "triangular":
                rho = triangular_embedding("rho", scale=scale, anchors=self.anchors, dims=dims)
            else:
                rho = pm.Normal("rho", 0, scale, dims=dims)
            alpha = pm.Normal("alpha", 0, scale, dims=("context", "dim"))
            sgns_likelihood("pairs", rho, alpha, cells, likelihood=likelihood or self.likelihood)
        return model

    def count(self, client: Any = None, progressbar: bool | None = None) -> PairCounts:
        """Count on first use, where the caller says how."""
        if "_counts" not in vars(self):
            data, columns = self.data, (slice(None), slice(self.core))
            if not isinstance(data, PairCounts):
                assert self.counting is not None
                data = self.counting.count(data, self.core, None, client, progressbar)
            elif self.core < data.shape[1]:
                positive, negative = data.positive[columns], data.negative[columns]
                data = PairCounts(positive, negative, data.vocabulary, data.counting)
            vars(self)["_counts"] = data
        return vars(self)["_counts"]

    def bytes_to_fit(self) -> float:
        optimiser, vectors = 500 * self.core * self.dim, 12 * len(self.words) * self.dim
        if isinstance(self.data, PairCounts) or self.counting is None:
            return optimiser + vectors
        # Repeats fill about a third of the cells that a word's windows could.
        window = min(self.counting.window, np.diff(self.data.offsets).max())
        reach = np.minimum(2 * window * self.vocabulary.counts, self.core).sum() / 3
        return optimiser + vectors + 16 * reach

    def __getstate__(self) -> dict[str, Any]:
        """Leave the graph behind when travelling to a worker; it is rebuilt on demand."""
        return {name: value for name, value in vars(self).items() if name != "pymc_model"}

    def __repr__(self) -> str:
        source = self.counting or "Counts given directly"
        return (
            f"SGNS: {len(self.words):,} words ({self.core:,} in the core), dim={self.dim}, "
            f"prior_scale={self.prior_scale:g}, constraint={self.constraint!r}\n  {source}"
        )


def require_model(model: object) -> None:
    """Refuse a corpus, or anything else, where a model is expected."""
    if not isinstance(model, SGNS):
        raise InputTypeError(
            f"Expected a model, not a {type(model).__name__}: pass pmemb.SGNS(corpus)."
        )


def data_cautions(data: "Corpus | PairCounts") -> list[str]:
    """What is wrong with any fit to this text. Bare counts do not say how much text they are."""
    n_tokens = data.vocabulary.counts.sum()
    if n_tokens >= FEWEST_TOKENS or (isinstance(data, PairCounts) and data.counting is None):
        return []
    return [
        f"With only {n_tokens:,} tokens in the vocabulary, the answer would be mostly prior, "
        "whatever dim and min_count are. Embeddings need 100,000 tokens or more."
    ]


def _counting_of(data: Any, keywords: dict[str, Any]) -> Counting | None:
    known = [field.name for field in fields(Counting)]
    if unknown := sorted(set(keywords) - set(known)):
        raise InputTypeError(f"SGNS has no option {unknown}. Its counting options are {known}.")
    if isinstance(data, PairCounts):
        if keywords:
            raise InputError(
                f"These pairs are already counted: give {list(keywords)} to count_pairs."
            )
        return data.counting
    if not hasattr(data, "tokens"):
        raise InputTypeError(
            f"SGNS takes a Corpus or PairCounts, not a {type(data).__name__}: "
            "call pmemb.read_corpus on the text first."
        )
    return Counting(**keywords)


def _core_size(data: "Corpus | PairCounts", core: Any, dim: int) -> int:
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
            f"dim={dim} is more than the {core:,} words in the core (the vocabulary has "
            f"{n_words:,}). Lower dim, or bring in more words through core, min_count or more text."
        )
    return int(core)


def _commonest_first(counts: PairCounts) -> PairCounts:
    """The core is the leading words, and a user's own counts may come in any order."""
    order = np.argsort(-counts.vocabulary.counts, kind="stable")
    if counts.counting is not None or (order == np.arange(len(order))).all():
        return counts
    positive, negative = (part[order, :][:, order] for part in (counts.positive, counts.negative))
    return PairCounts.from_arrays(positive, negative, [counts.words[i] for i in order])
