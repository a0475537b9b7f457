"""A stream of documents to one array of token ids, encoded in parallel."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, product
from typing import Any

import numpy as np
from more_itertools import constrained_batches

from pmemb.corpus import tokens as arrays
from pmemb.corpus.debris import Sample
from pmemb.corpus.encode import Encoded, encode
from pmemb.corpus.search import join_phrases
from pmemb.corpus.sources import Piece, Pieces
from pmemb.corpus.spelling import Spelling, Tokenizer
from pmemb.corpus.stopwords import StopList, are_listed
from pmemb.corpus.written import Written, concatenate, locate
from pmemb.parallel import parallel_map, track

BATCH = 4_000_000  # characters


@dataclass(frozen=True)
class Indexed:
    """Documents, blank ones too, as positions in a list of words in no useful order.

    A lemma stands in the list twice if some of its forms are stop words and others are not.
    """

    words: list[str]
    is_stop: np.ndarray
    tokens: np.ndarray
    offsets: np.ndarray
    n_overlong: int
    sample: Sample  # of the text that the default tokenizer read
    written: Written | None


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
        for each in constrained_batches(
            pieces, BATCH, None, lambda p: 10 + len(p[0]), strict=False
        ):
            batch = [piece for piece, _ in each]
            starts.extend([is_first for _, is_first in each])
            if spelling.tokenized:
                sample.add("\n".join([piece for piece in batch if isinstance(piece, str)]) + "\n")
            yield batch

    def renumber(result: tuple[Encoded, Written | None]) -> np.ndarray:
        """From a batch's own list of words to the one that all share."""
        batch, text = result
        lengths.append(batch.lengths)
        overlong.append(batch.n_overlong)
        texts.extend([text] if text else [])
        words = spelling.lemmas(batch.words) if spelling.respells else batch.words
        if stop_list.forms:
            is_stop = are_listed(batch.words, stop_list.forms).tolist()
            found = ((stop_ids if stop else ids)[word] for word, stop in zip(words, is_stop))
            return np.fromiter(found, np.int32, len(words))[batch.ids]
        return np.fromiter(map(ids.__getitem__, words), np.int32, len(words))[batch.ids]

    def ids_of(word: str) -> list[int]:
        return [known[word] for known in (ids, stop_ids) if word in known]

    work = partial(_encode, spelling.tokenizer if spelling.tokenized else tokenizer, keep_text)
    # The user's tokenizer may not be safe on threads, and would hold the GIL anyway.
    is_serial = tokenizer is not None and client is None
    results = map(work, batches()) if is_serial else parallel_map(work, batches(), client)
    tokens = arrays.store(map(renumber, track(results, "Reading batches", show=progressbar)))
    offsets = arrays.offsets_of(np.concatenate(lengths))[np.frombuffer(starts + b"\1", bool)]
    written = concatenate(texts) if texts else None
    phrases = {
        run: ids[spelling.join(words)]
        for words in spelling.phrases
        for run in product(*map(ids_of, words))
    }
    if phrases:
        tokens, offsets, gone = join_phrases(tokens, offsets, phrases)
        written = written.merged(gone) if written else None
    words = np.empty(next(numbers), object)
    for known in ids, stop_ids:
        words[list(known.values())] = list(known)
    is_stop = are_listed(words.tolist(), stop_list.words)
    is_stop[list(stop_ids.values())] = True
    return Indexed(words.tolist(), is_stop, tokens, offsets, sum(overlong), sample, written)


def _encode(
    tokenizer: Tokenizer | None, keep_text: bool, batch: list[Piece]
) -> tuple[Encoded, Written | None]:
    encoded = encode(batch, tokenizer)
    return encoded, locate(batch, encoded, tokenizer) if keep_text else None
