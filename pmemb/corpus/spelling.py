"""How a corpus spells its words, kept as data so that queries can be spelt the same way."""

import hashlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import regex

from pmemb.corpus.languages import lemma
from pmemb.corpus.tokenizer import EDITION, DefaultTokenizer, compose
from pmemb.errors import InputError, InputTypeError, warn

type Tokenizer = Callable[[str], Iterable[str]]
type Phrases = Iterable[str | Sequence[str]]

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
        The word that stands for each form, applied to tokens and then to whole phrases. A saved
        fit has only the part that it needs, so `digest` is compared in its place.
    phrases : tuple of tuple of str
        Sequences of words, after `replace`, that count as one.
    lemmatize : bool
        Whether a form that `replace` lacks stands for its dictionary form.
    """

    tokenized: bool = False
    replace: dict[str, str] = field(default_factory=dict, compare=False)
    phrases: tuple[tuple[str, ...], ...] = ()
    language: str | None = None
    lemmatize: bool = False
    edition: int = EDITION
    digest: str = ""

    def __post_init__(self) -> None:
        if not self.digest:
            content = ascii(sorted(self.replace.items())).encode()
            object.__setattr__(self, "digest", hashlib.sha256(content).hexdigest())

    @cached_property
    def tokenizer(self) -> DefaultTokenizer:
        keeps_capitals = self.lemmatize and self.language == "de"
        return DefaultTokenizer(self.language, self.edition, keeps_capitals)

    def fold(self, text: str) -> str:
        """The letters of a text as tokens have them, with single spaces."""
        return " ".join((self.tokenizer.fold(text) if self.tokenized else compose(text)).split())

    def forms(self, text: str) -> list[str]:
        """The tokens of a typed text."""
        return self.tokenizer(text) if self.tokenized else compose(text).split()

    def loses_signs(self, text: str) -> bool:
        """Whether the default tokenizer drops more than separators, as it does from "c++"."""
        if (kept := " ".join(self.forms(text))) == text:
            return False
        return _SEPARATORS.sub("", self.fold(kept)) != _SEPARATORS.sub("", self.fold(text))

    def normalize(self, word: str) -> str:
        """Spell a word or phrase as the corpus would have."""
        if not self.tokenized and compose(word) in self.replace:
            return self.replace[compose(word)]
        words = self.lemmas(self.forms(word))
        return self.join(words) if words and not self.loses_signs(word) else word

    def split(self, text: str) -> list[str]:
        """The words that a text would be in the corpus, with listed phrases joined."""
        rest, words = () if self.loses_signs(text) else self.lemmas(self.forms(text)), []
        while rest:
            size = max((len(p) for p in self.phrases if rest[: len(p)] == p), default=1)
            words.append(self.join(rest[:size]))
            rest = rest[size:]
        return words or [text]

    def lemmas(self, forms: Iterable[str]) -> tuple[str, ...]:
        """The word that stands for each token."""
        if not self.lemmatize:
            return tuple([self.replace.get(form, form) for form in forms])
        return tuple([self._known_lemmas.get(form) or self._lemma(form) for form in forms])

    def join(self, words: Sequence[str]) -> str:
        """The one word that a phrase becomes."""
        phrase = " ".join(words)
        return self.replace.get(phrase, phrase) if len(words) > 1 else phrase

    def to_record(self, words: Container[str]) -> dict[str, Any]:
        """Plain lists, for a saved fit: of `replace`, only what leads to `words` or to a phrase."""
        parts = {word for phrase in self.phrases for word in phrase}
        needed = [[form, to] for form, to in self.replace.items() if to in words or to in parts]
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        return record | {"replace": needed, "phrases": [list(phrase) for phrase in self.phrases]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Spelling":
        """Undo `to_record`. A record that names no edition of the tokenizer is of the first."""
        given = {each.name: record[each.name] for each in fields(cls) if each.name in record}
        given.setdefault("edition", 1 if given["tokenized"] else EDITION)
        given.update(replace=dict(given["replace"]), phrases=tuple(map(tuple, given["phrases"])))
        return cls(**given)

    @cached_property
    def _known_lemmas(self) -> dict[str, str]:
        return {}

    def _lemma(self, form: str) -> str:
        found = lemma(form, str(self.language)) if _WORD.fullmatch(form) else form
        word = self.replace.get(self.fold(form), self.fold(found))
        return self._known_lemmas.setdefault(form, word)


def build_spelling(
    plain: Spelling,
    tokenizer: Tokenizer | None,
    phrases: Phrases | None,
    replace: Mapping[str, str] | None,
) -> Spelling:
    """Add the user's phrases and replacements, spelt as tokens are spelt."""
    rules: dict[str, Any] = {
        name: getattr(plain, name) for name in ("language", "lemmatize", "edition")
    }
    forms = _replacements(plain, {} if replace is None else replace)
    words = {plain.fold(form[0]): word for form, word in forms.items() if len(form) == 1}
    single = Spelling(plain.tokenized, words, **rules)
    longer = {single.lemmas(form): word for form, word in forms.items() if len(form) > 1}
    listed = {single.lemmas(parts) for parts in _phrases(plain, phrases, tokenizer)}
    words = words | {" ".join(parts): word for parts, word in longer.items()}
    joined = tuple(sorted(parts for parts in listed | set(longer) if len(parts) > 1))
    return Spelling(plain.tokenized, words, joined, **rules)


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
        warn(f"Left out {len(unmatched):,} replacements. {_cannot_match(plain, unmatched[0])}")
    if clashing:
        warn(
            f"{len(clashing):,} forms in replace=, such as {clashing[0]!r}, are another spelling "
            "of an earlier entry's token, and the earlier one is used."
        )
    return forms


def _phrases(
    plain: Spelling, phrases: Phrases | None, tokenizer: Tokenizer | None
) -> Iterable[list[str]]:
    if isinstance(phrases, str) or not isinstance(phrases, Iterable | None):
        raise InputTypeError(f'phrases must be a list, as in ["human rights"], not {phrases!r}.')
    for phrase in () if phrases is None else phrases:
        if isinstance(phrase, str) and tokenizer is not None:
            phrase = list(tokenizer(phrase))
        parts = [phrase] if isinstance(phrase, str) else phrase
        if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
            raise InputTypeError(f"A phrase must be a string or a list of words, not {phrase!r}.")
        if plain.loses_signs(text := " ".join(parts)):  # a rule for "c++" must not act on "c"
            raise InputError(_cannot_match(plain, text))
        yield plain.forms(text)


def _cannot_match(plain: Spelling, text: str) -> str:
    return (
        f"The default tokenizer reads {text!r} as {plain.forms(text)}, so a rule cannot match it. "
        "Leave it out. In Python, pass a tokenizer= that keeps it whole."
    )
