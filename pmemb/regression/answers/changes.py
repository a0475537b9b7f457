"""Which words change along a covariate, by how much, and when."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmemb.errors import InputError
from pmemb.regression.answers.dating import Dating, Timing
from pmemb.regression.answers.ranking import (
    DISCOVERY,
    EFFECT,
    N_LISTED,
    SHRUNK,
    EffectPrior,
    Sides,
    nearer,
    ranked,
    stretches,
)
from pmemb.regression.design.points import MIN_COUNT, MIN_UNITS
from pmemb.regression.estimator import comparison as parts
from pmemb.regression.estimator.estimator import Estimator
from pmemb.regression.estimator.wordregression import WordGradients, WordRegression

KEPT_VARIANCE = 0.9  # the test uses the leading shapes of change, which hold this much of the prior
WHEN, SPAN = ["when", "when_lower", "when_upper"], ["span", "span_lower", "span_upper"]
NEARER, COUNTS = ["nearer_before", "nearer_after"], ["count_before", "count_after"]
COLUMNS = [*EFFECT, "p", "q", *WHEN, *SPAN, *NEARER, "count", "units", "masked", *SHRUNK, *COUNTS]


class Change(NamedTuple):
    """One word's, from one Newton step. `is_after` marks its documents from its date on."""

    distance: parts.Distance
    p: float
    timing: Timing
    is_after: np.ndarray


class Changes:
    """The words' changes along one covariate."""

    def __init__(self, estimator: Estimator, along: str) -> None:
        design = estimator.design
        self.estimator, self.along = estimator, along
        self.values, tested = design.values[:, design.index(along)], design.columns_with([along])
        self._dating, self._everywhere = Dating(self.values), estimator.points([{}], {})
        self._columns = design.matrix[:, tested]
        self._held_scales = np.where(tested, 0, estimator.test_scales([along]))
        # (dates + 1, core): each core word's uses before each of the dates, and in all.
        core = np.arange(len(estimator.shared.context_vectors))
        by_period = estimator.documents.uses_by(self._dating.periods, core)
        self._uses_before = np.pad(by_period.cumsum(axis=0), [(1, 0), (0, 0)])

    def table(self, words: np.ndarray | None, client: Any) -> pd.DataFrame:
        """See `Regression.changes`."""
        estimator, shared, asked = self.estimator, self.estimator.shared, words is not None
        words = self._prior.testable if words is None else words
        if not len(words):
            raise self._untestable(np.array([shared.vocabulary.counts.argmax()]))
        frame = self._prior.examined(words, partial(self._examined, client=client))
        if not asked and (frame := frame[frame["masked"] == ""]).empty:
            raise self._untestable(words[:1])
        frame = ranked(frame, frame["units"].to_numpy(), estimator.documents.unit.name)
        about = frame.attrs | {"along": self.along, "interval": "90%"}
        covariate = estimator.design.covariates[estimator.design.index(self.along)]
        for name in WHEN + SPAN:
            numbers = frame[name].dropna()
            decode = covariate.decode if name in WHEN else covariate.decode_length
            frame[name] = pd.Series(decode(numbers.to_numpy()), numbers.index)
        for name in NEARER:
            found = zip(frame[name], frame["q"] < DISCOVERY)
            frame[name] = [shared.spell(each[:N_LISTED]) if sure else [] for each, sure in found]
        if frame[COUNTS].notna().all(axis=None):
            frame[COUNTS] = frame[COUNTS].astype(int)
        frame = frame[COLUMNS].set_axis(pd.Index(shared.spell(frame.index), name="word"))
        frame.attrs = about
        return frame

    def of(self, word: WordGradients) -> Change | str:
        """The score test of the covariate's terms, and the best date. Or why there is none."""
        values, units = self.values[word.documents], self.estimator.documents.units[word.documents]
        null = self.estimator.regression(word, self._held_scales)
        shapes, sizes = self._shapes(null)
        if not len(sizes):
            return f"{self.along} hardly varies over its uses, given the other terms"
        discounted = self.estimator.regression(self.estimator.discounted(word), self._held_scales)
        p = parts.sign_flip_p(_parts(discounted, discounted.unexplained(shapes)))
        if (timing := self._dating.best_ramp(null, units, p)) is None:
            return (
                f"no value of {self.along} has {MIN_COUNT} of its uses, in {MIN_UNITS} units, on "
                "each side"
            )
        # Along orthonormal shapes, the moves' squares add up to the variance of the word's vector.
        scores, shares = _parts(null, shapes / sizes), null.moments_by_cluster(shapes / sizes)
        moves = scores.values.reshape(-1, len(word.vector)) @ word.curvature.unwhitener
        moved = scores._replace(values=moves.reshape(scores.values.shape), shares=shares)
        return Change(parts.distance(moved, word.vector), p, timing, values >= timing.when[0])

    def _shapes(self, null: WordRegression) -> tuple[np.ndarray, np.ndarray]:
        """The leading shapes of change that the other terms leave, and their prior sizes."""
        columns = null.unexplained(self._columns)
        variances, axes = np.linalg.eigh(columns.T * null.pattern_shares @ columns)
        leading = np.cumsum(variances) > (1 - KEPT_VARIANCE) * variances.sum()
        leading &= variances[-1] > 1e-6
        return columns @ axes[:, leading], np.sqrt(variances[leading])

    def _examined(self, words: np.ndarray, client: Any) -> pd.DataFrame:
        """A row for each word, which is NaN where the word is masked."""
        estimator, usable = self.estimator, words[np.isin(words, self._prior.testable)]
        rows = estimator.map_batches(self._rows, usable, "Testing words", client)
        numbers = dict.fromkeys([*EFFECT, "p", *WHEN, *SPAN, *COUNTS], float)
        frame = pd.DataFrame(rows, usable, [*numbers, *NEARER, "masked"]).astype(numbers)
        frame, tallies = frame.reindex(words), self._everywhere.tallies(words)
        frame["count"], frame["units"] = tallies.occurrences[0], tallies.units[0]
        frame["masked"] = [
            why
            if isinstance(why, str)
            else f"{estimator.shared.words[word]!r} occurs {n} times, in {k} units; it needs "
            f"{2 * MIN_COUNT} and {2 * MIN_UNITS}"
            for word, why, n, k in frame[["masked", "count", "units"]].itertuples()
        ]
        return frame

    def _rows(self, batch: Iterator[WordGradients]) -> list[dict[str, Any]]:
        rows, distances, sides = list[dict[str, Any]](), [], []
        for word in batch:
            if isinstance(change := self.of(word), str):
                rows.append({"masked": change})
                continue
            is_member = np.stack([~change.is_after, change.is_after])
            row = {"masked": "", "p": change.p, **dict(zip(COUNTS, is_member @ word.uses))}
            row |= dict(zip(WHEN + SPAN, [*change.timing.when, *change.timing.span]))
            rows.append(row | dict(zip(EFFECT, change.distance.bounded())))
            if change.p < DISCOVERY:
                neighbors = self._neighbors(word, change.timing, is_member @ word.shares)
                rows[-1] |= dict(zip(NEARER, neighbors))
                distances.append((rows[-1], change.distance))
                sides.append(Sides.of(self.estimator, word, is_member))
        for (row, distance), stretch in zip(distances, stretches(self.estimator, sides)):
            row |= dict(zip(EFFECT, distance.stretched(stretch).bounded()))
        return rows

    def _neighbors(
        self, word: WordGradients, timing: Timing, shares: np.ndarray
    ) -> list[np.ndarray]:
        shared, dates, when = self.estimator.shared, self._dating.dates, timing.when[0]
        # As for a group's level, the prior damps a side by how little of the text it has.
        moves = [word.curvature.steps(*side) for side in zip(timing.sides, shares)]
        directions = shared.directions_of(np.array([word.word]), word.vector + moves)
        # A date may fall inside one of the periods, whose uses then count for neither side.
        before = self._uses_before[dates.searchsorted(when, "right") - 1]
        after = self._uses_before[-1] - self._uses_before[dates.searchsorted(when)]
        is_used = np.stack([before, after]) >= MIN_COUNT
        return nearer(shared, word.word, directions, directions[0] - directions[1], is_used)

    @cached_property
    def _prior(self) -> EffectPrior:
        words = np.flatnonzero(self.estimator.shared.vocabulary.counts >= 2 * MIN_COUNT)
        return EffectPrior(words[self._everywhere.tallies(words).units[0] >= 2 * MIN_UNITS])

    def _untestable(self, example: np.ndarray) -> InputError:
        (word,), why = self.estimator.shared.spell(example), self._examined(example, None)["masked"]
        return InputError(
            f"No word can be tested. For example, {word!r} cannot: {why.item()}. Bring more text, "
            "or a finer unit."
        )


def _parts(null: WordRegression, shapes: np.ndarray) -> parts.Parts:
    """The whitened scores along some shapes, for a test."""
    scores = null.parts(shapes)
    whitened = scores.reshape(-1, scores.shape[-1]) @ null.word.curvature.whitener
    return parts.Parts(whitened.reshape(scores.shape), null.inflation(shapes), np.empty(0))
