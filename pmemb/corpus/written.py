"""The text as it was written, and where each token stands in it."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import regex

from pmemb.corpus.formats.columns import whole_characters
from pmemb.corpus.sources import Piece
from pmemb.corpus.tokenizer import LONGEST_TOKEN, DefaultTokenizer, Tokenizer, tokenize
from pmemb.corpus.tokens import offsets_of
from pmemb.errors import warn, wording

type Span = tuple[int, int]

_SPACES = re.compile(r"(\s+)")  # those of str.split
_WORDS = regex.compile(r"(?:[#@]|\P{P})(?:.*\P{P})?")  # a chunk without its outer punctuation
# Quotation marks, full stops and the like, between a word and a space.
_OPENING = regex.compile(r"(?r)(?<!\S)[\p{P}\p{Sc}]+")
_CLOSING = regex.compile(r"[\p{P}\p{Sc}]+(?!\S)")


class Written(NamedTuple):
    """Token i is ``text[spans[i, 0]:spans[i, 1]]``. White space separates documents."""

    text: str
    spans: np.ndarray
    n_lost: int = 0  # texts that stand here as their tokens, which could not be traced

    def quote(self, start: int, stop: int) -> str:
        """A run of tokens, with the punctuation that clings to its ends."""
        return self.text[slice(*self._bounds(start, stop))]

    def in_context(self, first: int, start: int, stop: int, last: int) -> list[str]:
        """The text from token `first` to `last`, cut just before `start` and just after `stop`."""
        left, right = self._bounds(first, last)
        cuts = left, self.spans[start, 0], self.spans[stop - 1, 1], right
        return [self.text[a:b].strip() for a, b in pairwise(cuts)]

    def merged(self, gone: np.ndarray) -> "Written":
        """With each of these tokens joined to the one before it."""
        starts, stops = self.spans.T
        spans = np.column_stack([np.delete(starts, gone), np.delete(stops, gone - 1)])
        return self._replace(spans=spans)

    def _bounds(self, start: int, stop: int) -> Span:
        first, last = int(self.spans[start, 0]), int(self.spans[stop - 1, 1])
        opening, closing = _OPENING.match(self.text, 0, first), _CLOSING.match(self.text, last)
        return opening.start() if opening else first, closing.end() if closing else last


def locate(
    pieces: list[Piece], all_tokens: np.ndarray, offsets: np.ndarray, tokenizer: Tokenizer | None
) -> Written:
    """Find a batch's tokens in its text. Lists of tokens are written with spaces between."""
    is_default = isinstance(tokenizer, DefaultTokenizer)
    in_chunk = (_shared_locator if is_default else _chunk_locator)(tokenizer or tokenize)
    texts, spans, n_lost = [], [], 0
    for piece, (start, stop) in zip(pieces, pairwise(offsets)):
        tokens = all_tokens[start:stop]
        found = _in_text(piece, tokens, in_chunk) if isinstance(piece, str) else None
        n_lost += found is None and isinstance(piece, str)
        text = " ".join(tokens) if found is None else str(piece)
        texts.append(text if text[-1:].isspace() else text + "\n")
        found = _in_order(text, tokens) if found is None else found
        spans.append(np.array(found, np.int64).reshape(-1, 2))
    starts = offsets_of(np.array([len(text) for text in texts]))[:-1].repeat(np.diff(offsets))
    shifted = np.concatenate(spans) + starts[:, None]
    return Written(whole_characters("".join(texts)), shifted, n_lost)


def concatenate(batches: list[Written]) -> Written:
    """Join batches, and warn of texts that cannot be quoted."""
    if n_lost := sum(batch.n_lost for batch in batches):
        warn(
            f"The tokens of {n_lost:,} documents cannot be traced to their text, so they are "
            "quoted as tokens." + wording(" Let tokenizer= only split, and respell with replace=.")
        )
    starts = offsets_of(np.array([len(batch.text) for batch in batches]))
    spans = [batch.spans + start for batch, start in zip(batches, starts)]
    return Written("".join(batch.text for batch in batches), np.concatenate(spans))


def _in_text(text: str, tokens: np.ndarray, in_chunk: Callable) -> np.ndarray | list[Span] | None:
    """Tokenize again between spaces, which traces lemmas too; or else search for each token."""
    parts = _SPACES.split(text)  # chunks, with the spaces between them
    found = list(map(in_chunk, parts[::2]))
    places = np.fromiter(accumulate(map(len, parts), initial=0), int)[::2]
    spans = np.fromiter(chain.from_iterable(chain.from_iterable(found)), int).reshape(-1, 2)
    if len(spans) != len(tokens):
        return _search(text, tokens)
    return spans + places.repeat(np.fromiter(map(len, found), int))[:, None]


def _chunk_locator(tokenizer: Tokenizer) -> Callable[[str], list[Span]]:
    @lru_cache(maxsize=200_000)
    def in_chunk(chunk: str) -> list[Span]:
        found = tokenizer(chunk) if chunk else []
        tokens = [t for t in found if t.strip() and len(t) <= LONGEST_TOKEN]
        spans = _search(chunk, tokens)
        is_stem = spans and chunk[spans[-1][1] :][:1].isalpha()
        if spans is not None and not is_stem:
            return spans
        words = _WORDS.search(chunk)
        return [words.span() if words else (0, len(chunk))] * len(tokens)

    return in_chunk


_shared_locator = lru_cache(maxsize=1)(_chunk_locator)  # so that batches share what it has found
_fold = lru_cache(maxsize=200_000)(tokenize.fold)


def _in_order(text: str, tokens: Iterable[str]) -> list[Span] | None:
    """Where each token is next found, or None if one is not."""
    spans, stop = [], 0
    for token in tokens:
        if (start := text.find(token, stop)) < 0:
            return None
        stop = start + len(token)
        spans.append((start, stop))
    return spans


def _search(text: str, tokens: Iterable[str]) -> list[Span] | None:
    """Like `_in_order`, whatever the case or spelling, which may change a text's length."""
    folded = [_fold(token) or token for token in tokens]
    if text.isascii():
        return _in_order(text.lower(), folded)
    letters = list(map(_fold, text))
    origin = [position for position, letter in enumerate(letters) for _ in letter]
    spans = _in_order("".join(letters), folded)
    return spans and [(origin[start], origin[stop - 1] + 1) for start, stop in spans]
