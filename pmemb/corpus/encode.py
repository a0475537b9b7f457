"""A batch of text to token ids.

Arrow splits at whitespace and finds the distinct chunks, without the GIL. The tokenizer's rules
then run once for each distinct chunk, and not at all for a plain word between punctuation.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from pmemb.corpus.sources import Piece
from pmemb.corpus.spelling import Tokenizer
from pmemb.corpus.tokenizer import DefaultTokenizer, compose
from pmemb.corpus.tokens import offsets_of
from pmemb.errors import InputError, InputTypeError

LONGEST_TOKEN = 1_000

# Trimming these from a chunk that is otherwise plain gives just what the rules give.
_PUNCTUATION = ".,;:!?\"'()[]*-“”„‘’«»—–…"
_PLAIN = "^[#@]?(?:[0-9A-Za-zÀ-ÖØ-öø-ıĴ-ľŁ-ňŊ-ž]+|[А-яЁё]+)$"

_HALF_EMOJI = regex.compile("[\ud800-\udc7f\udd00-\udfff]")


@dataclass(frozen=True)
class Encoded:
    """A batch's tokens as positions in its own list of words."""

    words: list[str]
    ids: np.ndarray
    lengths: np.ndarray  # the tokens in each piece
    n_overlong: int  # tokens left out for their length


def encode(pieces: list[Piece], tokenizer: Tokenizer | None) -> Encoded:
    """Encode strings with a tokenizer, or lists of tokens as given but for NFC."""
    if isinstance(tokenizer, DefaultTokenizer):
        texts = _arrow(_all_of(str, pieces), pa.large_string())
        return _encode(pc.ascii_split_whitespace(texts), partial(_tokenize_chunks, tokenizer))
    if tokenizer is not None:
        pieces = [_call(tokenizer, text) if text.strip() else [] for text in _all_of(str, pieces)]
    lists = _all_of(list, pieces)
    if not all(issubclass(kind, str) for kind in set(map(type, chain.from_iterable(lists)))):
        odd = next(token for token in chain.from_iterable(lists) if not isinstance(token, str))
        raise InputTypeError(
            f"Tokens must be strings, not {type(odd).__name__} such as {odd!r:.60}. "
            "Give each document as a string or as one flat list of strings. For rows of a text "
            'and its label, pass pandas.DataFrame(rows, columns=["text", "label"]).'
        )
    return _encode(_arrow(lists, pa.large_list(pa.large_string())), _compose_chunks)


def _encode(pieces: pa.Array, split: Callable[[pa.Array], pa.Array]) -> Encoded:
    """Encode lists of chunks, given a way to turn the distinct ones into lists of words."""
    chunks = pieces.flatten().dictionary_encode()
    lists = split(chunks.dictionary)
    words = lists.flatten().dictionary_encode()
    in_distinct = pa.LargeListArray.from_arrays(lists.offsets, words.indices)
    in_chunks = in_distinct.take(chunks.indices)
    ids = in_chunks.values.to_numpy()
    offsets = in_chunks.offsets.to_numpy()[pieces.offsets.to_numpy()]
    overlong = (pc.utf8_length(words.dictionary).to_numpy() > LONGEST_TOKEN)[ids]
    if overlong.any():
        ids, offsets = ids[~overlong], offsets_of(~overlong)[offsets]
    return Encoded(words.dictionary.to_pylist(), ids, np.diff(offsets), int(overlong.sum()))


def _tokenize_chunks(tokenize: DefaultTokenizer, chunks: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim(chunks, _PUNCTUATION)
    plain = pc.match_substring_regex(trimmed, _PLAIN).to_numpy(zero_copy_only=False)
    for letter in tokenize.own_letters:
        plain &= ~pc.match_substring(trimmed, letter).to_numpy(zero_copy_only=False)
    if tokenize.keeps_capitals:
        plain[:] = False
    quick = pc.utf8_lower(trimmed.filter(plain))
    singles = pa.LargeListArray.from_arrays(np.arange(len(quick) + 1), quick)
    others = pa.array(tokenize.each(chunks.filter(~plain).to_pylist()), singles.type)
    order = np.where(plain, np.cumsum(plain), len(quick) + np.cumsum(~plain)) - 1
    return pa.concat_arrays([singles, others]).take(order)


def _compose_chunks(chunks: pa.Array) -> pa.Array:
    words = [[compose(token)] if token.strip() else [] for token in chunks.to_pylist()]
    return pa.array(words, pa.large_list(pa.large_string()))


def _call(tokenizer: Tokenizer, text: str) -> list[str]:
    tokens = tokenizer(text)
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise InputTypeError(
            f"tokenizer must return a list of strings, not {type(tokens).__name__}. "
            "The simplest one is tokenizer=str.split."
        )
    return list(tokens)


def _all_of[T](kind: type[T], pieces: list[Piece]) -> list[T]:
    """The pieces as strings or as lists. A blank one may be either."""
    if any(piece and not isinstance(piece, kind) for piece in pieces):
        raise InputTypeError(
            "Give every document as a string, or every document as a list of tokens. "
            "Lists of tokens take no tokenizer=."
        )
    return [piece if isinstance(piece, kind) else kind() for piece in pieces]


def _arrow(values: list, kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind)
    except UnicodeEncodeError as error:
        # Tweets cut short in JSON end in half an emoji, which is no more a word than "…" is.
        if isinstance(values[0], str) and _HALF_EMOJI.match(error.object, error.start):
            return _arrow([_HALF_EMOJI.sub(" ", text) for text in values], kind)
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(
            f"The text {near!r} holds bytes that were never decoded. "
            "Read it again with the right encoding=."
        ) from error
