"""Where queries are answered: at groups, or at values of covariates. And which text is there."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from pmemb.counts.windows import summing
from pmemb.variation.text import Text

MIN_COUNT, MIN_UNITS = 10, 3
OWNED = 10  # a word nearly belongs to one side, if that uses it this many times as often


class Tallies(NamedTuple):
    """(points, words): occurrences, their units, and the units' effective number by Kish's rule."""

    occurrences: np.ndarray
    units: np.ndarray
    effective: np.ndarray

    @property
    def enough(self) -> np.ndarray:
        return (self.occurrences >= MIN_COUNT) & (self.units >= MIN_UNITS)


@dataclass(frozen=True, eq=False)
class Points:
    """Some points, laid out on a grid. Documents that are alike to the model share a cell.

    Attributes
    ----------
    labels : list
        One for each point, for messages.
    coords : dict
        The grid's dims and their values. The points run through it in row-major order.
    cells : ndarray
        Each document's cell.
    members : ndarray
        (points, cells): the cells that have the point's group or levels.
    nearby : ndarray
        Those of `members` that are also close to it on every smooth covariate.
    """

    labels: list[Any]
    coords: dict[str, Any]
    cells: np.ndarray
    members: np.ndarray
    nearby: np.ndarray

    def variable(self, values: np.ndarray, dim: str, leading: tuple[str, ...] = ()) -> xr.Variable:
        """Lay (*leading, points, dim) out on the grid."""
        shape = *values.shape[: len(leading)], *map(len, self.coords.values()), values.shape[-1]
        return xr.Variable((*leading, *self.coords, dim), values.reshape(shape))

    def merged(self, parts: np.ndarray) -> "Points":
        """A point for each row of `parts`, which marks the points whose text it takes in."""
        labels = list(range(len(parts)))
        return Points(labels, {}, self.cells, parts @ self.members, parts @ self.nearby)

    def tallies(self, text: Text, words: np.ndarray) -> Tallies:
        """How much of each word stands behind each point."""
        return self._tally(text, words, self.nearby)

    def effective_units(self, text: Text, words: np.ndarray) -> np.ndarray:
        """(points, words). A smooth draws on distant units too, so those count."""
        return self._tally(text, words, self.members).effective

    def usable(self, text: Text, words: np.ndarray) -> np.ndarray:
        """(points, words): whether there is enough text to answer."""
        enough = self._tally(text, words, self.members).enough
        if self.nearby is self.members:
            return enough
        return enough & (self.tallies(text, words).occurrences > 0)

    def reasons(self, text: Text, words: np.ndarray) -> np.ndarray:
        """(points, words): why the word is masked there, or an empty string."""
        usable = self.usable(text, words)
        reasons = np.full(usable.shape, "", object)
        if usable.all():
            return reasons
        tallies, owners = self._tally(text, words, self.members), self.owners(text, words)
        for point, column in zip(*np.nonzero(~usable)):
            word, label = text.shared.words[words[column]], self.labels[point]
            counts, owner = tallies.occurrences[:, column], owners[point, column]
            if tallies.enough[point, column]:
                reasons[point, column] = f"{word!r} does not occur near {label!r}"
                continue
            reasons[point, column] = (
                f"{word!r} occurs {counts[point]} times, in {tallies.units[point, column]} units, "
                f"in {label!r}; it needs {MIN_COUNT} and {MIN_UNITS}"
            )
            if owner >= 0:
                reasons[point, column] += (
                    f" (it almost belongs to {self.labels[owner]!r}, with {counts[owner]:,} uses)"
                )
        return reasons

    def owners(self, text: Text, words: np.ndarray) -> np.ndarray:
        """(points, words): a point that uses the word far more often than this one does, or -1."""
        tallies = self._tally(text, words, self.members)
        sizes = self.members @ np.bincount(self.cells, np.diff(text.stream.offsets))
        sizes = np.maximum(sizes, 1)[:, None]
        rates = np.where(tallies.occurrences >= MIN_COUNT, tallies.occurrences / sizes, 0)
        far_less = OWNED * (tallies.occurrences + 1) / sizes <= rates.max(axis=0)
        return np.where(far_less, rates.argmax(axis=0), -1)

    def _tally(self, text: Text, words: np.ndarray, members: np.ndarray) -> Tallies:
        distinct, columns = np.unique(words, return_inverse=True)
        counts, n_units = text.word_counts[:, distinct].tocsr(), text.units.max() + 1
        sets, rows = np.unique(members, axis=0, return_inverse=True)
        sums = np.empty((3, len(sets), len(distinct)))
        for row, cells in enumerate(sets):
            by_unit = summing(text.units, cells[self.cells], n_units) @ counts
            for power in range(3):
                sums[power, row] = np.bincount(by_unit.indices, by_unit.data**power, len(distinct))
        units, total, squares = sums[:, rows.ravel()][:, :, columns]
        return Tallies(total.astype(int), units.astype(int), total**2 / np.maximum(squares, 1))
