"""The default tokenizer. No rule looks across whitespace, so text may be cut at any space.

Case and elision are spelt out here because icu4py maps no case, and keeps "l'état" whole.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from pmemb.corpus.languages import UNSPACED, segment

EDITION = 3  # of these rules. A saved fit is queried by the edition that it was made with.

_SAME_SPELLING = str.maketrans(
    dict.fromkeys("’‘ʼ", "'")
    # Soft hyphen, word joiner, byte-order mark, direction marks and emoji style selectors.
    | dict.fromkeys("\u00ad\u2060\ufeff\u200e\u200f\ufe0e\ufe0f", "")
    | dict.fromkeys("՛՜՞", "")  # Armenian writes its ! and ? inside a word
    | {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
# Letters that a language types in two ways: the one way, and the other, which is kept.
TWO_WAYS = {"ru": ("Ёё", "Ее"), "ro": ("ŞşŢţ", "ȘșȚț")}
TWO_WAYS["fa"] = "\u064a\u0649\u0643", "\u06cc\u06cc\u06a9"
_LETTERS = TWO_WAYS | {"tr": ("I", "ı"), "az": ("I", "ı")}  # these two lower-case in their own way

# Such as ſ, Ａ and 𝐚. Not ™ or ², nor the Thai, Lao and Korean letters that NFKC would take apart.
_COMPATIBILITY_FORM = regex.compile(
    r"(?V1)[\p{NFKC_QC=N}&&[\p{Alphabetic}\p{Nd}＃＠＇]--[\p{Thai}\p{Lao}\u3131-\u318e]]"
)
_STRESS = regex.compile(
    r"""
      (?<=\p{Cyrillic}) [\u0300\u0301áàéèóòý]   # typists borrow Latin letters for stressed vowels
    | [áàéèóòý] (?=\p{Cyrillic})
    | [ѐѝ] (?<=\w\w\w | \w\w(?=\w) | \w(?=\w\w))  # in short words they are spelling: сѐ, ѝ
    """,
    regex.VERBOSE,
)
_UNSTRESSED = dict(zip("áàéèóòýѐѝ", "ааееооуеи"))

_RESPELLINGS = [
    (r"(?V1)[\u0640\u0670[\p{Mn}&&[\u0591-\u065f\u06d6-\u06ed]]]", ""),  # tatweel and vowel marks
    (r"(?<=\p{L})[´׳]", "'"),
    # A Hebrew acronym, unless the mark opens a quotation after a prefix.
    (r"(?<=[א-ת])(?!(?<=\b[והבכלמש]{1,2}).[א-ת]{3})(?:[\"”“]|'')(?=[א-ת])", "״"),
    (r"(?<=\p{L}{3})(?:[*:_/·]-?(?=innen)|:(?=in\b))", "*"),  # Bürger:innen is Bürger*innen
    (r"(?<=[\w.])(?=https?://|pic\.twitter\.com/)", " "),  # exports join a link to the last word
]
_ELIDED = (
    r"(?<!\w'?)([cdjlmnstv]|(?:jus|lors|puis|quoi)?qu|(?:a|co|d[ae]|ne|que|su)ll|(?:a|d[ae])?gl"
    r"|(?:nessu|ciascu|qualcu|u)n|quest|anch|senz|tutt|com|cos|dov)'"
)
# Where the language is unknown, only before a vowel, so that "c'mon" and "UN's" stay whole.
_ELISION: dict[str | None, str] = dict.fromkeys(["fr", "ca"], _ELIDED + r"(?=\w)")
_ELISION["it"] = r"(\p{L})'(?=\w)"  # no Italian word holds an apostrophe
_ELISION[None] = _ELIDED + r"(?=[aeiouyhà-æè-ïò-öù-üœ\d])"

_TOKEN = r"""
      (?:https?://|www\.) [^\s<>"]* [\w/]                           # URL
    | [\p{L}\p{N}] [\w.+-]{0,63} @ [\w-]+ (?:\.[\w-]+)+             # e-mail address
    | (?<!\w) [\#@] \w+                                             # tag or name
    | %s
    | \p{L} (?:\.\p{L})+ (?!\w)                                     # initials: u.s
    | [\p{L}\p{N}] [\p{L}\p{M}\p{N}]*                               # word or number, and
      (?: (?: ['_·״׳\u180e\u200c\u200d]+ | (?<=\d)[.,](?=\d) | %s ) # what may join its parts
          [\p{L}\p{M}\p{N}]+ )*
    | (?![©®™]) (?=[\p{Extended_Pictographic}\p{Regional_Indicator}]) \X   # emoji
"""
_BARE_LINK_OR_JOINED_TAG = r"""
      (?:[a-z0-9][a-z0-9-]{0,62}\.){1,5}
      (?: [a-z]{2,6} / [^\s<>"]* \w | (?:com|org|net|edu|gov) (?:\.[a-z]{2})? \b )
    | \# \p{L} \w* | (?<=[\#@]\w+) @ \w+
"""
_GENDER_MARK = r"(?<=\p{L}) (?: \*(?=\p{L}) | @(?=s\b) )"  # Bürger*innen, amig@s
_TOKENS = {
    1: regex.compile(_TOKEN % ("(*FAIL)", "(*FAIL)"), regex.VERBOSE),
    2: regex.compile(_TOKEN % (_BARE_LINK_OR_JOINED_TAG, _GENDER_MARK), regex.VERBOSE),
}
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]")


@dataclass(frozen=True)
class DefaultTokenizer:
    """Splits text into lower-case words, numbers, tags, URLs and emoji."""

    language: str | None = None
    edition: int = EDITION
    keeps_capitals: bool = False  # for the lemmas of German, where they mark a noun

    def __call__(self, text: str) -> list[str]:
        return self._tokens(text, self.fold(text))

    def each(self, chunks: list[str]) -> Iterator[list[str]]:
        """The tokens of texts that hold no line feed. Folding them as one is quicker."""
        return map(self._tokens, chunks, self.fold("\n".join(chunks)).split("\n"))

    def _tokens(self, text: str, folded: str) -> list[str]:
        pattern = _TOKENS[min(self.edition, 2)]
        tokens = [token for chunk in folded.split() for token in pattern.findall(chunk)]
        if self.keeps_capitals:
            written = f"{text} {text.title()}" if self.edition >= 3 and text.isupper() else text
            return [t.capitalize() if t.capitalize() in written else t for t in tokens]
        if self.language in UNSPACED:
            return [word for token in tokens for word in self._segmented(token)]
        return tokens

    @property
    def own_letters(self) -> str:
        """The letters that this language folds otherwise than others do."""
        return _LETTERS.get(self.language or "", [""])[0]

    def fold(self, text: str) -> str:
        """Give one spelling to forms that differ only in case, encoding or optional marks."""
        if self.edition > 1 and not text.isascii():
            text = _COMPATIBILITY_FORM.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text)
        text = compose(text.translate(_SAME_SPELLING)).translate(self._letters).lower()
        for pattern, replacement in self._respellings:
            text = pattern.sub(replacement, text)
        return compose(_STRESS.sub(lambda match: _UNSTRESSED.get(match[0], ""), text))

    def _segmented(self, token: str) -> list[str]:
        is_clause = token[0] not in "#@" and "/" not in token and _UNSPACED.search(token)
        return [*filter(_has_word, segment(token, str(self.language)))] if is_clause else [token]

    @cached_property
    def _letters(self) -> dict[int, int]:
        typed, meant = _LETTERS.get(self.language or "", ("", ""))
        return str.maketrans(typed + "İ", meant + "i")

    @cached_property
    def _respellings(self) -> list[tuple[Any, str]]:
        elision = [(_ELISION[self.language], r"\1 ")] if self.language in _ELISION else []
        rules = _RESPELLINGS + elision if self.edition > 1 else []
        return [(regex.compile(pattern), replacement) for pattern, replacement in rules]


tokenize = DefaultTokenizer()
_has_word = regex.compile(r"[\p{L}\p{N}]").search


def compose(text: str) -> str:
    """Unicode's composed form, NFC."""
    return unicodedata.normalize("NFC", text)
