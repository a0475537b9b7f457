"""What libraries know of a language: its dictionary forms, its word boundaries, its stop words."""

import re
from typing import Any

from pmemb.errors import InputError, import_extra

UNSPACED = "zh", "ja", "th", "lo", "km", "my"

_DICTIONARY_OF = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}


def checked_language(language: Any) -> str | None:
    """A language's shortest code, without its region: "pt" for "pt-BR" and for "por"."""
    if language is None:
        return None
    import langcodes  # which a query seldom needs

    code = re.split("[-_]", str(language).lower())[0]
    if not re.fullmatch("[a-z]{2,3}", code) or not langcodes.tag_is_valid(code):
        raise InputError(f'language={language!r} is no ISO 639 code, such as "fr", "ru" or "zh".')
    is_short = len(code) == 2 or code in _DICTIONARY_OF.values()
    return code if is_short else langcodes.Language.get(code).language


def lemma(form: str, language: str) -> str:
    """A form's headword in simplemma's dictionary, or else the form."""
    simplemma = import_extra("simplemma", "languages")
    try:
        return simplemma.lemmatize(form, _DICTIONARY_OF.get(language, language))
    except ValueError as error:
        raise InputError(
            f"lemmatize=True has no dictionary for {language!r}. Give your own in replace=."
        ) from error


def german_lemma(form: str) -> str:
    """One headword for a form in any case, though the dictionary knows a noun by its capital.

    Of the two readings the shorter is taken: "Kriege" is "Krieg" and not "kriegen", and "Guten" is
    "gut" and not "Guter". But a verb's two commonest forms stay the verb's where they are written
    small: "wollen" is no "Wolle", and "macht" no "Macht".
    """
    small, capital = lemma(form.lower(), "de"), lemma(form.capitalize(), "de")
    third_person = small.removesuffix("n").removesuffix("e") + "t"
    is_verb = small.endswith("n") and form in (small, third_person)
    return small if is_verb else min(small, capital, key=len)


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
