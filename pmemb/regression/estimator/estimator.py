"""The estimator: all that was settled when groups or a regression were fitted."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from pmemb.errors import require_choice, require_integer
from pmemb.inference.bootstrap import Replicates
from pmemb.model.counts.windows import TokenStream
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.fit import Fit
from pmemb.queries.info import FitSettings
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import Documents, Points, Unit
from pmemb.regression.design.unitchoice import clusters_by_level
from pmemb.regression.estimator.background import find_background
from pmemb.regression.estimator.linearization import BATCH, Linearization
from pmemb.regression.estimator.wordregression import (
    WordGradients,
    WordVectors,
)
from pmemb.storage import Record

N_REFITS = 4  # of the contexts
# A term that is shrunk leaks into those correlated with it, so one that is held fixed is nearly
# free. A smooth under test is as loose as a vector's usual prior.
HELD_SCALE, TESTED_SCALE = 4.0, 0.4


@dataclass(frozen=True)
class Settings:
    """The arguments of `fit_groups` and `fit_regression` that queries need."""

    background: str
    moving: str
    seed: int
    n_draws: int
    n_resamples: int

    @classmethod
    def checked(
        cls, background: str, moving: str, seed: int, draws: int, resamples: int
    ) -> "Settings":
        require_choice("background", background, ["own", "pooled"])
        require_choice("moving", moving, ["targets", "all"])
        return cls(
            background,
            moving,
            require_integer("seed", seed, least=0),
            require_integer("draws", draws, least=2),
            require_integer("resamples", resamples, least=5),
        )


class ContextRefits:
    """Refits of the contexts, which measure the error that a level inherits from them.

    They are made when first needed: they double the cost of a fit, and no contrast uses them.
    """

    def __init__(self, source: Replicates | np.ndarray, progressbar: bool | None = None) -> None:
        self._source, self._progressbar = source, progressbar

    def __call__(self, client: Any = None) -> np.ndarray:
        """(refits, contexts, dim). A file of an earlier format may hold none."""
        if isinstance(self._source, Replicates):
            refits = self._source.map(Replicates.contexts, zip(range(N_REFITS)), client)
            self._source = np.array(list(track(refits, "Refitting", N_REFITS, self._progressbar)))
        return self._source


@dataclass(frozen=True, eq=False)
class Estimator(Linearization):
    """A `Linearization`, with the prior scales and the units that its answers take.

    Attributes
    ----------
    scales : ndarray
        Each term's prior scale in a curve. Only a smooth's is used.
    units : dict
        For each covariate whose tests do not take `unit`, the one that they take.
    n_dropped : int
        The documents that lack a covariate.
    """

    settings: Settings
    scales: np.ndarray
    context_refits: ContextRefits
    units: dict[str, Unit]
    n_dropped: int

    @property
    def diagnostics(self) -> dict[str, Any]:
        own = {"unit": self.unit.name, "unit_reason": self.unit.reason}
        if self.design.formula is None:
            n_units = clusters_by_level(self.design.patterns, self.unit.codes)
            of_design: dict = {"units_by_group": n_units.tolist()}
        else:
            of_design = {"formula": self.design.formula}
        return self.shared.diagnostics | own | {"dropped_documents": self.n_dropped} | of_design

    def fit_settings(self) -> FitSettings:
        return replace(
            self.shared.fit_settings(),
            formula=self.design.formula,
            unit=self.unit.name,
            n_units=self.unit.count,
            unit_reason=self.unit.reason or None,
            background=self.settings.background,
            moving=self.settings.moving,
            seed=self.settings.seed,
        )

    def describe_shared(self) -> str:
        return self.shared.describe("The fit to all the documents")

    def points(self, settings: list[dict[str, float]], coords: dict[str, Any]) -> Points:
        return self.design.points(self.documents, self.unit, settings, coords)

    def testing(self, covariates: list[str]) -> Self:
        """With the unit that has the largest design effect for these covariates."""
        units = [self.units.get(name, self.unit) for name in covariates]
        return replace(self, unit=max(units, key=lambda unit: unit.effect))

    def unadjusted(self) -> Self:
        return replace(self, shared=self.shared.unadjusted())

    def curve_scales(self) -> np.ndarray:
        """Each column's prior scale in a level or a curve. Factors and lines are free."""
        return np.where(self.design.smooth_columns, self.scales[self.design.column_terms], np.inf)

    def word_scales(self, word: WordGradients) -> np.ndarray:
        """`curve_scales`, widened for a word that changes more than they allow.

        The gradient in the smooths' β has the expectation Fβ, and the products of different
        clusters' parts sum to |Fβ|² without noise. The method of moments sets that equal to its
        prior mean.
        """
        scales, smooth = self.curve_scales(), np.flatnonzero(self.design.smooth_columns)
        if not len(smooth):
            return scales
        null = self.regression_without(self.design.smooth_columns, scales)(word)
        columns = null.unexplained(self.matrix[:, smooth])
        curvature = word.curvature
        parts = null.parts(columns) @ curvature.whitener
        observed = np.square(parts.sum(axis=0)).sum() - np.square(parts).sum()
        n_fitted = np.vdot(curvature.efficient_information @ curvature.whitener, curvature.whitener)
        noise = curvature.mean_information * n_fitted
        moments = columns.T * null.pattern_shares @ columns
        expected = noise * np.square(moments * scales[smooth]).sum()
        return scales * np.sqrt(max(observed / (expected + 1e-300), 1))

    def test_scales(self, tested: list[str]) -> np.ndarray:
        """The same in a test of these covariates."""
        loose = np.where(self.design.columns_with(tested), TESTED_SCALE, HELD_SCALE)
        return np.maximum(self.curve_scales(), loose)

    def vectors(self, word: WordGradients, scales: np.ndarray, points: Points) -> WordVectors:
        return WordVectors(self.regression(word, scales), self.design.matrix, points)

    def pooled_errors(self, words: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """(replicates, words, dim): each word's `pooled_error`."""
        errors = np.zeros((len(signs), len(words), self.shared.vectors.shape[1]))

        def add(part: slice) -> None:
            for column, word in enumerate(self.gradients(words[part]), part.start):
                errors[:, column] = word.pooled_error(signs)

        list(parallel_map(add, slices(len(words), BATCH)))
        return errors

    def inherited_errors(self, words: np.ndarray) -> np.ndarray:
        """(refits, words, dim): each pooled vector's response to each of `context_refits`."""
        shifts = self.context_refits() - self.shared.context_vectors
        batches = (words[part] for part in slices(len(words), BATCH))
        responses = parallel_map(lambda batch: self.blocks(batch).response(shifts), batches)
        return np.vstack(list(responses)).swapaxes(0, 1)

    def to_record(self) -> Record:
        shared, stream, design = self.shared, self.documents.stream, self.design
        return vars(self.settings) | {
            "shared": shared.to_record(),
            # One id for all the words that were left out, whose own ids hint at their spelling.
            "tokens": np.minimum(np.asarray(stream.tokens), len(shared.words)),
            "offsets": stream.offsets,
            "unit": asdict(self.unit),
            "tested_units": {str(design.index(n)): asdict(u) for n, u in self.units.items()},
            "copies": self.documents.copies,
            "n_dropped": self.n_dropped,
            "origins": self.documents.origins,
            "design": design.to_record(),
            "scales": self.scales,
            "context_refits": self.context_refits(),
            "background_directions": self.background,
        }

    @classmethod
    def from_record(cls, record: Record, shared: Fit) -> Self:
        stream = TokenStream(record["tokens"], record["offsets"], shared.words)
        documents = Documents(stream, record["copies"], record["origins"])
        design, unit = Design.from_record(record["design"]), Unit(**record["unit"])
        settings = Settings(*(record[name] for name in Settings.__annotations__))
        background = record["background_directions"]
        if background is None:  # formats 1 to 5
            pooled = Linearization.pooled(shared, documents, unit, design)
            background = find_background(pooled, settings.background)
        units = {design.names[int(n)]: Unit(**each) for n, each in record["tested_units"].items()}
        refits = ContextRefits(record["context_refits"])
        linear = shared, documents, unit, design, background
        return cls(*linear, settings, record["scales"], refits, units, record["n_dropped"])
