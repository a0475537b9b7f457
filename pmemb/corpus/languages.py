"""What libraries know of a language: its dictionary forms, its word boundaries, its stop words."""

import locale
import re
from typing import Any

from pmemb.errors import InputError, import_extra

UNSPACED = "zh", "ja", "th", "lo", "km", "my"

_CODES = {re.split("[_.]", name)[0] for name in locale.locale_alias.values()} - {"C"}
_CODES |= {"la", "grc", "enm", "hbs"}  # they have dictionaries, and no locale
_DICTIONARY_OF = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}


def checked_language(language: Any) -> str | None:
    """A language's code without its region: "pt" for "pt-BR"."""
    code = None if language is None else re.split("[-_]", str(language).lower())[0]
    if code is not None and code not in _CODES:
        raise InputError(f'language={language!r} is no ISO 639 code, such as "fr", "ru" or "zh".')
    return code


def lemma(form: str, language: str) -> str:
    """A form's headword in simplemma's dictionary, or else the form."""
    simplemma = import_extra("simplemma", "languages")
    try:
        return simplemma.lemmatize(form, _DICTIONARY_OF.get(language, language))
    except ValueError as error:
        raise InputError(
            f"lemmatize=True has no dictionary for {language!r}. Give your own in replace=."
        ) from error


def segment(text: str, language: str) -> list[str]:
    """The words of a script that has no spaces, by ICU's dictionaries."""
    return list(import_extra("icu4py.breakers", "languages").WordBreaker(text, language))


def stop_words(language: str | None) -> list[str]:
    """The list that Stopwords ISO has for a language."""
    lists = import_extra("stopwordsiso", "languages")
    if not (words := lists.stopwords("no" if language in ("nb", "nn") else language or "")):
        raise InputError(
            f"There are no stop words for language={language!r}. Give a list in stopwords=, or "
            f"one of the languages {', '.join(sorted(lists.langs()))}."
        )
    return sorted(words)
