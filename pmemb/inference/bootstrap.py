"""The bootstrap's replicates: numbered weightings of the data, and the refit under each.

One Newton step for every word in every replicate, with the contexts held fixed.

Let G be the sum of a word's unit scores, Λ and μ its prior, and c its count in a
replicate over its count in the corpus. Its negative examples grow by c, and at the mode their
gradient is Λ(ρ - μ) - G. So in the replicate the log-posterior has the gradient

    g = G* - c G + (c - 1) Λ(ρ - μ),

where G* is G under the replicate's weights, and the step is (c H + Λ)⁻¹ g. No term needs the
negative examples, which are most of a fit's cost. H is the optimiser's rough `SharedCurvature`.

Windows are symmetric, so a context's examples are its word's. Thus α ≈ ρQ for an orthogonal Q, and
a context's step is its word's times Q. What that misses is measured with the rest, by the refits.

Making the Newton steps match the full refits.

The steps only stand in for the refits, and what they miss is measured. So a change to them leaves
the intervals valid, and a good one makes them narrower and steadier.

Keeping a bootstrap's finished refits on disk.

The bootstrap of the MAP: reweight the documents, and see how far the vectors move.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import batched, chain
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import ndimage, sparse

from pmemb import storage
from pmemb.corpus.tokens import MOST_IN_MEMORY
from pmemb.corpus.units import Units, choose_units
from pmemb.errors import InputError, require_integer, require_memory
from pmemb.inference.engine.blocks import diagonal_variances
from pmemb.inference.engine.gradients import add_weighted, corpus_gradients
from pmemb.inference.engine.resampling import FAY_FACTOR, student_errors, unit_weights
from pmemb.inference.map import find_mode, make_fit, refit, refit_core
from pmemb.inference.replicated import Moves, Replicated
from pmemb.model.counts.cells import Cells, RankOne, information
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.counts.windows import IndexedText, Window
from pmemb.model.symmetry import procrustes
from pmemb.optimize.curvature import SharedCurvature
from pmemb.optimize.mode import Mode
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.directions import normalize
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.sgns import SGNS, require_model
from pmemb.storage import PathLike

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


BYTES_A_PASS = 2**28  # of gradients; the text is read once for each such share of the words
BAND = 128  # words that one thread takes at a time


class WeightedText(NamedTuple):
    """A text, each document's unit, and the units' `weights`: (units, weightings)."""

    text: IndexedText
    units: np.ndarray
    window: Window
    weights: np.ndarray

    def scores(
        self, words: slice, vectors: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """G, (words, weightings, dim), and the number of pairs, (words, weightings)."""
        shape = len(vectors), self.weights.shape[1]
        scores, pairs = np.zeros((*shape, vectors.shape[1]), np.float32), np.zeros((*shape, 1))
        for found in corpus_gradients(self.text, self.window, vectors, others, words.start):
            units = self.units[found.documents]
            add_weighted(scores, found.words, self.weights, units, found.scores)
            add_weighted(pairs, found.words, self.weights, units, found.pairs[:, None])
        return scores, pairs[..., 0]


def newton_steps(
    replicates: Replicates, n_replicates: int, progressbar: bool | None = False
) -> Moves:
    """The steps of ρ."""
    model, mode, text = replicates.model, replicates.mode, _weighted(replicates, n_replicates)
    informations, (n_words, dim) = information(model.counts), mode.rho.shape
    curvature = SharedCurvature(mode.alpha.astype("f4"), information(model.core_cells, axis=0))
    axes = curvature.axes  # along which H is diagonal, and so the scores are taken
    contexts = mode.alpha @ axes
    steps = Moves.empty(n_replicates, 0, mode.rho.shape)

    def step(job: tuple[slice, np.ndarray, np.ndarray]) -> None:
        rows, scores, totals = job  # (weighting, word, dim) and (weighting, word)
        prior = mode.word_prior.take(rows)
        growth = np.divide(totals[1:], totals[0], out=np.ones_like(totals[1:]), where=totals[0] > 0)
        c = growth[..., None].astype("f4")
        pull = prior.penalty(mode.rho[rows])[1].astype("f4") @ axes
        gradients = scores[1:] - pull - c * (scores[0] - pull)
        gradients /= curvature.blocks(growth * informations[rows], prior.precision_along(axes))
        steps.put(rows, gradients @ axes.T)

    def read(words: slice) -> None:
        scores, totals = text.scores(words, mode.rho[words] @ axes, contexts)
        jobs = (
            (_within(words, band), scores[band].swapaxes(0, 1), totals[band].T)
            for band in slices(len(scores), BAND)
        )
        list(parallel_map(step, jobs))

    passes = slices(n_words, max(BYTES_A_PASS // (4 * (1 + n_replicates) * dim), 1))
    for words in track(passes, "Reweighting", len(passes), progressbar):
        read(words)
    return steps


def _weighted(replicates: Replicates, n_replicates: int) -> WeightedText:
    """The text as it is, and then under each replicate's weights."""
    model, units = replicates.model, replicates.units
    assert units is not None and model.counting is not None
    weights = np.ones((units.codes.max() + 1, 1 + n_replicates), np.float32)
    for number in range(n_replicates):
        weights[:, 1 + number] = replicates.weights(number)
    window = model.counting.window_over(model.vocabulary.counts, model.core, np.ones(0))
    return WeightedText(replicates.text, units.codes, window, weights)


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)


POOLED_WORDS = 65  # of like frequency, which share the estimate of a slope
DRIFT_WORDS = 40  # for each dimension: the commonest words, which show the drift best

type Steps = Callable[[slice, slice], np.ndarray]
"""Some replicates' steps, for some words."""


def matched(vectors: np.ndarray, steps: Moves, shifts: np.ndarray) -> Moves:
    """The `steps`, scaled to the `shifts`: first their shared drift, and then word by word."""
    own_steps = _with_matched_drift(vectors, steps, shifts)
    slopes = _slopes(vectors, own_steps, shifts)[:, None]
    moves = Moves.empty(len(steps.steps), len(shifts), vectors.shape)

    def fill(rows: slice) -> None:
        scaled = own_steps(slice(None), rows) * slopes[rows]
        moves.put(rows, np.concatenate([scaled, shifts[:, rows]]))

    list(parallel_map(fill, slices(len(vectors), 128)))
    return moves


def matched_map(
    alpha: np.ndarray, rho_moves: Moves, turn: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """The `turn` from words' steps to their contexts', scaled to the contexts' `shifts`."""
    slopes = _slopes(alpha, lambda which, rows: rho_moves.of(rows)[which] @ turn, shifts)
    return np.median(slopes) * turn


def _with_matched_drift(vectors: np.ndarray, rounded: Moves, shifts: np.ndarray) -> Steps:
    """Scale the drift, the part of the moves that is linear in the words' vectors, on its own.

    When a replicate makes some contexts commoner, a step moves every word toward them. In a refit
    the contexts and the negative examples absorb much of that. It is small for one word, but it
    does not average out of a document's score.
    """
    steps, _, quanta = rounded
    has_text = steps[0].any(axis=1, keepdims=True)
    columns = np.column_stack([np.ones(len(vectors)), vectors]).astype(np.float32) * has_text
    sample = slice(DRIFT_WORDS * vectors.shape[1])
    moves = np.concatenate([rounded.of(sample), shifts[:, sample]])
    sizes = np.vecdot(moves, moves).mean(axis=0) / vectors.shape[1]
    weighted = columns[sample].T / (sizes + np.median(sizes) + 1e-12)  # rare words count less
    moments = weighted @ columns[sample].astype(float)
    drifts = (np.linalg.pinv(moments, rtol=1e-6) @ weighted).astype(np.float32) @ moves

    x, y = (part - part.mean(axis=0) for part in (drifts[: len(shifts)], drifts[len(steps) :]))
    slope = np.clip(np.vdot(moments @ x, y) / (np.vdot(moments @ x, x) + 1e-30), 0, 1)
    excess = np.float32(1 - slope) * drifts[: len(steps)]
    return lambda which, rows: steps[which, rows] * quanta[rows] - columns[rows] @ excess[which]


def _slopes(vectors: np.ndarray, steps: Steps, shifts: np.ndarray) -> np.ndarray:
    """For each word, the slope of its refits on its steps, as they move its cosines with all words.

    One word has too few refits for a steady slope, so it takes the median around its rank.
    """
    directions = np.nan_to_num(normalize(vectors)).astype(np.float32)
    metric = directions.T @ directions

    def turn(moves: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The part of each move that differs between replicates and changes the direction."""
        moves = moves - moves.mean(axis=0)
        return moves - np.vecdot(moves, own)[..., None] * own

    def regress(rows: slice) -> np.ndarray:
        x, y = (
            turn(steps(slice(len(shifts)), rows), directions[rows]),
            turn(shifts[:, rows], directions[rows]),
        )
        weighted = x @ metric
        xy, xx = np.vecdot(weighted, y).sum(axis=0), np.vecdot(weighted, x).sum(axis=0)
        return np.divide(xy, xx, out=np.ones_like(xx), where=xx > 0)

    slopes = np.concatenate(list(parallel_map(regress, slices(len(vectors), 1024))))
    return ndimage.median_filter(slopes, min(POOLED_WORDS, len(slopes)))


KIND = "bootstrap checkpoint"
# As a share of the contexts' length, after a rotation. Another BLAS kernel moves them by 0.003.
SAME_ESTIMATE = 0.02


class Checkpoint:
    """One file, replaced whole after each refit. Another run's file is refused and left alone.

    Data and settings are compared at once. A prior may be any function, so it is compared by its
    effect: the run must find the same estimate again, but for a rotation and the optimiser's
    tolerance, by which two machines differ.
    """

    def __init__(self, path: storage.PathLike, model: SGNS, units: Units | None, seed: int) -> None:
        self._path = path
        self._settings = {
            "seed": seed,
            "dim": model.dim,
            "core": model.core,
            "prior_scale": model.prior_scale,
            "counting settings": model.counting and asdict(model.counting),
            "data": _digest(*_data(model, units)),
            "unit": units and _digest(units.codes),
            "estimate's constraint": model.description.constraint,
        }
        self._saved = storage.read_checkpoint(path, KIND, "bootstrap")
        for name, value in self._settings.items():
            if self._saved and self._saved["settings"].get(name, value) != value:
                self._refuse(name)

    def restore(self, mode: Mode, refits: dict[str, np.ndarray]) -> int:
        """Fill the leading rows of these arrays with saved refits, and say how many."""
        saved, self._saved = self._saved, None  # so that its memory is freed
        if saved is None:
            return 0
        rotation = procrustes(saved["estimate"], mode.alpha)
        gap = np.linalg.norm(saved["estimate"] @ rotation - mode.alpha)
        if gap > SAME_ESTIMATE * np.linalg.norm(mode.alpha):
            self._refuse("estimate, as from another prior")
        n = min(len(saved["rho"]), len(refits["rho"]))
        for name, values in refits.items():
            values[:n] = saved[name][:n]
        # Each refit keeps its step from the estimate. Where a file lacks that, it is only turned.
        for name, centre in _centres(mode).items() if gap else ():
            steps = refits[name][:n] - saved.get("centres", {}).get(name, 0)
            steps = steps if name == "parameters" else steps @ rotation
            refits[name][:n] = steps + (centre if "centres" in saved else 0)
        return n

    def save(self, mode: Mode, refits: dict[str, np.ndarray], n_done: int) -> None:
        """Write the refits finished so far."""
        header = {"kind": KIND, "settings": self._settings, "estimate": mode.alpha}
        header["centres"] = _centres(mode)
        storage.write(self._path, header | {name: rows[:n_done] for name, rows in refits.items()})

    def _refuse(self, difference: str) -> NoReturn:
        raise InputError(
            f"{self._path} belongs to a bootstrap that differs in its {difference}. Repeat that "
            "call to resume it, or name another checkpoint; this file is unchanged."
        )


def _centres(mode: Mode) -> dict[str, np.ndarray]:
    parameters = np.empty(0) if mode.parameters is None else mode.parameters
    return {"rho": mode.rho, "alpha": mode.alpha, "parameters": parameters}


def _data(model: SGNS, units: Units | None) -> list[np.ndarray]:
    if units is None:
        positive = model.counts.positive
        return [positive.data, positive.indices, positive.indptr]
    return [units.corpus.tokens, units.corpus.offsets, model.vocabulary.counts]


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


N_REPLICATES = 24
N_FAST_REFITS = 4  # of those replicates, how many the fast scheme refits in full


def fit_bootstrap(
    model: SGNS,
    *,
    seed: int = 0,
    draws: int = 1000,
    refits: int | None = None,
    unit: str | None = None,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progressbar: bool | None = None,
) -> Fit:
    """Measure how the MAP would vary over other samples of documents.

    Each replicate weighs a random half of the units by 1.9 and the rest by 0.1. The default, fast
    scheme moves every word by one Newton step in each of 24 replicates, and refits four of them
    in full to measure what those steps miss. A query's draws are multivariate Student on an
    unbounded scale, centred on the estimate, with the replicates' covariance over 0.9².

    Parameters
    ----------
    model : SGNS
    seed : int
    draws : int
        The number of joint draws that each query returns.
    refits : int, optional
        Run the full scheme, which refits each of this many replicates. `PairCounts` always get
        the full scheme, by default with 24 refits, and their single observations are reweighted.
    unit : str, optional
        The metadata column to resample by, such as an author. By default documents are the units,
        with copies kept together; if they are too few, they are cut into blocks.
    checkpoint : path, optional
        A file that keeps each finished refit. The same call, made again after an interruption,
        repeats only the first fit and the missing refits, and gives the same answer.
    client : dask.distributed.Client, optional
        Refit on this cluster.
    progressbar : bool, optional
        False hides the bars that a terminal or notebook would show.

    Returns
    -------
    Fit
        ``diagnostics`` holds ``scheme`` (``"fast"`` or ``"full"``), ``replicates``, ``refits``,
        ``unit``, ``n_units`` and ``effective_units``.
    """
    require_model(model)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    fast = refits is None and not isinstance(model.data, PairCounts)
    n_replicates = N_REPLICATES if refits is None else require_integer("refits", refits, least=5)
    n_refits = N_FAST_REFITS if fast else n_replicates
    bytes_an_entry = 2 * n_replicates + 8 * n_refits if fast else 5 * n_refits
    require_memory(
        bytes_an_entry * (len(model.words) + model.core) * model.dim + 2.0 * model.bytes_to_fit(),
        f"Holding {n_replicates} replicates of {len(model.words):,} words",
        "Lower refits or dim, or raise min_count.",
    )
    units, about_units = _units(model, unit)
    saved = None if checkpoint is None else Checkpoint(checkpoint, model, units, seed)

    mode = find_mode(model, client=client, progressbar=progressbar)
    if "collapsed_scale" in mode.diagnostics:  # there is no estimate to resample
        return make_fit(model, "bootstrap", mode)
    if mode.coupled:  # a Newton step moves each word on its own
        fast, n_refits = False, n_replicates
    replicates = Replicates(model, units, mode, seed)
    steps = newton_steps(replicates, n_replicates, progressbar) if fast else None
    rho, alpha, converged, parameters = _refit(
        replicates, steps, n_refits, saved, client, progressbar
    )
    rho -= mode.rho
    alpha -= mode.alpha
    if steps:
        rho_moves, alpha_moves = matched(mode.rho, steps, rho), _rounded(alpha, n_steps=0)
        to_contexts = matched_map(mode.alpha, rho_moves, replicates.context_map, alpha)
    else:
        rho_moves, alpha_moves = _rounded(rho, n_refits), _rounded(alpha, n_refits)
        to_contexts = None
    posterior = Replicated(
        rho=mode.rho,
        alpha=mode.alpha,
        rho_moves=rho_moves,
        alpha_moves=alpha_moves,
        context_map=to_contexts,
        n_units=about_units["effective_units"],
        n_draws=draws,
        seed=seed,
    )

    warnings = mode.warnings + (units.warnings if units else _shrinkage_warnings(model, mode))
    if not converged.all():
        warnings.append(f"{(~converged).sum()} of {n_refits} refits did not converge. Lower dim.")
    diagnostics = mode.diagnostics | about_units
    diagnostics |= {
        "scheme": "fast" if fast else "full",
        "replicates": n_replicates,
        "refits": n_refits,
        "converged": bool(mode.diagnostics["converged"] and converged.all()),
    }
    others = None
    if mode.parameters is not None:
        # The draws are linear in the refits, so the identity's draws are their weights.
        weights = student_errors(np.eye(n_refits) / FAY_FACTOR, draws, seed, posterior.n_units)
        shifts = parameters - mode.parameters
        others = Hyperparameters.around(model.solver().objective, mode.parameters, weights, shifts)
    return make_fit(model, "bootstrap", mode, diagnostics, warnings, posterior, others, units)


def _rounded(shifts: np.ndarray, n_steps: int) -> Moves:
    """Refits as `Moves`. In the full scheme, each is a step."""
    moves = Moves.empty(n_steps, len(shifts) - n_steps, shifts.shape[1:])
    for rows in slices(shifts.shape[1], 128):
        moves.put(rows, shifts[:, rows])
    return moves


def _refit(
    replicates: Replicates,
    steps: Moves | None,
    n_refits: int,
    checkpoint: Checkpoint | None,
    client: Any,
    progressbar: bool | None,
) -> tuple[np.ndarray, ...]:
    """Each field of `Refit`, stacked over the first replicates."""
    mode = replicates.mode
    n_parameters = 0 if mode.parameters is None else len(mode.parameters)
    refits = {
        "rho": np.empty((n_refits, *mode.rho.shape), np.float32),
        "alpha": np.empty((n_refits, *mode.alpha.shape), np.float32),
        "converged": np.zeros(n_refits, bool),
        "parameters": np.empty((n_refits, n_parameters), np.float32),
    }
    n_done = checkpoint.restore(mode, refits) if checkpoint else 0
    todo = range(n_done, n_refits)
    starts = (steps and steps.steps[number] * steps.quanta for number in todo)
    results = replicates.map(Replicates.refit, zip(todo, starts), client)
    for number, result in enumerate(track(results, "Refitting", len(todo), progressbar), n_done):
        for name, value in result._asdict().items():
            refits[name][number] = value
        if checkpoint:
            checkpoint.save(mode, refits, number + 1)
    return tuple(refits.values())


def _units(model: SGNS, unit: str | None) -> tuple[Units | None, dict[str, Any]]:
    if not isinstance(model.data, PairCounts):
        units = choose_units(model.data, unit)
        size = int(units.codes.max()) + 1
        return units, {"unit": units.name, "n_units": size, "effective_units": units.effective}
    if unit is not None:
        raise InputError("Pair counts have no documents to group by unit. Give SGNS the corpus.")
    size = int(model.counts.positive.sum() + (model.counts.negative @ np.ones(model.core)).sum())
    return None, {"unit": "observation", "n_units": size, "effective_units": float(size)}


def _shrinkage_warnings(model: SGNS, mode: Mode) -> list[str]:
    """Pair counts allow no split-half test, so say when the refits miss most of the error."""
    precision = mode.word_prior.diagonals()
    variances = diagonal_variances(model.counts, mode.rho, mode.alpha, precision)
    warning = (
        "The prior rivals the data for most words. The bootstrap does not see how far it has "
        "shrunk them, so its intervals are too narrow. Use fit_laplace or fit_nuts."
    )
    return [warning] if np.median(precision * variances) > 0.4 else []
