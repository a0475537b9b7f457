"""Outside vectors as the prior's mean."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pmemb.corpus.formats import hub
from pmemb.corpus.formats.vectors import read_vectors
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, argument, require_between, warn, wording
from pmemb.model.priors.mapped import Mapped
from pmemb.model.priors.prior import CONTEXT_DIMS, WORD_DIMS, Pilot, Prior, PriorFamily
from pmemb.model.priors.wordprior import WordPrior

SCALES = 1, 0.7, 0.49, 0.34, 0.24, 0.17, 0.12  # tried in turn, as multiples of prior_scale
FEWEST_MATCHES, SMALLEST_SHARE, GOOD_SHARE = 10, 0.1, 0.5  # of the core's words
WORDS_A_FEATURE = 10  # matched core words for each outside dimension that is kept
MEAN_SCALE = 2  # the prior sd of the means g_w M, as a multiple of prior_scale
MOST_PIECES = 3  # to a token. A model needs one or two in a language that it knows.
# These are a fifth of the tokens of English prose, and rare or absent in other languages.
ENGLISH_WORDS, ENGLISH_SHARE = ("the", "and", "of", "to", "that", "with", "it", "this", "you"), 0.1


class _Outside(NamedTuple):
    """Which of a vocabulary's `words` have an outside vector, and those vectors."""

    words: list[str]
    matched: np.ndarray
    vectors: np.ndarray
    examples: list[str]  # the first of a file's own words, for a message
    model: dict[str, Any]  # its name and revision, if the vectors are a model's


class Pretrained(PriorFamily):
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
    vectors : str, path, Fit, gensim model or vectors, DataFrame or mapping, optional
        By default, an English or a multilingual model is downloaded from the Hugging Face hub, to
        suit the corpus's ``language``. ``"owner/model"`` names another there, and a folder may
        hold one. Models need the ``hub`` extra.

        A file may be word2vec's text or binary, GloVe's or fastText's ``.vec``, and compressed.
        Only the corpus's words are held. A word takes the vector that is spelt exactly like it,
        or else the first that differs only in letter case.
    scale : float, optional
        How far a word may stray from the outside. By default it is chosen on held-out data.
    revision : str, optional
        A commit, tag or branch of the hub's model. A fit's ``diagnostics`` give the ``model`` and
        the ``revision`` that it used.
    """

    def __init__(
        self, vectors: Any = None, scale: float | None = None, *, revision: str | None = None
    ) -> None:
        if scale is not None:
            require_between("scale", scale, 0)
        is_of_hub = vectors is None or (hub.names_model(vectors) and not os.path.isdir(vectors))
        if revision is not None and not is_of_hub:
            raise InputError("A revision is a version of a model on the hub. Leave it out.")
        self.vectors, self.scale, self.revision = vectors, scale, revision
        self._outside: _Outside | None = None  # kept, so that the source is read once

    def learn(self, pilot: Pilot) -> Prior:
        vocabulary = pilot.vocabulary
        if self._outside is None or self._outside.words != vocabulary.words:
            if self.vectors is None or hub.names_model(self.vectors):
                self._outside = _from_model(self.vectors, self.revision, vocabulary)
            else:
                self._outside = _from_vectors(self.vectors, vocabulary.words)
        words, matched, vectors, examples, model = self._outside
        n_core = int(matched[: pilot.core].sum())
        if n_core < max(FEWEST_MATCHES, SMALLEST_SHARE * pilot.core):
            lacking = [word for word, found in zip(words[:200], matched) if not found][:5]
            theirs = f", and the vectors' own words are such as {examples}" if examples else ""
            raise InputError(
                f"Only {n_core:,} of the {pilot.core:,} commonest words have a pretrained vector. "
                f"For instance {lacking} have none{theirs}. Use vectors of the corpus's language, "
                "with words spelt and split in the same way."
                + wording(" Or rename their words, and pass a DataFrame.")
            )
        features = _features(vectors, matched, vocabulary.counts, max(n_core // WORDS_A_FEATURE, 1))
        prior_at: Callable = partial(MatchedPretrained, features, matched, pilot.core, **model)
        scale, start = (self.scale, None) if self.scale else pilot.best_scale(prior_at, SCALES)
        return prior_at(float(scale), start=start)

    def __repr__(self) -> str:
        return f"Pretrained(scale={self.scale})"


@dataclass(frozen=True, eq=False, repr=False)
class MatchedPretrained(Prior):
    """`Pretrained`, as a row of `features` for every word of the vocabulary."""

    features: np.ndarray
    matched: np.ndarray
    core: int
    scale: float
    model: str | None = None
    revision: str | None = None
    start: np.ndarray | None = None

    @property
    def outside(self) -> np.ndarray:
        """The outside vectors, centred and whitened. An unmatched word's is zero."""
        return self.features[:, :-2]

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
        precisions = np.vstack([default.precisions, np.full(default.mean.shape, self.scale**-2)])
        means = self.features[self.core :] @ variables["word_map"]
        return WordPrior(means, precisions, self.matched[self.core :].astype(int))

    def diagnostics(self) -> dict[str, Any]:
        source = {"model": self.model, "revision": self.revision} if self.model else {}
        return source | {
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
        source = f"{self.model}, revision {self.revision:.12}, " if self.model else ""
        return f"Pretrained({source}{matched}, scale={self.scale:.2g})"


def _from_model(name: Any, revision: str | None, vocabulary: Vocabulary) -> _Outside:
    model = hub.Model.find(name or _model_for(vocabulary), revision)
    vectors, n_pieces = model.vectors(vocabulary.words)
    if (pieces := np.average(n_pieces, weights=vocabulary.counts)) > MOST_PIECES:
        warn(
            f"{model.name} cuts this corpus's words into {pieces:.1f} pieces each, so it knows "
            f"only their spelling. Name a model of their language, such as {hub.MULTILINGUAL}."
        )
    matched, source = vectors.any(axis=1), {"model": model.name, "revision": model.revision}
    return _Outside(list(vocabulary.words), matched, vectors[matched], [], source)


def _from_vectors(source: Any, words: list[str]) -> _Outside:
    wanted, examples = set(map(_folded, words)), list[str]()

    def is_wanted(word: str) -> bool:
        if len(examples) < 5:
            examples.append(word)
        return _folded(word) in wanted

    theirs, vectors = read_vectors(source, is_wanted)
    usable = [(word, row) for row, word in enumerate(theirs) if vectors[row].any()]
    exact, alike = dict(usable), {_folded(word): row for word, row in reversed(usable)}
    rows = np.array([exact.get(word, alike.get(_folded(word), -1)) for word in words])
    return _Outside(list(words), rows >= 0, vectors[rows[rows >= 0]], examples, {})


def _model_for(vocabulary: Vocabulary) -> str:
    """The hub's model for the corpus's language. Only English is recognised without being told."""
    if language := vocabulary.spelling and vocabulary.spelling.language:
        return hub.ENGLISH if language == "en" else hub.MULTILINGUAL
    is_english = [word.lower() in ENGLISH_WORDS for word in vocabulary.words]
    if np.average(is_english, weights=vocabulary.counts) >= ENGLISH_SHARE:
        return hub.ENGLISH
    raise InputError(
        "Pretrained vectors are chosen by the corpus's language, which is not known. Give its code "
        f"when you read it, as in {argument('language', 'de')} for German, or name a model such as "
        f"{hub.MULTILINGUAL}."
    )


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
