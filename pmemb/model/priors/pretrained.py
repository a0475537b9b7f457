"""Outside vectors as the prior's mean."""

import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pmemb.errors import InputError, require_between
from pmemb.io.vectors import read_vectors
from pmemb.model.mapped import Mapped
from pmemb.model.priors.base import CONTEXT_DIMS, WORD_DIMS, Pilot, Prior
from pmemb.model.wordprior import WordPrior

SCALES = 1, 0.7, 0.49, 0.34, 0.24, 0.17, 0.12  # tried in turn, as multiples of prior_scale
FEWEST_MATCHES, SMALLEST_SHARE, GOOD_SHARE = 10, 0.1, 0.5  # of the core's words
WORDS_A_FEATURE = 10  # matched core words for each outside dimension that is kept
MEAN_SCALE = 2  # the prior sd of the means g_w M, as a multiple of prior_scale


class Pretrained(Prior):
    r"""Let a small corpus start from vectors that were trained on a large one.

    With :math:`g_w` a word's outside vector, normalised and whitened, beside a constant and its
    log count,

    .. math:: \rho_w \sim N(g_w M, \text{scale}^2 I), \qquad
              \alpha_w \sim N(g_w N, \text{scale}^2 I).

    The maps :math:`M` and :math:`N` are fitted too, so the outside vectors may have any dimension.
    Their prior gives the means a standard deviation of about twice ``prior_scale``.
    An unmatched word has only the constant and its count, and ``prior_scale`` as its scale.

    Parameters
    ----------
    vectors : path, Fit, gensim model or vectors, DataFrame or mapping
        A file may be word2vec's text or binary, GloVe's or fastText's ``.vec``, and compressed.
        Only the corpus's words are held. A word takes the vector that is spelt exactly like it,
        or else the first that differs only in letter case.
    scale : float, optional
        How far a word may stray from the outside. By default it is chosen on held-out data.
    """

    def __init__(self, vectors: Any, scale: float | None = None) -> None:
        if scale is not None:
            require_between("scale", scale, 0)
        self.vectors, self.scale = vectors, scale
        self._keys: list[str] = []  # the first of the source's words, for a message
        self._read: tuple[list[str], np.ndarray, np.ndarray] | None = None

    def learn(self, pilot: Pilot) -> Prior:
        words, counts = pilot.vocabulary.words, pilot.vocabulary.counts
        matched, outside = self._match(words)
        n_core = int(matched[: pilot.core].sum())
        if n_core < max(FEWEST_MATCHES, SMALLEST_SHARE * pilot.core):
            examples = [word for word, found in zip(words[:200], matched) if not found][:5]
            raise InputError(
                f"Only {n_core:,} of the {pilot.core:,} commonest words have a pretrained vector; "
                f"{examples} have none, and the vectors' own words are such as {self._keys}. Use "
                "vectors of the corpus's language, with words spelt and split in the same way; or "
                "rename them, and pass a DataFrame."
            )
        features = _features(outside, matched, counts, max(n_core // WORDS_A_FEATURE, 1))
        prior = MatchedPretrained(features, matched, pilot.core, 1.0)
        scales = [pilot.prior_scale * multiple for multiple in SCALES]
        scale = self.scale or pilot.best_scale(lambda s: replace(prior, scale=s), scales)
        return replace(prior, scale=float(scale))

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        raise InputError("Pretrained vectors must be matched to a vocabulary: give them to SGNS.")

    def _match(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Which words have an outside vector, and those vectors. A file is read once."""
        if self._read is None or self._read[0] != words:
            wanted = set(map(_folded, words))

            def is_wanted(word: str) -> bool:
                self._keys += [word] if len(self._keys) < 5 else []
                return _folded(word) in wanted

            theirs, vectors = read_vectors(self.vectors, is_wanted)
            usable = [(word, row) for row, word in enumerate(theirs) if vectors[row].any()]
            exact, alike = dict(usable), {_folded(word): row for word, row in reversed(usable)}
            rows = np.array([exact.get(word, alike.get(_folded(word), -1)) for word in words])
            self._read = list(words), rows >= 0, vectors[rows[rows >= 0]]
        return self._read[1:]

    def __repr__(self) -> str:
        return f"Pretrained(scale={self.scale})"


@dataclass(frozen=True, eq=False, repr=False)
class MatchedPretrained(Prior):
    """`Pretrained`, as a row of `features` for every word of the vocabulary."""

    features: np.ndarray
    matched: np.ndarray
    core: int
    scale: float

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        import pymc as pm

        mapped = self.mapped(prior_scale)
        features, sd, map_sd = mapped.features, mapped.precisions**-0.5, mapped.map_precisions**-0.5
        pm.modelcontext(None).add_coord("feature", range(features.shape[1]))
        word_map = pm.Normal("word_map", 0, map_sd, dims=("feature", "dim"))
        context_map = pm.Normal("context_map", 0, map_sd, dims=("feature", "dim"))
        rho = pm.Normal("rho", features @ word_map, sd, dims=WORD_DIMS)
        alpha = pm.Normal("alpha", features @ context_map, sd, dims=CONTEXT_DIMS)
        return rho, alpha

    def mapped(self, prior_scale: float) -> Mapped:
        features = self.features[: self.core].astype(float)
        sd = np.where(self.matched[: self.core], self.scale, prior_scale)[:, None]
        # Zellner's g-prior: a map pays for the length of every mean that it makes. Were maps cheap,
        # the mode would inflate one side's means to free the other side from its prior.
        lengths = np.linalg.norm(features, axis=0).clip(1)[:, None]
        return Mapped(features, sd**-2, (lengths / (MEAN_SCALE * prior_scale)) ** 2)

    def outside_core(self, default: WordPrior, variables: dict[str, np.ndarray]) -> WordPrior:
        precisions = np.vstack(
            [default.precisions, np.full_like(default.precisions, self.scale**-2)]
        )
        means = self.features[self.core :] @ variables["word_map"]
        return WordPrior(means, precisions, self.matched[self.core :].astype(int))

    def diagnostics(self) -> dict[str, Any]:
        return {
            "scale": self.scale,
            "matched_words": int(self.matched.sum()),
            "matched_share": float(self.matched.mean()),
        }

    def warnings(self) -> list[str]:
        share = self.matched[: self.core].mean()
        if share >= GOOD_SHARE:
            return []
        return [
            f"Only {share:.0%} of the {self.core:,} commonest words have a pretrained vector, so "
            "the rest gain little. Check that both spell and split words in the same way."
        ]

    def __repr__(self) -> str:
        matched = f"{self.matched.sum():,} of {len(self.matched):,} words matched"
        return f"Pretrained({matched}, scale={self.scale:.2g})"


def _folded(word: str) -> str:
    """Vector files join a phrase's words with underscores."""
    return unicodedata.normalize("NFKC", word).casefold().replace("_", " ")


def _features(
    outside: np.ndarray, matched: np.ndarray, counts: np.ndarray, most: int
) -> np.ndarray:
    """Whitened outside vectors of mean squared length one, a constant, and the log count."""
    directions = outside / np.linalg.norm(outside, axis=1, keepdims=True)
    left, singular, _ = np.linalg.svd(directions - directions.mean(axis=0), full_matrices=False)
    rank = max(min(int((singular > 1e-4 * singular[0]).sum()), most), 1)
    whitened = np.zeros((len(matched), rank))
    whitened[matched] = left[:, :rank] * np.sqrt(len(left) / rank)
    log_counts = np.log1p(counts)
    log_counts = (log_counts - log_counts.mean()) / (log_counts.std() + 1e-9)
    return np.column_stack([whitened, np.ones(len(counts)), log_counts]).astype(np.float32)
