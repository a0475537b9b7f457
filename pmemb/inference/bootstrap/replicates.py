"""The bootstrap's replicates: numbered weightings of the data, and the refit under each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pmemb.corpus.tokens import MOST_IN_MEMORY
from pmemb.corpus.units import Units
from pmemb.inference.engine.resampling import FAY_FACTOR, unit_weights
from pmemb.inference.map import refit, refit_core
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.model.counts.occurrences import IndexedText
from pmemb.model.symmetry import procrustes
from pmemb.optimize.mode import Mode
from pmemb.parallel import parallel_map
from pmemb.sgns import SGNS

# A refit moves about one posterior standard deviation, so this is a few percent of its way.
REFIT_TOLERANCE = 0.03
DAMPING = 0.6  # of a Newton step, as a start: the rough Hessian makes a whole one overshoot
SMALL_REFIT = 1e10  # words × core × dim
SIDE_BY_SIDE = 4


class Refit(NamedTuple):
    """A replicate's mode, turned to face the estimate."""

    rho: np.ndarray
    alpha: np.ndarray
    converged: bool
    parameters: np.ndarray  # `Mode.parameters`; empty under the default prior


@dataclass(frozen=True, eq=False)
class Replicates:
    """Replicate r depends on the seed and on r alone, so any worker or later run can make it.

    `units` is None for counts without documents.
    """

    model: SGNS
    units: Units | None
    mode: Mode
    seed: int

    @cached_property
    def text(self) -> IndexedText:
        assert self.units is not None and self.model.counting is not None
        return IndexedText(self.units.corpus, self.model.counting.window)

    @cached_property
    def context_map(self) -> np.ndarray:
        """The orthogonal Q for which α ≈ ρQ. It turns a word's step into its context's."""
        return procrustes(*self.mode.core).astype(np.float32)

    def map[R](self, method: Callable[..., R], jobs: Iterable[tuple], client: Any) -> Iterator[R]:
        """Call a `method` of these replicates with each job's arguments.

        Threads take a few small refits side by side. They share a large one, which saves memory,
        and one under another prior, which may be too slow to leave running after Ctrl-C.
        """
        call, model = partial(_call, method, self), self.model
        if client is not None:
            return parallel_map(call, jobs, client)
        is_small = len(model.words) * model.core * model.dim <= SMALL_REFIT
        is_short = self.units is None or self.units.corpus.n_tokens <= MOST_IN_MEMORY
        at_once = SIDE_BY_SIDE if is_small and is_short and model.prior is None else 1
        return chain.from_iterable(parallel_map(call, few) for few in batched(jobs, at_once))

    def weights(self, number: int) -> np.ndarray:
        """Each unit's weight in this replicate."""
        return self._weights(self._rng(number))

    def refit(self, number: int, step: np.ndarray | None = None) -> Refit:
        """Recount under this replicate's weights, and fit every word.

        The search starts from the estimate, moved by the replicate's Newton `step` of ρ.
        """
        start = self.mode
        if step is not None:
            step = DAMPING * step
            alpha = start.alpha + step[: self.model.core] @ self.context_map
            start = replace(start, rho=start.rho + step, alpha=alpha)
        mode = refit(self.model, self._counts(self._rng(number)), start, self._tolerance)
        rotation = procrustes(mode.alpha, self.mode.alpha)
        rho, alpha = ((part @ rotation).astype(np.float32) for part in (mode.rho, mode.alpha))
        parameters = np.empty(0) if mode.parameters is None else mode.parameters
        return Refit(rho, alpha, bool(mode.diagnostics["converged"]), parameters)

    def contexts(self, number: int) -> np.ndarray:
        """The α of `refit`, which needs only the core."""
        cells = self._counts(self._rng(number)).take(slice(self.model.core))
        alpha = refit_core(self.model, cells, self.mode, self._tolerance).alpha
        return (alpha @ procrustes(alpha, self.mode.alpha)).astype(np.float32)

    @property
    def _tolerance(self) -> float:
        return max(REFIT_TOLERANCE, self.mode.diagnostics["tolerance"])  # never the tighter

    def _rng(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1, number])

    def _weights(self, rng: np.random.Generator) -> np.ndarray:
        """Half-sampling weights, scaled to keep the corpus's length, which alone moves cosines."""
        assert self.units is not None
        sizes = np.bincount(self.units.codes, np.diff(self.units.corpus.offsets))
        weights = unit_weights(len(sizes), rng)
        return weights * (sizes.sum() / (weights @ sizes))

    def _counts(self, rng: np.random.Generator) -> Cells:
        if self.units is None:
            return _reweighted(self.model.counts, rng)
        assert self.model.counting is not None
        weights = self._weights(rng)[self.units.codes]
        counting = replace(self.model.counting, seed=int(rng.integers(2**31)))
        return counting.count(self.units.corpus, self.model.core, weights, index=self.text)


def _call[R](method: Callable[..., R], replicates: Replicates, job: tuple) -> R:
    return method(replicates, *job)


def _reweighted(cells: Cells, rng: np.random.Generator) -> Cells:
    """Give each observation a Gamma weight of mean one, so that a cell's sum is one Gamma draw."""

    def redraw(counts: sparse.csr_array) -> sparse.csr_array:
        data = rng.gamma(counts.data / FAY_FACTOR**2, FAY_FACTOR**2).astype(counts.dtype)
        return sparse.csr_array((data, counts.indices, counts.indptr), counts.shape)

    positive, negative = redraw(cells.positive), cells.negative
    if not isinstance(negative, RankOne):
        return Cells(positive, redraw(negative))
    # Expected negatives follow each word's positives.
    growth = (positive.sum(axis=1) + 1e-9) / (cells.positive.sum(axis=1) + 1e-9)
    return Cells(positive, RankOne(negative.rows * growth, negative.columns))
