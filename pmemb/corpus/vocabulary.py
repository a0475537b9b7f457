"""The words of a corpus, and the way from a typed word to its row."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from pmemb.corpus.spelling import Spelling
from pmemb.corpus.wordlist import has_wildcard, matches, stop_words_among, word_list
from pmemb.errors import InputError, InputTypeError, UnknownWordError, argument, warn, wording

_MOST_SUGGESTED = 20  # missing words that get a search for close spellings
_ELIDED = re.compile(r"\w+['’]\w[\w'’]*")  # a query for "l'État" is one for "état"


class Words(list[str]):
    """A list that cannot be changed, because corpora, models and fits share it."""

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise InputTypeError(
            "These words label the rows of counts and vectors, so they cannot be changed. "
            "Work on a copy, as in sorted(words) or list(words)."
        )

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __copy__(self) -> list[str]:
        return list(self)

    def __reduce__(self) -> tuple:
        return Words, (list(self),)


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """An immutable list of words with their counts.

    Attributes
    ----------
    words : list of str
        For a corpus, commonest first and ties by spelling.
    counts : numpy.ndarray
        Occurrences of each word. Zero marks a word that a subset lacks.
    rare_words : list of str
        The words that were left out, stop words too. Their token ids follow those of `words`.
        They may be names or telephone numbers, so they are not saved.
    n_stopped : int
        How many of `rare_words`, at its end, stand for tokens that `stopwords` removed.
    stopwords : frozenset of str
        The list that was given. It may hold names, so a saved fit only notes that there was one.
    coverage : float or None
        The share of all the tokens read, stop words too, whose word is in `words`. It is None for
        bare counts and in the files of earlier releases.
    is_inherited : bool
        Whether `words` were chosen for a larger corpus, and `counts` are those of a subset.
    """

    words: list[str]
    counts: np.ndarray
    spelling: Spelling | None = None
    rare_words: list[str] = field(default_factory=list)
    rare_counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    min_count: int = 1
    stopwords: frozenset[str] = frozenset()  # some may be wildcards
    lists_rare_words: bool = True
    hides_stopwords: bool = False
    n_stopped: int = 0
    coverage: float | None = None
    is_inherited: bool = False

    def __post_init__(self) -> None:
        # Rounding up keeps a fractional count from marking its word as absent.
        counts = np.ceil(self.counts).astype(np.int64)
        if counts.shape != (len(self.words),):
            raise InputError(f"Give one count for each of {len(self)} words, not {counts.shape}.")
        counts.flags.writeable = False
        object.__setattr__(self, "counts", counts)
        if not isinstance(self.words, Words):
            object.__setattr__(self, "words", Words(self.words))

    @classmethod
    def from_words(cls, words: Iterable[str], counts: ArrayLike) -> "Vocabulary":
        """Take words exactly as given, in any order. Queries must then match them exactly."""
        vocabulary = cls([str(word) for word in words], np.asarray(counts))
        for position, word in enumerate(vocabulary.words):
            if vocabulary._positions[word] != position:
                raise InputError(f"The word {word!r} is listed twice. Give each word once.")
        return vocabulary

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} words>"

    def normalize(self, word: str) -> str:
        """Spell a word as the text was spelt.

        A word that the vocabulary has as typed stays so, if the text's spelling of it has no
        vector. With an equals sign before it, as in ``=meeting``, it always does.
        """
        if not isinstance(word, str):
            raise InputTypeError(f"A word must be a string, not {word!r}.")
        if self.spelling is None:
            return str(word)
        if word in self._positions:
            spelt = self._other_spelling(word)
            return spelt if spelt in self._positions else str(word)
        if word.startswith("=") and word[1:] in self._positions:
            return word[1:]
        spelt = self.spelling.normalize(word)
        if " " in spelt and spelt not in self._positions and _ELIDED.fullmatch(word):
            return spelt.partition(" ")[2]
        return spelt

    def as_query(self, word: str) -> str:
        """What to type for this very entry of `words`."""
        return f"={word}" if word in self._positions and self._other_spelling(word) else word

    def warn_of_other_entries(self, words: Iterable[str]) -> None:
        """Tell of typed words that the text spells otherwise, and that are entries too.

        With lemmas, "meeting" becomes "meet", while "meetings" becomes "meeting".
        """
        lines = []
        for word in dict.fromkeys(words):
            entry = self.spelling.fold(word) if self.spelling else word
            if entry in self._positions and (spelt := self._other_spelling(entry)):
                both = wording(f"replace={{{entry!r}: {entry!r}}}", f"{entry},{entry} in --lemmas")
                lines.append(
                    f"In the text {word!r} became {spelt!r}, and the entry {entry!r} holds only "
                    f"other forms (count {self.counts[self._positions[entry]]:,}). This query "
                    f"uses {self.normalize(word)!r}. Type '={entry}' for that entry as it stands, "
                    f"or read the corpus with {both} to count the word with it."
                )
        if lines:
            more = f"\nThe same holds for {len(lines) - 3:,} more words." if lines[3:] else ""
            warn("\n".join(lines[:3]) + more)

    def _other_spelling(self, entry: str) -> str:
        """What an entry becomes where the text has it as written, if that is another word."""
        spelling = self.spelling
        if spelling is None or not spelling.respells:
            return ""
        if spelling.tokenizer.keeps_capitals and spelling.edition < 3:
            return ""  # those German entries have lost the capitals that decided their lemmas
        if spelling.forms(entry) != [entry]:  # a phrase, or a replacement that no token can be
            return ""
        (spelt,) = spelling.lemmas([entry])
        return "" if spelt == entry else spelt

    def expand(self, word: str, rare: bool = False) -> list[str]:
        """The words that a wildcard such as ``kil*`` stands for, or else the word itself.

        They are those that have vectors; with `rare`, any that were read.
        """
        if not has_wildcard(word) or self.token_id(word) is not None:
            return [word]
        pattern = word if self.spelling is None else self.spelling.fold(word)
        found = dict.fromkeys(matches(pattern, self._all_lines if rare else self._lines))
        return [self.as_query(match) for match in found] or [word]

    def split(self, phrase: str) -> list[str]:
        """The words that a phrase is in the corpus: one, if it was listed in ``phrases=``."""
        is_word = self.token_id(phrase) is not None and not _ELIDED.fullmatch(phrase)
        if self.spelling is None or is_word or phrase in self._positions:
            return [phrase]
        if has_wildcard(phrase) and self.expand(phrase, rare=True) == [phrase]:
            return self.spelling.fold(phrase).split()
        words = [self.as_query(word) for word in self.spelling.split(phrase)]  # spelt already
        return words if len(words) > 1 else [phrase]

    def find(self, word: str) -> int | None:
        """The position of a word in `words`, even if its count is zero, or None."""
        return self._positions.get(self.normalize(word))

    def indices(self, words: Iterable[str]) -> np.ndarray:
        """The positions of words that occur.

        Raises
        ------
        UnknownWordError
            Naming each word that is missing, why, and close spellings.
        """
        words = word_list(words)
        found = [self.find(word) for word in words]
        missing = [word for word, at in zip(words, found) if at is None or self.counts[at] == 0]
        if missing:
            raise self.unknown(missing)
        self.warn_of_other_entries(words)
        return np.array(found, dtype=np.int64)

    def with_counts(self, counts: ArrayLike) -> "Vocabulary":
        """The same words in the same order, with the counts of a subset."""
        return replace(self, counts=np.asarray(counts), is_inherited=True)

    def to_record(self) -> dict[str, Any]:
        """Numeric arrays and plain lists, for a saved fit."""
        record = {
            "words": list(self.words),
            "counts": self.counts,
            "min_count": self.min_count,
            "hides_stopwords": self.hides_stopwords or bool(self.stopwords),
            "coverage": self.coverage,
        }
        return record | (self.spelling.to_record(self._positions) if self.spelling else {})

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Vocabulary":
        """Undo `to_record`."""
        spelling = Spelling.from_record(record) if "tokenized" in record else None
        rare = record.get("rare_words", []), record.get("rare_counts", np.zeros(0, np.int64))
        stopwords = frozenset(record.get("stopwords", ()))
        left_out = *rare, record["min_count"], stopwords, "rare_words" in record
        since_format_6 = {k: record[k] for k in ("hides_stopwords", "coverage") if k in record}
        return cls(record["words"], record["counts"], spelling, *left_out, **since_format_6)

    def as_saved(self) -> "Vocabulary":
        """Without the rare words, stop words and forms that a file must not reveal."""
        return Vocabulary.from_record(self.to_record())

    @property
    def has_too_rare_words(self) -> bool:
        """Whether these are a subset's words, and it has some of them under `min_count` times."""
        return self.is_inherited and self.counts.min() < max(self.min_count, 1)

    @property
    def is_stop(self) -> np.ndarray:
        """Whether each token id is that of a stop word."""
        n_ids = len(self.words) + len(self.rare_words)
        return np.arange(n_ids) >= n_ids - self.n_stopped

    @cached_property
    def _lines(self) -> str:
        return "\n".join(word for word, count in zip(self.words, self.counts) if count)

    @cached_property
    def _all_lines(self) -> str:
        return "\n".join(self.words + self.rare_words)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    @cached_property
    def _token_ids(self) -> dict[str, int]:
        """Where a stop word is spelt like another word, that other's."""
        return {word: token for token, word in reversed(list(enumerate(self.token_words)))}

    @cached_property
    def _stop_ids(self) -> dict[str, list[int]]:
        ids: dict[str, list[int]] = {}
        for token in np.flatnonzero(self.is_stop).tolist():
            ids.setdefault(self.token_words[token], []).append(token)
        return ids

    @cached_property
    def token_words(self) -> np.ndarray:
        """The word for each token id."""
        words = np.array(self.words + self.rare_words, dtype=object)
        words.flags.writeable = False
        return words

    def token_id(self, word: str) -> int | None:
        """Like `find`, but the words that were left out have ids too."""
        return self._token_ids.get(self.normalize(word))

    def token_ids(self, word: str) -> list[int]:
        """`token_id`, and the ids of the word's forms that are stop words."""
        if (token := self.token_id(word)) is None:
            return []
        return sorted({token, *self._stop_ids.get(self.token_words[token], [])})

    def unknown(self, words: list[str]) -> UnknownWordError:
        """The error that says why each of these words has no vector."""
        lines = [
            f"{word!r} {self._reason(word)}{self._suggest(word) if n < _MOST_SUGGESTED else ''}"
            for n, word in enumerate(dict.fromkeys(words))
        ]
        heading = [f"{len(lines)} words are missing:"] if len(lines) > 1 else []
        return UnknownWordError("\n  ".join(heading + lines))

    def _reason(self, word: str) -> str:
        token, spelt = self.token_id(word), self.normalize(word)
        min_count = argument("min_count", self.min_count)
        is_stopped = token in self._stop_ids.get(spelt, [])
        if is_stopped or (not self.n_stopped and stop_words_among([spelt], self.stopwords)):
            return f"is a stop word. To keep it, take it out of {argument('stopwords')}."
        if token is not None and token < len(self):
            return "is in the vocabulary but absent from this subset (count 0)."
        if token is not None:
            count = self.rare_counts[token - len(self)]
            if count < self.min_count:
                return f"has count {count}, under {min_count}. Lower that to keep it."
            return f"has count {count}, outside {argument('max_vocab', len(self))}. Raise that."
        if has_wildcard(word):
            return "matches no word that has a vector, or stands where one word is needed."
        if self.spelling is not None and " " in spelt:
            rare = "" if self.lists_rare_words else " If you did, it was too rare to keep."
            return f"is unseen as one word. List it in {argument('phrases')} when reading.{rare}"
        if self.lists_rare_words:
            return "is unseen: it does not occur in the corpus."
        stopped = "is a stop word, " if self.hides_stopwords else ""
        return f"{stopped}is unseen, or was too rare to keep ({min_count})."

    def _suggest(self, word: str) -> str:
        word = self.normalize(word)
        # A slip seldom spoils both ends of a word, and difflib is too slow to try every word.
        start, end = word[: 1 + len(word) // 5], word[-1 - len(word) // 3 :]
        starts = (start, start.lower(), start.upper(), start.title())
        alike = [other for other in self.words if other.startswith(starts) or other.endswith(end)]
        usable = [other for other in alike if self.counts[self._positions[other]] > 0]
        close = [other for other in usable if other.lower() == word.lower()]
        close += get_close_matches(word, usable, n=3, cutoff=0.65)
        return f" Close spellings: {', '.join(map(repr, dict.fromkeys(close)))}." if close else ""
