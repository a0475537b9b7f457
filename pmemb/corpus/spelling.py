"""How a corpus spells its words, kept as data so that queries can be spelt the same way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import regex

from pmemb.corpus.tokenizer import compose, fold, tokenize
from pmemb.errors import InputError, InputTypeError

type Tokenizer = Callable[[str], Iterable[str]]
type Phrases = Iterable[str | Sequence[str]]

_SEPARATORS = regex.compile(r"[\s\p{Pd}.,'/]")


@dataclass(frozen=True)
class Spelling:
    """The steps from a typed word to a word of the corpus.

    Attributes
    ----------
    tokenized : bool
        Whether the default tokenizer made the tokens. If not, they were only put in NFC.
    replace : dict
        The word that stands for each form, applied to tokens and then to whole phrases.
    phrases : tuple of tuple of str
        Sequences of words, after `replace`, that count as one.
    """

    tokenized: bool = False
    replace: dict[str, str] = field(default_factory=dict)
    phrases: tuple[tuple[str, ...], ...] = ()

    def normalize(self, word: str) -> str:
        """Spell a word or phrase as the corpus would have."""
        if not self.tokenized and compose(word) in self.replace:
            return self.replace[compose(word)]
        words = self.lemmas(tokenize(word) if self.tokenized else compose(word).split())
        return self.join(words) if words and not (self.tokenized and _loses_signs(word)) else word

    def split(self, text: str) -> list[str]:
        """The words that a text would be in the corpus, with listed phrases joined."""
        if self.tokenized and _loses_signs(text):
            return [text]
        rest, words = self.lemmas(tokenize(text) if self.tokenized else compose(text).split()), []
        while rest:
            size = max((len(p) for p in self.phrases if rest[: len(p)] == p), default=1)
            words.append(self.join(rest[:size]))
            rest = rest[size:]
        return words or [text]

    def lemmas(self, forms: Iterable[str]) -> tuple[str, ...]:
        """Apply `replace` to each token."""
        return tuple([self.replace.get(form, form) for form in forms])

    def join(self, words: Sequence[str]) -> str:
        """The one word that a phrase becomes."""
        phrase = " ".join(words)
        return self.replace.get(phrase, phrase) if len(words) > 1 else phrase

    def to_record(self) -> dict[str, Any]:
        """Plain lists, for a saved fit."""
        return {
            "tokenized": self.tokenized,
            "replace": [list(pair) for pair in self.replace.items()],
            "phrases": [list(phrase) for phrase in self.phrases],
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Spelling":
        """Undo `to_record`."""
        phrases = tuple(map(tuple, record["phrases"]))
        return cls(record["tokenized"], dict(record["replace"]), phrases)


def build_spelling(
    tokenized: bool,
    tokenizer: Tokenizer | None,
    phrases: Phrases | None,
    replace: Mapping[str, str] | None,
) -> Spelling:
    """Check the user's phrases and replacements, and spell them as tokens are spelt."""
    split = _whole_tokens if tokenized else _given_tokens
    forms = _replacements(replace, split, fold if tokenized else compose)
    single = Spelling(tokenized, {form[0]: word for form, word in forms.items() if len(form) == 1})
    longer = {single.lemmas(form): word for form, word in forms.items() if len(form) > 1}
    listed = {single.lemmas(words) for words in _phrases(phrases, tokenizer, split)}
    return Spelling(
        tokenized,
        single.replace | {" ".join(words): word for words, word in longer.items()},
        tuple(sorted(words for words in listed | set(longer) if len(words) > 1)),
    )


def _replacements(
    replace: Any, split: Callable[[str], list[str]], respell: Callable[[str], str]
) -> dict[tuple[str, ...], str]:
    if replace is not None and not hasattr(replace, "items"):
        raise InputTypeError('replace must map forms to words, as in {"wars": "war"}.')
    forms: dict[tuple[str, ...], str] = {}
    for form, lemma in () if replace is None else replace.items():
        if not all(isinstance(side, str) and side.strip() for side in (form, lemma)):
            raise InputError(f"replace must map a word to a word, not {form!r} to {lemma!r}.")
        word = " ".join(respell(lemma).split())
        if (other := forms.setdefault(tuple(split(form)), word)) != word:
            raise InputError(
                f"replace maps {form!r} to {word!r}, and another spelling of the same token to "
                f"{other!r}. Keep one, or pass a tokenizer= that tells them apart."
            )
    return forms


def _phrases(
    phrases: Phrases | None, tokenizer: Tokenizer | None, split: Callable[[str], list[str]]
) -> Iterable[list[str]]:
    if isinstance(phrases, str) or not isinstance(phrases, Iterable | None):
        raise InputTypeError(f'phrases must be a list, as in ["human rights"], not {phrases!r}.')
    for phrase in () if phrases is None else phrases:
        if isinstance(phrase, str) and tokenizer is not None:
            phrase = list(tokenizer(phrase))
        parts = [phrase] if isinstance(phrase, str) else phrase
        if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
            raise InputTypeError(f"A phrase must be a string or a list of words, not {phrase!r}.")
        yield split(" ".join(parts))


def _given_tokens(text: str) -> list[str]:
    return compose(text).split()


def _loses_signs(text: str) -> bool:
    """Whether the default tokenizer drops more than separators, as it does from "c++"."""
    kept = "".join(tokenize(text))
    return kept != text and _SEPARATORS.sub("", kept) != _SEPARATORS.sub("", fold(text))


def _whole_tokens(text: str) -> list[str]:
    """Tokenize, but refuse to let a rule for "c++" act on "c"."""
    tokens = tokenize(text)
    if _loses_signs(text):
        raise InputError(
            f"The default tokenizer reads {text!r} as {tokens}, so phrases= and replace= cannot "
            "match it. Leave it out, or pass a tokenizer= that keeps it whole."
        )
    return tokens
