"""Whether the two poles of an axis hold together (Antoniak and Mimno, 2021).

An interval holds the seeds fixed, so it can be tight around an axis that means nothing. Here each
seed is held out in turn, and placed on the axis that the others make:

    margin = its mean cosine to the rest of its pole - its mean cosine to the other pole.

Seeds that were dealt to the poles at random have a positive margin half of the time.

Seeds often come in pairs, such as "he" and "she", which share all but their pole. Left alone on the
axis, "she" would draw "he" to her side. So two opposed seeds that are each other's nearest are held
out together.
"""

import numpy as np

TOO_MANY_ASTRAY = 1 / 4  # of the seeds: half-way from none to what chance gives


def held_out_margins(directions: np.ndarray, n_first: int) -> np.ndarray:
    """For the seeds of the first pole, and then of the second. A pole's only seed has NaN."""
    seeds = np.arange(len(directions))
    same_pole = np.equal.outer(seeds < n_first, seeds < n_first)
    itself = np.eye(len(seeds), dtype=bool)
    is_nearest = itself[np.where(itself, -np.inf, directions @ directions.T).argmax(axis=1)]
    can_spare = min(n_first, len(seeds) - n_first) > 2
    held_out = itself | (is_nearest & is_nearest.T & ~same_pole & can_spare)

    def means(members: np.ndarray) -> np.ndarray:
        sizes = members.sum(axis=1, keepdims=True)
        return members @ directions / np.where(sizes > 0, sizes, np.nan)

    own, other = means(same_pole & ~held_out), means(~same_pole & ~held_out)
    return np.vecdot(directions, own - other)


def poles_warnings(seeds: list[str], margins: np.ndarray) -> list[str]:
    """A warning if several `seeds`, and too large a share, fall on the other pole's side."""
    astray = [seeds[seed] for seed in np.argsort(margins) if margins[seed] < 0]
    n_tested = np.count_nonzero(~np.isnan(margins))
    if len(astray) < max(TOO_MANY_ASTRAY * n_tested, 2):
        return []
    return [
        f"The poles do not hold together: held out in turn, {len(astray):,} of {n_tested:,} seeds "
        f"fall on the other pole's side, led by {astray[:8]}. The axis may not mean what its seeds "
        "do, however narrow the intervals are. Add seeds, and replace those that this corpus uses "
        "in another sense."
    ]
