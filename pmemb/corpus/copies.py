"""Finding the documents that are copies of one another, exactly or nearly, in linear time.

A shingle is a run of a few tokens. A document's sketch is the smallest hashes among its shingles
(Broder's bottom-k MinHash), so documents that share much text share part of their sketches.
From the longest document down, each is compared, token by token, with the few that its sketch
points to, and joins the first that it nearly copies.

A document joins one group and never merges two. So a formula that many speeches open with cannot
chain them together, even where it also stands alone.

Boilerplate, such as a long footer, would make copies of all the documents that carry it. It is
known by the text of their own that they have beside it, and they are then compared without it.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmemb.corpus import tokens as arrays
from pmemb.jit import jit

# A near-copy has this share of its tokens in passages that a longer document has too,
SHARED = 0.7
# and those passages are at least this share of the longer one.
SHARED_OF_LONGER = 1 / 4
# Among n documents, two share a passage of probability p by chance about n² p times. A passage
# counts as copied when that is under exp(-MARGIN).
MARGIN = 15.0

# Boilerplate is what most documents of a set share, where the set is this large and its middle
# document has this many tokens of its own in a row. A wire story in many papers has a byline
# of its own in each, so a set that is not the whole corpus needs a paragraph.
OF_CORPUS, OF_COPIES = (5, 6), (20, 50)
SAMPLED_DOCUMENTS, SAMPLED_AT_EACH_END, BOILERPLATE_SHINGLE = 32, 1000, 8
NOTABLE_SHARE = 0.01  # of the documents

SHORTEST_SHINGLE, LONGEST_SHINGLE = 3, 32
SMALLEST_SKETCH, LARGEST_SKETCH = 6, 32

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LOW_BITS = np.uint64(2**32 - 1)


class Copies(NamedTuple):
    """For each document, a number that it shares with its copies and with no other."""

    exact: np.ndarray
    near: np.ndarray  # exact copies are near ones too
    boilerplate: "Boilerplate | None" = None


class Boilerplate(NamedTuple):
    """Text that many documents share, though they are no copies."""

    n_documents: int
    n_tokens: int
    example: np.ndarray  # the tokens that it has in one document


class Chance(NamedTuple):
    """What documents share by chance, were their words drawn independently."""

    surprisal: np.ndarray  # −log p of each word
    entropy: float  # −log Σ p²: two tokens agree with probability exp(−entropy)
    least_surprisal: float  # of shared text that is no accident
    shingle: int  # the length at which a shingle seldom recurs in the corpus


def find_copies(tokens: np.ndarray, offsets: np.ndarray) -> Copies:
    """Group the documents. Groups are numbered from zero, in order of first appearance."""
    (found, chance), lengths = _group(tokens, offsets), np.diff(offsets)
    distinct = np.unique(found.exact, return_index=True)[1]
    groups = found.near[distinct]
    large = np.flatnonzero(np.bincount(groups) >= OF_COPIES[0])
    by_group, bounds = distinct[np.argsort(groups)], arrays.offsets_of(np.bincount(groups))
    sets = [(np.sort(by_group[bounds[n] : bounds[n + 1]]), OF_COPIES) for n in large]
    shingle = max(chance.shingle, BOILERPLATE_SHINGLE)
    shared = [
        _shared_by_most(tokens, offsets, documents, shingle, *limits)
        for documents, limits in [(distinct, OF_CORPUS), *sets]
    ]
    if not len(shingles := np.unique(np.concatenate(shared))):
        return found

    own_lengths = lengths.copy()

    def without_boilerplate(batch: np.ndarray) -> np.ndarray:
        bounds = offsets[batch[0] : batch[-1] + 2] - offsets[batch[0]]
        text = np.asarray(tokens[offsets[batch[0]] : offsets[batch[-1] + 1]])
        is_own = ~_is_covered(text, bounds, shingles, shingle)
        own_lengths[batch] = np.diff(arrays.offsets_of(is_own)[bounds])
        return text[is_own]

    own = arrays.store(map(without_boilerplate, _batches(np.arange(len(lengths)), lengths, tokens)))
    has_copies = found.near.max() < found.exact.max()
    near = _group(own, arrays.offsets_of(own_lengths))[0].near if has_copies else found.near
    n_set_apart = near.max() - found.near.max()
    if n_set_apart <= NOTABLE_SHARE * len(lengths) and len(own) > len(tokens) / 2:
        return Copies(found.exact, near)  # it made few copies, and is not most of the text
    most = int(np.argmax(lengths - own_lengths))
    text = np.asarray(tokens[offsets[most] : offsets[most + 1]])
    example = text[_is_covered(text, np.array([0, len(text)]), shingles, shingle)]
    sizes = int(np.sum(own_lengths < lengths)), len(tokens) - len(own)
    return Copies(found.exact, near, Boilerplate(*sizes, example))


def _shared_by_most(
    tokens: np.ndarray,
    offsets: np.ndarray,
    documents: np.ndarray,
    shingle: int,
    fewest_documents: int,
    fewest_own: int,
) -> np.ndarray:
    """The hashes of the shingles that are boilerplate among these documents, by a sample."""
    if len(documents) < fewest_documents:
        return np.zeros(0, np.uint64)
    sample = np.random.default_rng(0).permutation(documents)[:SAMPLED_DOCUMENTS]
    texts = [np.asarray(tokens[offsets[n] : offsets[n + 1]]) for n in sample]
    texts = [np.delete(text, np.s_[SAMPLED_AT_EACH_END:-SAMPLED_AT_EACH_END]) for text in texts]
    each = [pd.unique(_hashes(text, shingle)) for text in texts]
    hashes, n_documents = np.unique(np.concatenate(each), return_counts=True)
    shared = hashes[n_documents > len(texts) / 2]

    def longest_own(text: np.ndarray) -> int:
        covered = np.flatnonzero(_is_covered(text, np.array([0, len(text)]), shared, shingle))
        return int(np.diff(covered, prepend=-1, append=len(text)).max()) - 1

    is_boilerplate = len(shared) and np.median([*map(longest_own, texts)]) >= fewest_own
    return shared if is_boilerplate else shared[:0]


def _is_covered(
    text: np.ndarray, offsets: np.ndarray, hashes: np.ndarray, shingle: int
) -> np.ndarray:
    """Whether each token lies in one of these shingles, inside its own document."""
    starts = np.flatnonzero(pd.Series(_hashes(text, shingle)).isin(hashes))
    starts = starts[starts + shingle <= offsets[arrays.document_at(offsets, starts) + 1]]
    covered = np.zeros(len(text), bool)
    for step in range(shingle):
        covered[starts + step] = True
    return covered


def _group(tokens: np.ndarray, offsets: np.ndarray) -> tuple[Copies, Chance]:
    """The groups, with boilerplate counted as any other text."""
    lengths = np.diff(offsets)
    plain, bounds = np.asarray(tokens), np.array(offsets)  # so that numba compiles once
    hashes = (
        hash(plain[start:stop].tobytes())
        for batch in _batches(np.arange(len(lengths)), lengths, tokens)
        for start, stop in pairwise(bounds[batch[0] : batch[-1] + 2].tolist())
    )
    exact = pd.factorize(np.fromiter(hashes, np.int64))[0]
    distinct = np.unique(exact, return_index=True)[1]

    chance = _chance(tokens, len(distinct))
    # Larger for a long document, so that a quarter of it still holds part of its sketch.
    sketch_sizes = np.minimum(SMALLEST_SKETCH + lengths // 16, LARGEST_SKETCH)
    index = np.zeros(sketch_sizes[distinct].sum() * 3 // 2, np.uint64)
    leaders = np.arange(len(lengths))
    longest_first = distinct[np.argsort(-lengths[distinct], kind="stable")]
    for batch in _batches(longest_first, lengths, tokens):
        _join_groups(plain, bounds, batch, chance, sketch_sizes, index, leaders)
    return Copies(exact, pd.factorize(leaders[distinct][exact])[0]), chance


def originals(groups: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """One document from each group: the first that is not much shorter than the longest."""
    longest = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(longest, groups, lengths)
    whole = np.flatnonzero(lengths >= SHARED * longest[groups])
    return np.sort(whole[np.unique(groups[whole], return_index=True)[1]])


def _batches(
    documents: np.ndarray, lengths: np.ndarray, tokens: np.ndarray
) -> Iterator[np.ndarray]:
    """About a block of tokens at a time, so that Ctrl-C is heard and mapped pages are let go."""
    block = np.cumsum(lengths[documents]) // arrays.BLOCK
    for batch in np.split(documents, np.flatnonzero(np.diff(block)) + 1):
        yield batch
        arrays.release(tokens)


def _chance(tokens: np.ndarray, n_documents: int) -> Chance:
    n_ids = 1 + max(int(block.max()) for _, block in arrays.scan(tokens))
    p = arrays.count(tokens, n_ids) / len(tokens)
    entropy = max(-math.log(p @ p), 1e-3)  # a corpus of one word has none
    surprisal = -np.log(np.maximum(p, 1 / len(tokens)))
    shingle = _shingle_length(math.log(len(tokens)), entropy)
    return Chance(surprisal, entropy, 2 * math.log(n_documents) + MARGIN, shingle)


@jit()
def _shingle_length(nats: float, entropy: float) -> int:
    """The fewest tokens at which two runs agree with probability under exp(−nats)."""
    return min(max(math.ceil(nats / entropy), SHORTEST_SHINGLE), LONGEST_SHINGLE)


@jit()
def _join_groups(
    tokens: np.ndarray,
    offsets: np.ndarray,
    documents: np.ndarray,
    chance: Chance,
    sketch_sizes: np.ndarray,
    index: np.ndarray,
    leaders: np.ndarray,
) -> None:
    """Give each document the leader, or longest member, of the group that it nearly copies."""
    sketch, candidates = np.empty(LARGEST_SKETCH, np.uint64), np.empty(LARGEST_SKETCH, np.int64)
    for document in documents:
        text = tokens[offsets[document] : offsets[document + 1]]
        size = _sketch(text, chance.shingle, sketch[: sketch_sizes[document]])
        for i in range(size):
            candidates[i] = _exchange(index, sketch[i], document)
        least_votes = 1 + size // 12  # long documents share a few shingles by chance
        for i in range(size):
            other = candidates[i]
            is_new = other >= 0 and not _count(candidates[:i], other)
            if not is_new or _count(candidates[:size], other) < least_votes:
                continue
            if _is_near_copy(text, tokens[offsets[other] : offsets[other + 1]], chance):
                leader = leaders[other]
                # Copies of copies, as overlapping excerpts are, must not drift from the leader.
                first = tokens[offsets[leader] : offsets[leader + 1]]
                if leader == other or _shared(text, first, chance)[0] >= SHARED / 2 * len(text):
                    leaders[document] = leader
                    break


@jit()
def _count(values: np.ndarray, value: int) -> int:
    """Here and below, plain loops compile many times faster than NumPy's functions and a dict."""
    n = 0
    for each in values:
        n += each == value
    return n


@jit()
def _is_near_copy(text: np.ndarray, longer: np.ndarray, chance: Chance) -> bool:
    if len(text) < SHARED_OF_LONGER * len(longer):
        return False
    n_shared, surprisal = _shared(text, longer, chance)
    enough = max(SHARED * len(text), SHARED_OF_LONGER * len(longer))
    return n_shared >= enough and surprisal >= chance.least_surprisal


@jit()
def _shared(text: np.ndarray, longer: np.ndarray, chance: Chance) -> tuple[int, float]:
    """The number of tokens in shingles that `longer` has too, and how surprising that is.

    Each separate passage could have stood anywhere in either text, which makes it less surprising.
    """
    placing = math.log(len(text)) + math.log(len(longer))
    size = _shingle_length(2 * math.log(len(longer)) + 4, chance.entropy)
    starts = np.empty(2 * len(longer) + 1, np.uint64)  # an index, of places and not documents
    for slot in range(len(starts)):
        starts[slot] = 0
    for start in range(len(longer) - size + 1):
        _exchange(starts, _hash(longer, start, start + size), start)
    n_shared, surprisal = 0, placing  # the first passage is allowed for in MARGIN
    counted, following = 0, 0  # where the last passage ends, in `text` and in `longer`
    for start in range(len(text) - size + 1):
        stop = start + size
        place = np.int64(starts[_slot(starts, _hash(text, start, stop))] & _LOW_BITS) - 1
        if place < 0:
            continue
        continues = counted == stop - 1 and following < len(longer)
        if continues and longer[following] == text[counted]:
            following += 1
        else:
            following = place + size
            surprisal -= placing
        for position in range(max(start, counted), stop):
            n_shared += 1
            surprisal += chance.surprisal[text[position]]
        counted = stop
    return n_shared, surprisal


@jit()
def _sketch(text: np.ndarray, shingle: int, sketch: np.ndarray) -> int:
    """Fill `sketch` with the smallest distinct hashes of the shingles, in order, and count them."""
    size = 0
    for start in range(len(text) - shingle + 1):
        value, place = _hash(text, start, start + shingle), size
        while place > 0 and value < sketch[place - 1]:
            place -= 1
        if place < len(sketch) and (place == 0 or value != sketch[place - 1]):
            size += size < len(sketch)
            for later in range(size - 1, place, -1):
                sketch[later] = sketch[later - 1]
            sketch[place] = value
    return size


@jit()
def _exchange(index: np.ndarray, shingle: np.uint64, document: int) -> int:
    """Note a shingle's document, and return the last one that had it, or −1.

    An entry holds 32 bits of the hash, then the document plus one.
    """
    slot = _slot(index, shingle)
    last: Any = np.int64(index[slot] & _LOW_BITS) - 1
    index[slot] = _mix(shingle) & ~_LOW_BITS | np.uint64(document + 1)
    return last if last != document else -1


@jit()
def _slot(index: np.ndarray, shingle: np.uint64) -> int:
    """Where the shingle's entry is, or would go."""
    key = _mix(shingle) & ~_LOW_BITS  # mixed again, because a sketch's hashes are all small
    slot: Any = np.int64(shingle % np.uint64(len(index)))
    while index[slot] and index[slot] & ~_LOW_BITS != key:
        slot = slot + 1 if slot + 1 < len(index) else 0
    return slot


@jit()
def _hashes(text: np.ndarray, shingle: int) -> np.ndarray:
    """Of each shingle, in order."""
    hashes = np.empty(max(len(text) - shingle + 1, 0), np.uint64)
    for start in range(len(hashes)):
        hashes[start] = _hash(text, start, start + shingle)
    return hashes


@jit()
def _hash(tokens: np.ndarray, start: int, stop: int) -> np.uint64:
    value = _MULTIPLIER
    for position in range(start, stop):
        value = (value + np.uint64(tokens[position])) * _MULTIPLIER
    return _mix(value)


@jit()
def _mix(value: np.uint64) -> np.uint64:
    """The finaliser of Steele, Lea and Flood's SplitMix64: each bit moves all the others."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))
