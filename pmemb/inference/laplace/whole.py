"""Whole posterior draws under a learnt prior.

Under a prior that fits, a word's own error belongs inside the quantity: a rare word's true vector
is longer than its mean, so its cosines are lower than the mean's. The error that it inherits from
the contexts is already in the fitted vectors, and has lowered their cosines. That part is
linearised, so that it only widens, and the bias that it has caused is taken off.
"""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.errors import require_memory
from pmemb.inference.laplace.gaussian import PROBES, STRETCHES, WORD
from pmemb.inference.laplace.linear import linear_draws, require_room, vectors_with_errors
from pmemb.likelihood.curvature import Curvature
from pmemb.model.sharing import cell_of
from pmemb.model.symmetry import Symmetries
from pmemb.model.wordprior import WordPrior
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.protocol import keyed_noise
from pmemb.posterior.quantities import Quantity
from pmemb.storage import Record

CELLS, CELL_NOISE = 4, 5  # further keys of the noise
CENTRE_DRAWS = 64  # each is also mirrored, which cancels the linear part of the Monte Carlo error
PART_SIZE, CACHE_SIZE = 2e7, 5e7  # numbers held for one part of a query, and of words' blocks


@dataclass(frozen=True, eq=False)
class WholeDraws:
    """Given the contexts, ρ_w ~ N(`rho`_w, B_w⁻¹), with the learnt `prior` in the block B.

    Attributes
    ----------
    probes : ndarray
        A square root of Cov(α), as in `Gaussian`.
    stretch_curvature : float
        The Hessian's along the stretches, if the probes leave them out; otherwise zero.
    n_cells : int
        See `pmemb.model.sharing`.
    variances : ndarray
        Roughly each word's tr B⁻¹, by which `neighbors` draws up its shortlist.
    """

    cells: Cells
    rho: np.ndarray
    alpha: np.ndarray
    prior: WordPrior
    probes: np.ndarray
    stretch_curvature: float
    n_cells: int
    variances: np.ndarray
    n_draws: int
    seed: int
    _kept: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.n_draws

    def centre(self, quantity: Quantity) -> np.ndarray:
        """The posterior mean of each item."""
        return self._whole(quantity, CENTRE_DRAWS, mirrored=True).mean(axis=0)

    def draws(self, quantity: Quantity) -> np.ndarray:
        require_room(self.n_draws, quantity)
        scale, errors = quantity.scale, (self._inherited_errors, self._context_errors)
        linear = linear_draws(quantity, (self.rho, self.alpha), errors, self.n_draws)
        inherited = linear - scale.forward(quantity.at(self.rho, self.alpha))
        return scale.back(scale.forward(self._whole(quantity, self.n_draws)) + inherited)[None]

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        def word_errors(some: np.ndarray) -> np.ndarray:
            return self._inherited_errors(some) + self._own_errors(some, self.n_draws)

        errors = word_errors, self._context_errors
        return vectors_with_errors((self.rho, self.alpha), errors, words, contexts)

    def to_record(self) -> Record:
        names = "probes", "stretch_curvature", "n_cells", "variances", "n_draws", "seed"
        parts = {"cells": self.cells.to_record(), "prior": self.prior.to_record()}
        return {name: getattr(self, name) for name in names} | parts

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> "WholeDraws":
        cells, prior = Cells.from_record(record.pop("cells")), WordPrior(**record.pop("prior"))
        return cls(cells, rho, alpha, prior, **record)

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)} | {"_kept": {}}

    def _whole(self, quantity: Quantity, n_draws: int, mirrored: bool = False) -> np.ndarray:
        """The quantity at whole draws of the words' own errors: (draws, items)."""

        def evaluate(part: Quantity) -> np.ndarray:
            words, local = part.compact()
            errors = self._own_errors(words, n_draws).swapaxes(0, 1)
            errors = np.concatenate([errors, -errors]) if mirrored else errors
            values = part.scale.forward(local.at(self.rho[words] + errors, self.alpha))
            return part.scale.back(values - self._inherited_bias(words, local))

        words_a_part = PART_SIZE / (max(n_draws, 2 * CENTRE_DRAWS) * self.rho.shape[1])
        words_an_item = len(np.unique(quantity.words)) / len(quantity)
        size = min(words_a_part / words_an_item, len(quantity) / 2 + 8)
        return np.hstack(list(parallel_map(evaluate, quantity.parts(size))))

    def _inherited_bias(self, words: np.ndarray, local: Quantity) -> np.ndarray:
        """E f(ρ + δ) - f(ρ) on the unbounded scale, for the inherited errors δ."""
        errors = (self._probe_noise[:CENTRE_DRAWS] @ self._blocks(words)[1]).swapaxes(0, 1)
        noisy = local.at(self.rho[words] + np.concatenate([errors, -errors]), self.alpha)
        exact = local.at(self.rho[words], self.alpha)
        return local.scale.forward(noisy).mean(axis=0) - local.scale.forward(exact)

    def _own_errors(self, words: np.ndarray, n_draws: int) -> np.ndarray:
        """(words, draws, dim). Fewer draws are the first of more."""
        dim = self.rho.shape[1]
        if self.n_cells:
            normals, noise = (table[:n_draws] for table in self._cell_tables)
            cells = cell_of(self.rho[words] - self.prior.mean, normals)
            standard = noise[np.arange(n_draws), cells]
        else:
            standard = np.stack([keyed_noise((n_draws, dim), self.seed, WORD, w) for w in words])
        return standard @ self._blocks(words)[0]

    def _inherited_errors(self, words: np.ndarray) -> np.ndarray:
        """(words, draws, dim)."""
        errors = self._probe_noise @ self._blocks(words)[1]
        if self.stretch_curvature:  # a learnt prior stretches with the vectors
            errors += (self.rho[words] @ self._stretches).swapaxes(0, 1)
        return errors

    def _context_errors(self, contexts: np.ndarray) -> np.ndarray:
        errors = self._probe_noise @ self.probes[:, contexts].swapaxes(0, 1)
        if self.stretch_curvature:
            errors = errors - (self.alpha[contexts] @ self._stretches).swapaxes(0, 1)
        return errors

    def _blocks(self, words: np.ndarray) -> list[np.ndarray]:
        """`Curvature.whiteners`, and the words' responses to the probes.

        They are kept, because one query asks for the same words many times.
        """
        found, dim = {word: self._kept.get(word) for word in words.tolist()}, self.rho.shape[1]
        missing = np.array([word for word, block in found.items() if block is None], int)
        for band in slices(len(missing), 64):
            rows = missing[band]
            part = Curvature(self.cells.take(rows), self.rho[rows], self.alpha, self.prior.blocks())
            blocks = np.hstack([part.whiteners, part.response(self.probes)], dtype=np.float32)
            found.update(zip(rows.tolist(), blocks))
        if len(self._kept) * (dim + len(self.probes)) * dim > CACHE_SIZE:
            self._kept.clear()
        known = {word: block for word, block in found.items() if block is not None}
        self._kept.update(known)
        return np.split(np.stack([known[word] for word in words.tolist()]), [dim], axis=1)

    @cached_property
    def _cell_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """For each draw and cell, its direction and its noise."""
        shape = max(self.n_draws, CENTRE_DRAWS), self.n_cells, self.rho.shape[1]
        require_memory(8.0 * np.prod(shape), f"Making {shape[0]:,} draws", "Fit with fewer draws.")
        return keyed_noise(shape, self.seed, CELLS), keyed_noise(shape, self.seed, CELL_NOISE)

    @cached_property
    def _probe_noise(self) -> np.ndarray:
        return keyed_noise((self.n_draws, len(self.probes)), self.seed, PROBES)

    @cached_property
    def _stretches(self) -> np.ndarray:
        theta = np.stack([self.rho[: len(self.alpha)], self.alpha], dtype=float)
        noise = keyed_noise((self.n_draws, *self.alpha.shape[1:] * 2), self.seed, STRETCHES)
        return Symmetries(theta).stretches(noise, self.stretch_curvature)
