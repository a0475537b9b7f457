"""Which tokens `stopwords=` leaves out."""

import os
from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np

from pmemb.corpus.formats.lexicons import read_list, split_name
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.tokenizer import stop_words
from pmemb.corpus.wordlist import has_wildcard, stop_words_among, word_list
from pmemb.errors import MissingFileError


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
    def of(cls, entries: list[str], is_own: bool, spelling: Spelling) -> "StopList":
        """Only the user's own list can mean a lemma with all its forms, as a name does."""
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


def read_stopwords(stopwords: Any, language: str | None) -> tuple[list[str], bool]:
    """The entries that the argument stands for, and whether they are the user's own."""
    if isinstance(stopwords, bool):
        return stop_words(language) if stopwords else [], False
    if isinstance(stopwords, str | os.PathLike):
        if os.path.isfile(split_name(os.fspath(stopwords))[0]):
            return " ".join(read_list(os.fspath(stopwords))).split(), True
        if len(str(stopwords)) == 2:
            return stop_words(str(stopwords)), False
        raise MissingFileError(
            f"There is no file of stop words at {str(stopwords)!r}, and pmemb has no lists of its "
            "own. Check the path, or give a language's code, such as \"en\", for a library's list."
        )
    is_empty = stopwords is None or (isinstance(stopwords, Sized) and len(stopwords) == 0)
    return [] if is_empty else word_list(stopwords, "stopwords"), True
