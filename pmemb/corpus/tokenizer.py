"""The default tokenizer, and what libraries know of a language: its lemmas and its stop words.

No rule looks across whitespace, so text may be cut at any space. Case and elision are spelt out
here because icu4py maps no case, and keeps "l'état" whole.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from pmemb.errors import InputError, argument, import_extra

type Tokenizer = Callable[[str], Iterable[str]]

EDITION = 3  # of these rules. A saved fit is queried by the edition that it was made with.
LONGEST_TOKEN = 1_000  # characters
UNSPACED = "zh", "ja", "th", "lo", "km", "my"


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
_HAS_WORD = regex.compile(r"[\p{L}\p{N}]")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]")

_DICTIONARY_OF = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}

# The dictionary has a rare noun or a name for many forms of these verbs: "Hat", "Soll", "Will".
_GERMAN_AUXILIARIES = {
    *("sein", "haben", "werden", "tun", "wissen"),
    *("dürfen", "können", "mögen", "müssen", "sollen", "wollen"),
}
_ALSO_NOUNS = {"tat", "taten", "waren", "weiß", "wolle", "würde"}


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
        """The words of a script that has no spaces, by ICU's dictionaries."""
        if token[0] in "#@" or "/" in token or not _UNSPACED.search(token):
            return [token]
        parts = import_extra("icu4py.breakers", "languages").WordBreaker(token, self.language)
        return list(filter(_HAS_WORD.search, parts))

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


def compose(text: str) -> str:
    """Unicode's composed form, NFC."""
    return unicodedata.normalize("NFC", text)


def checked_language(language: Any) -> str | None:
    """A language's shortest code, without its region: "pt" for "pt-BR" and for "por"."""
    if language is None:
        return None
    import langcodes  # which a query seldom needs

    code = re.split("[-_]", str(language).lower())[0]
    if not re.fullmatch("[a-z]{2,3}", code) or not langcodes.tag_is_valid(code):
        raise InputError(f"The language {language!r} is no ISO 639 code, such as fr, ru or zh.")
    is_short = len(code) == 2 or code in _DICTIONARY_OF.values()
    return code if is_short else langcodes.Language.get(code).language


def lemma(form: str, language: str) -> str:
    """A form's headword in simplemma's dictionary, or else the form."""
    simplemma = import_extra("simplemma", "languages")
    try:
        return simplemma.lemmatize(form, _DICTIONARY_OF.get(language, language))
    except ValueError as error:
        raise InputError(
            f"There is no dictionary for {language!r}. Give your lemmas in {argument('replace')}."
        ) from error


def german_lemma(form: str) -> str:
    """One headword for a form in any case, though the dictionary knows a noun by its capital.

    Of the two readings the shorter is taken: "Guten" is "gut" and not "Guter". But where one is a
    verb, a capital marks the noun: "Garten" is no form of "garen". Written small, such a form is
    the verb's if it is the infinitive or the third person: "steuern", "macht".
    """
    small, capital = lemma(form.lower(), "de"), lemma(form.capitalize(), "de")
    if small in _GERMAN_AUXILIARIES:
        return capital if not form.islower() and form.lower() in _ALSO_NOUNS else small
    if not small.endswith(("en", "ln", "rn")):  # as every other infinitive does
        return min(small, capital, key=len)
    if not form.islower():
        return capital
    if form in (small, small.removesuffix("n").removesuffix("e") + "t"):
        return small
    is_noun = capital.lower() == form and not form.startswith(small)  # "dienst", but not "eigene"
    return capital if is_noun else min(small, capital, key=len)


def stop_words(language: str | None) -> list[str]:
    """The list that Stopwords ISO has for a language."""
    lists = import_extra("stopwordsiso", "languages")
    if not (words := lists.stopwords("no" if language in ("nb", "nn") else language or "")):
        raise InputError(
            f"There are no stop words for {repr(language) if language else 'an unnamed language'}. "
            f"Give your own list in {argument('stopwords')}, or pass "
            f"{argument('language')} with one of {', '.join(sorted(lists.langs()))}."
        )
    return sorted(words)
