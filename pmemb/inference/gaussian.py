"""The Laplace posterior as arrays alone, so that it answers without the prior's code.

With z ~ N(0, I), the contexts' error is δα = z @ probes. A word's error is its response to that,
-B⁻¹C δα, plus an error of its own with covariance B⁻¹.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pmemb.errors import require_memory, warn
from pmemb.inference.engine.blocks import Functionals, WordBlocks
from pmemb.inference.engine.hessian import MOST_NEGATIVE, Hessian, is_small
from pmemb.inference.engine.linear import LinearPosterior
from pmemb.model.counts.cells import Cells
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries, principal_axes
from pmemb.parallel import parallel_map, track
from pmemb.queries.posterior import Posterior, keyed_noise
from pmemb.queries.quantities import Quantity
from pmemb.storage import Record

WORD, CONTEXT, PROBES, STRETCHES, SECOND_ORDER = range(5)  # keys of the noise
PART_SIZE = 24e6  # numbers held for one part of a query
SHARED_WORDS = 4  # items for each word, above which it is quicker to draw word by word
# Of an exact solve, for a small core and a large one. A variance's error is about its square.
FINE_TOLERANCE, SOLVE_TOLERANCE = 1e-5, 3e-2


class Root(NamedTuple):
    """Probes, whose outer products sum to a covariance, and how the search for them went.

    Attributes
    ----------
    negative_curvatures : int
        The directions found in which the Hessian curves downwards. A sampler seeks only one.
    damping : float
        What was added to the Hessian, as a share of its diagonal blocks.
    mixed : bool
        False if a sampler may not have explored the flattest directions.
    """

    probes: np.ndarray
    negative_curvatures: int
    damping: float = 0.0
    mixed: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Gaussian(LinearPosterior):
    """The counts, the mode, and a square root of Cov(α).

    Attributes
    ----------
    prior : WordPrior
        The prior's part of each word's block B.
    probes : ndarray
        (probes, contexts, dim), whose outer products sum to that covariance.
    complete : bool
        Whether they do so exactly, rather than as draws.
    stretch_curvature : float
        The Hessian's along the stretches, if the probes leave them out; otherwise zero.
    word_probes : ndarray, optional
        The core words' part of each probe, under a prior that may couple them. It takes the place
        of their response.
    coupled : ndarray, optional
        The words whose `word_probes` hold their own error too.
    """

    cells: Cells
    prior: WordPrior
    probes: np.ndarray
    complete: bool
    stretch_curvature: float = 0.0
    word_probes: np.ndarray | None = None
    coupled: np.ndarray | None = None

    def exact(self) -> Posterior:
        return self if self.complete else super().exact()

    def counts(self) -> Cells:
        return self.cells

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        blocks = self.blocks(words)
        own = self.own_errors(WORD, words, blocks)
        if self.coupled is not None:
            own[np.isin(words, self.coupled)] = 0
        return own + self.inherited_errors(words, blocks)

    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        errors = self.probe_noise @ self.probes[:, contexts].swapaxes(0, 1)
        return errors - self.stretched(self.alpha[contexts])

    def own_errors(self, side: int, words: np.ndarray, blocks: WordBlocks) -> np.ndarray:
        """(words, draws, dim), with the covariance B⁻¹."""
        noise = np.stack([self.noise(side, word) for word in words])
        return noise @ blocks.whiteners.astype(np.float32)

    def inherited_errors(self, words: np.ndarray, blocks: WordBlocks) -> np.ndarray:
        """(words, draws, dim): the words' response to the contexts' error."""
        if self.word_probes is None:
            return self.probe_noise @ blocks.response(self.probes).astype(np.float32)
        moves = self.word_probes.take(words, axis=1, mode="clip").swapaxes(0, 1)
        if (rare := words >= len(self.alpha)).any():
            moves[rare] = self.blocks(words[rare]).response(self.probes)
        return self.probe_noise @ moves

    def stretched(self, vectors: np.ndarray) -> np.ndarray:
        """(vectors, draws, dim): each vector times the S of δα = -αS, which the probes left out."""
        if not self.stretch_curvature:
            return np.zeros((len(vectors), 1, 1), np.float32)
        return (vectors @ self.stretches).swapaxes(0, 1)

    def blocks(self, words: np.ndarray) -> WordBlocks:
        precision = self.prior.take(words).blocks()
        return WordBlocks(self.cells.take(words), self.rho[words], self.alpha, precision)

    def noise(self, side: int, word: int) -> np.ndarray:
        return keyed_noise((self.n_draws, self.alpha.shape[1]), self.seed, side, word)

    @cached_property
    def probe_noise(self) -> np.ndarray:
        """z: (draws, probes)."""
        return keyed_noise((self.n_draws, len(self.probes)), self.seed, PROBES)

    @cached_property
    def stretches(self) -> np.ndarray:
        """S: (draws, dim, dim)."""
        noise = keyed_noise((self.n_draws, *self.alpha.shape[1:] * 2), self.seed, STRETCHES)
        return Symmetries(self.theta).stretches(noise, self.stretch_curvature)

    @cached_property
    def theta(self) -> np.ndarray:
        return np.stack([self.rho[: len(self.alpha)], self.alpha], dtype=float)

    def to_record(self) -> Record:
        parts = {"cells": self.cells.to_record(), "prior": self.prior.to_record()}
        return super().to_record() | parts

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> Self:
        parts = {"cells": Cells.from_record(record["cells"]), "prior": WordPrior(**record["prior"])}
        return super().from_record(record | parts, rho, alpha)


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalPriorGaussian(Gaussian):
    """What the default prior adds: an exact solve, and a quicker path.

    Every word follows the contexts, so an item's gradient can be pulled back to α once, where
    `Gaussian` pushes every probe forward to the words. With `solves`, it ignores the probes and
    solves for each item of a query.
    """

    solves: bool = False

    def exact(self) -> Self:
        return replace(self, solves=True)

    def unbounded_draws(self, quantity: Quantity) -> np.ndarray:
        (core, dim), n_slots = self.alpha.shape, quantity.words.shape[1]
        per_item = 8 * n_slots * (core + dim * dim) + 4 * self.n_draws
        parts = quantity.batches(min(PART_SIZE / per_item, max(len(quantity) / 2, 8)))
        show = None if len(parts) > 8 or self.solves else False
        if self.solves:
            return self._solved_draws(parts, show)
        shares_words = quantity.words.size > SHARED_WORDS * len(np.unique(quantity.words))
        if shares_words and quantity.contexts is None and self._collapsed is None:
            return super().unbounded_draws(quantity)
        done = track(parallel_map(self._probed_draws, parts), "Drawing", len(parts), show)
        return np.hstack(list(done))

    def inherited_errors(self, words: np.ndarray, blocks: WordBlocks) -> np.ndarray:
        errors = super().inherited_errors(words, blocks)
        if self.stretch_curvature:
            # For δα = -αS, the response -B⁻¹C δα at the mode is (I - 2λB⁻¹) Sρ.
            stretched = self.stretched(blocks.rho)
            errors += stretched - self.stretch_curvature * blocks.solve(stretched)
        return errors

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> Self:
        """Load the kernels and draw the shared noise now, so that the first query is quick too."""
        posterior = super().from_record(record, rho, alpha)
        posterior.stretched(posterior.blocks(np.zeros(1, int)).rho)
        return posterior

    def _probed_draws(self, quantity: Quantity) -> np.ndarray:
        """The words' own errors, plus the items' linear functions of δα = z @ probes - αS."""
        own, functionals = self._linearise(quantity)
        inherited = self.probe_noise @ functionals.at(self.probes).astype(np.float32)
        if self.stretch_curvature:
            overlaps = functionals.overlaps(self.alpha).astype(np.float32)
            inherited -= self.stretches.reshape(self.n_draws, -1) @ overlaps.T
        return own + inherited

    def _solved_draws(self, parts: list[Quantity], show: bool | None) -> np.ndarray:
        """With the items' linear functions of α as the rows of J, they inherit J H⁻¹ Jᵀ."""
        n_items, size = sum(map(len, parts)), self.alpha.size
        require_memory(
            16.0 * n_items * (size + n_items) + 8.0 * size * self.alpha.shape[1],
            f"Solving for {n_items:,} values at once",
            "Ask for fewer at a time, or query the fit without .exact().",
        )
        owns, functionals = zip(*map(self._linearise, parts))
        jacobian = np.nan_to_num(np.vstack([part.dense() for part in functionals], dtype=float))
        covariance, least = np.empty((n_items, n_items)), np.empty(n_items)
        tolerance = FINE_TOLERANCE if is_small(self.alpha) else SOLVE_TOLERANCE
        for item in track(range(n_items), "Solving", n_items, show):
            target = np.zeros_like(self.theta)
            target[1].flat = jacobian[item]
            solution, least[item] = self._hessian.solve(target, tolerance)
            covariance[item] = jacobian @ solution[1].ravel()
        if least.min() < MOST_NEGATIVE:
            warn(
                "These intervals are unreliable, because the search for the best fit stopped "
                "short of a peak. Fit again with a lower tolerance."
            )
        variances, axes = np.linalg.eigh((covariance + covariance.T) / 2)
        noise = keyed_noise((self.n_draws, n_items), self.seed, PROBES)
        return np.hstack(owns) + noise @ (axes * np.sqrt(variances.clip(0))).T

    def _linearise(self, quantity: Quantity) -> tuple[np.ndarray, Functionals]:
        """Draws that hold the words' own errors, and each item as a linear function of α."""
        vectors = quantity.gather(self.rho, self.alpha)
        gradients = quantity.gradient(vectors)
        words, rows = np.unique(quantity.words, return_inverse=True)
        blocks = self.blocks(words)
        draws = np.tile(quantity.unbounded(vectors), (self.n_draws, 1))
        for row, word in enumerate(words):
            items, slots = np.nonzero(rows == row)
            loadings = (blocks.whiteners[row] @ gradients[items, slots].T).astype(np.float32)
            np.add.at(draws.T, items, (self.noise(WORD, word) @ loadings).T)
        functionals = blocks.pull_back(rows, gradients[:, : rows.shape[1]])
        if quantity.contexts is not None:
            functionals = functionals.plus_rows(quantity.contexts, gradients[:, -1])
        if quantity.contexts is not None or self._collapsed is not None:
            draws += self._second_order(quantity, vectors, rows, words, blocks)
        return draws, functionals

    def _second_order(
        self,
        quantity: Quantity,
        vectors: np.ndarray,
        rows: np.ndarray,
        words: np.ndarray,
        blocks: WordBlocks,
    ) -> np.ndarray:
        """The even part of the quantity in the vectors' own errors.

        Where the prior shrinks a dimension to zero the linear variance vanishes with it, though
        the uncertainty does not. For a logit this adds tr(B_w⁻¹B_v⁻¹). A function of words alone
        takes it in the collapsed dimensions only. There it always leans one way, so each draw
        multiplies it by a standard normal, which keeps its size and leaves the estimate central.
        """
        errors = self.own_errors(WORD, words, blocks)
        if quantity.contexts is None:
            errors = errors @ self._collapsed
        else:
            contexts, columns = np.unique(quantity.contexts, return_inverse=True)
            cells, rho = self._context_cells.take(contexts), self.rho[: len(self.alpha)]
            theirs = WordBlocks(cells, self.alpha[contexts], rho, self._hessian.precision)
            errors = np.concatenate([errors, self.own_errors(CONTEXT, contexts, theirs)])
            rows = np.column_stack([rows, len(words) + columns])
        even = np.empty((self.n_draws, len(quantity)))
        for number, (item, centre, slots) in enumerate(zip(quantity.batches(1), vectors, rows)):
            error = errors[slots].swapaxes(0, 1)[:, None]
            even[:, [number]] = item.unbounded(centre + error) + item.unbounded(centre - error)
        even = even / 2 - quantity.unbounded(vectors)
        if quantity.contexts is None:
            even *= keyed_noise((self.n_draws, 1), self.seed, SECOND_ORDER)
        return even

    @cached_property
    def _collapsed(self) -> np.ndarray | None:
        """The projection onto the dimensions in which the mode is zero, if there are any."""
        moments, axes = principal_axes(self.theta)
        dead = axes[:, moments <= 1e-10 * moments[0]]
        return dead @ dead.T if dead.size else None

    @cached_property
    def _context_cells(self) -> Cells:
        return self._hessian.cells.transposed()

    @cached_property
    def _hessian(self) -> Hessian:
        precision = float(self.prior.precisions[0, 0])
        return Hessian(self.cells.take(slice(len(self.alpha))), self.theta, precision)
