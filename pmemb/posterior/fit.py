"""The result of fitting, whatever the method."""

import textwrap
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb import storage
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.counts.cells import Cells
from pmemb.counts.counting import Counting
from pmemb.counts.support import Support
from pmemb.errors import InputError
from pmemb.io.vectors import to_gensim
from pmemb.io.word2vec import write_word2vec
from pmemb.model.wordprior import WordPrior
from pmemb.posterior.neighbors import neighbor_table, shortlist
from pmemb.posterior.protocol import Posterior
from pmemb.posterior.quantities import Quantity
from pmemb.posterior.queries import Queries, Words
from pmemb.posterior.results import SAMPLE_DIMS
from pmemb.posterior.tree import to_datatree


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Queries):
    """A fitted embedding. The ``fit_*`` functions and `load` make one.

    Attributes
    ----------
    words, contexts : list of str
    vectors, context_vectors : ndarray
        The point estimates of ρ and α, a row for each of `words` and of `contexts`.
    diagnostics : dict
        Always ``method``, ``converged`` and ``warnings``; the rest depends on the method.
    """

    vocabulary: Vocabulary
    vectors: np.ndarray
    context_vectors: np.ndarray
    diagnostics: dict[str, Any]
    prior_scale: float
    counting: Counting | None
    anchors: np.ndarray | None
    observed: Cells | None
    approximation: Posterior | None
    support: Support | None = None  # counts without documents have none

    @property
    def word_prior(self) -> WordPrior:
        """Each word's prior, for folding it in again."""
        return WordPrior.spherical(self.prior_scale, self.vectors.shape[1])

    def neighbors(self, word: str, k: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """The `k` words with the highest cosine to `word`.

        Parameters
        ----------
        word : str
        k : int
        prob : float
            The probability inside the equal-tailed interval.

        Returns
        -------
        pandas.DataFrame
            Indexed by word: ``similarity``, ``lower``, ``upper``, ``count``, and ``p_top_k``, the
            share of draws in which the word is among the `k` nearest of a shortlist of
            ``max(100, 5 * k)``. A MAP fit has no bounds or probabilities.
        """
        pairs = shortlist(self.vocabulary, self.vectors, word, k)
        return neighbor_table(self, pairs, k, prob)

    def exact(self) -> "Fit":
        """This Laplace fit, answering each item of a query by its own linear solve.

        That removes the Monte Carlo error of the stored covariance, and costs some tens of
        Hessian-vector products an item. Draws are then joint within one query only.
        """
        exact = getattr(self.approximation, "exact", None)
        if exact is None:
            raise InputError("Only a Laplace fit has an exact solve: use pmemb.fit_laplace.")
        return replace(self, approximation=exact())

    def to_datatree(self, words: Words | None = None, *, predictive: bool = False) -> xr.DataTree:
        """The vectors themselves, for ArviZ.

        Take intervals from the queries, not from these draws: a Laplace or bootstrap draw is only
        meant to be small, and a nonlinear function of a large one is biased.

        Parameters
        ----------
        words : sequence of str, optional
            By default all, if their draws fit in memory.
        predictive : bool
            For a model with a Binomial likelihood, add the groups ``observed_data``,
            ``log_likelihood`` and ``posterior_predictive``, which ``az.loo``, ``az.compare``
            and the predictive checks need.

        Returns
        -------
        xarray.DataTree
            ``rho`` and ``alpha`` in ``posterior`` and ``estimate``, and any ``sample_stats``.
        """
        return to_datatree(self, words, predictive)

    def save(self, path: storage.PathLike) -> None:
        """Write one self-contained netCDF file for `load`. A failure leaves an old file whole."""
        storage.write(path, self.to_record())

    def to_gensim(self) -> Any:
        """The point estimates as gensim ``KeyedVectors``. Needs the ``gensim`` extra."""
        return to_gensim(self.words, self.vocabulary.counts, self.vectors)

    def save_word2vec(
        self, path: storage.PathLike, *, binary: bool = False, space: str | None = None
    ) -> None:
        """Write the point estimates in word2vec's format.

        Parameters
        ----------
        path : path
        binary : bool
        space : str, optional
            What to write for white space inside a word, such as ``"_"``. The format cannot hold
            any, so without this such words are refused.
        """
        write_word2vec(path, self.words, self.vectors, binary, space)

    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        values: dict[str, Any] = {
            "estimate": ("item", quantity.at(self.vectors, self.context_vectors))
        }
        if draws and self.approximation is not None:
            values["draws"] = (*SAMPLE_DIMS, "item"), self.approximation.draws(quantity)
        return xr.Dataset(values, attrs={"method": self.diagnostics["method"]})

    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        tallies = {"count": self.vocabulary.counts[words]}
        if self.support is not None:
            tallies["units"] = self.support.units[words]
            tallies["few_units"] = self.support.is_thin(words)
        return {name: xr.Variable(dim, values) for name, values in tallies.items()}

    def to_record(self) -> storage.Record:
        return {
            "kind": "fit",
            "vocabulary": self.vocabulary.to_record(),
            "vectors": self.vectors,
            "context_vectors": self.context_vectors,
            "diagnostics": self.diagnostics,
            "prior_scale": self.prior_scale,
            "counting": self.counting and asdict(self.counting),
            "anchors": self.anchors,
            "support": self.support and self.support.to_record(),
            "observed": self.observed and self.observed.to_record(),
            "posterior": self.approximation and self.approximation.to_record(),
            "posterior_kind": self.approximation and type(self.approximation).__name__,
        }

    def __repr__(self) -> str:
        status = "converged" if self.diagnostics["converged"] else "NOT converged"
        draws = "no intervals"
        if self.approximation is not None:
            draws = f"{np.prod(self.approximation.shape):,} draws"
        lines = [
            f"Fit by {self.diagnostics['method']}: {len(self.words):,} words "
            f"({len(self.contexts):,} in the core), dim={self.vectors.shape[1]}, {draws}, {status}"
        ]
        lines += [
            textwrap.indent(f"Warning: {text}", "  ") for text in self.diagnostics["warnings"]
        ]
        return "\n".join(lines)
