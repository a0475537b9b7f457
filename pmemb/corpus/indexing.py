"""A stream of documents to one array of token ids, encoded in parallel."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np

from pmemb.corpus import tokens as arrays
from pmemb.corpus.encode import Encoded, Piece, Pieces, encode_text, encode_tokens, encode_with
from pmemb.corpus.phrases import join_phrases
from pmemb.corpus.spelling import Spelling, Tokenizer
from pmemb.parallel import parallel_map
from pmemb.progress import track

BATCH = 2_000_000  # characters


@dataclass(frozen=True)
class Indexed:
    """Documents, blank ones too, as positions in a list of words in no useful order."""

    words: list[str]
    tokens: np.ndarray
    offsets: np.ndarray
    n_overlong: int


def peek(pieces: Pieces) -> tuple[Pieces, bool]:
    """The same pieces, and whether the first that is not blank is a list of tokens."""
    seen = []
    for piece, starts in pieces:
        seen.append((piece, starts))
        if piece:
            return chain(seen, pieces), isinstance(piece, list)
    return iter(seen), False


def index(
    pieces: Pieces,
    spelling: Spelling,
    tokenizer: Tokenizer | None,
    client: Any,
    progressbar: bool | None,
) -> Indexed:
    """Tokenize every piece, make the replacements and join the phrases."""
    starts = bytearray()
    encoded = _encode(_batches(pieces, starts), spelling, tokenizer, client)
    return _merge(track(encoded, "Reading batches", show=progressbar), starts, spelling)


def _batches(pieces: Pieces, starts: bytearray) -> Iterator[list[Piece]]:
    """Group pieces for the workers, noting in `starts` which of them start a document."""
    batch, size = [], 0
    for piece, is_first in pieces:
        starts.append(is_first)
        batch.append(piece)
        size += 10 + len(piece)
        if size >= BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _encode(
    batches: Iterable[list[Piece]], spelling: Spelling, tokenizer: Tokenizer | None, client: Any
) -> Iterator[Encoded]:
    if tokenizer is None:
        return parallel_map(encode_text if spelling.tokenized else encode_tokens, batches, client)
    encode = partial(encode_with, tokenizer)
    # The user's tokenizer may not be safe on threads, and would hold the GIL anyway.
    return map(encode, batches) if client is None else parallel_map(encode, batches, client)


def _merge(batches: Iterable[Encoded], starts: bytearray, spelling: Spelling) -> Indexed:
    """Give the batches one list of words, with replacements made and phrases joined."""
    ids: dict[str, int] = defaultdict(count().__next__)
    lengths, overlong = [np.zeros(0, np.int64)], []

    def renumber(batch: Encoded) -> np.ndarray:
        lengths.append(batch.lengths)
        overlong.append(batch.n_overlong)
        words = spelling.lemmas(batch.words) if spelling.replace else batch.words
        return np.fromiter(map(ids.__getitem__, words), np.int32, len(words))[batch.ids]

    tokens = arrays.store(map(renumber, batches))
    offsets = arrays.offsets_of(np.concatenate(lengths))[np.frombuffer(starts + b"\1", bool)]
    phrases = {
        tuple(ids[w] for w in words): ids[spelling.join(words)] for words in spelling.phrases
    }
    if phrases:
        tokens, offsets = join_phrases(tokens, offsets, phrases)
    return Indexed(list(ids), tokens, offsets, sum(overlong))
