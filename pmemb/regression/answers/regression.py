"""Word vectors that depend on the documents' covariates."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from pmemb import storage
from pmemb.corpus.corpus import Corpus
from pmemb.errors import InputError, InputTypeError, argument, printable, wording
from pmemb.queries.answering import Asked, with_log
from pmemb.queries.info import Kind, ResultInfo
from pmemb.queries.lookup import Resolver
from pmemb.queries.queries import Words
from pmemb.queries.results import result_tree, text_array, unique_labels
from pmemb.regression.answers.changes import Changes, NoChangeToTest
from pmemb.regression.answers.contrast import Contrast
from pmemb.regression.answers.levels import Levels, dim_of, drift
from pmemb.regression.answers.passages import Split, one_word, passages
from pmemb.regression.design.matrix import Design
from pmemb.regression.estimator.comparison import least_p
from pmemb.regression.estimator.estimator import Estimator, Settings
from pmemb.regression.estimator.fitting import fit_estimator, require_documents
from pmemb.sgns import SGNS

if TYPE_CHECKING:
    import pymc as pm

MAX_LISTED_VALUES = 250


def fit_regression(
    model: SGNS,
    formula: str,
    *,
    unit: str | Literal[False] | None = None,
    background: str = "own",
    moving: str = "targets",
    seed: int = 0,
    draws: int = 1000,
    resamples: int = 64,
    client: Any = None,
    progressbar: bool | None = None,
) -> "Regression":
    r"""Let each word's vector depend on covariates of the documents, such as their year.

    .. math:: \rho_w(x) = \rho_w + \sum_k (x_k - \bar x_{wk})\, \beta_{wk}

    The contexts are fitted once, to the whole corpus. A word's coefficients are one Newton step
    from its pooled vector, taken when a query asks for it. A smooth's are shrunk, by the prior
    scale that best predicts held-out units.

    Parameters
    ----------
    model : SGNS
        Made from a `Corpus`.
    formula : str
        Metadata columns, ``C(x)`` for a number as a category, ``smooth(x)`` of a number or a date,
        and interactions, as in ``"party + smooth(year)"`` or ``"smooth(year, by=party)"``. There
        is no left side. Documents that lack a covariate are dropped.
    unit : str or False, optional
        What is independent: a metadata column, such as the author, or periods of its dates, such as
        ``"month"``, ``"4 years"`` or ``"8 periods"``. By default it is chosen for each covariate,
        from the columns and the dates. False takes the documents. A unit may span years and levels.
    background : {"own", "pooled"}
        Whether to leave out of a word's move what all words share ("own"), or to keep it
        ("pooled"). Keeping it suits a corpus that was collected around the word.
    moving : {"targets", "all"}
        Whether only a query's target words vary, or all of its words. The targets are a pair's
        first word, a query's `words`, or WEAT's `x` and `y`. The rest keep their pooled vectors.
    seed : int
    draws : int
        The number of joint draws that each query returns.
    resamples : int
        The reweightings of the units behind the intervals of levels and curves.
    client, progressbar
        As for `fit_map`.

    Returns
    -------
    Regression
    """
    corpus = require_documents(model)
    settings = Settings.checked(background, moving, seed, draws, resamples)
    design, missing = Design.read(corpus, formula)
    complete = ~missing.any(axis=1)
    lacking = f"value for {' or '.join(compress(design.names, missing.any(axis=0)))}"
    estimator = fit_estimator(model, design, complete, lacking, unit, settings, client, progressbar)
    return Regression(estimator)


class Regression:
    """Word vectors as functions of covariates. Made by `fit_regression`.

    Attributes
    ----------
    formula : str
    words, covariates : list of str
    scales : dict
        Each term's prior scale. A smooth's is learnt, and is about how far it moves each entry of
        a typical word's vector. The others have the model's `prior_scale`.
    diagnostics : dict
        The shared fit's, with ``unit``, ``unit_reason``, ``n_units``,
        ``dropped_documents`` and ``scales``.
    """

    log: list[Asked] | None = None  # see `with_log`

    def __init__(self, estimator: Estimator) -> None:
        self._estimator, self._design = estimator, estimator.design
        self.formula, self.vocabulary = estimator.design.formula, estimator.shared.vocabulary
        self.words, self.covariates = self.vocabulary.words, estimator.design.names
        self.scales = dict(zip(estimator.design.term_names, estimator.scales.tolist()))
        self._changes: dict[str, Changes] = {}

    @property
    def diagnostics(self) -> dict[str, Any]:
        own = {"scales": self.scales, "n_units": self._estimator.unit.count}
        return self._estimator.diagnostics | {"method": "regression"} | own

    def at(self, /, **values: Any) -> Levels:
        """The queries of `Fit`, at some values of the covariates.

        Parameters
        ----------
        **values
            A value, or a list of them, which gives results a dim of that name. A name that
            results use themselves, such as ``estimate``, gains ``_value``. The covariates that are
            left out are averaged over each word's uses.

        Returns
        -------
        Levels
        """
        settings, coords = self._design.grid(values)
        fixed = ", ".join(f"{name}={value}" for name, value in values.items() if name not in coords)
        points = self._estimator.points(settings, {dim_of(n): v for n, v in coords.items()})
        return with_log(Levels(self._estimator, points, "regression", fixed), self.log)

    def values(self, covariate: str) -> list[Any]:
        """The distinct values that a covariate has in the documents, in order, or 250 of them."""
        values = np.unique(self._design.values_of(covariate))
        chosen = np.linspace(0, len(values) - 1, MAX_LISTED_VALUES).round().astype(int)
        return pd.Index(
            self._design.covariate(covariate).decode(values[np.unique(chosen)])
        ).tolist()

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
        estimator = self._estimator.testing(varied)
        points = estimator.points([first, second], {})
        points = replace(points, coords={"group": text_array(points.labels)})
        return with_log(Contrast(estimator, points, np.array([1.0, -1.0]), varied), self.log)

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
        self.require_ordered(along)
        start = self._design.encode({along: since})  # refuses a list
        at = self.values(along) if at is None else at
        curves, resolver = self.at(**{along: at}), Resolver(self.vocabulary, missing)
        (found,) = resolver.lists(words=words)
        settings = [start, *self._design.grid({along: at})[0]]
        measured = drift(curves, self._estimator.points(settings, {}), found).rename(item="word")
        measured = measured.assign(curves.tallies(found, "word"))
        measured = measured.assign_coords(word=unique_labels(curves.spell(found)))
        info = ResultInfo(Kind.ESTIMATES, curves.fit_settings(), "drift", **resolver.findings())
        result = result_tree(measured, replace(info, details={"since": str(since)}))
        curves.add_uses(result, np.unique(found))
        return result

    def changes(
        self, words: Words | None = None, *, along: str, missing: str = "raise", client: Any = None
    ) -> pd.DataFrame:
        """Rank words by how much they change along a covariate, with the others held fixed.

        Parameters
        ----------
        words : sequence of str, optional
            By default every word with 20 occurrences, in 6 units.
        along : str
            A number or a date in the formula.
        missing : {"raise", "drop"}
        client : dask.distributed.Client, optional
            Test the words on this cluster.

        Returns
        -------
        pandas.DataFrame
            Indexed by word. Words with q < 0.1 come first, by ``shrunk_effect``, then the rest by
            ``p``. ``effect`` is one minus the cosine between the word's vectors a standard
            deviation to either side of its mean, net of noise, between ``effect_lower`` and
            ``effect_upper`` at 90%. ``shrunk_effect`` is the true effect's posterior mean, given
            the other words' effects, between ``shrunk_lower`` and ``shrunk_upper``. ``p`` tests
            that there is no change, and ``q`` is the Benjamini-Hochberg value among these words.
            ``when`` is the word's first use by which half of the change has happened, and ``span``
            is how long all of it took: zero for a step. Each has 90% bounds, such as
            ``when_lower`` and ``when_upper``. ``count_before`` and ``count_after`` are the uses
            before ``when`` and from then on. Where q < 0.1, ``nearer_before`` and ``nearer_after``
            list neighbours that each side uses, and that are nearer there.
        """
        changes, found = self._along(along), None
        if words is not None:
            found = np.unique(Resolver(self.vocabulary, missing).lists(words=words)[0])
        return changes.table(found, client)

    def passages(
        self, word: str, *, along: str, k: int = 3, width: int = 12, corpus: Corpus | None = None
    ) -> pd.DataFrame:
        """The `k` uses of a word that best show it before its change, and the `k` after.

        They are picked for how much they differ, so any word has some. `changes` has the test.

        Parameters
        ----------
        word : str
        along : str
            A number or a date in the formula.
        k : int
            The passages for each side.
        width : int
            The tokens on each side of the word.
        corpus : Corpus, optional
            The one that was fitted, to quote from. Without it, a result that was loaded from a
            file quotes the tokens that it holds, with ``[…]`` for a word that was too rare to save.

        Returns
        -------
        pandas.DataFrame
            Indexed by document: the ``side``, which is ``"before"`` or ``"after"``, the document's
            value of `along`, ``phrase_share`` and the ``text``. The share is of that side's uses
            with the same two words before or after, so a large one marks a set phrase. The text is
            as written if the corpus was read with ``keep_text=True``. ``attrs["when"]`` is the date
            that parts the sides, and ``attrs["p"]`` tests that there is a change.
        """
        changes, everywhere = self._along(along), self.at()
        found = one_word(everywhere, word)
        (gradients,) = changes.estimator.gradients(found)
        try:
            _, p, timing = changes.of(gradients)
        except NoChangeToTest as why:
            raise InputError(
                f"{word!r} has no change to show: {why}. Read its concordance."
            ) from why
        before, after = gradients.curvature.steps(timing.sides)
        is_after = changes.values >= timing.when[0]
        split = Split(["before", "after"], np.stack([~is_after, is_after]), before - after, [along])
        when = self._design.covariate(along).spell(timing.when[0])
        p = max(p, float(least_p(everywhere.points.units_behind(found)[0])))
        return passages(everywhere, found, split, k, width, corpus, along=along, when=when, p=p)

    def pymc_model(self, words: Words) -> "pm.Model":
        """The model of these words against the fixed contexts and background.

        `at` is one Newton step toward its mode. Its variables are ``rho``, (word, dim), and for
        each term ``beta_{term}``, (word, column, dim), with ``background`` for the moves that are
        left out, if any are. Its posterior takes all pairs as
        independent, so it is narrower than the intervals of queries, which respect `unit`.
        """
        from pmemb.regression.estimator.pymc_regression import regression_model

        found = np.unique(Resolver(self.vocabulary, "raise", may_drop=False).lists(words=words)[0])
        if absent := [self.words[word] for word in found if not self.vocabulary.counts[word]]:
            raise InputError(f"{absent} occur in none of the documents. Leave them out.")
        return regression_model(self._estimator, found)

    def unadjusted(self) -> "Regression":
        """The same regression, answering with plain cosines. See `Fit.unadjusted`."""
        return with_log(Regression(self._estimator.unadjusted()), self.log)

    def save(self, path: storage.PathLike) -> None:
        """Write one self-contained file for `load`. It holds the corpus's tokens, in order."""
        storage.write(path, {"kind": "regression"} | self._estimator.to_record())

    def require_ordered(self, name: str) -> None:
        """Refuse a covariate that is not a number or a date."""
        if self._design.covariate(name).kind == "category":
            other_way = wording("contrast(a, b).differences()", "pmemb differences")
            raise InputError(
                f"{argument('along')} must be a number or a date, and {name} is a category. "
                f"Compare its levels with {other_way}."
            )

    def _along(self, name: str) -> Changes:
        self.require_ordered(name)
        if name not in self._changes:
            self._changes[name] = Changes(self._estimator.testing([name]), name)
        return self._changes[name]

    def __repr__(self) -> str:
        scales = ", ".join(f"{name} {scale:.2g}" for name, scale in self.scales.items())
        return printable(
            f"Regression on {self.formula}, with {self._estimator.unit.describe()}\n"
            f"How far each term may move a vector (its prior scale): {scales}\n"
            f"{self._estimator.describe_shared()}"
        )
