"""Short documents cut windows off, which changes the company that a word seems to keep."""

import numpy as np

from pmemb.variation.design.points import Points

LARGEST_GAP = 0.1  # between two sides' shares of a whole window


def length_warnings(points: Points, window: int) -> list[str]:
    """Say so if the documents at one point leave a word far fewer neighbours than at another."""
    lengths = np.diff(points.documents.stream.offsets)
    # A document of n tokens has n - o pairs at the distance o.
    reach = np.minimum(window, lengths - 1).clip(0)
    pairs = reach * lengths - reach * (reach + 1) / 2
    tokens = points.nearby @ np.bincount(points.patterns, lengths)
    if not tokens.all():
        return []
    filled = points.nearby @ np.bincount(points.patterns, pairs) / (window * tokens)
    if np.ptp(filled) <= LARGEST_GAP:
        return []
    short, long = (points.labels[point] for point in (filled.argmin(), filled.argmax()))
    return [
        f"Documents in {short!r} are so short that a word has {filled.min():.0%} of its window, "
        f"against {filled.max():.0%} in {long!r}. That alone can make words differ. "
        "Compare documents of like length, or use a smaller window."
    ]
