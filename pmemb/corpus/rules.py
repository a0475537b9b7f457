"""The user's `phrases=`, `replace=` and `stopwords=`: checked, and spelt as tokens are spelt."""

import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import regex

from pmemb.corpus.formats.lexicons import read_list, split_name
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.tokenizer import Tokenizer, stop_words
from pmemb.corpus.wordlist import as_list, has_wildcard, stop_words_among, word_list
from pmemb.errors import InputError, InputTypeError, MissingFileError, argument, warn, wording

type Phrases = Iterable[str | Sequence[str]] | Mapping[str, Iterable[str]]

_SEVERAL_WORDS = regex.compile(r"\S[\s_\p{Pd}]+\S")


class StopList(NamedTuple):
    """Words and wildcards to leave out, whatever their case.

    Attributes
    ----------
    forms : frozenset of str
        Matched to tokens as they were written. French lists "avions" (we had), and that must not
        remove its lemma "avion" (aeroplane).
    words : frozenset of str
        Matched to what the tokens become: lemmas, replacements and phrases.
    """

    forms: frozenset[str]
    words: frozenset[str]

    @classmethod
    def of(cls, stopwords: Any, spelling: Spelling) -> "StopList":
        """Only the user's own list can mean a lemma with all its forms, as a name does."""
        entries, is_own = _stop_entries(stopwords, spelling.language)
        forms, words = set(), set()
        for entry in entries:
            if has_wildcard(entry):
                forms.add(spelling.fold(entry))
            elif len(parts := spelling.forms(entry)) != 1 or spelling.edition < 3:
                words.add(spelling.normalize(entry))
            elif not spelling.loses_signs(entry):
                forms.add(parts[0])
        if is_own:
            words |= forms | {spelling.fold(entry) for entry in entries}
        return cls(frozenset(forms), frozenset(words))


def are_listed(words: list[str], listed: frozenset[str]) -> np.ndarray:
    """Whether each word is listed or fits a listed wildcard, in any case."""
    if not listed:
        return np.zeros(len(words), bool)
    small = [word.lower() for word in words]
    found = stop_words_among(small, frozenset(word.lower() for word in listed))
    return np.fromiter(map(found.__contains__, small), bool, len(small))


def _stop_entries(stopwords: Any, language: str | None) -> tuple[list[str], bool]:
    """The entries that the argument stands for, and whether they are the user's own."""
    if isinstance(stopwords, bool):
        return stop_words(language) if stopwords else [], False
    if isinstance(stopwords, str | os.PathLike):
        if os.path.isfile(split_name(os.fspath(stopwords))[0]):
            return " ".join(read_list(os.fspath(stopwords))).split(), True
        if len(str(stopwords)) == 2:
            return stop_words(str(stopwords)), False
        raise MissingFileError(
            f"There is no file of stop words at {str(stopwords)!r}. Check the path, or give a "
            f"language's code for its usual list, as in {argument('stopwords', 'en')}."
        )
    is_empty = stopwords is None or (isinstance(stopwords, Sized) and len(stopwords) == 0)
    return [] if is_empty else word_list(stopwords, "stopwords"), True


def build_spelling(
    plain: Spelling,
    tokenizer: Tokenizer | None,
    phrases: Phrases | None,
    replace: Mapping[str, str] | None,
) -> tuple[Spelling, set[tuple[str, ...]]]:
    """Add the user's phrases and replacements, spelt as tokens are spelt.

    Also returns the phrases that `phrases` lists, without those that only `replace` has.
    """
    spelling = partial(
        Spelling, language=plain.language, lemmatize=plain.lemmatize, edition=plain.edition
    )
    forms = _replacements(plain, {} if replace is None else replace)
    words = {plain.fold(form[0]): word for form, word in forms.items() if len(form) == 1}
    single = spelling(plain.tokenized, words)
    longer = {single.lemmas(form): word for form, word in forms.items() if len(form) > 1}
    entries = {single.lemmas(parts) for parts in _phrases(plain, phrases, tokenizer)}
    listed = {parts for parts in entries if len(parts) > 1}
    if entries and not listed:
        warn(
            f"Nothing was joined, because every entry of {argument('phrases')} is one word. Give "
            'each phrase as one entry, such as "human rights".'
        )
    words = words | {" ".join(parts): word for parts, word in longer.items()}
    return spelling(plain.tokenized, words, tuple(sorted(listed | set(longer)))), listed


def _replacements(plain: Spelling, replace: Any) -> dict[tuple[str, ...], str]:
    """Published lists hold entries that clash or cannot match, so those are only told."""
    if not hasattr(replace, "items"):
        raise InputTypeError('replace must map forms to words, as in {"wars": "war"}.')
    forms: dict[tuple[str, ...], str] = {}
    clashing, unmatched = [], []
    for form, word in replace.items():
        if not all(isinstance(side, str) and side.strip() for side in (form, word)):
            raise InputError(f"replace must map a word to a word, not {form!r} to {word!r}.")
        if plain.loses_signs(form):
            unmatched.append(form)
        elif forms.setdefault(tuple(plain.forms(form)), plain.fold(word)) != plain.fold(word):
            clashing.append(form)
    if unmatched and not forms:
        raise InputError(_cannot_match(plain, unmatched[0]))
    if unmatched:
        example = _cannot_match(plain, unmatched[0])
        warn(f"Left out {len(unmatched):,} replacements. {example}", quoted=example)
    if clashing:
        warn(
            f"{len(clashing):,} forms in {argument('replace')}, such as {clashing[0]!r}, are read "
            "as the same word as an earlier form is. The earlier form's replacement is used.",
            quoted=repr(clashing[0]),
        )
    return forms


def _phrases(
    plain: Spelling, phrases: Phrases | None, tokenizer: Tokenizer | None
) -> Iterable[list[str]]:
    if isinstance(phrases, str) or not isinstance(phrases, Iterable | None):
        raise InputTypeError(f'phrases must be a list, as in ["human rights"], not {phrases!r}.')
    for phrase in () if phrases is None else _entries(phrases):
        if isinstance(phrase, str) and tokenizer is not None:
            phrase = list(tokenizer(phrase))
        parts = [phrase] if isinstance(phrase, str) else phrase
        if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
            raise InputTypeError(f"A phrase must be a string or a list of words, not {phrase!r}.")
        if plain.loses_signs(text := " ".join(parts)):  # a rule for "c++" must not act on "c"
            raise InputError(_cannot_match(plain, text))
        forms = plain.forms(text)
        # Among several words, an underscore belongs to its token: "new_york city".
        yield forms if len(forms) > 1 else plain.forms(text.replace("_", " "))


def _entries(phrases: Any) -> Iterable[Any]:
    """The phrases in a list, a table of one column, or a dict of lists."""
    if hasattr(phrases, "columns"):
        return as_list(phrases, "phrases")
    if not isinstance(phrases, Mapping):
        return phrases
    if not all(isinstance(v, Iterable) and not isinstance(v, str) for v in phrases.values()):
        return phrases.keys()  # with their counts, say
    lists = [list(entries) for entries in phrases.values()]
    several = [entry for each in lists for entry in each if _SEVERAL_WORDS.search(str(entry))]
    # A lexicon holds phrases among single words. Where it has none, each list is a phrase's words.
    return several or lists


def _cannot_match(plain: Spelling, text: str) -> str:
    return (
        f"The default tokenizer reads {text!r} as {plain.forms(text)}, so a rule cannot match it. "
        f"Leave it out{wording(', or pass a tokenizer= that keeps it whole')}."
    )
