"""Joint draws from the Laplace approximation, for any words, core or not.

A word's error is its own, of covariance B⁻¹, plus its response to the error in the contexts.
Quantities are linearised on an unbounded scale: pushing whole Gaussian draws through them would
drag a rare word's cosines toward zero.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.errors import require_memory, warn
from pmemb.inference.laplace.hessian import CoreHessian
from pmemb.inference.laplace.linear import linear_draws, require_room, vectors_with_errors
from pmemb.likelihood.curvature import Curvature, Functionals
from pmemb.model.declaration import declare_prior
from pmemb.model.description import Description
from pmemb.model.priors.normal import Normal
from pmemb.model.symmetry import Symmetries, principal_axes
from pmemb.optimize.objective import Objective
from pmemb.parallel import parallel_map
from pmemb.posterior.protocol import keyed_noise
from pmemb.posterior.quantities import Quantity
from pmemb.progress import track
from pmemb.storage import Record

WORD, CONTEXT, PROBES, STRETCHES = range(4)  # keys of the noise
PART_SIZE = 24e6  # numbers held for one part of a query
SHARED_WORDS = 4  # items for each word, above which it is quicker to draw word by word
MOST_NEGATIVE = -0.05  # a loose tolerance explains a curvature down to this share of the blocks


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The Laplace posterior under the default prior: counts, mode and a square root of Cov(α).

    Attributes
    ----------
    probes : ndarray
        (probes, contexts, dim), whose outer products sum to that covariance.
    complete : bool
        Whether they do so exactly. If not, they are draws, and leave out the stretches.
    solves : bool
        Ignore the probes, and solve for each item of a query.
    """

    cells: Cells
    rho: np.ndarray
    alpha: np.ndarray
    precision: float
    probes: np.ndarray
    complete: bool
    n_draws: int
    seed: int
    solves: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.n_draws

    def exact(self) -> "Gaussian":
        return replace(self, solves=True)

    def draws(self, quantity: Quantity) -> np.ndarray:
        require_room(self.n_draws, quantity)
        n_slots, dim = quantity.words.shape[1], self.alpha.shape[1]
        per_item = 8 * n_slots * (len(self.alpha) + dim * dim) + 4 * self.n_draws
        parts = quantity.parts(min(PART_SIZE / per_item, max(len(quantity) / 2, 8)))
        show = None if len(parts) > 8 or self.solves else False
        shared = quantity.words.size > SHARED_WORDS * len(np.unique(quantity.words))
        if self.solves:
            unbounded = self._solved_draws(parts, show)
        elif shared and quantity.contexts is None and self._collapsed is None:
            errors = self.word_errors, self.context_errors
            unbounded = linear_draws(quantity, (self.rho, self.alpha), errors, self.n_draws)
        else:
            done = track(parallel_map(self._probed_draws, parts), "Drawing", len(parts), show)
            unbounded = np.hstack(list(done))
        return quantity.scale.back(unbounded)[None]

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        errors = self.word_errors, self.context_errors
        return vectors_with_errors((self.rho, self.alpha), errors, words, contexts)

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        """(words, draws, dim)."""
        curvature = self._curvature(words)
        errors = self._own_errors(WORD, words, curvature)
        errors += self._probe_noise @ curvature.response(self.probes)
        if not self.complete:
            # For δα = -αS, the response -B⁻¹C δα at the mode is (I - 2λB⁻¹) Sρ.
            stretched = (curvature.rho @ self._stretches).swapaxes(0, 1)
            errors += stretched - 2 * self.precision * curvature.solve(stretched)
        return errors

    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        """(contexts, draws, dim)."""
        errors = self._probe_noise @ self.probes[:, contexts].swapaxes(0, 1)
        if not self.complete:
            errors = errors - (self.alpha[contexts] @ self._stretches).swapaxes(0, 1)
        return errors

    def __getstate__(self) -> dict[str, Any]:
        """What has been cached stays behind, since compiled code cannot be pickled."""
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def to_record(self) -> Record:
        names = "precision", "probes", "complete", "n_draws", "seed", "solves"
        return {name: getattr(self, name) for name in names} | {"cells": self.cells.to_record()}

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> "Gaussian":
        cells = Cells.from_record(record.pop("cells"))
        return cls(cells, rho, alpha, **record).ready()

    def ready(self) -> "Gaussian":
        """Load the kernels and draw the shared noise now, so that the first query is quick too."""
        self._curvature(np.zeros(1, int))
        if not self.complete:
            _ = self._stretches
        return self

    def _probed_draws(self, quantity: Quantity) -> np.ndarray:
        own, functionals = self._linearise(quantity)
        inherited = self._probe_noise @ functionals.at(self.probes).astype(np.float32)
        if not self.complete:
            overlaps = functionals.overlaps(self.alpha).astype(np.float32)
            inherited -= self._stretches.reshape(self.n_draws, -1) @ overlaps.T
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
        covariance, negative = np.empty((n_items, n_items)), list[float]()
        for item in track(range(n_items), "Solving", n_items, show):
            target = np.stack([np.zeros(self.alpha.shape), flat[item].reshape(self.alpha.shape)])
            covariance[item] = flat @ self._hessian.solve(target, negative.append)[1].ravel()
        if min(negative, default=0) < MOST_NEGATIVE:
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
        curvature = self._curvature(words)
        draws = np.tile(quantity.unbounded(vectors), (self.n_draws, 1))
        for row, word in enumerate(words):
            items, slots = np.nonzero(rows == row)
            loadings = (curvature.whiteners[row] @ gradients[items, slots].T).astype(np.float32)
            np.add.at(draws.T, items, (self._noise(WORD, word) @ loadings).T)
        functionals = curvature.pull_back(rows, gradients[:, : rows.shape[1]])
        if quantity.contexts is not None:
            functionals = functionals.plus_rows(quantity.contexts, gradients[:, -1])
        if quantity.contexts is not None or self._collapsed is not None:
            draws += self._second_order(quantity, vectors, rows, words, curvature)
        return draws, functionals

    def _second_order(
        self,
        quantity: Quantity,
        vectors: np.ndarray,
        rows: np.ndarray,
        words: np.ndarray,
        curvature: Curvature,
    ) -> np.ndarray:
        """The even part of the quantity in the vectors' own errors.

        Where the prior shrinks a dimension to zero the linear variance vanishes with it, though
        the uncertainty does not. For a score this adds tr(B_w⁻¹B_v⁻¹). A function of words alone
        takes it in the collapsed dimensions only.
        """
        errors = self._own_errors(WORD, words, curvature)
        if quantity.contexts is None:
            errors = errors @ self._collapsed
        else:
            contexts, columns = np.unique(quantity.contexts, return_inverse=True)
            cells, rho = self._context_cells.take(contexts), self.rho[: len(self.alpha)]
            theirs = Curvature(cells, self.alpha[contexts], rho, self.precision)
            errors = np.concatenate([errors, self._own_errors(CONTEXT, contexts, theirs)])
            rows = np.column_stack([rows, len(words) + columns])
        even = np.empty((self.n_draws, len(quantity)))
        for item, (centre, slots) in enumerate(zip(vectors, rows)):
            error = errors[slots].swapaxes(0, 1)
            even[:, item] = quantity.unbounded(centre + error) + quantity.unbounded(centre - error)
        return even / 2 - quantity.unbounded(vectors)

    def _curvature(self, words: np.ndarray) -> Curvature:
        return Curvature(self.cells.take(words), self.rho[words], self.alpha, self.precision)

    def _own_errors(self, side: int, words: np.ndarray, curvature: Curvature) -> np.ndarray:
        """(words, draws, dim)."""
        return np.stack([self._noise(side, word) for word in words]) @ curvature.whiteners

    def _noise(self, side: int, word: int) -> np.ndarray:
        return keyed_noise((self.n_draws, self.alpha.shape[1]), self.seed, side, word)

    @cached_property
    def _theta(self) -> np.ndarray:
        return np.stack([self.rho[: len(self.alpha)], self.alpha], dtype=float)

    @cached_property
    def _collapsed(self) -> np.ndarray | None:
        """The projection onto the dimensions in which the mode is zero, if there are any."""
        moments, axes = principal_axes(self._theta)
        dead = axes[:, moments <= 1e-10 * moments[0]]
        return dead @ dead.T if dead.size else None

    @cached_property
    def _context_cells(self) -> Cells:
        return self.cells.take(slice(len(self.alpha))).transposed()

    @cached_property
    def _stretches(self) -> np.ndarray:
        """(draws, dim, dim): the S of the part δα = -αS, which sampled probes leave out."""
        noise = keyed_noise((self.n_draws, *self.alpha.shape[1:] * 2), self.seed, STRETCHES)
        return Symmetries(self._theta).stretches(noise, 2 * self.precision)

    @cached_property
    def _probe_noise(self) -> np.ndarray:
        return keyed_noise((self.n_draws, len(self.probes)), self.seed, PROBES)

    @cached_property
    def _hessian(self) -> CoreHessian:
        """Rebuilt from the counts, because a saved fit holds no compiled function."""
        size, dim = self.alpha.shape
        description = Description(dim, self.precision**-0.5, "none", size, "kernel", None, Normal())
        objective = Objective(declare_prior(description, list(map(str, range(size)))))
        energy = objective.with_counts(self.cells.take(slice(size)))
        return CoreHessian(energy, self._theta, self.precision, None)
