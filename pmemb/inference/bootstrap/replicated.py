"""The bootstrap's posterior: replicates of the vectors, corrected by a few full refits.

Let x be a quantity after one Newton step, and y the same after a full refit. With e = y - x,

    Var(y) = Var(x) + Var(e) + 2 Cov(x, e).

Every replicate gives x, and the few that were refitted give e. The steps are first scaled by least
squares to match the refits, which makes the covariance zero on average. Where the steps explain
little, e carries the variance, and its few degrees of freedom widen the interval. In the full
scheme every step is a refit, and there is no e.

Var(e) is each quantity's own. Pooling it over words takes a point or two off the coverage, which
leaves rare words and the commonest short of 90%.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pmemb.engine.linear import LinearPosterior
from pmemb.engine.resampling import FAY_FACTOR, student_errors
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.directions import normalize
from pmemb.posterior.quantities import Quantity

POOLED_WORDS = 65  # of like frequency, which share the estimate of a slope


@dataclass(frozen=True, eq=False, kw_only=True)
class Replicated(LinearPosterior):
    """Moves away from the estimate, each (replicate, word, dim).

    The ``steps`` are every replicate's. The ``shifts`` are where full refits of the first few went.
    """

    rho_steps: np.ndarray
    alpha_steps: np.ndarray
    rho_shifts: np.ndarray
    alpha_shifts: np.ndarray
    n_units: float

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        return self._errors(self.rho_steps[:, words], self.rho_shifts[:, words]).swapaxes(0, 1)

    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        errors = self._errors(self.alpha_steps[:, contexts], self.alpha_shifts[:, contexts])
        return errors.swapaxes(0, 1)

    def unbounded_draws(self, quantity: Quantity) -> np.ndarray:
        """Each replicate is another sample's estimate, so its value takes the gradient's place."""
        entries_an_item = len(self.rho_steps) * quantity.words.shape[1] * self.rho.shape[1]
        values = parallel_map(self._values, quantity.parts(2e6 / entries_an_item))
        centre, stepped, refitted = (np.concatenate(parts, axis=-1) for parts in zip(*values))
        return centre + self._errors(stepped, refitted)

    def _values(self, quantity: Quantity) -> list[np.ndarray]:
        """The quantity, on its unbounded scale, at the estimate, the steps and the refits."""
        words, contexts, compact = quantity.compact()

        def moved(steps: np.ndarray, shifts: np.ndarray, vectors: np.ndarray) -> np.ndarray:
            return vectors + np.concatenate([np.zeros_like(vectors)[None], steps, shifts])

        rho = moved(self.rho_steps[:, words], self.rho_shifts[:, words], self.rho[words])
        alpha = moved(
            self.alpha_steps[:, contexts], self.alpha_shifts[:, contexts], self.alpha[contexts]
        )
        values = quantity.scale.forward(compact.at(rho, alpha))
        return np.split(values, [1, 1 + len(self.rho_steps)])

    def _errors(self, stepped: np.ndarray, refitted: np.ndarray) -> np.ndarray:
        stepped = stepped.astype(float)
        residuals = refitted - stepped[: len(refitted)] if len(refitted) else None
        errors = student_errors(stepped, self.n_draws, self.seed, self.n_units, residuals)
        return errors / FAY_FACTOR


def match_to_refits(vectors: np.ndarray, steps: np.ndarray, shifts: np.ndarray) -> None:
    """Scale each word's `steps`, in place, by the slope of its `shifts` on them."""
    slopes = _slopes(vectors, steps[: len(shifts)], shifts)
    np.multiply(steps, slopes[:, None], out=steps, casting="same_kind")


def _slopes(vectors: np.ndarray, steps: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """For each word, the slope of its refits on its steps, as they move its cosines with all words.

    One word has too few refits for a steady slope, so it takes the median around its rank.
    """
    directions = np.nan_to_num(normalize(vectors)).astype(np.float32)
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
