"""What the default prior adds to the Laplace posterior: an exact solve, and a quicker path.

Every word follows the contexts, so an item's gradient can be pulled back to α once, where
`Gaussian` pushes every probe forward to the words.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pmemb.errors import require_memory, warn
from pmemb.inference.engine.blocks import Functionals, WordBlocks
from pmemb.inference.engine.hessian import MOST_NEGATIVE, Hessian
from pmemb.inference.engine.whitening import MAX_COMPLETE
from pmemb.inference.laplace.gaussian import CONTEXT, PROBES, SECOND_ORDER, WORD, Gaussian
from pmemb.model.counts.cells import Cells
from pmemb.model.symmetry import principal_axes
from pmemb.parallel import parallel_map
from pmemb.progress import track
from pmemb.queries.noise import keyed_noise
from pmemb.queries.quantities import Quantity
from pmemb.storage import Record

PART_SIZE = 24e6  # numbers held for one part of a query
SHARED_WORDS = 4  # items for each word, above which it is quicker to draw word by word


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalPriorGaussian(Gaussian):
    """With `solves`, it ignores the probes and solves for each item of a query."""

    solves: bool = False

    def exact(self) -> Self:
        return replace(self, solves=True)

    def unbounded_draws(self, quantity: Quantity) -> np.ndarray:
        n_slots, dim = quantity.words.shape[1], self.alpha.shape[1]
        per_item = 8 * n_slots * (len(self.alpha) + dim * dim) + 4 * self.n_draws
        parts = quantity.parts(min(PART_SIZE / per_item, max(len(quantity) / 2, 8)))
        show = None if len(parts) > 8 or self.solves else False
        shared = quantity.words.size > SHARED_WORDS * len(np.unique(quantity.words))
        if self.solves:
            return self._solved_draws(parts, show)
        if shared and quantity.contexts is None and self._collapsed is None:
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
        own, functionals = self._linearise(quantity)
        inherited = self.probe_noise @ functionals.at(self.probes).astype(np.float32)
        if self.stretch_curvature:
            overlaps = functionals.overlaps(self.alpha).astype(np.float32)
            inherited -= self.stretches.reshape(self.n_draws, -1) @ overlaps.T
        return own + inherited

    def _solved_draws(self, parts: list[Quantity], show: bool | None) -> np.ndarray:
        n_items = sum(map(len, parts))
        require_memory(
            16.0 * n_items * (self.alpha.size + n_items)
            + 8.0 * self.alpha.size * self.alpha.shape[1],
            f"Solving for {n_items:,} values at once",
            "Ask for fewer at a time, or query the fit without .exact().",
        )
        owns, functionals = zip(*map(self._linearise, parts))
        flat = np.nan_to_num(np.vstack([part.dense() for part in functionals], dtype=float))
        covariance, least = np.empty((n_items, n_items)), np.empty(n_items)
        # The error in a variance is of the order of this squared.
        tolerance = 1e-5 if self.alpha.size <= MAX_COMPLETE else 3e-2
        for item in track(range(n_items), "Solving", n_items, show):
            target = np.stack([np.zeros(self.alpha.shape), flat[item].reshape(self.alpha.shape)])
            solution, least[item] = self._hessian.solve(target, tolerance)
            covariance[item] = flat @ solution[1].ravel()
        if least.min() < MOST_NEGATIVE:
            warn(
                "The Hessian curves downwards in some direction, so the fit is not at a mode and "
                "these intervals are unreliable. Fit again with a lower tolerance."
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
        the uncertainty does not. For a score this adds tr(B_w⁻¹B_v⁻¹). A function of words alone
        takes it in the collapsed dimensions only. There it always leans one way, so each draw
        multiplies it by a standard normal, which keeps its size and leaves the estimate central.
        """
        errors = self.own_errors(WORD, words, blocks)
        if quantity.contexts is None:
            errors = errors @ self._collapsed
        else:
            contexts, columns = np.unique(quantity.contexts, return_inverse=True)
            cells, rho = self._context_cells.take(contexts), self.rho[: len(self.alpha)]
            theirs = WordBlocks(cells, self.alpha[contexts], rho, self._precision)
            errors = np.concatenate([errors, self.own_errors(CONTEXT, contexts, theirs)])
            rows = np.column_stack([rows, len(words) + columns])
        even = np.empty((self.n_draws, len(quantity)))
        for number, (item, centre, slots) in enumerate(zip(quantity.parts(1), vectors, rows)):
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
        return self.cells.take(slice(len(self.alpha))).transposed()

    @property
    def _precision(self) -> float:
        return float(self.prior.precisions[0, 0])

    @cached_property
    def _hessian(self) -> Hessian:
        return Hessian(self.cells.take(slice(len(self.alpha))), self.theta, self._precision)
