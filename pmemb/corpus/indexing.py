"""A stream of documents to one array of token ids, encoded in parallel."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np
from more_itertools import constrained_batches

from pmemb.corpus import tokens as arrays
from pmemb.corpus.debris import Sample
from pmemb.corpus.encode import Encoded, encode
from pmemb.corpus.phrases import join_phrases
from pmemb.corpus.spelling import Spelling, Tokenizer
from pmemb.corpus.text import Piece, Pieces
from pmemb.corpus.written import Written, concatenate, locate
from pmemb.parallel import parallel_map
from pmemb.progress import track

BATCH = 4_000_000  # characters


@dataclass(frozen=True)
class Indexed:
    """Documents, blank ones too, as positions in a list of words in no useful order."""

    words: list[str]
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
    tokenizer: Tokenizer | None,
    keep_text: bool,
    client: Any,
    progressbar: bool | None,
) -> Indexed:
    """Tokenize every piece, make the replacements and join the phrases."""
    ids: dict[str, int] = defaultdict(count().__next__)
    starts, sample = bytearray(), Sample()
    lengths, overlong, texts = [np.zeros(0, np.int64)], [], []
    respells = spelling.replace or spelling.lemmatize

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
        words = spelling.lemmas(batch.words) if respells else batch.words
        return np.fromiter(map(ids.__getitem__, words), np.int32, len(words))[batch.ids]

    work = partial(_encode, spelling.tokenizer if spelling.tokenized else tokenizer, keep_text)
    # The user's tokenizer may not be safe on threads, and would hold the GIL anyway.
    is_serial = tokenizer is not None and client is None
    results = map(work, batches()) if is_serial else parallel_map(work, batches(), client)
    tokens = arrays.store(map(renumber, track(results, "Reading batches", show=progressbar)))
    offsets = arrays.offsets_of(np.concatenate(lengths))[np.frombuffer(starts + b"\1", bool)]
    written = concatenate(texts) if texts else None
    phrases = {
        tuple(ids[word] for word in words): ids[spelling.join(words)] for words in spelling.phrases
    }
    if phrases:
        tokens, offsets, gone = join_phrases(tokens, offsets, phrases)
        written = written.merged(gone) if written else None
    return Indexed(list(ids), tokens, offsets, sum(overlong), sample, written)


def _encode(
    tokenizer: Tokenizer | None, keep_text: bool, batch: list[Piece]
) -> tuple[Encoded, Written | None]:
    encoded = encode(batch, tokenizer)
    return encoded, locate(batch, encoded, tokenizer) if keep_text else None
