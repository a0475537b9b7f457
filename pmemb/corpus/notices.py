"""What reading should tell: warnings where the user should act, and notes for a corpus's repr."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import regex

from pmemb.corpus.copies import Copies
from pmemb.corpus.indexing import AS_TABLE, Indexed
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.tokenizer import LONGEST_TOKEN, TWO_WAYS
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, argument, warn, wording

# Near-copies draw a warning from this share of the tokens, and this many.
NOTABLE_COPIES, NOTABLE_TOKENS = 0.01, 150
NOTABLE_VARIANTS = 0.001  # the share of the tokens whose word has two spellings
NOTABLE_DEBRIS = 0.003  # of the words
NOTABLE_UNSPACED = 0.2  # of the letters
NOTABLE_DOTLESS = 0.005  # of the letters, which mark a text as Turkish if they are ı

# Longer than nearly any word of the script.
_CLAUSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{6}|\p{Line_Break=Complex_Context}{16}")
_NAMES = {"fa": "Persian", "ro": "Romanian"}  # not Russian, whose two letters can tell words apart


class Debris(NamedTuple):
    """Text that is not prose, whose markup the default tokenizer takes for words."""

    name: str
    pattern: str
    n_words: int  # roughly how many false words come with a match
    remedy: str  # with {text} or {format} for that argument
    in_python: str = ""  # a remedy that the shell lacks


_KINDS = [
    Debris(
        "Project Gutenberg's licence",
        r"Project Gutenberg(?:-tm|™| Literary Archive| License| e-?[Bb]ook)|PROJECT GUTENBERG",
        30,
        "Keep only the text between its *** START and *** END lines.",
    ),
    Debris(
        "the headings of a Nexis or Factiva export",
        r"^[^\S\n]*(?:(?:End of Document|Ende des Dokuments|Fin du document"
        r"|\d+ of \d+ DOCUMENTS?|Do[ck]ument \d+ (?:von|de|of) \d+"
        r"|Do[ck]umento? (?=\w*\d{6})\w{15,})[^\S\n]*$|Load-Date:|LOAD-DATE:)",
        30,
        "pmemb does not divide such a file into its articles. Make a table of it first, with a row "
        "for each article, as the R packages LexisNexisTools and tm.plugin.factiva do.",
    ),
    Debris(
        "time stamps, as in subtitles or chat logs",
        r"\d:\d\d[.,]\d+ ?(?:-->|,) ?\d+:|^\[?(?:[\d./-]{6,10},? \d|\d:\d|\d)\d?:\d\d\b",
        3,
        "Keep only what is said.",
    ),
    Debris(
        "lists of tokens written out as text",
        r"""^(?:\[|c\()u?(['"])[^\n]{1,40}?\1(?:,? u?['"]|\]$)|(?:['"][^'"\s]{1,40}['"], ){6}""",
        3,
        "Join their words with spaces.",
        " Or pass tokenizer=ast.literal_eval.",
    ),
    Debris("JSON", r'[{,]\s*"\w+": ?["\d\[{]', 1, "Give jsonl as the {format} of the file."),
    Debris(
        "columns between tabs, as in a table or CoNLL",
        r"^[^\t\n]*\S\t[^\t\n]+\t\S|^\S+\t[A-Z_$-]+$",
        2,
        "Name a table's text column with {text}, or remove the annotation.",
    ),
    Debris(
        "an id before each text, or a number before each paragraph",
        r"^(?=[^\s|]*\d)(?:[\w.:#-]{3,}|\w+) ?[\t|] ?\S+(?: |$)",
        2,
        "Remove paragraphs' numbers first. For ids, head the columns and name the text's with "
        "{text}, or keep ParlaMint's -meta.tsv beside the file.",
    ),
    Debris(
        "part-of-speech tags",
        r"\w/(?:NN[SP]?|VB[DGNZ]?|DT|JJ|NOUN|VERB|nns?|vb[dgnz]?)\b|\((?:NP|VP) \(| [BI]-[A-Z]+$",
        3,
        "Remove them.",
        " Or keep them with tokenizer=str.split.",
    ),
    Debris(
        "markup",
        r'</[A-Za-z][\w:]*>|<br ?/?>|<[A-Za-z][\w:]* [\w:-]+="|\\[a-z]{3,20}\{|\{\{\w+ ?\|',
        2,
        "Extract the text first, or give html or tei as the {format} of whole files.",
    ),
    Debris(
        "HTML entities", r"&(?:[a-z]{2,6}|#\d+|#x\w+);", 1, "Convert them.", " Use html.unescape."
    ),
    Debris(
        "escaped characters",
        r"\\(?:n|u[0-9a-fA-F]{4}|x[0-9a-f]{2})|_x000D_|<U\+[0-9A-F]{4,8}>|\x1b\[",
        1,
        "Export the text again without escapes, or replace them.",
    ),
    Debris(
        "UTF-8 that was read in another encoding",
        r"â€|Ã[\x80-\xbf]|(?:[ÐÑ][^\0-\x7f]){2}",
        1,
        "Read the original as UTF-8, or repair the text with the program ftfy.",
    ),
    Debris(
        "words broken at the ends of lines",
        r"\p{Ll}{2}[-\u00ad¬]"
        r"(?: ?\n\s*| (?!(?:and|or|to|und|oder|bis|en|of|och|og|ja)\b))\p{Ll}{2}",
        1,
        "Join them first.",
        r' Use re.sub(r"(?<=\w)-\s+(?=[a-z])", "", text).',
    ),
]


def warn_of_misreading(indexed: Indexed, spelling: Spelling, phrases: set[tuple[str, ...]]) -> None:
    """Warn wherever the tokens seem not to be the words that the user has in mind."""
    if spelling.tokenized:
        _warn_of_language(indexed, spelling.language)
        _warn_of_debris(indexed.sample)
    else:
        _warn_of_sentences(indexed, spelling)
    if spelling.language is None:
        _warn_of_letters(indexed)
    if phrases and indexed.tokens.size:
        _warn_of_unseen(indexed, set(map(spelling.join, phrases)))


def skipped(indexed: Indexed, by_line: bool) -> list[str]:
    """Report overlong tokens and blank documents, and refuse a corpus with nothing else."""
    lengths, notes = np.diff(indexed.offsets), []
    if indexed.n_overlong:
        notes.append(f"tokens over {LONGEST_TOKEN:,} characters, dropped: {indexed.n_overlong:,}")
        warn(
            f"Dropped {indexed.n_overlong:,} tokens of over {LONGEST_TOKEN:,} characters. "
            "If they are text, add spaces." + wording(" Or pass a tokenizer= that splits them.")
        )
    if not lengths.any():
        raise InputError(
            f"The corpus is empty: 0 tokens in {len(lengths):,} documents. Check that the source "
            f"holds text, and that {argument('text')} names the column that has it."
        )
    if len(blank := np.flatnonzero(lengths == 0)):
        notes.append(f"blank {'lines' if by_line else 'documents'}, skipped: {len(blank):,}")
        if not by_line:
            warn(
                f"Skipped {len(blank):,} of {len(lengths):,} rows or documents that hold no words "
                f"(the first is number {blank[0] + 1:,})."
                + wording(" corpus.rows lists those kept.")
            )
    return notes


def copies(found: Copies, originals: np.ndarray, lengths: np.ndarray, duplicates: str) -> list[str]:
    """Report copies, with a warning unless the user asked to drop them or they are slight."""
    n_distinct = found.exact.max() + 1
    n_exact, n_near = len(lengths) - n_distinct, n_distinct - len(originals)
    copied = lengths.sum() - lengths[originals].sum()
    notable = copied >= max(NOTABLE_COPIES * lengths.sum(), NOTABLE_TOKENS)
    if duplicates == "keep" and (n_exact or notable):
        kind = f"duplicates or near-duplicates ({n_near:,})" if n_near else "duplicates"
        warn(
            f"{n_exact + n_near:,} of {len(lengths):,} documents are {kind} of others. A copy adds "
            f"no evidence, so it counts as one unit with its original, unless {argument('unit')} "
            f"names other units. Pass {argument('duplicates', 'drop')} to remove the copies."
            + wording(" corpus.units() shows which documents go together.")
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
            f"If only one of them holds documents, name it with {argument('text')}."
        )
    return [f"text column: {name}" for name in names]


def rare_words(vocabulary: Vocabulary, max_vocab: int | None) -> list[str]:
    """Report the words that were left out of the vocabulary."""
    min_count, is_stop = vocabulary.min_count, vocabulary.is_stop[len(vocabulary) :]
    is_under = vocabulary.rare_counts < min_count
    sizes = {
        "stop words": is_stop.sum(),
        f"words under {argument('min_count', min_count)}": np.sum(is_under & ~is_stop),
        f"words past {argument('max_vocab', max_vocab)}": np.sum(~is_under & ~is_stop),
    }
    return [f"{kind}, dropped: {size:,}" for kind, size in sizes.items() if size]


def _warn_of_language(indexed: Indexed, language: str | None) -> None:
    """Warn if the default tokenizer met text that needs its language's own rules."""
    sample = [indexed.words[i] for i in indexed.tokens[:: len(indexed.tokens) // 500 + 1]]
    unspaced = list(filter(_CLAUSE.search, sample))
    if len("".join(unspaced)) > NOTABLE_UNSPACED * len("".join(sample)):
        example = repr(unspaced[0][:30])
        warn(
            f"Much of this text has no spaces between words, so {example} was read as one. Pass "
            f"its language, as in {argument('language', 'zh')}{wording(', or a tokenizer=')}.",
            quoted=example,
        )
    text = indexed.sample
    if language is None and "I" in text and text.count("ı") > NOTABLE_DOTLESS * len(text):
        warn(f"This text seems Turkish, whose small I is ı. Pass {argument('language', 'tr')}.")


def _warn_of_debris(text: str) -> None:
    """Name each kind of debris that there is enough of to matter."""
    n_words = len(text.split())
    for kind in _KINDS:
        matches = list(regex.finditer(kind.pattern, text, regex.MULTILINE))
        if len(matches) > 1 and len(matches) * kind.n_words >= NOTABLE_DEBRIS * n_words:
            example = f"{text[max(matches[0].start() - 10, 0) : matches[0].end() + 15]!r:.80}"
            remedy = kind.remedy.format(text=argument("text"), format=argument("format"))
            warn(
                f"The text holds {kind.name}, such as {example}, and their pieces were counted as "
                f"words. {remedy}{wording(kind.in_python)}",
                quoted=example,
            )


def _warn_of_sentences(indexed: Indexed, spelling: Spelling) -> None:
    """Warn if what was given as tokens holds whole sentences, perhaps each beside its label."""
    words, phrases = indexed.words, {*map(spelling.join, spelling.phrases)}
    gaps = np.array([0 if word in phrases else _n_gaps(word) for word in words], int)
    n_gaps = indexed.counts @ gaps
    n_gaps += indexed.n_overlong * LONGEST_TOKEN // 10  # a word to ten characters, at the least
    if n_gaps > len(indexed.tokens) / 2:
        example = f", such as {words[gaps.argmax()][:40]!r}" if gaps.any() else ""
        warn(
            f"The tokens hold several words{example}, because a list or tuple is read as one "
            f"document's tokens. Give each document as one string. {AS_TABLE}",
            quoted=example,
        )


def _n_gaps(token: str) -> int:
    """About how many boundaries between words a token has inside it."""
    is_clause = not token.isascii() and _CLAUSE.match(token)
    return len(token) // 6 if is_clause else token.count(" ")


def _warn_of_letters(indexed: Indexed) -> None:
    """Warn of words that are two only because a letter of theirs can be typed in two ways."""
    letters = "".join(indexed.words)
    for code, name in _NAMES.items():
        typed, kept = TWO_WAYS[code]
        if not any(one in letters and other in letters for one, other in zip(typed, kept)):
            continue
        counts, table = (
            dict(zip(indexed.words, indexed.counts.tolist())),
            str.maketrans(typed, kept),
        )
        variants = filter(regex.compile(f"[{typed}]").search, counts)
        rarer = {word: min(counts[word], counts.get(word.translate(table), 0)) for word in variants}
        if sum(rarer.values()) > NOTABLE_VARIANTS * len(indexed.tokens):
            word = max(rarer, key=rarer.__getitem__)
            example = f"{word!r} and {word.translate(table)!r}"
            warn(
                f"Words such as {example} differ only in how a letter was typed, and count as "
                f"two. If the text is {name}, pass {argument('language', code)}.",
                quoted=example,
            )


def _warn_of_unseen(indexed: Indexed, phrases: set[str]) -> None:
    """Warn of the listed phrases that joined nothing."""
    if unseen := sorted(phrases - {word for word, n in zip(indexed.words, indexed.counts) if n}):
        example = f"{unseen[:5]!r:.200}"
        warn(
            f"{len(unseen):,} of the {len(phrases):,} phrases never occur in this text, such as "
            f"{example}. Check their spelling." + wording(" Lists of tokens match in case too."),
            quoted=example,
        )
