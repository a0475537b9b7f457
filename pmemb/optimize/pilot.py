"""The trial fits from which a prior learns its own settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import choose_units
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.declaration import Description
from pmemb.model.kernels import kernel_for
from pmemb.model.priors.prior import Prior
from pmemb.optimize.mode import Mode, Solver
from pmemb.optimize.spectral import spectral_estimate
from pmemb.parallel import track

HELD_OUT = 0.2
NOTABLE = 2  # a difference of log-likelihoods: about that of a 5% test
TOLERANCE = 0.1  # a score is second order in the error of the mode, and flat at the best scale


class PilotFits:
    """The `Pilot` of a model. `description` has the default prior, and `count` gives the counts."""

    def __init__(
        self,
        description: Description,
        data: Corpus | PairCounts,
        count: Callable[[], PairCounts],
        progressbar: bool | None,
    ) -> None:
        self.description, self.data, self.vocabulary = description, data, data.vocabulary
        self.core, self.dim = description.core, description.dim
        self.prior_scale = description.prior_scale
        self.count, self.progressbar = count, progressbar
        self.best_start: np.ndarray | None = None

    @property
    def counts(self) -> Cells:
        return self.count()

    def default_mode(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under the default prior: the core's θ, and ρ of `words`."""
        counts, solver = self.count(), Solver(self.description, self.vocabulary.words)
        cells, tolerance = counts.take(slice(self.core)), solver.default_tolerance(counts)
        start = np.stack(spectral_estimate(cells, self.dim))
        mode = solver.fit_core(cells, start, tolerance, progressbar=self.progressbar)
        rows = np.union1d(np.arange(self.core), words)
        rho = solver.fold_in(mode, counts.take(rows)).rho if len(rows) > self.core else mode.rho
        return mode.core, rho[rows.searchsorted(words)].astype(float)

    def best_scale(self, prior_at: Callable[[float], Prior], scales: Sequence[float]) -> float:
        """The scale whose prior best predicts the core's held-out counts.

        The `scales`, evenly spaced in their logarithms, are tried until a parabola through the
        last three scores peaks nearer to one of them than to the next scale.
        """
        training, held_out = self._split()
        start: np.ndarray | Mode = np.stack(spectral_estimate(training, self.dim))
        scores: list[float] = []
        for scale in track(scales, "Choosing the prior's scale", len(scales), self.progressbar):
            solver = Solver(replace(self.description, prior=prior_at(scale)), self.vocabulary.words)
            start = solver.fit_core(training, start, TOLERANCE)
            scores.append(kernel_for(held_out).gradient(start.rho, start.alpha, True)[0].sum())
            if scores[-1] == max(scores):
                self.best_start = start.core
            if np.ptp(scores) < NOTABLE:  # the prior is too weak to matter yet, so a dip is no peak
                continue
            if len(scores) > 2 and (bend := scores[-3] - 2 * scores[-2] + scores[-1]) < 0:
                peak = (scores[-3] - scores[-1]) / (2 * bend) - 1  # in steps past this scale
                if peak < 0.5:
                    return float(scale * (scales[1] / scales[0]) ** max(peak, -2))
            if scores[-1] < max(scores):
                break
        return scales[int(np.argmax(scores))]

    def _split(self) -> tuple[Cells, Cells]:
        """The core's counts in most of the documents, and in the rest."""
        rng, core = np.random.default_rng(0), slice(self.core)
        if isinstance(self.data, PairCounts):
            return _split_observations(self.count().take(core), rng)
        assert self.description.counting is not None
        units = choose_units(self.data, None)
        n_units = units.codes.max() + 1
        held = (rng.permutation(n_units) < max(HELD_OUT * n_units, 1))[units.codes]
        training, held_out = (
            self.description.counting.count(units.corpus, self.core, chosen.astype(float))
            for chosen in (~held, held)
        )
        return training.take(core), held_out.take(core)


def _split_observations(cells: Cells, rng: np.random.Generator) -> tuple[Cells, Cells]:
    """Deal out each cell's observations; a fraction of one goes whole to either side."""

    def split(counts: sparse.csr_array | RankOne) -> list:
        if isinstance(counts, RankOne):
            shares = 1 - HELD_OUT, HELD_OUT
            return [RankOne(share * counts.rows, counts.columns) for share in shares]
        fraction, whole = np.modf(counts.data)
        held = rng.binomial(whole.astype(int), HELD_OUT) + fraction * (
            rng.random(len(fraction)) < HELD_OUT
        )
        return [
            sparse.csr_array(
                (part.astype(counts.dtype), counts.indices, counts.indptr), counts.shape
            )
            for part in (counts.data - held, held)
        ]

    training, held_out = map(Cells, split(cells.positive), split(cells.negative))
    return training, held_out
