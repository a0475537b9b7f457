"""A corpus's tokens as a fit's words, though the fit may never have seen the corpus."""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, InputTypeError, argument
from pmemb.model.counts.windows import even_bands
from pmemb.parallel import parallel_map

SAMPLED_WORDS = 2000  # the commonest, by which two tokenizers are compared
MOST_ODD = 0.02  # of the tokens, which may keep capitals or signs on one side alone
CHANCE = 1e-3  # that a text which suits the fit is taken for one that does not
SHORTEST_STEM, MOST_STEMS = 5, 0.08  # letters; and a share of tokens, which is 1% in prose
TOO_LONG = 20  # letters, for a stem
FAMILIAR_SHARE = 0.8  # of the known tokens that new text of the fitted kind would have
UNRECORDED_COVERAGE = 0.7  # for a fit that does not say; it is a small vocabulary's


def require_corpus(corpus: object, function: str) -> None:
    if not isinstance(corpus, Corpus):
        raise InputTypeError(
            f"{function} takes a Corpus, not {type(corpus).__name__}. Pass the texts through "
            "pmemb.read_corpus, with min_count=1 if they are few."
        )


def require_same_spelling(fitted: Vocabulary, corpus: Corpus) -> None:
    """Words that were spelt otherwise would silently go unmatched."""
    ours, theirs = fitted.spelling, corpus.vocabulary.spelling
    if ours is None or theirs is None:
        return
    differing = ours.differences(theirs)
    if not (ours.tokenized and theirs.tokenized):
        # A tokenizer of the user's is not saved, so it is known only by its tokens.
        fewer, more = sorted(_odd_share(each, ours) for each in (fitted, corpus.vocabulary))
        is_clear = ours.tokenized != theirs.tokenized or corpus.n_tokens > SAMPLED_WORDS
        if is_clear and more > MOST_ODD + 2 * fewer:
            differing.append("tokenizer")
    if differing:
        raise InputError(
            "This corpus was tokenised otherwise than the fit's, so their words do not match. "
            f"Read it with the same {' and '.join(map(argument, differing))} as that one."
        )


def _odd_share(vocabulary: Vocabulary, spelling: Spelling) -> float:
    """The share of the commoner words' tokens that the default tokenizer would change."""
    default = replace(spelling, tokenized=True)
    words = vocabulary.token_words[:SAMPLED_WORDS]
    counts = np.append(vocabulary.counts, vocabulary.rare_counts)[: len(words)]
    return counts @ [" ".join(default.forms(word)) != word for word in words] / counts.sum()


def word_columns(corpus: Corpus, known: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """The `known` words that the corpus has, and each token id's place among them, or -1.

    The corpus's own rare words and stop words count, as only the fit must have a vector.
    """
    found = np.array([known.get(word, -1) for word in corpus.vocabulary.token_words])
    words = np.unique(found[found >= 0])
    return words, np.where(found >= 0, words.searchsorted(found), -1).astype(np.int32)


def least_known(fitted: Vocabulary) -> float:
    """The share of known tokens that is far under the fitted text's own.

    A vocabulary covers new text less well than its own, and the more so the smaller it is. So its
    own coverage is squared.
    """
    return FAMILIAR_SHARE * (fitted.coverage or UNRECORDED_COVERAGE) ** 2


def is_stemmed(fitted: Vocabulary, corpus: Corpus) -> np.ndarray:
    """Whether too many of each document's tokens only begin a word, as "peopl" and "countri" do.

    Stemming leaves short words as they are, so the known share alone does not show it.
    """
    words = fitted.words
    stems = {word[:n] for word in words for n in range(SHORTEST_STEM, min(len(word), TOO_LONG))}
    stems |= {f"{word[:-1]}i" for word in words if word.endswith("y")}
    stems.difference_update(words)
    is_stem = np.array([word in stems for word in corpus.vocabulary.token_words])
    columns = np.where(is_stem & ~corpus.vocabulary.is_stop, 0, -1).astype(np.int32)
    tokens, n_stems = np.diff(corpus.offsets), counts_by_document(corpus, columns).sum(axis=1)
    # A fit's stop words pass for stems: it lacks "other", and has "otherwise".
    most = 2 * MOST_STEMS if fitted.stopwords or fitted.hides_stopwords else MOST_STEMS
    return is_clearly_under(1 - most, tokens - n_stems.astype(int), tokens)


def is_clearly_under(share: float, some: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Whether `some` of each document's `tokens` are less than this `share`, beyond chance.

    Short documents that prove nothing singly may do so together. Then all that are under it count.
    """
    is_low = some < share * tokens
    is_clear = is_low.copy()
    is_clear[is_low] = special.bdtr(some[is_low], tokens[is_low], share) < CHANCE
    in_the_rest = special.bdtr(some[~is_clear].sum(), tokens[~is_clear].sum(), share)
    return is_low if in_the_rest < CHANCE else is_clear


def counts_by_document(corpus: Corpus, columns: np.ndarray) -> sparse.csr_array:
    """(documents, words), for the `columns` of `word_columns`."""
    n_words = max(int(columns.max()) + 1, 1)

    def count(band: slice) -> sparse.csr_array:
        offsets = corpus.offsets[band.start : band.stop + 1]
        found = columns[corpus.tokens[offsets[0] : offsets[-1]]]
        is_known, starts = (found >= 0).astype(np.float32), (offsets - offsets[0]).astype(np.int32)
        counts = sparse.csr_array((is_known, found.clip(0), starts), (len(offsets) - 1, n_words))
        counts.sum_duplicates()
        counts.eliminate_zeros()
        return counts

    return sparse.vstack(list(parallel_map(count, even_bands(corpus.offsets))), "csr")
