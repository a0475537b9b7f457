"""How a corpus spells its words, kept as data so that queries can be spelt the same way."""

import hashlib
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import regex

from pmemb.corpus.tokenizer import EDITION, TWO_WAYS, DefaultTokenizer, compose, german_lemma, lemma

_SEPARATORS = regex.compile(r"[\s\p{Pd}.,'/]")
_WORD = regex.compile(r"[\p{L}\p{M}'\u200c]+")  # and so no number, tag or link


@dataclass(frozen=True)
class Spelling:
    """The steps from a typed word to a word of the corpus. Equal ones spell every text alike.

    Attributes
    ----------
    tokenized : bool
        Whether the default tokenizer made the tokens, by the rules of its `edition` for the
        `language`. If not, they were only put in NFC.
    replace : dict
        The word that stands for each form, applied to tokens and then to whole phrases.
    phrases : tuple of tuple of str
        Sequences of words, after `replace`, that count as one.
    lemmatize : bool
        Whether a form that `replace` lacks stands for its dictionary form.
    digest, phrases_digest : str
        Hashes of `replace` and `phrases`. A saved fit has only the part of each that leads to its
        words, so these are compared in their place.
    is_hashed : bool
        Whether `replace` has a hash in place of each form, as in a saved fit: forms may be names.
    """

    tokenized: bool = False
    replace: dict[str, str] = field(default_factory=dict, compare=False)
    phrases: tuple[tuple[str, ...], ...] = field(default=(), compare=False)
    language: str | None = None
    lemmatize: bool = False
    edition: int = EDITION
    digest: str = ""
    phrases_digest: str = ""
    is_hashed: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if not self.digest:
            object.__setattr__(self, "digest", _sha256(sorted(self.replace.items())))
        if not self.phrases_digest:
            object.__setattr__(self, "phrases_digest", _sha256(self.phrases))

    @cached_property
    def tokenizer(self) -> DefaultTokenizer:
        keeps_capitals = self.lemmatize and self.language == "de"
        return DefaultTokenizer(self.language, self.edition, keeps_capitals)

    @property
    def respells(self) -> bool:
        """Whether `lemmas` can change a token."""
        return bool(self.replace or self.lemmatize or self.phrases or self._letters)

    def differences(self, other: "Spelling") -> list[str]:
        """The options of `read_corpus` by which `other` would spell this fit's words otherwise."""
        alike = {
            "language": self.language == other.language,
            "lemmatize": self.lemmatize == other.lemmatize,
            # The phrases that a saved fit still lists are enough for its words.
            "phrases": self.phrases_digest == other.phrases_digest or self.phrases == other.phrases,
            "replace": self.digest == other.digest,
        }
        if all(alike.values()):
            same_lemmas = (self.edition < 3) == (other.edition < 3)  # edition 3 changed German's
            alike["tokenizer"] = same_lemmas or not self.tokenizer.keeps_capitals
        return [option for option, is_alike in alike.items() if not is_alike]

    def fold(self, text: str) -> str:
        """The letters of a text as tokens have them, with single spaces."""
        folded = self.tokenizer.fold(text) if self.tokenized else compose(text)
        return " ".join(folded.translate(self._letters).split())

    def forms(self, text: str) -> list[str]:
        """The tokens of a typed text."""
        return self.tokenizer(text) if self.tokenized else self.fold(text).split()

    def loses_signs(self, text: str) -> bool:
        """Whether the default tokenizer drops more than separators, as it does from "c++"."""
        if (kept := " ".join(self.forms(text))) == text:
            return False
        return _SEPARATORS.sub("", self.fold(kept)) != _SEPARATORS.sub("", self.fold(text))

    def normalize(self, word: str) -> str:
        """Spell a word or phrase as the corpus would have."""
        if not self.tokenized and (replaced := self._replacement(compose(word))):
            return replaced
        words = self.lemmas(self.forms(word))
        return self.join(words) if words and not self.loses_signs(word) else word

    def split(self, text: str) -> list[str]:
        """The words that a text would be in the corpus, with listed phrases joined."""
        if self.loses_signs(text):
            return [text]
        rest, words = self.lemmas(self.forms(text)), []
        while rest:
            size = max((len(p) for p in self.phrases if rest[: len(p)] == p), default=1)
            words.append(self.join(rest[:size]))
            rest = rest[size:]
        return words or [text]

    def lemmas(self, forms: Iterable[str]) -> tuple[str, ...]:
        """The word that stands for each token."""
        return tuple([self._known_words.get(form) or self._word(form) for form in forms])

    def join(self, words: Sequence[str]) -> str:
        """The one word that a phrase becomes."""
        phrase = " ".join(words)
        return phrase if len(words) == 1 else self._replacement(phrase) or phrase

    def to_record(self, words: Container[str]) -> dict[str, Any]:
        """Plain lists for a saved fit, in which only `words` and their parts can be read."""
        phrases = [list(phrase) for phrase in self.phrases if " ".join(phrase) in words]
        parts = {word for phrase in phrases for word in phrase}
        needed = [
            [form if self.is_hashed else self._hash(form), word]
            for form, word in self.replace.items()
            if word in words or word in parts
        ]
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        return record | {"replace": sorted(needed), "phrases": phrases, "is_hashed": True}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Spelling":
        """Undo `to_record`. A record that names no edition of the tokenizer is of the first."""
        given = {each.name: record[each.name] for each in fields(cls) if each.name in record}
        given.setdefault("edition", 1 if given["tokenized"] else EDITION)
        given.update(replace=dict(given["replace"]), phrases=tuple(map(tuple, given["phrases"])))
        return cls(**given)

    def _word(self, form: str) -> str:
        written = form.translate(self._letters) if self._letters else form
        word = self._replacement(written.lower() if self.tokenizer.keeps_capitals else written)
        word = word or self._underscored_phrase(written) or self._lemma(written)
        return self._known_words.setdefault(form, word)

    def _replacement(self, form: str) -> str | None:
        return self.replace.get(self._hash(form) if self.is_hashed else form)

    def _underscored_phrase(self, form: str) -> str | None:
        """A listed phrase that was written as "health_care"."""
        if "_" not in form or not self.phrases or self.edition < 3:
            return None
        words = self.lemmas(filter(None, form.split("_")))
        return self.join(words) if words in self._phrase_set else None

    def _lemma(self, form: str) -> str:
        if not self.lemmatize:
            return form
        if not _WORD.fullmatch(form):
            return self.fold(form)
        if self.language == "de" and self.edition >= 3:
            return self.fold(german_lemma(form))
        return self.fold(lemma(form, str(self.language)))

    def _hash(self, form: str) -> str:
        """Salted by `digest`, so that no ready-made table of hashes undoes it."""
        return _sha256((self.digest, form))[:16]

    @cached_property
    def _known_words(self) -> dict[str, str]:
        return {}

    @cached_property
    def _phrase_set(self) -> frozenset[tuple[str, ...]]:
        return frozenset(self.phrases)

    @cached_property
    def _letters(self) -> dict[int, int]:
        """For the user's own tokens, one spelling of the letters that are typed in two ways."""
        applies = not self.tokenized and self.edition >= 3 and self.language in TWO_WAYS
        return str.maketrans(*TWO_WAYS[str(self.language)]) if applies else {}


def _sha256(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
