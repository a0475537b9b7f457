"""Two cheap models of a word's curvature, from which the optimisers take their steps.

`SharedCurvature` is the rough one, and the `Surrogate` the close one. They only propose steps, so
they have no part in an answer.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from pmemb.jit import fast_loop
from pmemb.model.counts.cells import Cells, RankOne, information
from pmemb.model.kernels import exp_minus_abs, f4, sigmoid
from pmemb.optimize.lbfgs import Solve
from pmemb.parallel import slices

HEAVY = 20  # times its even share of a word's information, in one cell's positives
REDUCTION = 0.07  # of the surrogate's gradient, past which the surrogate is the larger error
LEAST_REST = 0.1  # of the information, which is only an estimate

type Precision = np.ndarray | float
"""The prior's, along each of the curvature's axes. It broadcasts against (words, dim)."""


class SharedCurvature:
    """Approximates word w's block by i_w M + λ_w I, with one matrix M for all words.

    i_w is the word's `information` and λ_w its prior precision. M is the weighted second moment
    of the vectors on the other side, so one eigendecomposition inverts every block.
    """

    def __init__(self, others: np.ndarray, weights: np.ndarray) -> None:
        weighted = others * np.sqrt(weights / weights.sum()).astype(others.dtype)[:, None]
        moments, self.axes = np.linalg.eigh(weighted.T @ weighted)
        self.moments = moments.clip(0)

    def blocks(self, informations: np.ndarray, precision: Precision) -> np.ndarray:
        """These words' blocks along `axes`, where they are diagonal."""
        dtype = self.axes.dtype
        return informations.astype(dtype)[..., None] * self.moments + np.asarray(precision, dtype)

    def solver(self, informations: np.ndarray, precision: Precision) -> Solve:
        """A function that applies these words' inverse blocks, a row each."""
        blocks = self.blocks(informations, precision)
        return lambda gradient: (gradient @ self.axes / blocks) @ self.axes.T

    def stiffened_solver(
        self, informations: np.ndarray, precision: Precision, excess: np.ndarray
    ) -> Solve:
        """`solver`, where single entries have an `excess` of precision, (words, dim).

        Each entry is rescaled so that its variance v becomes 1 / (1/v + excess).
        """
        variances = 1 / (informations[:, None] * self.moments + precision) @ self.axes.T**2
        scales, solve = (1 + variances * excess) ** -0.5, self.solver(informations, precision)
        return lambda gradient: scales * solve(scales * gradient)


def has_surrogate(cells: Cells, dtype: type | np.dtype) -> bool:
    """A surrogate is in float32. And with sparse negatives, the energy itself is as cheap."""
    return dtype == np.float32 and isinstance(cells.negative, RankOne)


@dataclass(frozen=True, eq=False)
class Surrogate:
    """A model of each word's energy against fixed contexts, whose minimum is near the true one.

    What sets a word's curvature apart is the few contexts that it was most often seen with. So
    after a step δ, these heavy cells are taken exactly, and the others as a quadratic:

        gradient(δ) = g + Σ_heavy n_v (σ(s_v + δᵀα_v) - σ(s_v)) α_v + (r M + Λ) δ.

    Here g is the exact gradient, n are the heavy cells' `trials`, M is the `SharedCurvature`, and
    r is the word's information less the heavy cells' weights nσ(s)σ(-s).
    """

    trials: sparse.csr_array
    informations: np.ndarray

    @classmethod
    def of(cls, cells: Cells, axis: int = 1) -> Self:
        """For the words, or with ``axis=0`` for the contexts."""
        positive, negative = cells.positive, cells.negative
        informations = information(cells, axis).astype(f4)
        assert isinstance(negative, RankOne)
        least = HEAVY / cells.shape[axis] * informations
        least = least.repeat(np.diff(positive.indptr)) if axis else least[positive.indices]
        heavy = np.flatnonzero(positive.data > least)
        columns, bounds = positive.indices[heavy], heavy.searchsorted(positive.indptr)
        expected = negative.rows.repeat(np.diff(bounds)) * negative.columns[columns]
        stored = (positive.data[heavy] + expected).astype(f4), columns, bounds.astype(columns.dtype)
        trials = sparse.csr_array(stored, cells.shape)
        return cls(trials if axis else trials.T.tocsr(), informations)

    def solve(
        self,
        gradients: np.ndarray,
        vectors: np.ndarray,
        others: np.ndarray,
        curvature: SharedCurvature,
        precision: Precision,
        max_steps: int,
    ) -> np.ndarray:
        """Each word's -δ, from its gradient at `vectors`. The `others` are along M's axes."""
        axes, trials, steps = curvature.axes, self.trials, np.empty_like(gradients)
        precision = np.broadcast_to(precision, vectors.shape)
        room = np.zeros((3, len(axes)), f4), np.zeros((5, len(others)), f4)
        for rows in slices(len(vectors), 1024):  # in the cache
            found = np.zeros_like(gradients[rows], order="C")
            turned = gradients[rows] @ axes, vectors[rows] @ axes, others, found
            heavy = trials.data, trials.indices, trials.indptr[rows.start : rows.stop + 1]
            rough = self.informations[rows], curvature.moments, precision[rows].astype(f4, "C")
            _descend(turned, heavy, rough, max_steps, room)
            steps[rows] = found @ -axes.T
        return steps


@fast_loop
def _descend(turned: tuple, heavy: tuple, rough: tuple, max_steps: int, room: tuple) -> None:
    """Add each word's δ to `steps`, by Fletcher and Reeves' nonlinear conjugate gradients."""
    (gradients, rho, alpha, steps), (all_trials, contexts, bounds) = turned, heavy
    (informations, moments, precision), (by_axis, by_context) = rough, room
    direction, quadratic, variances, dim = by_axis[0], by_axis[1], by_axis[2], rho.shape[1]
    for word in range(len(rho)):
        cells, n = slice(bounds[word], bounds[word + 1]), bounds[word + 1] - bounds[word]
        seen, trials, gradient = contexts[cells], all_trials[cells], gradients[word]
        logits, slopes, fitted = by_context[0, :n], by_context[1, :n], by_context[2, :n]
        change, weights = by_context[3, :n], by_context[4, :n]
        _dot_rows(logits, rho[word], alpha, seen)
        heavy_weight = _refit(logits, trials, (fitted, change, weights))

        # The quadratic's diagonal r M + Λ; and the rough inverse Hessian, to precondition with.
        information = informations[word]
        rest = max(information - heavy_weight, f4(LEAST_REST) * information)
        for k in range(dim):
            quadratic[k] = rest * moments[k] + precision[word, k]
            variances[k] = f4(1) / (information * moments[k] + precision[word, k])

        size = first_size = _square(gradient, variances)
        memory = f4(0)
        for step in range(max_steps):
            if size <= REDUCTION**2 * first_size:
                break
            slope = f4(0)
            for k in range(dim):
                direction[k] = memory * direction[k] - variances[k] * gradient[k]
                slope += direction[k] * gradient[k]
            # A Newton step along that direction, in which the logits have these slopes.
            _dot_rows(slopes, direction, alpha, seen)
            length = -slope / (_square(direction, quadratic) + _square(slopes, weights))
            length = _damped(length, slopes)
            for k in range(dim):
                steps[word, k] += length * direction[k]
                gradient[k] += length * direction[k] * quadratic[k]
            if step + 1 == max_steps:
                break
            for i in range(n):
                logits[i] += length * slopes[i]
            _refit(logits, trials, (fitted, change, weights))
            _add_rows(gradient, change, alpha, seen)
            size, last_size = _square(gradient, variances), size
            memory = size / last_size


@fast_loop
def _refit(logits: np.ndarray, trials: np.ndarray, out: tuple) -> f4:
    """Bring `fitted`, nσ(s), up to date, note its `change` and the `weights`, and sum those."""
    (fitted, change, weights), total = out, f4(0)
    exp_minus_abs(logits, weights)
    for i in range(len(logits)):
        e = weights[i]
        now = trials[i] * sigmoid(logits[i], e)
        change[i], fitted[i] = now - fitted[i], now
        weights[i] = trials[i] * e / (f4(1) + e) ** 2
        total += weights[i]
    return total


@fast_loop
def _damped(length: f4, slopes: np.ndarray) -> f4:
    """Newton's step `length`, cut so that it surely descends.

    If that step moves no logit by more than m, then a share t of it leaves every weight under
    exp(mt) times what it was. So the slope stays negative while (exp(mt) - 1) / m < 1.
    """
    most = f4(1e-6)
    for slope in slopes:
        most = max(most, abs(length * slope))
    return length * np.log1p(most) / most


@fast_loop
def _square(values: np.ndarray, weights: np.ndarray) -> f4:
    total = f4(0)
    for i in range(len(values)):
        total += weights[i] * values[i] * values[i]
    return total


# Rows are taken four at a time, so that the processor waits for them together.
@fast_loop
def _add_rows(out: np.ndarray, weights: np.ndarray, matrix: np.ndarray, rows: np.ndarray) -> None:
    """``out += weights @ matrix[rows]``."""
    in_fours = len(rows) - len(rows) % 4
    for i in range(0, in_fours, 4):
        a, b, c, d = matrix[rows[i]], matrix[rows[i + 1]], matrix[rows[i + 2]], matrix[rows[i + 3]]
        p, q, r, s = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for k in range(len(out)):
            out[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for i in range(in_fours, len(rows)):
        a, p = matrix[rows[i]], weights[i]
        for k in range(len(out)):
            out[k] += p * a[k]


@fast_loop
def _dot_rows(out: np.ndarray, vector: np.ndarray, matrix: np.ndarray, rows: np.ndarray) -> None:
    """``out[:] = matrix[rows] @ vector``."""
    last = len(rows) - 1
    for h in range(0, len(rows), 4):
        i, j, m = min(h + 1, last), min(h + 2, last), min(h + 3, last)
        a, b, c, d = matrix[rows[h]], matrix[rows[i]], matrix[rows[j]], matrix[rows[m]]
        p = q = r = s = f4(0)
        for k in range(len(vector)):
            p += vector[k] * a[k]
            q += vector[k] * b[k]
            r += vector[k] * c[k]
            s += vector[k] * d[k]
        out[h], out[i], out[j], out[m] = p, q, r, s
