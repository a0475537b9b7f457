"""The trial fits from which a prior learns its own settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import choose_units
from pmemb.model.counts.cells import Cells, RankOne, replace_data
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.declaration import Description
from pmemb.model.kernels import kernel_for
from pmemb.model.priors.prior import Prior
from pmemb.optimize.mode import Mode, Solver
from pmemb.optimize.spectral import spectral_estimate
from pmemb.parallel import track

HELD_OUT = 0.2
NOTABLE = 2  # a difference of log-likelihoods: about that of a 5% test
TOLERANCE = 0.1  # a log-likelihood is second order in the mode's error, and flat at the best scale


@dataclass
class PilotFits:
    """The `Pilot` of a model. `description` has the default prior, and `count` gives the counts."""

    description: Description
    data: Corpus | PairCounts
    count: Callable[[], Cells]
    progressbar: bool | None

    def __post_init__(self) -> None:
        self.vocabulary, self.prior_scale = self.data.vocabulary, self.description.prior_scale
        self.core, self.dim = self.description.core, self.description.dim

    def default_mode(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, solver = self.count(), Solver(self.description, self.vocabulary.words)
        cells, tolerance = counts.take(slice(self.core)), solver.default_tolerance(counts)
        start = spectral_estimate(cells, self.dim)
        mode = solver.fit_core(cells, start, tolerance, progressbar=self.progressbar)
        rows = np.union1d(np.arange(self.core), words)
        rho = solver.fold_in(mode, counts.take(rows)).rho
        return mode.theta, rho[rows.searchsorted(words)].astype(float)

    def best_scale(self, prior_at: Callable[[float], Prior], multiples: Sequence[float]) -> tuple:
        """Try these `multiples` of the default scale, which are evenly spaced in their logarithms.

        The search ends when a parabola through the last three held-out log-likelihoods peaks
        nearer to one of their scales than to the next.
        """
        training, held_out = self._split()
        start: np.ndarray | Mode = spectral_estimate(training, self.dim)
        scales, values = [self.prior_scale * multiple for multiple in multiples], list[float]()
        for scale in track(scales, "Choosing the prior's scale", len(scales), self.progressbar):
            solver = Solver(replace(self.description, prior=prior_at(scale)), self.vocabulary.words)
            start = solver.fit_core(training, start, TOLERANCE)
            values.append(kernel_for(held_out).gradient(start.rho, start.alpha, True)[0].sum())
            if values[-1] == max(values):
                best = start.theta
            if np.ptp(values) < NOTABLE:  # the prior is too weak to matter yet, so a dip is no peak
                continue
            if len(values) > 2 and (bend := values[-3] - 2 * values[-2] + values[-1]) < 0:
                peak = (values[-3] - values[-1]) / (2 * bend) - 1  # in steps past this scale
                if peak < 0.5:
                    return scale * (scales[1] / scales[0]) ** max(peak, -2), best
            if values[-1] < max(values):
                break
        return scales[int(np.argmax(values))], best

    def _split(self) -> list[Cells]:
        """The core's counts in most of the documents, and in the rest."""
        rng, core, counting = np.random.default_rng(0), slice(self.core), self.description.counting
        if isinstance(self.data, PairCounts):
            cells = self.count().take(core)
            return list(map(Cells, _dealt(cells.positive, rng), _dealt(cells.negative, rng)))
        assert counting is not None
        units = choose_units(self.data, None)
        n_units = units.codes.max() + 1
        held = (rng.permutation(n_units) < max(HELD_OUT * n_units, 1))[units.codes]
        weights = np.array([~held, held], float)
        return [counting.count(units.corpus, self.core, each).take(core) for each in weights]


def _dealt(counts: sparse.csr_array | RankOne, rng: np.random.Generator) -> list:
    """Deal out each cell's observations; a fraction of one goes whole to either side."""
    if isinstance(counts, RankOne):
        return [RankOne(share * counts.rows, counts.columns) for share in (1 - HELD_OUT, HELD_OUT)]
    fraction, whole = np.modf(counts.data)
    held = rng.binomial(whole.astype(int), HELD_OUT)
    held = held + fraction * (rng.random(len(fraction)) < HELD_OUT)
    return [replace_data(counts, part.astype(counts.dtype)) for part in (counts.data - held, held)]
