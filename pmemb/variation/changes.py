"""Which words change along a covariate, by how much, and when."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pmemb.errors import InputError
from pmemb.variation.design import Design
from pmemb.variation.nearer import N_LISTED, Landmarks
from pmemb.variation.points import MIN_COUNT, MIN_UNITS
from pmemb.variation.scores import LeastSquares, Scores, inflation
from pmemb.variation.signflip import DISCOVERY, sign_flip_p, with_q
from pmemb.variation.text import Text, Uses

KEPT_VARIANCE = 0.9  # the test uses the leading shapes of change, which hold this much of the prior
CORRELATION = 0.2  # between a word's uses in one document; it affects power, not validity
LEAST_SHARE = 0.02  # of a word's windows, on either side of a break
# The 90% point of the likelihood ratio for the place of a break (Siegmund, 1988; Hansen, 2000).
BREAK_RATIO = -2 * np.log(1 - np.sqrt(0.9))
NO_CHANGE = 0.1  # from this p up, a step of zero fits too, and so a step at any value


class Change(NamedTuple):
    """One word's. `when` is the estimate and its bounds; `vectors` are before and after it."""

    effect: float
    p: float
    when: np.ndarray
    vectors: np.ndarray


def changes(
    text: Text, design: Design, along: str, scales: np.ndarray, words: np.ndarray | None
) -> pd.DataFrame:
    """See `Regression.changes`. `scales` are those of the columns that are held fixed."""
    covariate, values = (
        design.covariates[design.index(along)],
        design.values[:, design.index(along)],
    )
    tested, grid = design.columns_with([along]), np.unique(values)
    shared, asked = text.shared, words is not None
    words = np.flatnonzero(shared.vocabulary.counts >= MIN_COUNT) if words is None else words
    tallies = design.points([{}], {}).tallies(text, words)
    count, units = tallies.occurrences[0], tallies.units[0]
    usable = (count >= 2 * MIN_COUNT) & (units >= 2 * MIN_UNITS)
    needs = f"it needs {2 * MIN_COUNT} and {2 * MIN_UNITS}"
    masked = [
        "" if enough else f"{shared.words[word]!r} occurs {n} times, in {k} units; {needs}"
        for word, n, k, enough in zip(words, count, units, usable)
    ]
    if not asked and not usable.any():
        example = f" For example, {masked[0]}." if masked else ""
        raise InputError(f"No word can be tested.{example} Bring more text, or a finer unit.")

    def examine(uses: Uses) -> Change | None:
        redundancy = CORRELATION * shared.vocabulary.counts[uses.word]
        word = Scores.of(text, text.counted_once(uses)).discounted(redundancy)
        rows = design.cell_rows[design.cells[uses.documents]]
        null = LeastSquares(word, rows[:, ~tested], scales[~tested])
        return _change(null, rows[:, tested], values[uses.documents], grid)

    found = dict(zip(words[usable], text.map_uses(examine, words[usable], "Testing words")))
    unknown = Change(np.nan, np.nan, np.full(3, np.nan), np.empty(0))
    results = {word: found.get(word) or unknown for word in words}
    frame = pd.DataFrame({"count": count, "units": units, "masked": masked}, words)
    constant = [word for word, change in found.items() if change is None]
    frame.loc[constant, "masked"] = f"{along} hardly varies over its uses, given the other terms"
    frame["effect"] = [change.effect for change in results.values()]
    frame["p"] = [change.p for change in results.values()]
    whens = np.array([change.when for change in results.values()])
    for name, numbers in zip(["when", "when_lower", "when_upper"], whens.T):
        known = ~np.isnan(numbers)
        frame[name] = pd.Series(covariate.decode(numbers[known]), words[known])
    frame = with_q(frame if asked else frame[frame["masked"] == ""].infer_objects())

    landmarks = Landmarks(text, np.arange(len(shared.words)))
    nearer: list[list] = [
        landmarks.nearer(word, results[word].vectors) if q < DISCOVERY else [[], []]
        for word, q in frame["q"].items()
    ]
    for side, name in enumerate(["nearer_before", "nearer_after"]):
        frame[name] = [[shared.words[w] for w in lists[side][:N_LISTED]] for lists in nearer]
    frame.index = pd.Index([shared.words[word] for word in frame.index], name="word")
    leading = ["effect", "p", "q", "when", "when_lower", "when_upper"]
    frame = frame[[*leading, "nearer_before", "nearer_after", "count", "units", "masked"]]
    frame.attrs = {"along": along, "interval": "90%"}
    return frame


def _change(
    null: LeastSquares, columns: np.ndarray, values: np.ndarray, grid: np.ndarray
) -> Change | None:
    """The score test of `columns` against the fit `null`, which holds the other terms."""
    word, shares = null.word, null.word.shares[:, None]
    columns = null.residuals(shares * columns) / shares
    variances, axes = np.linalg.eigh(columns.T @ (shares * columns))
    if variances[-1] < 1e-6:
        return None
    leading = np.cumsum(variances) > (1 - KEPT_VARIANCE) * variances.sum()
    shapes, residuals = columns @ axes[:, leading], null.residuals(word.scores)
    parts = word.products_by_cluster(shapes, residuals)
    factors = inflation(word.variances(shapes), null.absorbed(null.sums(shapes)).sum(axis=1))
    whitened = (parts @ word.whitener).astype(np.float32).reshape(len(parts), -1)
    p = sign_flip_p(whitened, factors)

    # The vector's variance over the word's uses, less noise. Two uses differ by twice that.
    moves = parts / np.sqrt(variances[leading])[:, None] @ word.covariance(share=1 / 2)
    length = max(np.linalg.norm(word.vector), 1e-9)
    moves -= (moves @ word.vector / length**2)[..., None] * word.vector  # a cosine ignores length
    total = np.square(moves.sum(axis=0)).sum()
    noise = factors**2 @ np.square(moves).sum(axis=(1, 2))
    effect = 2 * total / (length**2 + total) - 2 * noise / (length**2 + noise)
    if (found := _best_break(null, residuals, values, grid)) is None:
        return None
    when, vectors = found
    if p >= NO_CHANGE:
        when[1:] = grid[1], grid[-1]
    return Change(effect, p, when, vectors)


def _best_break(
    null: LeastSquares, residuals: np.ndarray, values: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The step that fits the residuals best: its place with bounds, and the vectors around it."""
    word, shares = null.word, null.word.shares
    order = np.argsort(-values, kind="stable")
    last = np.flatnonzero(np.diff(values[order]))  # in that order, of the documents after a break
    firsts, previous = values[order][last], values[order][last + 1]

    def after(terms: np.ndarray) -> np.ndarray:
        return np.cumsum(terms[order], axis=0)[last]

    # A step at t has the score S_t = Σ r, and variance v_t. It adds ½ |S_t|² / v_t to the fit.
    whitened = residuals @ word.whitener
    sums, share_after = after(whitened), after(shares)
    variances = share_after - null.absorbed(after(shares[:, None] * null.rows))
    possible = variances > LEAST_SHARE * (1 - LEAST_SHARE)
    if not possible.any():
        return None
    fits = np.where(possible, np.vecdot(sums, sums) / variances.clip(1e-9), -np.inf)
    best = fits.argmax()

    # Documents are noisier than the likelihood says, so measure the noise along the step itself.
    is_after = values >= firsts[best]
    step = null.residuals((shares * is_after)[:, None])[:, 0] / variances[best]
    size = max(np.linalg.norm(sums[best]), 1e-9)
    left = whitened @ sums[best] / size - step * size
    by_document = left @ left
    by_unit = np.square(word.by_cluster(step / shares * left)).sum() * variances[best]
    inside = fits >= fits[best] - BREAK_RATIO * max(by_document, by_unit)

    # The change may have come at any value since the word's last use before it.
    lower = grid[grid.searchsorted(previous[inside].min(), "right")]
    when = np.array([firsts[best], lower, firsts[inside].max()])
    share = share_after[best]
    move = (
        residuals[is_after].sum(axis=0) / variances[best] @ word.covariance(min(share, 1 - share))
    )
    return when, word.vector + np.outer([-share, 1 - share], move)
