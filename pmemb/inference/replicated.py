"""The bootstrap's posterior: replicates of the vectors, corrected by a few full refits.

Let x be a quantity after one Newton step, and y the same after a full refit. With e = y - x,

    Var(y) = Var(x) + Var(e) + 2 Cov(x, e).

Every replicate gives x, and the few that were refitted give e. The steps are first scaled by least
squares to match the refits, which makes the covariance zero on average. Where the steps explain
little, e carries the variance, and its few degrees of freedom widen the interval. In the full
scheme every step is a refit, and there is no e.

Var(e) is each quantity's own: pooled over words, it leaves the rarest and the commonest short.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pmemb.inference.engine import resampling
from pmemb.inference.engine.linear import LinearPosterior
from pmemb.model.counts.cells import Rows
from pmemb.parallel import parallel_map, slices
from pmemb.queries.quantities import Quantity
from pmemb.storage import ByWord, Record


class Moves(NamedTuple):
    """One side's moves away from the estimate, in multiples of each word's entry of `quanta`.

    Attributes
    ----------
    steps : ndarray
        (replicates, words, dim).
    shifts : ndarray
        Where full refits of the first few replicates went.
    quanta : ndarray
        (words, 1).
    """

    steps: np.ndarray
    shifts: np.ndarray
    quanta: np.ndarray

    @classmethod
    def empty(cls, n_steps: int, n_shifts: int, shape: tuple[int, ...]) -> Self:
        """Room for the moves of vectors of this `shape`."""
        steps, shifts = (np.empty((n, *shape), np.int8) for n in (n_steps, n_shifts))
        return cls(steps, shifts, np.empty((shape[0], 1), np.float32))

    @classmethod
    def rounded(cls, moves: np.ndarray, n_steps: int) -> Self:
        """These `moves`, of which the first `n_steps` count as steps and the rest as shifts."""
        rounded = cls.empty(n_steps, len(moves) - n_steps, moves.shape[1:])
        for words in slices(moves.shape[1], 128):
            rounded.put(words, moves[:, words])
        return rounded

    def put(self, words: slice, moves: np.ndarray) -> None:
        """The inverse of `of`. At a byte an entry, it adds about a ten-thousandth to a variance."""
        self.quanta[words, 0] = abs(moves).max(axis=0).max(axis=1).clip(1e-30) / 127
        whole = np.rint(moves / self.quanta[words])
        self.steps[:, words], self.shifts[:, words] = np.split(whole, [len(self.steps)])

    def step(self, replicate: int) -> np.ndarray:
        """Every word's step in one replicate."""
        return self.steps[replicate] * self.quanta

    def of(self, words: Rows) -> np.ndarray:
        """These words' steps, and then their shifts."""
        return np.concatenate([self.steps[:, words], self.shifts[:, words]]) * self.quanta[words]

    def to_record(self) -> Record:
        return {"steps": ByWord(self.steps), "shifts": ByWord(self.shifts), "quanta": self.quanta}


@dataclass(frozen=True, eq=False, kw_only=True)
class Replicated(LinearPosterior):
    """The replicates of ρ and of α, made by reweighting in effect `n_units` units.

    Given a `context_map`, α has no steps of its own: they are ρ's times that matrix.
    """

    rho_moves: Moves
    alpha_moves: Moves
    context_map: np.ndarray | None
    n_units: float

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        return self._errors(self.rho_moves.of(words)).swapaxes(0, 1)

    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        return self._errors(self._context_moves(contexts)).swapaxes(0, 1)

    def unbounded_draws(self, quantity: Quantity) -> np.ndarray:
        """The quantity is not linearised, but evaluated at each replicate."""
        entries_an_item = len(self.rho_moves.steps) * quantity.words.shape[1] * self.rho.shape[1]
        values = np.hstack(
            list(parallel_map(self._values, quantity.batches(2e6 / entries_an_item)))
        )
        return values[0] + self._errors(values[1:])

    def to_record(self) -> Record:
        rho, alpha = self.rho_moves.to_record(), self.alpha_moves.to_record()
        return super().to_record() | {"rho_moves": rho, "alpha_moves": alpha}

    @classmethod
    def from_record(cls, record: Record, *estimate: Any) -> Self:
        sides = {name: Moves(**record[name]) for name in ("rho_moves", "alpha_moves")}
        return super().from_record(record | sides, *estimate)

    def _context_moves(self, contexts: np.ndarray) -> np.ndarray:
        own = self.alpha_moves.of(contexts)
        if self.context_map is None:
            return own
        steps = self.rho_moves.of(contexts)[: len(self.rho_moves.steps)]
        return np.concatenate([steps @ self.context_map, own])

    def _values(self, quantity: Quantity) -> np.ndarray:
        """The quantity, on its unbounded scale, at the estimate and then after each move."""
        words, contexts, compact = quantity.compact()

        def moved(vectors: np.ndarray, moves: np.ndarray) -> np.ndarray:
            return vectors + np.concatenate([np.zeros((1, *vectors.shape)), moves])

        rho = moved(self.rho[words], self.rho_moves.of(words))
        alpha = moved(self.alpha[contexts], self._context_moves(contexts))
        return quantity.scale.forward(compact.at(rho, alpha))

    def _errors(self, values: np.ndarray) -> np.ndarray:
        """Draws of the error, from the `values` after each step, x, and after each refit, y."""
        x, y = np.split(values.astype(float), [len(self.rho_moves.steps)])
        e = y - x[: len(y)] if len(y) else None
        errors = resampling.student_errors(x, self.n_draws, self.seed, self.n_units, residuals=e)
        return errors / resampling.FAY_FACTOR
