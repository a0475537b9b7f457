"""A stream of documents to one array of token ids, encoded a batch at a time, in parallel.

Arrow splits at whitespace and finds the distinct chunks, without the GIL. The tokenizer's rules
then run once for each distinct chunk, and not at all for a plain word between punctuation.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from more_itertools import constrained_batches

from pmemb.corpus import tokens as arrays
from pmemb.corpus.rules import StopList, are_listed
from pmemb.corpus.search import PhraseIds, join_phrases
from pmemb.corpus.sources import Piece, Pieces
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.tokenizer import LONGEST_TOKEN, DefaultTokenizer, Tokenizer, compose
from pmemb.corpus.written import Written, concatenate, locate
from pmemb.errors import InputError, InputTypeError, argument
from pmemb.parallel import parallel_map, track

BATCH = 4_000_000  # characters
AS_TABLE = 'For rows of text and label, pass pandas.DataFrame(rows, columns=["text", "label"]).'
_EXCERPT, _MOST_EXCERPTS = 1_000, 200

# Trimming these from a chunk that is otherwise plain gives just what the rules give.
_PUNCTUATION = ".,;:!?\"'()[]*-“”„‘’«»—–…"
_PLAIN = "^[#@]?(?:[0-9A-Za-zÀ-ÖØ-öø-ıĴ-ľŁ-ňŊ-ž]+|[А-яЁё]+)$"

_HALF_EMOJI = regex.compile("[\ud800-\udc7f\udd00-\udfff]")
_TEXTS, _LISTS = pa.large_string(), pa.large_list(pa.large_string())


class Sample:
    """Evenly spaced excerpts of a stream of text, whose length is not known in advance."""

    def __init__(self) -> None:
        self.excerpts: list[str] = []
        self._step = _EXCERPT  # from the start of one excerpt to the start of the next
        self._seen = 0

    def add(self, text: str) -> None:
        while (start := len(self.excerpts) * self._step - self._seen) < len(text):
            self.excerpts.append(text[start : start + _EXCERPT])
            if len(self.excerpts) == _MOST_EXCERPTS:
                self.excerpts, self._step = self.excerpts[::2], 2 * self._step
        self._seen += len(text)


@dataclass(frozen=True)
class Indexed:
    """Documents, blank ones too, as positions in a list of words in no useful order.

    A lemma stands in the list twice if some of its forms are stop words and others are not.
    """

    words: list[str]
    is_stop: np.ndarray
    tokens: np.ndarray
    offsets: np.ndarray
    n_overlong: int  # tokens left out for their length
    sample: str  # of the text that the default tokenizer read
    written: Written | None

    @cached_property
    def counts(self) -> np.ndarray:
        return arrays.count(self.tokens, len(self.words))


class Batch(NamedTuple):
    """Some pieces' tokens, as positions in the batch's own list of words."""

    words: list[str]
    ids: np.ndarray
    lengths: np.ndarray  # the tokens in each piece
    n_overlong: int
    written: Written | None


def index(
    pieces: Pieces,
    spelling: Spelling,
    stop_list: StopList,
    tokenizer: Tokenizer | None,
    keep_text: bool,
    client: Any,
    progressbar: bool | None,
) -> Indexed:
    """Tokenize every piece, make the replacements and join the phrases."""
    numbers = count()
    ids: dict[str, int] = defaultdict(numbers.__next__)
    stop_ids: dict[str, int] = defaultdict(numbers.__next__)  # for the forms that are listed
    starts, sample = bytearray(), Sample()
    lengths, overlong, texts = [np.zeros(0, np.int64)], [], []

    def batches() -> Iterator[list[Piece]]:
        for each in constrained_batches(pieces, BATCH, None, _size, strict=False):
            batch = [piece for piece, _ in each]
            starts.extend([is_first for _, is_first in each])
            if spelling.tokenized:
                sample.add("\n".join([piece for piece in batch if isinstance(piece, str)]) + "\n")
            yield batch

    def renumber(batch: Batch) -> np.ndarray:
        """From a batch's own list of words to the one that all share."""
        lengths.append(batch.lengths)
        overlong.append(batch.n_overlong)
        if batch.written:
            texts.append(batch.written)
        words = spelling.lemmas(batch.words) if spelling.respells else batch.words
        is_stop = are_listed(batch.words, stop_list.forms).tolist()
        found = [stop_ids[word] if stop else ids[word] for word, stop in zip(words, is_stop)]
        return np.array(found, np.int32)[batch.ids]

    work = partial(_encode, spelling.tokenizer if spelling.tokenized else tokenizer, keep_text)
    # The user's tokenizer may not be safe on threads, and would hold the GIL anyway.
    is_serial = tokenizer is not None and client is None
    results = map(work, batches()) if is_serial else parallel_map(work, batches(), client)
    tokens = arrays.store(map(renumber, track(results, "Reading batches", show=progressbar)))
    offsets = arrays.offsets_of(np.concatenate(lengths))[np.frombuffer(starts + b"\1", bool)]
    written = concatenate(texts) if texts else None

    phrases: PhraseIds = {}
    for phrase in spelling.phrases:
        choices = [[known[word] for known in (ids, stop_ids) if word in known] for word in phrase]
        phrases |= {run: ids[spelling.join(phrase)] for run in product(*choices)}
    if phrases:
        tokens, offsets, gone = join_phrases(tokens, offsets, phrases)
        written = written.merged(gone) if written else None
    words = np.empty(next(numbers), object)
    for known in ids, stop_ids:
        words[list(known.values())] = list(known)
    is_stop = are_listed(words.tolist(), stop_list.words)
    is_stop[list(stop_ids.values())] = True
    excerpts = "".join(sample.excerpts)
    return Indexed(words.tolist(), is_stop, tokens, offsets, sum(overlong), excerpts, written)


def _size(item: tuple[Piece, bool]) -> int:
    return 10 + len(item[0])  # a blank piece takes some room too


def _encode(tokenizer: Tokenizer | None, keep_text: bool, pieces: list[Piece]) -> Batch:
    """Encode strings with a tokenizer, or lists of tokens as given but for NFC."""
    split: Callable[[pa.Array], pa.Array]  # gives a list of words for each chunk
    if isinstance(tokenizer, DefaultTokenizer):
        chunks = pc.ascii_split_whitespace(_arrow(_all_of(str, pieces), _TEXTS))
        split = partial(_tokenize_chunks, tokenizer)
    else:
        chunks, split = _arrow(_token_lists(tokenizer, pieces), _LISTS), _compose_chunks
    distinct = chunks.flatten().dictionary_encode()
    lists = split(distinct.dictionary)
    words = lists.flatten().dictionary_encode()
    in_chunks = pa.LargeListArray.from_arrays(lists.offsets, words.indices).take(distinct.indices)
    ids = in_chunks.values.to_numpy()
    offsets = in_chunks.offsets.to_numpy()[chunks.offsets.to_numpy()]
    overlong = (pc.utf8_length(words.dictionary).to_numpy() > LONGEST_TOKEN)[ids]
    if overlong.any():
        ids, offsets = ids[~overlong], arrays.offsets_of(~overlong)[offsets]
    listed = words.dictionary.to_numpy(zero_copy_only=False)
    written = locate(pieces, listed[ids], offsets, tokenizer) if keep_text else None
    return Batch(listed.tolist(), ids, np.diff(offsets), int(overlong.sum()), written)


def _tokenize_chunks(tokenize: DefaultTokenizer, chunks: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim(chunks, _PUNCTUATION)
    plain = pc.match_substring_regex(trimmed, _PLAIN).to_numpy(zero_copy_only=False)
    for letter in tokenize.own_letters:
        plain &= ~pc.match_substring(trimmed, letter).to_numpy(zero_copy_only=False)
    if tokenize.keeps_capitals:
        plain[:] = False
    quick = pc.utf8_lower(trimmed.filter(plain))
    singles = pa.LargeListArray.from_arrays(np.arange(len(quick) + 1), quick)
    others = pa.array(tokenize.each(chunks.filter(~plain).to_pylist()), _LISTS)
    order = np.where(plain, np.cumsum(plain), len(quick) + np.cumsum(~plain)) - 1
    return pa.concat_arrays([singles, others]).take(order)


def _compose_chunks(chunks: pa.Array) -> pa.Array:
    words = [[compose(token)] if token.strip() else [] for token in chunks.to_pylist()]
    return pa.array(words, _LISTS)


def _token_lists(tokenizer: Tokenizer | None, pieces: list[Piece]) -> list[list[str]]:
    if tokenizer is not None:
        pieces = [_call(tokenizer, text) if text.strip() else [] for text in _all_of(str, pieces)]
    lists = _all_of(list, pieces)
    if not all(issubclass(kind, str) for kind in set(map(type, chain.from_iterable(lists)))):
        odd = next(token for token in chain.from_iterable(lists) if not isinstance(token, str))
        raise InputTypeError(
            f"Tokens must be strings, not {type(odd).__name__} such as {odd!r:.60}. "
            f"Give each document as a string or as one flat list of strings. {AS_TABLE}"
        )
    return lists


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
            f"Read it again with the right {argument('encoding')}."
        ) from error
