"""Finding the documents that are copies of one another, exactly or nearly.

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
from pmemb.jit import loop
from pmemb.parallel import slices

# A near-copy has this share of its tokens in passages that a longer document has too,
SHARED = 0.7
# and those passages are at least this share of the longer one.
SHARED_OF_LONGER = 1 / 4
# Among n documents, two share a passage of probability p by chance about n² p times. A passage
# counts as copied when that is under exp(-MARGIN).
MARGIN = 15.0
# Two texts of n tokens share about n² p shingles of probability p by chance. They are compared by
# shingles so long that this is under exp(-SHINGLE_MARGIN), or 2%.
SHINGLE_MARGIN = 4
SHORTEST_SHINGLE, LONGEST_SHINGLE = 3, 32
# A sketch grows with its document, so that a quarter of a long one still holds part of it.
SMALLEST_SKETCH, LARGEST_SKETCH, TOKENS_PER_HASH = 6, 32, 16
# Long documents share a few shingles by chance, so this many hashes need one more in common.
HASHES_PER_VOTE = 12

# Boilerplate is what most documents of a set share, where the set is this large and its middle
# document has this many tokens of its own in a row. A wire story in many papers has a byline
# of its own in each, so a set that is not the whole corpus needs a paragraph.
OF_CORPUS, OF_COPIES = (5, 6), (20, 50)
SAMPLED_DOCUMENTS, SAMPLED_AT_EACH_END, BOILERPLATE_SHINGLE = 32, 1000, 8
NOTABLE_SHARE = 0.01  # of the documents

# The golden ratio's bits, and MurmurHash2's constant, whose products here stay under 2⁶³.
_MULTIPLIER, _SMALL_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15), 0x5BD1E995
_HASHED_AT_ONCE = 1 << 15  # tokens, whose hashes stay in the processor's cache


class Boilerplate(NamedTuple):
    """Text that many documents share, though they are no copies."""

    n_documents: int
    n_tokens: int
    example: np.ndarray  # the tokens that it has in one document


class Copies(NamedTuple):
    """For each document, a number that it shares with its copies and with no other."""

    exact: np.ndarray
    near: np.ndarray  # exact copies are near ones too
    boilerplate: Boilerplate | None = None


def find_copies(tokens: np.ndarray, offsets: np.ndarray) -> Copies:
    """Group the documents. Groups are numbered from zero, in order of first appearance."""
    exact, near, shingle = _group(tokens, offsets)
    shingle = max(shingle, BOILERPLATE_SHINGLE)
    distinct = np.unique(exact, return_index=True)[1]
    in_large_group = distinct[np.bincount(near[distinct])[near[distinct]] >= OF_COPIES[0]]
    shared = [_boilerplate(tokens, offsets, distinct, shingle, *OF_CORPUS)]
    for _, group in pd.Series(in_large_group).groupby(near[in_large_group]):
        shared.append(_boilerplate(tokens, offsets, group.to_numpy(), shingle, *OF_COPIES))
    if not len(hashes := np.unique(np.concatenate(shared))):
        return Copies(exact, near)

    lengths = np.diff(offsets)
    own_lengths = lengths.copy()

    def own_tokens(batch: slice) -> np.ndarray:
        bounds = offsets[batch.start : batch.stop + 1]
        text, bounds = np.asarray(tokens[bounds[0] : bounds[-1]]), bounds - bounds[0]
        is_own = ~_is_covered(text, hashes, shingle, bounds)
        own_lengths[batch] = np.diff(arrays.offsets_of(is_own)[bounds])
        return text[is_own]

    own = arrays.store(map(own_tokens, _batches(lengths, tokens)))
    has_near_copies = near.max() < exact.max()
    by_own_text = _group(own, arrays.offsets_of(own_lengths))[1] if has_near_copies else near
    n_set_apart = by_own_text.max() - near.max()
    if n_set_apart <= NOTABLE_SHARE * len(lengths) and len(own) > len(tokens) / 2:
        return Copies(exact, by_own_text)  # it made few copies, and is not most of the text
    most = np.argmax(lengths - own_lengths)
    text = np.asarray(tokens[offsets[most] : offsets[most + 1]])
    example = text[_is_covered(text, hashes, shingle)]
    n_documents = int(np.sum(own_lengths < lengths))
    return Copies(exact, by_own_text, Boilerplate(n_documents, len(tokens) - len(own), example))


def originals(groups: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """One document from each group: the first that is not much shorter than the longest."""
    longest = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(longest, groups, lengths)
    whole = np.flatnonzero(lengths >= SHARED * longest[groups])
    return np.sort(whole[np.unique(groups[whole], return_index=True)[1]])


def _boilerplate(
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
        covered = np.flatnonzero(_is_covered(text, shared, shingle))
        return int(np.diff(covered, prepend=-1, append=len(text)).max()) - 1

    is_boilerplate = len(shared) and np.median([*map(longest_own, texts)]) >= fewest_own
    return shared if is_boilerplate else shared[:0]


def _is_covered(
    text: np.ndarray, hashes: np.ndarray, shingle: int, offsets: np.ndarray | None = None
) -> np.ndarray:
    """Whether each token lies in one of these shingles. `offsets` part several documents."""
    starts = np.flatnonzero(pd.Index(_hashes(text, shingle)).isin(hashes))
    if offsets is not None:
        starts = starts[starts + shingle <= offsets[arrays.document_at(offsets, starts) + 1]]
    covered = np.zeros(len(text), bool)
    for step in range(shingle):
        covered[starts + step] = True
    return covered


def _group(tokens: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The groups of exact copies and of near ones, and the length of the sketches' shingles.

    Boilerplate counts as any other text.
    """
    lengths = np.diff(offsets)
    plain, bounds = np.asarray(tokens), np.array(offsets)  # so that numba compiles once
    hashes = (
        hash(plain[start:stop].tobytes())
        for batch in _batches(lengths, tokens)
        for start, stop in pairwise(bounds[batch.start : batch.stop + 1].tolist())
    )
    exact = pd.factorize(np.fromiter(hashes, np.int64))[0]
    distinct = np.unique(exact, return_index=True)[1]

    # What documents would share by chance, were their words drawn independently.
    n_ids = 1 + max(int(block.max()) for _, block in arrays.scan(tokens))
    p = arrays.count(tokens, n_ids) / len(tokens)
    surprisal = -np.log(np.maximum(p, 1 / len(tokens)))
    least_surprisal = 2 * math.log(len(distinct)) + MARGIN
    shingle = int(_shingle_length(np.log(len(tokens)), p))  # which seldom recurs in the corpus
    shingles = _shingle_length(2 * np.log(lengths.clip(1)) + SHINGLE_MARGIN, p)

    pairs = _candidates(tokens, offsets, distinct, shingle)
    pairs = pairs[lengths[pairs[:, 0]] >= SHARED_OF_LONGER * lengths[pairs[:, 1]]]
    leaders = np.arange(len(lengths))
    table = np.empty(2 * lengths[pairs].max(initial=0) + 1, np.int64)
    for batch in _batches(lengths[pairs[:, 1]], tokens):
        _join(plain, bounds, pairs[batch], shingles, surprisal, least_surprisal, table, leaders)
    return exact, pd.factorize(leaders[distinct][exact])[0], shingle


def _shingle_length(nats: Any, p: np.ndarray) -> np.ndarray:
    """The fewest tokens at which two runs agree with probability under exp(−nats).

    Two tokens agree with probability Σ p², where p are the words' shares of the text.
    """
    entropy = max(-math.log(p @ p), 1e-3)  # a corpus of one word has none
    return np.ceil(nats / entropy).clip(SHORTEST_SHINGLE, LONGEST_SHINGLE).astype(int)


def _candidates(
    tokens: np.ndarray, offsets: np.ndarray, documents: np.ndarray, shingle: int
) -> np.ndarray:
    """Rows of a document and a longer one that it may copy, from the longest document down.

    Each hash of a sketch is a vote for the last document before it that has that hash too.
    """
    longest_first = documents[np.argsort(-np.diff(offsets)[documents], kind="stable")]
    sketches = _sketches(tokens, offsets, longest_first, shingle)
    owner_bits, place_bits = len(documents).bit_length(), len(sketches).bit_length()
    owners = (sketches >> 64 - owner_bits).astype(np.int32)
    # With its place in `sketches` as its last bits, each hash sorts just after its previous use.
    sketches <<= max(owner_bits, place_bits)
    sketches |= np.arange(len(sketches), dtype=np.uint64)
    sketches.sort()
    repeats = np.flatnonzero(~_differs(sketches >> place_bits))
    repeats = repeats[np.argsort(sketches[repeats] % 2**place_bits)]
    voters = owners[sketches[repeats] % 2**place_bits]
    chosen = owners[sketches[repeats - 1] % 2**place_bits]
    codes, pairs = pd.factorize(voters.astype(np.int64) * len(documents) + chosen)
    pairs = np.column_stack(np.divmod(pairs, len(documents)))
    least_votes = 1 + np.bincount(owners)[pairs[:, 0]] // HASHES_PER_VOTE
    return longest_first[pairs[np.bincount(codes) >= least_votes]]


def _sketches(
    tokens: np.ndarray, offsets: np.ndarray, documents: np.ndarray, shingle: int
) -> np.ndarray:
    """The sketches of these documents, one after another.

    The first bits of each number are its document's place in `documents`, and the rest are a hash.
    """
    n_bits, n_places = len(documents).bit_length(), len(documents)
    sizes = SMALLEST_SKETCH + np.diff(offsets)[documents] // TOKENS_PER_HASH
    sizes = np.append(sizes.clip(max=LARGEST_SKETCH), 0)  # a last place, for all that is unwanted
    places = np.full(len(offsets) - 1, n_places, np.uint64)
    places[documents] = np.arange(n_places)
    # A document's last few tokens start no shingle, so its run of tokens is cut in two.
    cuts = np.column_stack([offsets[:-1], np.maximum(offsets[1:] - shingle + 1, offsets[:-1])])
    runs = np.append(cuts, offsets[-1])
    prefixes = np.column_stack([places, np.full_like(places, n_places)]).ravel() << 64 - n_bits

    def smallest(keys: np.ndarray) -> np.ndarray:
        keys.sort()
        keys = keys[_differs(keys)]
        firsts = np.flatnonzero(_differs(keys >> 64 - n_bits))
        kept = np.minimum(np.diff(firsts, append=len(keys)), sizes[keys[firsts] >> 64 - n_bits])
        return keys[np.arange(kept.sum()) + (firsts - arrays.offsets_of(kept)[:-1]).repeat(kept)]

    parts = []
    for part in slices(len(tokens), _HASHED_AT_ONCE):
        hashes = _hashes(np.asarray(tokens[part.start : part.stop + shingle - 1]), shingle)
        parts.append(
            smallest(arrays.spread(prefixes, runs, part)[: len(hashes)] | hashes >> n_bits)
        )
        arrays.release(tokens)
    return smallest(np.concatenate(parts))  # again, as a document may lie in several parts


def _differs(values: np.ndarray) -> np.ndarray:
    """Whether each value is the first, or is unlike the one before it."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _hashes(text: np.ndarray, shingle: int) -> np.ndarray:
    """Of each shingle, in order."""
    ids = text.astype(np.uint64)
    hashes = np.full(max(len(text) - shingle + 1, 0), _MULTIPLIER)
    for step in range(shingle):
        hashes += ids[step : step + len(hashes)]
        hashes *= _MULTIPLIER
    # The finaliser of Steele, Lea and Flood's SplitMix64: each bit moves all the others.
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        hashes ^= hashes >> shift
        hashes *= factor
    return hashes ^ hashes >> 31


def _batches(sizes: np.ndarray, tokens: np.ndarray) -> Iterator[slice]:
    """About a block of tokens at a time, so that Ctrl-C is heard and mapped pages are let go."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // arrays.BLOCK, prepend=-1))
    for start, stop in pairwise([*starts, len(sizes)]):
        yield slice(start, stop)
        arrays.release(tokens)


@loop
def _join(
    tokens: np.ndarray,
    offsets: np.ndarray,
    pairs: np.ndarray,
    shingles: np.ndarray,
    surprisal: np.ndarray,
    least_surprisal: float,
    table: np.ndarray,
    leaders: np.ndarray,
) -> None:
    """Give each document the leader, or longest member, of the first group that it nearly copies.

    Plain loops over scalars compile many times faster than slices and NumPy's functions do.
    """
    for row in range(len(pairs)):
        text, other = pairs[row, 0], pairs[row, 1]
        if leaders[text] != text:
            continue
        length, leader = offsets[text + 1] - offsets[text], leaders[other]
        n_shared, surprise = _shared(tokens, offsets, text, other, shingles, surprisal, table)
        of_longer = n_shared / (offsets[other + 1] - offsets[other])
        if n_shared < SHARED * length or of_longer < SHARED_OF_LONGER or surprise < least_surprisal:
            continue
        if leader != other:  # copies of copies, as overlapping excerpts are, must not drift away
            n_shared, _ = _shared(tokens, offsets, text, leader, shingles, surprisal, table)
        if n_shared >= SHARED / 2 * length:
            leaders[text] = leader


@loop
def _shared(
    tokens: np.ndarray,
    offsets: np.ndarray,
    text: int,
    longer: int,
    shingles: np.ndarray,
    surprisal: np.ndarray,
    table: np.ndarray,
) -> tuple[int, float]:
    """The tokens of `text` in shingles that `longer` has too: their number, and their surprisal.

    Each separate passage could have stood anywhere in either text, which makes it less surprising.
    """
    first, last, size = offsets[longer], offsets[longer + 1], shingles[longer]
    n_slots = 2 * (last - first) + 1
    for slot in range(n_slots):
        table[slot] = -1
    for start in range(first, last - size + 1):
        table[_slot(table, n_slots, tokens, start, size)] = start
    placing = math.log(offsets[text + 1] - offsets[text]) + math.log(last - first)
    n_shared, surprise = 0, placing  # the first passage is allowed for in MARGIN
    counted, following = 0, 0  # where the last passage ends, in `text` and in `longer`
    for start in range(offsets[text], offsets[text + 1] - size + 1):
        place, stop = table[_slot(table, n_slots, tokens, start, size)], start + size
        if place < 0:
            continue
        if counted == stop - 1 and following < last and tokens[following] == tokens[counted]:
            following += 1
        else:
            following = place + size
            surprise -= placing
        for position in range(start if start > counted else counted, stop):
            n_shared += 1
            surprise += surprisal[tokens[position]]
        counted = stop
    return n_shared, surprise


@loop
def _slot(table: np.ndarray, n_slots: int, tokens: np.ndarray, start: int, size: int) -> int:
    """Where a hash table of shingles' starts has the shingle that starts here, or would have it."""
    value: Any = 0
    for position in range(start, start + size):
        value = (value + np.int64(tokens[position])) * _SMALL_MULTIPLIER & 0xFFFFFFFF
    slot, n_same = value * n_slots >> 32, 0
    while table[slot] >= 0 and n_same < size:
        if tokens[table[slot] + n_same] == tokens[start + n_same]:
            n_same += 1
        else:
            slot, n_same = slot + 1 if slot + 1 < n_slots else 0, 0
    return slot
