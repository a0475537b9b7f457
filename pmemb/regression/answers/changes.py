"""Which words change along a covariate, by how much, and when."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmemb.errors import InputError
from pmemb.queries.info import Kind, ResultInfo, with_info
from pmemb.regression.answers.dating import Dating, Timing
from pmemb.regression.answers.ranking import (
    DISCOVERY,
    EFFECT,
    SHRUNK,
    Ranking,
    Sides,
    nearer,
    ranked,
    summary,
)
from pmemb.regression.design.points import MIN_COUNT, MIN_UNITS, describe_uses
from pmemb.regression.estimator.comparison import Distance, Parts, distance, sign_flip_p
from pmemb.regression.estimator.estimator import Estimator
from pmemb.regression.estimator.wordregression import WordGradients, WordRegression

KEPT_VARIANCE = 0.9  # the test uses the leading shapes of change, which hold this much of the prior
WHEN, SPAN = ["when", "when_lower", "when_upper"], ["span", "span_lower", "span_upper"]
NEARER, COUNTS = ["nearer_before", "nearer_after"], ["count_before", "count_after"]
COLUMNS = [*EFFECT, "p", "q", *WHEN, *SPAN, *NEARER, "count", "units", "masked", *SHRUNK, *COUNTS]


class NoChangeToTest(InputError):
    """A word's uses do not spread far enough along the covariate."""


class Change(NamedTuple):
    """One word's, from one Newton step."""

    distance: Distance
    p: float
    timing: Timing


class Changes(Ranking):
    """The words' changes along one covariate."""

    def __init__(self, estimator: Estimator, along: str) -> None:
        self._everywhere = estimator.points([{}], {})
        words = np.flatnonzero(estimator.shared.vocabulary.counts >= 2 * MIN_COUNT)
        super().__init__(
            estimator, words[self._everywhere.tallies(words).units[0] >= 2 * MIN_UNITS]
        )
        design, tested = estimator.design, estimator.design.columns_with([along])
        self.along, self.values = along, design.values_of(along)
        self._dating, self._columns = Dating(self.values), design.matrix[:, tested]
        self._null = estimator.regression_without(tested, estimator.test_scales([along]))
        # (dates + 1, core): each core word's uses before each of the dates, and in all.
        core = np.arange(len(estimator.shared.context_vectors))
        by_period = estimator.documents.uses_by(self._dating.periods, core)
        self._uses_before = np.pad(by_period.cumsum(axis=0), [(1, 0), (0, 0)])

    def table(self, words: np.ndarray | None, client: Any) -> pd.DataFrame:
        """See `Regression.changes`."""
        estimator, asked = self.estimator, words
        if words is None:  # where none can be tested, the commonest word shows why
            commonest = estimator.shared.vocabulary.counts.argmax(keepdims=True)
            words = self.testable if len(self.testable) else commonest
        frame = self.effects(words, [*WHEN, *SPAN, *COUNTS, "masked"], client)
        tallies = self._everywhere.tallies(words)
        frame["count"], frame["units"] = tallies.occurrences[0], tallies.units[0]
        needs = describe_uses(2 * MIN_COUNT, 2 * MIN_UNITS)
        has = map(describe_uses, frame["count"], frame["units"])
        spelt = estimator.shared.spell(words)
        too_rare = [f"{word!r} has {uses}; it needs {needs}" for word, uses in zip(spelt, has)]
        frame["masked"] = frame["masked"].where(frame["masked"].notna(), too_rare).astype("str")
        if asked is None and (frame["masked"] != "").all():
            raise InputError(
                f"No word can be tested. For example, {estimator.shared.words[words[0]]!r} cannot: "
                f"{frame['masked'].iloc[0]}. Bring more text, or a finer unit."
            )
        if asked is None:
            frame = frame[frame["masked"] == ""]

        frame, warnings = ranked(frame, frame["units"].to_numpy(), estimator.unit.name)
        found = frame.loc[frame["q"] < DISCOVERY, ["directions", "when"]].itertuples()
        neighbors = {
            w: nearer(estimator.shared, w, to, self._is_used(when)) for w, to, when in found
        }
        covariate = estimator.design.covariate(self.along)
        for name in WHEN + SPAN:
            numbers = frame[name].dropna().astype(float)
            decode = covariate.decode if name in WHEN else covariate.decode_length
            frame[name] = pd.Series(decode(numbers.to_numpy()), numbers.index)
        frame[COUNTS] = frame[COUNTS].astype(int if frame[COUNTS].notna().all(axis=None) else float)
        settings = replace(estimator.fit_settings(), method="regression", at="")
        info = ResultInfo(Kind.CHANGES, settings, interval="90%", note=summary(frame))
        info = replace(info, warnings=warnings, details={"along": self.along})
        return with_info(self.labelled(frame, NEARER, neighbors)[COLUMNS], info)

    def examine(self, word: WordGradients) -> dict[str, Any]:
        try:
            size, p, timing = self.of(word)
        except NoChangeToTest as why:
            return {"masked": str(why)}
        is_after = self.values[word.documents] >= timing.when[0]
        is_member = np.stack([~is_after, is_after])
        row = {"masked": "", "p": p, "tangent": size.tangent, "margin": size.margin}
        row.update(zip(WHEN + SPAN + COUNTS, [*timing.when, *timing.span, *is_member @ word.uses]))
        if p < DISCOVERY:
            row["directions"] = self._directions(word, timing, is_member @ word.shares)
            row["sides"] = Sides.of(self.estimator, word, is_member)
        return row

    def of(self, word: WordGradients) -> Change:
        """The test of the covariate's terms, the best date, and the size of the change."""
        estimator = self.estimator
        null = self._null(word)
        shapes, sizes = self._shapes(null)
        if not len(sizes):
            raise NoChangeToTest(f"{self.along} hardly varies over its uses, given the other terms")
        discounted = self._null(estimator.discounted(word))
        p = sign_flip_p(_whitened_parts(discounted, discounted.unexplained(shapes)))
        timing = self._dating.best_ramp(null, estimator.unit.codes[word.documents], p)
        if timing is None:
            raise NoChangeToTest(
                f"no value of {self.along} has {MIN_COUNT} of its uses, in {MIN_UNITS} units, on "
                "each side"
            )
        # Along orthonormal shapes, the moves' squares add up to the variance of the word's vector.
        whitened, inflation, _ = _whitened_parts(null, shapes / sizes)
        moves = whitened.reshape(-1, len(word.vector)) @ word.curvature.root.astype(np.float32)
        moved = Parts(
            moves.reshape(whitened.shape), inflation, null.moments_by_cluster(shapes / sizes)
        )
        return Change(distance(moved, word.vector), p, timing)

    def _shapes(self, null: WordRegression) -> tuple[np.ndarray, np.ndarray]:
        """The leading shapes of change that the other terms leave, and their prior sizes."""
        columns = null.unexplained(self._columns)
        variances, axes = np.linalg.eigh(columns.T * null.pattern_shares @ columns)
        leading = np.cumsum(variances) > (1 - KEPT_VARIANCE) * variances.sum()
        leading &= variances[-1] > 1e-6
        return columns @ axes[:, leading], np.sqrt(variances[leading])

    def _directions(self, word: WordGradients, timing: Timing, shares: np.ndarray) -> np.ndarray:
        # As for a group's level, the prior damps a side by how little of the text it has.
        moves = [word.curvature.steps(*side) for side in zip(timing.sides, shares)]
        before, after = self.estimator.shared.directions_of(
            np.array([word.word]), word.vector + moves
        )
        return np.stack([before, after, before - after])

    def _is_used(self, when: float) -> np.ndarray:
        """(2, core): whether each core word is really used before this date, and after it."""
        # A date may fall inside one of the periods, whose uses then count for neither side.
        dates = self._dating.dates
        before = self._uses_before[dates.searchsorted(when, "right") - 1]
        after = self._uses_before[-1] - self._uses_before[dates.searchsorted(when)]
        return np.stack([before, after]) >= MIN_COUNT


def _whitened_parts(null: WordRegression, shapes: np.ndarray) -> Parts:
    """The clusters' parts along some shapes, as a test takes them."""
    parts = null.parts(shapes)
    whitened = parts.reshape(-1, parts.shape[-1]) @ null.word.curvature.whitener
    return Parts(whitened.reshape(parts.shape), null.inflation(shapes), np.empty(0))
