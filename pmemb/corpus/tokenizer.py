"""The default tokenizer. No rule looks across whitespace, so text may be cut at any space."""

import unicodedata

import regex

_SAME_SPELLING = str.maketrans(
    dict.fromkeys("’‘ʼ", "'")
    # Soft hyphen, word joiner, byte-order mark, direction marks and emoji style selectors.
    | dict.fromkeys("\u00ad\u2060\ufeff\u200e\u200f\ufe0e\ufe0f", "")
    | dict.fromkeys("՛՜՞", "")  # Armenian writes its ! and ? inside a word
    | {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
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

_TOKEN = regex.compile(
    r"""
      (?:https?://|www\.) [^\s<>"]* [\w/]                           # URL
    | [\p{L}\p{N}] [\w.+-]{0,63} @ [\w-]+ (?:\.[\w-]+)+             # e-mail address
    | (?<!\w) [\#@] \w+                                             # tag or name
    | \p{L} (?:\.\p{L})+ (?!\w)                                     # initials: u.s
    | [\p{L}\p{N}] [\p{L}\p{M}\p{N}]*                               # word or number, and
      (?: (?: ['_·״׳\u180e\u200c\u200d]+ | (?<=\d)[.,](?=\d) )      # what may join its parts
          [\p{L}\p{M}\p{N}]+ )*
    | (?![©®™]) (?=[\p{Extended_Pictographic}\p{Regional_Indicator}]) \X   # emoji
    """,
    regex.VERBOSE,
)

# Longer than nearly any word of the script.
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{6}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{16}"
)


def tokenize(text: str) -> list[str]:
    """Split text into lower-case words, numbers, tags, URLs and emoji."""
    return [token for chunk in fold(text).split() for token in _TOKEN.findall(chunk)]


def fold(text: str) -> str:
    """Give one spelling to forms that differ only in case, encoding, apostrophe or stress."""
    if text.isascii():
        return text.lower()
    lower = compose(text.translate(_SAME_SPELLING)).replace("İ", "i").lower()
    return compose(_STRESS.sub(lambda match: _UNSTRESSED.get(match[0], ""), lower))


def compose(text: str) -> str:
    """Unicode's composed form, NFC."""
    return unicodedata.normalize("NFC", text)


def is_unspaced(token: str) -> bool:
    """Whether a token looks like a whole clause in a script that puts no space between words."""
    return _UNSPACED.search(token) is not None
