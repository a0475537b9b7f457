"""Comparing two embeddings, and averaging several. They may come from any trainer."""

import os
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from pmemb.corpus.formats.vectors import Embedding, read_vectors
from pmemb.errors import InputError, InputTypeError, require_boolean, require_integer, warn
from pmemb.model.symmetry import procrustes
from pmemb.parallel import parallel_map, slices
from pmemb.queries.directions import normalize
from pmemb.queries.quantities import cosine, distance

_MAX_ROUNDS, _TOLERANCE = 50, 1e-6  # of `average`; the tolerance is near float32's precision
_CELLS_AT_ONCE = 2**21


def as_table(embedding: Embedding) -> pd.DataFrame:
    """Finite vectors under unique words."""
    words, vectors = read_vectors(embedding)
    index = pd.Index(words, dtype=object, name="word", tupleize_cols=False)
    return pd.DataFrame(vectors, index, copy=False)


def match_words(embeddings: Sequence[Embedding]) -> tuple[pd.Index, list[np.ndarray]]:
    """The words that all embeddings share, in the first one's order, and each one's vectors."""
    tables = [as_table(embedding) for embedding in embeddings]
    if len(dims := {table.shape[1] for table in tables}) > 1:
        raise InputError(f"The embeddings have dimensions {sorted(dims)}. Train them with one dim.")
    words = tables[0].index
    for table in tables[1:]:
        words = words[words.isin(table.index)]
    if len(words) < 2:
        raise InputError(
            f"The embeddings share {len(words)} words, and at least 2 are needed. "
            "Words are matched by exact spelling: check case and tokenisation."
        )
    return words, [table.reindex(words).to_numpy() for table in tables]


def displacement(
    a: Embedding, b: Embedding, *, align: bool = True, k: int = 10, among: int | None = None
) -> pd.DataFrame:
    r"""How far each word moves from one embedding to another.

    .. math::

        \text{distance}_w = \lVert a_w - b_w Q \rVert, \qquad
        \text{cosine}_w = \cos(a_w, b_w Q), \qquad
        \text{overlap}_w = |N_k^a(w) \cap N_k^b(w)| / k

    Parameters
    ----------
    a, b : Fit, gensim model or vectors, path, DataFrame or mapping
        A path names a word2vec or GloVe text file. A DataFrame has a row a word. Words are matched
        by spelling, and those that only one side has are left out.
    align : bool, default True
        Q is the orthogonal matrix that minimises :math:`\lVert A - BQ \rVert_F` (Procrustes, with
        no centring or scaling). With False, Q is the identity, which gives raw displacement.
    k : int, default 10
        The number of nearest neighbours by cosine, N, or all other words if there are fewer.
    among : int, optional
        Find neighbours only for and among this many words, the first in the order of `a` (usually
        the commonest). The search takes time quadratic in their number. By default, all words.

    Returns
    -------
    pandas.DataFrame
        Indexed by word, with ``distance``, ``cosine`` and ``overlap``. The last two are NaN for a
        zero vector, as is the overlap of words beyond `among`.
    """
    require_boolean("align", align)
    k, among = require_neighbors(k, among)
    words, (first, second) = match_words([a, b])
    overlap = overlaps(first, second, k, among)
    if align:
        _warn_if_few(first)
        second = rotated(second, onto=first)
    return pd.DataFrame(moves(first, second) | {"overlap": overlap}, words)


def average(runs: Iterable[Embedding]) -> pd.DataFrame:
    r"""Align several runs of a trainer and average them, which makes a steadier embedding.

    Generalised Procrustes analysis: alternates between the mean M and the orthogonal matrices
    :math:`Q_i` to minimise :math:`\sum_i \lVert X_i Q_i - M \rVert_F^2`.

    Parameters
    ----------
    runs : iterable
        Embeddings of any kind that `displacement` takes.

    Returns
    -------
    pandas.DataFrame
        A row for each word that all runs have, in the order and orientation of the first.
    """
    is_single = isinstance(runs, str | os.PathLike | Mapping | pd.DataFrame)
    if is_single or not isinstance(runs, Iterable):
        raise InputTypeError("average takes a list of embeddings, as in average([first, second]).")
    if not (runs := list(runs)):
        raise InputError("There are no runs to average. Give a list of embeddings.")
    words, arrays = match_words(runs)
    _warn_if_few(arrays[0])
    mean = arrays[0]
    for _ in range(_MAX_ROUNDS):
        previous, mean = mean, np.mean([rotated(run, onto=mean) for run in arrays], axis=0)
        if np.linalg.norm(mean - previous) <= _TOLERANCE * np.linalg.norm(mean):
            break
    return pd.DataFrame(rotated(mean, onto=arrays[0]), words)


def rotated(vectors: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The rotation or reflection of `vectors` that lies closest to `onto`."""
    return vectors @ procrustes(vectors, onto)


def moves(a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's ``distance`` and ``cosine`` between the two. A zero vector's cosine is NaN."""
    pairs = np.stack([a, b], axis=1)
    return {"distance": distance(pairs), "cosine": cosine(pairs).clip(-1, 1)}


def overlaps(a: np.ndarray, b: np.ndarray, k: int, among: int | None) -> np.ndarray:
    """The share of each row's k neighbours that agree; NaN for zero vectors and past `among`."""
    shares = np.full(len(a), np.nan)
    rows = np.flatnonzero(a[:among].any(axis=1) & b[:among].any(axis=1))
    k = min(k, len(rows) - 1)
    if k > 0:
        both = np.sort(np.hstack([_nearest(a[rows], k), _nearest(b[rows], k)]))
        shares[rows] = (both[:, 1:] == both[:, :-1]).sum(axis=1) / k
    return shares


def _nearest(vectors: np.ndarray, k: int) -> np.ndarray:
    directions = normalize(vectors)

    def search(rows: slice) -> np.ndarray:
        similarity = directions[rows] @ directions.T
        np.fill_diagonal(similarity[:, rows], -np.inf)
        return np.argpartition(similarity, -k)[:, -k:].copy()  # a view would keep the whole block

    blocks = slices(len(vectors), max(32, _CELLS_AT_ONCE // len(vectors)))
    return np.vstack(list(parallel_map(search, blocks)))


def require_neighbors(k: int, among: int | None) -> tuple[int, int | None]:
    """Refuse a neighbour search that cannot be made."""
    k = require_integer("k", k)
    return k, None if among is None else require_integer("among", among, least=k + 1)


def _warn_if_few(vectors: np.ndarray) -> None:
    n_words, dim = vectors.shape
    if n_words <= dim:
        warn(
            f"Only {n_words} shared words cannot fix a rotation in {dim} dimensions, so even "
            "unrelated embeddings may look alike. Compare embeddings that share more words."
        )
