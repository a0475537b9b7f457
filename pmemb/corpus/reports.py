"""What reading left out: lines for a corpus's repr, and warnings where the user should act."""

from collections.abc import Hashable

import numpy as np
import regex

from pmemb.corpus import tokens as arrays
from pmemb.corpus.copies import Copies
from pmemb.corpus.encode import LONGEST_TOKEN
from pmemb.corpus.indexing import Indexed
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.tokenizer import TWO_WAYS
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, warn

# Near-copies draw a warning from this share of the tokens, and this many.
NOTABLE_SHARE, NOTABLE_TOKENS = 0.01, 150
NOTABLE_VARIANTS = 0.001  # the share of the tokens whose word has two spellings

# Longer than nearly any word of the script.
_CLAUSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{6}|\p{Line_Break=Complex_Context}{16}")
_NAMES = {"fa": "Persian", "ro": "Romanian"}  # not Russian, whose two letters can tell words apart


def hint_at_sentences(indexed: Indexed, spelling: Spelling) -> None:
    """Warn if what was given as tokens holds whole sentences, perhaps each beside its label."""
    words, phrases = indexed.words, {*map(spelling.join, spelling.phrases)}
    gaps = np.array([0 if word in phrases else _n_gaps(word) for word in words], int)
    n_gaps = arrays.count(indexed.tokens, len(words)) @ gaps
    n_gaps += indexed.n_overlong * LONGEST_TOKEN // 10  # a word to ten characters, at the least
    if n_gaps > len(indexed.tokens) / 2:
        example = f", such as {words[gaps.argmax()][:40]!r}" if gaps.any() else ""
        warn(
            f"The tokens hold several words{example}: a list or tuple is "
            "read as one document's tokens. Give each document as one string. For rows of a text "
            'and its label, pass pandas.DataFrame(rows, columns=["text", "label"]).',
            quoted=example,
        )


def _n_gaps(token: str) -> int:
    """About how many boundaries between words a token has inside it."""
    is_clause = not token.isascii() and _CLAUSE.match(token)
    return len(token) // 6 if is_clause else token.count(" ")


def hint_at_letters(indexed: Indexed, language: str | None) -> None:
    """Warn of words that are two only because a letter of theirs can be typed in two ways."""
    letters = "".join(indexed.words) if language is None else ""
    for code, name in _NAMES.items():
        typed, kept = TWO_WAYS[code]
        if not any(one in letters and other in letters for one, other in zip(typed, kept)):
            continue
        table, has_letter = (
            str.maketrans(typed, kept),
            regex.compile(f"[{typed}]").search,
        )
        counts = dict(zip(indexed.words, arrays.count(indexed.tokens, len(indexed.words)).tolist()))
        respelt = ((word, word.translate(table)) for word in filter(has_letter, counts))
        pairs = {pair: min(counts[pair[0]], counts.get(pair[1], 0)) for pair in respelt}
        if sum(pairs.values()) > NOTABLE_VARIANTS * len(indexed.tokens):
            example = "{!r} and {!r}".format(*max(pairs, key=pairs.__getitem__))
            warn(
                f"Words such as {example} differ only in how a letter was typed, "
                f'and count as two. If the text is {name}, pass language="{code}".',
                quoted=example,
            )


def unseen_phrases(indexed: Indexed, phrases: set[str]) -> None:
    """Warn of the listed phrases that joined nothing."""
    if not phrases:
        return
    counts = arrays.count(indexed.tokens, len(indexed.words))
    if unseen := sorted(phrases - {word for word, n in zip(indexed.words, counts) if n}):
        example = f"{unseen[:5]!r:.200}"
        warn(
            f"{len(unseen):,} of the {len(phrases):,} phrases never occur in this text, such as "
            f"{example}. Check their spelling; lists of tokens must match in case too.",
            quoted=example,
        )


def hint_at_language(indexed: Indexed, language: str | None) -> None:
    """Warn if the default tokenizer met text that needs its language's own rules."""
    sample, text = _sample(indexed), "".join(indexed.sample.excerpts)
    unspaced = list(filter(_CLAUSE.search, sample))
    if len("".join(unspaced)) > 0.2 * len("".join(sample)):
        example = repr(unspaced[0][:30])
        warn(
            f"Much of this text has no spaces between words, so {example} was read as "
            'one. Pass its language, as in language="zh", "ja" or "th", or a tokenizer=.',
            quoted=example,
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


def boilerplate(found: Copies, indexed: Indexed) -> list[str]:
    """Warn of a footer or the like that would have made copies, or that is most of the text."""
    if found.boilerplate is None:
        return []
    n_documents, n_tokens, example = found.boilerplate
    opening = repr(" ".join(indexed.words[token] for token in example[:12]))
    warn(
        f"{n_documents:,} of {len(found.near):,} documents share a footer, header or other "
        f"boilerplate of up to {len(example):,} words, which begins {opening}. It does not "
        f"make them copies, but it is {n_tokens / len(indexed.tokens):.0%} of the tokens and will "
        "pull the vectors of its words toward itself. Cut it from the texts before reading them.",
        quoted=opening,
    )
    return [f"tokens of boilerplate, kept: {n_tokens:,}"]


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
    min_count, is_stop = vocabulary.min_count, vocabulary.is_stop[len(vocabulary) :]
    is_under = vocabulary.rare_counts < min_count
    sizes = {
        "stop words": is_stop.sum(),
        f"words under min_count={min_count}": np.sum(is_under & ~is_stop),
        f"words past max_vocab={max_vocab}": np.sum(~is_under & ~is_stop),
    }
    return [f"{kind}, dropped: {size:,}" for kind, size in sizes.items() if size]


def _sample(indexed: Indexed) -> list[str]:
    return [indexed.words[i] for i in indexed.tokens[:: len(indexed.tokens) // 500 + 1]]
