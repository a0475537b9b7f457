"""A corpus's tokens as a fit's words, though the fit may never have seen the corpus."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.counts.windows import even_bands
from pmemb.errors import InputError
from pmemb.parallel import parallel_map

OPTIONS = {"language": "language", "lemmatize": "lemmatize", "phrases": "phrases"}
OPTIONS |= {"digest": "replace"}
SAMPLED_WORDS = 2000
MOST_ODD = 0.02  # of the tokens, which may keep capitals or signs on one side alone


def require_same_spelling(fitted: Vocabulary, corpus: Corpus) -> None:
    """Words that were spelt otherwise would silently go unmatched."""
    ours, theirs = fitted.spelling, corpus.vocabulary.spelling
    if ours is None or theirs is None:
        return
    differing = [name for key, name in OPTIONS.items() if vars(ours)[key] != vars(theirs)[key]]
    if not (ours.tokenized and theirs.tokenized):
        # A tokenizer of the user's is not saved, so it is known only by its tokens.
        fewer, more = sorted(_odd_share(each, ours) for each in (fitted, corpus.vocabulary))
        is_clear = ours.tokenized != theirs.tokenized or corpus.n_tokens > SAMPLED_WORDS
        if is_clear and more > MOST_ODD + 2 * fewer:
            differing.append("tokenizer")
    if differing:
        raise InputError(
            "This corpus was tokenised otherwise than the fit's, so their words do not match. "
            f"Read it with the same {' and '.join(f'{name}=' for name in differing)} as that one."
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


def counts_by_document(corpus: Corpus, columns: np.ndarray) -> sparse.csr_array:
    """(documents, words), for the `columns` of `word_columns`."""
    n_words = int(columns.max()) + 1

    def count(band: slice) -> sparse.csr_array:
        offsets = corpus.offsets[band.start : band.stop + 1]
        found = columns[corpus.tokens[offsets[0] : offsets[-1]]]
        arrays = (found >= 0).astype(np.float32), found.clip(0), (offsets - offsets[0]).astype("i4")
        counts = sparse.csr_array(arrays, (len(offsets) - 1, n_words))
        counts.sum_duplicates()
        counts.eliminate_zeros()
        return counts

    return sparse.vstack(list(parallel_map(count, even_bands(corpus.offsets))), "csr")
