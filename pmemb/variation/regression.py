"""Word vectors that depend on the documents' covariates."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb import storage
from pmemb.errors import InputError, InputTypeError
from pmemb.posterior.fit import Fit
from pmemb.posterior.queries import Words
from pmemb.posterior.results import pack, text_array, unique_labels
from pmemb.posterior.wordlists import Resolver
from pmemb.sgns import SGNS
from pmemb.variation.changes import changes
from pmemb.variation.comparison import Hypothesis
from pmemb.variation.contrast import Contrast
from pmemb.variation.curves import Curves, FittedWords
from pmemb.variation.design import Design
from pmemb.variation.scales import choose_scales
from pmemb.variation.text import Text, require_documents
from pmemb.variation.varying import Settings

if TYPE_CHECKING:
    import pymc as pm

# Tests do not use the learnt scales. A term that is shrunk leaks into those correlated with it, so
# one that is held fixed is nearly free. A smooth under test is as loose as a vector's usual prior.
HELD_SCALE, TESTED_SCALE = 4.0, 0.4
N_REFITS = 4  # of the contexts, whose error a curve inherits
MAX_LISTED_VALUES = 250


def fit_regression(
    model: SGNS,
    formula: str,
    *,
    unit: str | None = None,
    moving: str = "targets",
    seed: int = 0,
    draws: int = 1000,
    resamples: int = 64,
    client: Any = None,
    progressbar: bool | None = None,
) -> "Regression":
    r"""Let each word's vector depend on covariates of the documents, such as their year.

    .. math:: \rho_w(x) = \rho_w + \sum_k (x_k - \bar x_{wk})\, \beta_{wk}, \qquad
              \beta_{wk} \sim N(0, s_k^2 I)

    The contexts are fitted once, to the whole corpus, and held fixed. Each term's scale :math:`s`
    is the one that best predicts held-out units. A word is fitted when a query asks for it.

    Parameters
    ----------
    model : SGNS
        Made from a `Corpus`.
    formula : str
        Metadata columns, ``C(x)`` for a number as a category, ``smooth(x)`` of a number or a date,
        and interactions, as in ``"party + smooth(year)"`` or ``"smooth(year, by=party)"``. There
        is no left side. Documents that lack a covariate are dropped.
    unit : str, optional
        As for `fit_bootstrap`. A unit may span years and levels.
    moving : {"targets", "all"}
        Which words of a query vary. With ``"targets"``, only a pair's first word, a query's
        `words`, or WEAT's `x` and `y`; the rest keep their pooled vectors.
    seed : int
    draws : int
        The number of joint draws that each query returns.
    resamples : int
        The reweightings of the units behind the intervals of `Regression.at`.
    client, progressbar
        As for `fit_map`.

    Returns
    -------
    Regression
    """
    corpus = require_documents(model)
    settings = Settings.checked(moving, seed, draws, resamples)
    design, missing = Design.read(corpus, formula)
    complete = ~missing.any(axis=1)
    lacking = f"value for {' or '.join(compress(design.names, missing.any(axis=0)))}"
    text = Text.fit(model, complete, unit, lacking, client, progressbar, N_REFITS, settings.seed)
    # The text's documents may be blocks of the design's.
    design = replace(design, values=design.values[np.cumsum(complete)[text.origins[:, 0]] - 1])
    text = text.noting([], formula=formula)
    scales = choose_scales(text, design, settings.seed)
    return Regression(FittedWords(text, design, scales, settings))


class Regression:
    """Word vectors as functions of covariates. Made by `fit_regression`.

    Attributes
    ----------
    formula : str
    words, covariates : list of str
    scales : dict
        Each term's prior scale: about how far it moves each entry of a typical word's vector.
    diagnostics : dict
        The shared fit's, with ``unit``, ``n_units``, ``dropped_documents`` and ``scales``.
    """

    def __init__(self, fitted: FittedWords) -> None:
        self.formula, self._fitted = fitted.text.shared.diagnostics["formula"], fitted
        self._text, self._design = fitted.text, fitted.design
        self.vocabulary = fitted.text.shared.vocabulary
        self.words, self.covariates = self.vocabulary.words, fitted.design.names
        self.scales = dict(zip(fitted.design.term_names, fitted.scales.tolist()))

    @property
    def diagnostics(self) -> dict[str, Any]:
        own = {"scales": self.scales, "n_units": self._n_units}
        return self._text.shared.diagnostics | {"method": "regression"} | own

    def at(self, /, **values: Any) -> Curves:
        """The queries of `Fit`, at some values of the covariates.

        Parameters
        ----------
        **values
            A value, or a list of them, which gives results a dim of that name. The covariates
            that are left out are averaged over the documents.

        Returns
        -------
        Curves
        """
        settings, coords = self._design.grid(values)
        rows = np.stack([self._design.row_at(setting) for setting in settings])
        fixed = ", ".join(f"{name}={value}" for name, value in values.items() if name not in coords)
        return Curves(self._fitted, rows, self._design.points(settings, coords), fixed)

    def values(self, covariate: str) -> list[Any]:
        """The distinct values that a covariate has in the documents, in order, or 250 of them."""
        index = self._design.index(covariate)
        values = np.unique(self._design.values[:, index])
        chosen = np.linspace(0, len(values) - 1, MAX_LISTED_VALUES).round().astype(int)
        return pd.Index(self._design.covariates[index].decode(values[np.unique(chosen)])).tolist()

    def contrast(self, a: Mapping[str, Any], b: Mapping[str, Any]) -> Contrast:
        """The difference between two sets of values, with the other covariates held fixed.

        Parameters
        ----------
        a, b : dict
            A value for each of the same covariates. The result is `a` minus `b`.

        Returns
        -------
        Contrast
        """
        design = self._design
        if not isinstance(a, Mapping) or not isinstance(b, Mapping):
            raise InputTypeError('contrast takes two dicts, as in {"year": 2000}, {"year": 1950}.')
        first, second = design.encode(dict(a)), design.encode(dict(b))
        if first.keys() != second.keys() or first == second:
            raise InputError(
                f"A contrast needs different values for the same covariates, not {a} and {b}."
            )
        varied = [name for name in first if first[name] != second[name]]
        rows = np.stack([design.row_at(first), design.row_at(second)])
        rows[:, ~design.columns_with(first)] = np.nan
        hypothesis = Hypothesis(
            rows=design.cell_rows,
            included=np.ones(len(design.cell_rows), bool),
            scales=self._test_scales(varied),
            points=rows,
            weights=np.array([1.0, -1.0]),
        )
        points = design.points([first, second], {})
        points = replace(points, coords={"group": text_array(points.labels)})
        return Contrast(self._text, points, self._fitted.settings, hypothesis)

    def drift(
        self, words: Words, *, along: str, since: Any, at: Any = None, missing: str = "raise"
    ) -> xr.DataTree:
        """How far each word is from its own vector at `since`.

        That is one minus their cosine, less ``null_mean``, which noise alone would give. It is
        never under zero.

        Parameters
        ----------
        words : sequence of str
        along : str
            A number or a date in the formula.
        since : number or date
        at : sequence, optional
            The values of `along`. By default those of the documents, or 250 of them.
        missing : {"raise", "drop"}

        Returns
        -------
        xarray.DataTree
            Like a query's, with the dims `along` and ``word``.
        """
        self._require_ordered(along)
        self._design.encode({along: since})  # refuses a list
        start = self.at(**{along: since})
        at = self.values(along) if at is None else at
        curves, resolver = self.at(**{along: at}), Resolver(self.vocabulary, missing)
        (found,) = resolver.lists(words=words)
        measured = curves.distances_from(start, found).rename(item="word")
        measured = measured.assign(curves.tallies(found, "word")).assign_attrs(since=str(since))
        labels = unique_labels(curves.spell(found))
        return pack(
            "drift", measured.assign_coords(word=labels), resolver.dropped, resolver.warnings
        )

    def changes(
        self, words: Words | None = None, *, along: str, missing: str = "raise"
    ) -> pd.DataFrame:
        """Rank words by how surely they change along a covariate, with the others held fixed.

        Parameters
        ----------
        words : sequence of str, optional
            By default every word with 20 occurrences, in 6 units.
        along : str
            A number or a date in the formula.
        missing : {"raise", "drop"}

        Returns
        -------
        pandas.DataFrame
            Indexed by word, surest first. ``effect`` is about one minus the cosine between the
            word's vectors at two of its uses, less what noise would give: sort by that for the
            largest changes. ``p`` tests that there is no change, and ``q`` is the
            Benjamini-Hochberg value among these words. ``when`` is the first value after the one
            step that fits best, and ``when_lower`` and ``when_upper`` bound it at 90%. Where
            q < 0.1, ``nearer_before`` and ``nearer_after`` list the neighbours on each side.
        """
        self._require_ordered(along)
        found = None
        if words is not None:
            found = np.unique(Resolver(self.vocabulary, missing).lists(words=words)[0])
        frame = changes(self._text, self._design, along, self._test_scales([along]), found)
        frame.attrs = self.at().settings() | frame.attrs
        return frame

    def pymc_model(self, words: Words) -> "pm.Model":
        """The model of these words against the fixed contexts. `at` reports its posterior mode.

        Its variables are ``rho``, (word, dim), and for each term ``beta_{term}``, (word, column,
        dim). Its posterior takes all pairs as independent, so it is narrower than the intervals
        of queries, which respect `unit`.
        """
        from pmemb.variation.graph import regression_model  # PyMC is slow to import

        found = np.unique(Resolver(self.vocabulary, "raise", may_drop=False).lists(words=words)[0])
        if absent := [self.words[word] for word in found if not self.vocabulary.counts[word]]:
            raise InputError(f"{absent} occur in none of the documents. Leave them out.")
        return regression_model(self._text, self._design, self._fitted.scales, found)

    def save(self, path: storage.PathLike) -> None:
        """Write one self-contained file for `load`. It holds the corpus's tokens, in order."""
        record = {
            "kind": "regression",
            "design": self._design.to_record(),
            "scales": self._fitted.scales,
        }
        storage.write(path, record | self._text.to_record() | vars(self._fitted.settings))

    @classmethod
    def from_record(cls, record: storage.Record, shared: Fit) -> "Regression":
        """The design is read as data. The formula is only a label, and is not parsed again."""
        text, design = Text.from_record(record, shared), Design.from_record(record["design"])
        fitted = FittedWords(text, design, record["scales"], Settings.from_record(record))
        return cls(fitted)

    def _test_scales(self, tested: list[str]) -> np.ndarray:
        design = self._design
        smooth = np.where(design.columns_with(tested), TESTED_SCALE, HELD_SCALE)
        return np.where(design.columns_with(basis="smooth"), smooth, np.inf)

    def _require_ordered(self, name: str) -> None:
        """Refuse a covariate that is not a number or a date."""
        if self._design.covariates[self._design.index(name)].kind == "category":
            raise InputError(
                f"along must be a number or a date, and {name} is a category. Compare its levels "
                "with contrast(a, b).differences()."
            )

    @property
    def _n_units(self) -> int:
        return int(self._text.units.max() + 1)

    def __repr__(self) -> str:
        scales = ", ".join(f"{name} {scale:.2g}" for name, scale in self.scales.items())
        return (
            f"Regression on {self.formula}, with {self._n_units:,} units "
            f"({self.diagnostics['unit']})\nPrior scales: {scales}\n"
            f"Shared contexts: {self._text.shared!r}"
        )
