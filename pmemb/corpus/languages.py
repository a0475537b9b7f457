"""What libraries know of a language: its dictionary forms, its word boundaries, its stop words."""

import re
from typing import Any

from pmemb.errors import InputError, import_extra

UNSPACED = "zh", "ja", "th", "lo", "km", "my"

_DICTIONARY_OF = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}

# The dictionary has a rare noun or a name for many forms of these verbs: "Hat", "Soll", "Will".
_GERMAN_AUXILIARIES = {
    *("sein", "haben", "werden", "tun", "wissen"),
    *("dürfen", "können", "mögen", "müssen", "sollen", "wollen"),
}
_ALSO_NOUNS = {"tat", "taten", "waren", "weiß", "wolle", "würde"}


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
