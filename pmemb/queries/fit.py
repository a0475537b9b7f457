"""The result of fitting, whatever the method."""

import textwrap
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb import storage
from pmemb.corpus.corpus import Corpus
from pmemb.corpus.formats.vectors import to_gensim, write_word2vec
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, InputTypeError, printable, require_memory, warn
from pmemb.model.counts.cells import Cells
from pmemb.model.counts.counting import Counting
from pmemb.model.counts.support import Support, checksum_of, few_units_warning
from pmemb.model.declaration import Description
from pmemb.model.priors.pretrained import MatchedPretrained
from pmemb.model.priors.prior import CONTEXT_DIMS, WORD_DIMS
from pmemb.model.priors.wordprior import WordPrior
from pmemb.queries import datatree
from pmemb.queries.answering import Asked
from pmemb.queries.directions import Trend, normalize
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.queries.info import FitSettings
from pmemb.queries.lookup import Resolver
from pmemb.queries.neighbors import neighbor_table, shortlist, targets_of
from pmemb.queries.placebo import moves_under_other_priors
from pmemb.queries.posterior import NO_EXACT_SOLVE, Approximation, Posterior, Samples
from pmemb.queries.quantities import Quantity
from pmemb.queries.queries import Queries, Words
from pmemb.queries.results import SAMPLE_DIMS, numbered, text_array

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Queries):
    """A fitted embedding. The ``fit_*`` functions and `load` make one.

    Attributes
    ----------
    words, contexts : list of str
    vectors, context_vectors : ndarray
        The point estimates of ρ and α, a row for each of `words` and of `contexts`. They are
        read-only: take a ``.copy()`` to change them.
    directions : ndarray
        The unit vectors that cosines are taken of. In a fit of text, they have the trend in
        frequency taken out.
    diagnostics : dict
        Always ``method``, ``converged`` and ``warnings``; the rest depends on the method.
    """

    vocabulary: Vocabulary
    vectors: np.ndarray
    context_vectors: np.ndarray
    diagnostics: dict[str, Any]
    description: Description
    word_prior: WordPrior
    anchors: np.ndarray | None
    observed: Cells | None
    approximation: Posterior | None
    hyperparameters: Hyperparameters
    support: Support | None = None  # counts without documents have none
    data: Corpus | Cells | None = field(default=None, kw_only=True)  # never saved or pickled
    adjusted: bool = False  # whether cosines are net of frequency
    log: list[Asked] | None = field(default=None, kw_only=True)

    holds_vectors = True

    def __post_init__(self) -> None:
        # Every later answer rests on these, so a caller must copy them to change them.
        self.vectors.flags.writeable = self.context_vectors.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        """A fit is passed on without the text and its rare words, which may be large or private."""
        return vars(self) | {"data": None, "vocabulary": self.vocabulary.as_saved()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @property
    def prior_scale(self) -> float:
        return self.description.prior_scale

    @property
    def counting(self) -> Counting | None:
        return self.description.counting

    @cached_property
    def trend(self) -> Trend | None:
        return Trend.of(self.vectors, self.vocabulary.counts) if self.adjusted else None

    @cached_property
    def directions(self) -> np.ndarray:
        directions = self.directions_of(np.arange(len(self.words)), self.vectors)
        directions.flags.writeable = False
        return directions

    def directions_of(self, words: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The directions of other `vectors` of these words, such as a group's."""
        trend = self.trend and self.trend.take(words)
        return normalize(trend.removed_from(vectors) if trend else vectors)

    def unadjusted(self) -> "Fit":
        """The same fit, answering with plain cosines of ρ, as gensim does."""
        return replace(self, adjusted=False)

    def neighbors(
        self, word: str | Words, k: int = 10, *, prob: float = 0.9, missing: str = "raise"
    ) -> pd.DataFrame:
        """The `k` words with the highest cosine to `word`, or mean cosine to a list.

        Parameters
        ----------
        word : str or sequence of str
            A list's own words are not among its neighbours.
        k : int
            How many neighbours to give.
        prob : float
            The probability inside the equal-tailed interval.
        missing : {"raise", "drop"}
            What to do about a word that has no vector.

        Returns
        -------
        pandas.DataFrame
            Indexed by word: ``similarity``, ``lower``, ``upper``, ``count``, ``units``,
            ``few_units``, and ``p_top_k``, the share of draws in which the word is among the `k`
            nearest of a shortlist of ``max(100, 5 * k)``. A MAP fit has no bounds or probabilities.
        """
        targets = targets_of(self.vocabulary, self.directions, word, k, missing)
        if self.approximation and self.support and (thin := self.support.is_thin(targets)).any():
            warn(few_units_warning(self.spell(targets[thin])))
        others = shortlist(self.vocabulary.counts, self.directions, targets, k)
        return neighbor_table(self, targets, others, k, prob)

    def exact(self) -> "Fit":
        """This Laplace fit, answering each item of a query by its own linear solve.

        That removes the Monte Carlo error of the stored covariance, and costs some tens of
        Hessian-vector products an item. Draws are then joint within one query only.
        """
        if self.approximation is None:
            raise InputError(NO_EXACT_SOLVE)
        return replace(self, approximation=self.approximation.exact())

    def to_datatree(
        self, words: Words | None = None, *, predictive: bool = False, corpus: Corpus | None = None
    ) -> xr.DataTree:
        """The vectors themselves, for ArviZ.

        Take intervals from the queries, not from these draws: a Laplace or bootstrap draw is only
        meant to be small, and a nonlinear function of a large one is biased.

        Parameters
        ----------
        words : sequence of str, optional
            By default all, if their draws fit in memory.
        predictive : bool
            Add the groups ``observed_data``, ``log_likelihood`` and ``posterior_predictive``,
            which ``az.loo``, ``az.compare`` and the predictive checks need. On text, an
            observation is one of `words` in one document, and what is replicated is the number of
            different words among its neighbours there. With a Binomial likelihood, an observation
            is a cell of the core's counts. A bootstrap fit of text has no ``log_likelihood``.
        corpus : Corpus, optional
            The text that was fitted, which `predictive` needs once the fit has been saved.

        Returns
        -------
        xarray.DataTree
            ``rho``, ``alpha`` and the prior's other variables in ``posterior`` and ``estimate``,
            and any ``sample_stats``.
        """
        rows = np.arange(len(self.words)) if words is None else self._rows(words)
        columns, spelt = rows[rows < len(self.context_vectors)], text_array(self.words)
        dim, posterior = self.vectors.shape[1], self.approximation
        coords = {"word": spelt[rows], "context": spelt[columns], "dim": np.arange(dim)}
        estimate = datatree.vectors_group(self.vectors[rows], self.context_vectors[columns], coords)
        groups = {"estimate": estimate.assign(self.hyperparameters.labelled(columns))}
        if predictive:
            groups |= self._predictive_groups(rows, corpus)
        if posterior is not None:
            require_memory(
                24.0 * np.prod(posterior.shape) * (len(rows) + len(columns)) * dim,
                f"Holding the draws of {len(rows):,} words",
                "Name the words that you need with words=, or fit with fewer draws.",
            )
            rho, alpha = datatree.turned_draws(posterior, self.anchors, rows, columns)
            others = self.hyperparameters.labelled(columns, draws=True)
            groups["posterior"] = datatree.vectors_group(rho, alpha, coords).assign(others)
        if isinstance(posterior, Samples) and (stats := posterior.sample_stats):
            groups["sample_stats"] = xr.Dataset({k: (SAMPLE_DIMS, v) for k, v in stats.items()})
        result = xr.DataTree.from_dict({name: numbered(group) for name, group in groups.items()})
        result.attrs["method"] = self.diagnostics["method"]
        return result

    def pymc_model(self, words: Words, *, corpus: Corpus | None = None) -> "pm.Model":
        """These words' vectors as a PyMC model, with the contexts fixed at their estimates.

        Sample it to check the Normal approximation for a word. Its posterior leaves out the
        contexts' error, which the queries include. A prior that is not Normal, or that ties words
        together, enters as its Normal approximation with all else held at the estimate.

        Parameters
        ----------
        words : sequence of str
        corpus : Corpus, optional
            The text that was fitted, which a saved fit needs unless it is a Laplace fit.

        Returns
        -------
        pymc.Model
            With ``rho`` on (word, dim), in the axes of `vectors`.
        """
        from pmemb.model.declaration import conditional_model

        rows = self._rows(words)
        prior, cells = self.word_prior.take(rows), self._counts(corpus).take(rows)
        alpha = self.context_vectors
        return conditional_model(self.spell(rows), self.contexts, prior, cells, alpha)

    def _rows(self, words: Words) -> np.ndarray:
        (found,) = Resolver(self.vocabulary, "raise", may_drop=False).lists(words=words)
        return pd.unique(found)

    def _predictive_groups(self, rows: np.ndarray, corpus: Corpus | None) -> dict[str, xr.Dataset]:
        posterior, seed = self.approximation, self.fit_settings().seed or 0
        if posterior is None:
            raise InputError("predictive=True needs draws, and this fit has none. Use fit_laplace.")
        if self.observed is not None:
            return datatree.cell_groups(self.observed, posterior, self.words, seed)
        if self.counting is None or self.support is None and corpus is None:
            raise InputError(
                "predictive=True needs text, or a Binomial likelihood. Fit the corpus itself, or "
                'whole-number counts with likelihood="binomial".'
            )
        text, core = self._text(corpus), len(self.context_vectors)
        groups = datatree.text_groups(text, self.counting, core, posterior, rows, seed)
        if self.diagnostics["method"] == "bootstrap":
            warn(
                "A bootstrap's draws serve the predictive checks, but they are no posterior, and "
                "az.loo would misjudge the fit from them. So log_likelihood is left out. To "
                "compare fits, use fit_laplace or compare_models."
            )
            del groups["log_likelihood"]
        return groups

    def _counts(self, corpus: Corpus | None) -> Cells:
        """Every word against the contexts: as kept, or else counted again."""
        if corpus is None:
            of_posterior = self.approximation and self.approximation.counts()
            for kept in (self.data, of_posterior, self.observed):
                if isinstance(kept, Cells) and kept.shape[0] == len(self.words):
                    return kept
        if self.counting is None:
            raise InputError("This fit no longer has the counts that it was made from. Fit again.")
        return self.counting.count(self._text(corpus), len(self.context_vectors))

    def _text(self, corpus: Corpus | None) -> Corpus:
        if corpus is None and isinstance(self.data, Corpus):
            return self.data
        if corpus is None:
            raise InputError("This fit no longer has its text. Pass what was fitted as corpus=.")
        if not isinstance(corpus, Corpus):
            raise InputTypeError("corpus must be a Corpus: call pmemb.read_corpus on the text.")
        if (fitted := self.fitted_part(corpus)) is None:
            raise InputError(
                "This is not the corpus that was fitted. Read the same text with the same options, "
                "and take the same subset."
            )
        return fitted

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
        posterior, vectors = self.approximation, (self.vectors, self.context_vectors)
        estimate = posterior.estimate if posterior else Quantity.at
        adjusted = quantity.adjusted(self.trend)
        values: dict[str, Any] = {"estimate": ("item", estimate(adjusted, *vectors))}
        if draws and posterior:
            values["draws"] = (*SAMPLE_DIMS, "item"), posterior.draws(adjusted)
        if draws and self.adjusted and quantity.is_of_cosines:
            values["unadjusted"] = "item", estimate(quantity, *vectors)
        if draws and self.is_pretrained and quantity.is_of_cosines:
            values["prior_alone"] = self.prior_alone(quantity)
        return xr.Dataset(values)

    @property
    def is_pretrained(self) -> bool:
        return isinstance(self.description.prior, MatchedPretrained)

    def prior_alone(self, quantity: Quantity) -> xr.Variable:
        """The values with each word at its prior's mean."""
        return self._at_prior_means.measure(quantity, False)["estimate"].variable

    def keeping_priors(self, targets: np.ndarray, matches: np.ndarray) -> np.ndarray | None:
        if not self.is_pretrained or self.counting is None:
            return None
        fitted = self.vectors, self.context_vectors, self.word_prior
        counts = self.vocabulary.counts
        return moves_under_other_priors(matches, targets, *fitted, self.counting, counts)

    @cached_property
    def _at_prior_means(self) -> "Fit":
        return replace(self, vectors=self.word_prior.mean.copy(), approximation=None)

    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        tallies = {"count": self.vocabulary.counts[words]}
        if self.support is not None:
            tallies["units"] = self.support.units[words]
            tallies["few_units"] = self.support.is_thin(words)
        return {name: xr.Variable(dim, values) for name, values in tallies.items()}

    def fit_settings(self) -> FitSettings:
        known, counting, spelling = self.diagnostics, self.counting, self.vocabulary.spelling
        seed = self.approximation.seed if isinstance(self.approximation, Approximation) else None
        return FitSettings(
            method=known["method"],
            seed=known.get("seed", seed),
            dim=self.vectors.shape[1],
            window=counting.window if counting else None,
            negatives=counting.negatives if counting else None,
            prior=known.get("prior", f"Normal(0, {self.prior_scale:g})"),
            cosines="adjusted" if self.trend else "plain",
            core=self.description.core,
            words=len(self.words),
            tokens=int(self.vocabulary.counts.sum()) if counting else None,
            language=spelling.language if spelling else None,
            forms="lemmas" if spelling and spelling.lemmatize else None,
            fit_warnings=list(known["warnings"]),
            unit=known.get("unit"),
            n_units=known.get("n_units"),
            scheme=known.get("scheme"),
            replicates=known.get("replicates"),
        )

    def fitted_part(self, corpus: Corpus) -> Corpus | None:
        # Earlier releases fitted a subset with all its parent's words, so both forms are tried.
        if self._was_fitted(corpus):
            return corpus
        renumbered = corpus.with_own_words()
        return renumbered if self._was_fitted(renumbered) else None

    def _was_fitted(self, corpus: Corpus) -> bool:
        """A file of format 1 knows its text by the words' counts alone."""
        return (
            self.counting is not None
            and corpus.words == self.words
            and np.array_equal(corpus.word_counts, self.vocabulary.counts)
            and (self.support is None or self.support.checksum in (None, checksum_of(corpus)))
        )

    def to_record(self) -> storage.Record:
        return {
            "kind": "fit",
            "estimate": {
                "rho": storage.Labelled(self.vectors, WORD_DIMS, {"word": self.words}),
                "alpha": storage.Labelled(
                    self.context_vectors, CONTEXT_DIMS, {"context": self.contexts}
                ),
            },
            "description": self.description.to_record(),
            "diagnostics": self.diagnostics,
            "vocabulary": self.vocabulary.to_record(),
            "word_prior": self.word_prior.to_record(),
            "anchors": self.anchors,
            "adjusted": self.adjusted,
            "support": self.support and self.support.to_record(),
            "observed": self.observed and self.observed.to_record(),
            "approximation": self.approximation and self.approximation.to_record(),
            "approximation_kind": self.approximation and type(self.approximation).__name__,
            "hyperparameters": self.hyperparameters.to_record(),
        }

    def describe(self, heading: str, *facts: str) -> str:
        """One line on its size and whether it converged, and one for each warning."""
        size = f"{len(self.words):,} words ({len(self.contexts):,} in the core)"
        status = "converged" if self.diagnostics["converged"] else "NOT converged"
        lines = [", ".join([f"{heading}: {size}", f"dim={self.vectors.shape[1]}", *facts, status])]
        for text in self.diagnostics["warnings"]:
            lines.append(textwrap.indent(f"Warning: {text}", "  "))
        return printable("\n".join(lines))

    def __repr__(self) -> str:
        draws = "no intervals"
        if self.approximation is not None:
            draws = f"{np.prod(self.approximation.shape):,} draws"
        return self.describe(f"Fit by {self.diagnostics['method']}", draws)
