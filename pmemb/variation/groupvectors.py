"""Each group's own vectors for some words, folded in against the shared contexts."""

import numpy as np

from pmemb.counts.cells import Cells, RankOne
from pmemb.counts.occurrences import Occurrences
from pmemb.counts.windows import summing
from pmemb.optimize.foldin import FoldIn
from pmemb.variation.scores import parts_of
from pmemb.variation.text import Text

TOLERANCE = 0.02  # posterior standard deviations
PSEUDO_COUNT = 3  # keeps the weight of a context that a group seldom uses near one


def fold_in_groups(
    text: Text,
    found: Occurrences,
    groups: np.ndarray,
    wanted: np.ndarray,
    weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
    scales: np.ndarray | None = None,
) -> np.ndarray:
    """The vectors (groups, words, dim) where `wanted`, (groups, words), and NaN elsewhere.

    `groups` holds each document's group or -1, and `weights` its weight. The search starts from
    `start` or the pooled vectors. `scales` are `context_scales`.
    """
    shared, own = text.shared, groups[found.documents]
    row_groups, columns = np.nonzero(wanted)
    rows = (np.cumsum(wanted) - 1).reshape(wanted.shape)[own, found.which]
    counted = (own >= 0) & wanted[own, found.which]
    weighted = counted if weights is None else counted * weights[found.documents]
    words = found.words[columns]
    counts = found.added_up(rows, weighted, words)
    if scales is not None:
        assert shared.counting is not None
        counts = _scaled(counts, scales, row_groups, shared.counting.negatives)

    first_guess = shared.vectors[words] if start is None else start[wanted]
    vectors = np.full((*wanted.shape, shared.vectors.shape[1]), np.nan, np.float32)
    vectors[wanted] = _fold_in(text, words, counts, shared.context_vectors, first_guess)
    return vectors


def fold_in_pooled(
    text: Text, words: np.ndarray, among: np.ndarray, contexts: np.ndarray
) -> np.ndarray:
    """(sets, words, dim): vectors in the documents marked in `among`, for sets of `contexts`."""
    distinct, columns = np.unique(words, return_inverse=True)
    parts = [np.empty((len(contexts), 0, contexts.shape[-1]), np.float32)]
    for batch in text.batches(distinct):
        found, start = text.occurrences(batch), text.shared.vectors[batch]
        counts = found.added_up(found.which, among[found.documents], batch)
        parts.append(np.stack([_fold_in(text, batch, counts, alpha, start) for alpha in contexts]))
    return np.hstack(parts)[:, columns]


def _fold_in(
    text: Text, words: np.ndarray, counts: Cells, alpha: np.ndarray, start: np.ndarray
) -> np.ndarray:
    prior = text.shared.word_prior.take(words)
    fold_in = FoldIn(alpha.astype("f4", copy=False), text.context_information, prior, TOLERANCE)
    return fold_in(counts, start.astype(np.float32))[0]


def context_scales(text: Text, groups: np.ndarray) -> np.ndarray:
    """(groups, contexts): weights that bring each context to its frequency in the whole corpus.

    Files of format 1 were saved with these, and answer as they did. New fits go without, because
    the weights also remove a real difference in the company that a word keeps.
    """
    counts = (summing(groups, groups >= 0, groups.max() + 1) @ text.word_counts).toarray()
    overall, core = text.shared.vocabulary.counts, slice(len(text.shared.context_vectors))
    expected = np.outer(counts.sum(axis=1), overall[core] / overall.sum())
    return (expected + PSEUDO_COUNT) / (counts[:, core] + PSEUDO_COUNT)


def _scaled(counts: Cells, scales: np.ndarray, groups: np.ndarray, negatives: float) -> Cells:
    """Weigh each row's positives by its group's `scales`. The negatives follow."""
    positive, negative = parts_of(counts)
    scaled = positive.copy()
    scaled.data *= scales[np.repeat(groups, np.diff(positive.indptr)), positive.indices]
    totals = negative.rows + negatives * (scaled - positive).sum(axis=1)
    return Cells(scaled, RankOne(totals.clip(0), negative.columns))
