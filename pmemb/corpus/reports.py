"""What reading left out: lines for a corpus's repr, and warnings where the user should act."""

from collections.abc import Hashable

import numpy as np
import regex

from pmemb.corpus.copies import Copies
from pmemb.corpus.encode import LONGEST_TOKEN
from pmemb.corpus.indexing import Indexed
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.corpus.wordlist import stop_words_among
from pmemb.errors import InputError, warn

# Near-copies draw a warning from this share of the tokens, and this many.
NOTABLE_SHARE, NOTABLE_TOKENS = 0.01, 150

# Longer than nearly any word of the script.
_CLAUSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{6}|\p{Line_Break=Complex_Context}{16}")


def hint_at_sentences(indexed: Indexed) -> None:
    """Warn if what was given as tokens looks like whole sentences."""
    sample = _sample(indexed)
    sentences = [token for token in sample if " " in token]
    if len(sentences) > len(sample) / 2:
        warn(
            f"Most tokens hold several words, such as {sentences[0][:40]!r}: a list is read as "
            "one document's tokens. Give each document as one string."
        )


def hint_at_language(indexed: Indexed, language: str | None) -> None:
    """Warn if the default tokenizer met text that needs its language's own rules."""
    sample, text = _sample(indexed), "".join(indexed.sample.excerpts)
    unspaced = list(filter(_CLAUSE.search, sample))
    if len("".join(unspaced)) > 0.2 * len("".join(sample)):
        warn(
            f"Much of this text has no spaces between words, so {unspaced[0][:30]!r} was read as "
            'one. Pass its language, as in language="zh", "ja" or "th", or a tokenizer=.'
        )
    if language is None and "I" in text and text.count("ı") > 0.005 * len(text):
        warn('This text seems Turkish, where the small form of I is ı. Pass language="tr".')


def skipped(indexed: Indexed, by_line: bool) -> list[str]:
    """Report overlong tokens and blank documents, and refuse a corpus with nothing else."""
    lengths, notes = np.diff(indexed.offsets), []
    if indexed.n_overlong:
        notes.append(f"tokens over {LONGEST_TOKEN:,} characters, dropped: {indexed.n_overlong:,}")
        warn(
            f"Dropped {indexed.n_overlong:,} tokens of over {LONGEST_TOKEN:,} characters. "
            "If they are text and not debris, add spaces. In Python, a tokenizer= can split them."
        )
    if not lengths.any():
        raise InputError(
            f"The corpus is empty: 0 tokens in {len(lengths):,} documents. Check that the source "
            "holds text, and that text= and tokenizer= suit it."
        )
    if len(blank := np.flatnonzero(lengths == 0)):
        notes.append(f"blank {'lines' if by_line else 'documents'}, skipped: {len(blank):,}")
        if not by_line:
            warn(
                f"Skipped {len(blank):,} of {len(lengths):,} rows or documents that hold no words "
                f"(the first is number {blank[0] + 1:,}). corpus.metadata lists the rest."
            )
    return notes


def copies(found: Copies, originals: np.ndarray, lengths: np.ndarray, duplicates: str) -> list[str]:
    """Report copies, with a warning unless the user asked to drop them or they are slight."""
    n_distinct = found.exact.max() + 1
    n_exact, n_near = len(lengths) - n_distinct, n_distinct - len(originals)
    copied = lengths.sum() - lengths[originals].sum()
    notable = copied >= max(NOTABLE_SHARE * lengths.sum(), NOTABLE_TOKENS)
    if duplicates == "keep" and (n_exact or notable):
        kind = f"duplicates or near-duplicates ({n_near:,})" if n_near else "duplicates"
        warn(
            f"{n_exact + n_near:,} of {len(lengths):,} documents are {kind} of others. Copies add "
            "no evidence, so each is resampled with its original unless unit= says otherwise; "
            'corpus.units() shows which go together. Pass duplicates="drop" to remove them.'
        )
    fate = "kept" if duplicates == "keep" else "dropped"
    sizes = {"duplicate": n_exact, "near-duplicate": n_near}
    return [f"{kind} documents, {fate}: {size:,}" for kind, size in sizes.items() if size]


def text_columns(guessed: set[Hashable]) -> list[str]:
    """Report the text columns that no name marked out, and warn if tables differed."""
    names = sorted(map(str, guessed))
    if len(names) > 1:
        warn(
            f"The text was taken from different columns in different tables: {names}. "
            "If only one holds documents, name it with text=."
        )
    return [f"text column: {name}" for name in names]


def rare_words(vocabulary: Vocabulary, max_vocab: int | None) -> list[str]:
    """Report the words that were left out of the vocabulary."""
    stopwords = stop_words_among(vocabulary.rare_words, vocabulary.stopwords)
    min_count = vocabulary.min_count
    is_stop = np.array([word in stopwords for word in vocabulary.rare_words], bool)
    is_under = vocabulary.rare_counts < min_count
    sizes = {
        "stop words": is_stop.sum(),
        f"words under min_count={min_count}": np.sum(is_under & ~is_stop),
        f"words past max_vocab={max_vocab}": np.sum(~is_under & ~is_stop),
    }
    return [f"{kind}, dropped: {size:,}" for kind, size in sizes.items() if size]


def _sample(indexed: Indexed) -> list[str]:
    return [indexed.words[i] for i in indexed.tokens[:: len(indexed.tokens) // 500 + 1]]
