"""The fast scheme's posterior: many cheap replicates, corrected by a few full refits.

Let x be a quantity after one Newton step, and y the same after a full refit. With e = y - x,

    Var(y) = Var(x) + Var(e) + 2 Cov(x, e).

Every replicate gives x, and the few that were refitted give e. The steps are first scaled by least
squares to match the refits, which makes the covariance zero on average. Where the steps explain
little, e carries the variance, and its few degrees of freedom widen the interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pmemb.inference.bootstrap.refits import resampling_errors
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.quantities import Quantity, unit
from pmemb.storage import Record

type Sides = tuple[np.ndarray, np.ndarray]
"""Something of ρ, and the same of α."""

POOLED_WORDS = 65  # of like frequency, which share the estimate of a slope
_MOVES = "rho_steps", "alpha_steps", "rho_shifts", "alpha_shifts"


@dataclass(frozen=True, eq=False)
class CorrectedSteps:
    """The estimate, and moves away from it, each (replicate, word, dim) in half precision.

    The ``steps`` are every replicate's Newton step. The ``shifts`` are where full refits of the
    first few replicates went. Draws are centred on the estimate, as those of `Refits` are.
    """

    rho: np.ndarray
    alpha: np.ndarray
    rho_steps: np.ndarray
    alpha_steps: np.ndarray
    rho_shifts: np.ndarray
    alpha_shifts: np.ndarray
    n_units: float
    n_draws: int
    seed: int

    @classmethod
    def build(
        cls, estimate: Sides, steps: Sides, refits: Sides, n_units: float, n_draws: int, seed: int
    ) -> "CorrectedSteps":
        """Scale `steps`, in place, to match the refits."""
        shifts = [(refit - own).astype(np.float16) for refit, own in zip(refits, estimate)]
        for vectors, own_steps, own_shifts in zip(estimate, steps, shifts):
            slopes = _slopes(vectors, own_steps[: len(own_shifts)], own_shifts)
            np.multiply(own_steps, slopes[:, None], out=own_steps, casting="same_kind")
        return cls(*estimate, *steps, shifts[0], shifts[1], n_units, n_draws, seed)

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.n_draws

    def draws(self, quantity: Quantity) -> np.ndarray:
        entries_an_item = len(self.rho_steps) * quantity.words.shape[1] * self.rho.shape[1]
        values = [self._values(part) for part in quantity.parts(2e6 / entries_an_item)]
        centre, stepped, refitted = (np.concatenate(parts, axis=-1) for parts in zip(*values))
        return quantity.scale.back(centre + self._errors(stepped, refitted))

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        sides = [
            (self.rho[words], self.rho_steps[:, words], self.rho_shifts[:, words]),
            (self.alpha[contexts], self.alpha_steps[:, contexts], self.alpha_shifts[:, contexts]),
        ]
        return tuple(
            vectors + self._errors(steps.astype(float), shifts.astype(float))
            for vectors, steps, shifts in sides
        )

    def to_record(self) -> Record:
        moves = {name: getattr(self, name) for name in _MOVES}
        return moves | {"n_units": self.n_units, "n_draws": self.n_draws, "seed": self.seed}

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> "CorrectedSteps":
        return cls(rho, alpha, **record)

    def _values(self, quantity: Quantity) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The quantity, on its unbounded scale, at the estimate, the steps and the refits."""
        vectors = quantity.gather(self.rho, self.alpha)
        return (
            quantity.unbounded(vectors),
            quantity.unbounded(vectors + quantity.gather(self.rho_steps, self.alpha_steps)),
            quantity.unbounded(vectors + quantity.gather(self.rho_shifts, self.alpha_shifts)),
        )

    def _errors(self, stepped: np.ndarray, refitted: np.ndarray) -> np.ndarray:
        residuals = refitted - stepped[: len(refitted)]
        return resampling_errors(stepped, self.n_draws, self.seed, self.n_units, residuals)[None]


def _slopes(vectors: np.ndarray, steps: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """For each word, the slope of its refits on its steps, as they move its cosines with all words.

    One word has too few refits for a steady slope, so it takes the median around its rank.
    """
    directions = np.nan_to_num(unit(vectors)).astype(np.float32)
    metric = directions.T @ directions

    def turn(moves: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The part of each move that differs between replicates and changes the direction."""
        moves = moves.astype(np.float32)
        moves -= moves.mean(axis=0)
        return moves - np.vecdot(moves, own)[..., None] * own

    def regress(rows: slice) -> np.ndarray:
        x, y = turn(steps[:, rows], directions[rows]), turn(shifts[:, rows], directions[rows])
        weighted = x @ metric
        xy, xx = np.vecdot(weighted, y).sum(axis=0), np.vecdot(weighted, x).sum(axis=0)
        return np.divide(xy, xx, out=np.ones_like(xx), where=xx > 0)

    slopes = np.concatenate(list(parallel_map(regress, slices(len(vectors), 1024))))
    return ndimage.median_filter(slopes, min(POOLED_WORDS, len(slopes)))
