"""Finding words and phrases among the tokens: to join them, count them or show them in context."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd

from pmemb.corpus import tokens as arrays
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.corpus.wordlist import word_list
from pmemb.errors import InputError

type PhraseIds = dict[tuple[int, ...], int]
"""For each sequence of token ids, the id that stands for it."""


def find_phrases(tokens: np.ndarray, offsets: np.ndarray, phrases: PhraseIds) -> np.ndarray:
    """The longest phrase at each place where one starts, inside one document.

    Returns a row for each: its start, its stop and its id.
    """
    # The phrases make a tree, which NumPy walks from many positions at once. With the nodes in
    # this order the edges come out sorted, and edge i leads to node i + 1.
    prefixes = {phrase[:n] for phrase in phrases for n in range(len(phrase) + 1)}
    ordered = sorted(prefixes, key=lambda prefix: (len(prefix), prefix))
    node_of = {prefix: node for node, prefix in enumerate(ordered)}
    edges = np.array([node_of[prefix[:-1]] << 32 | prefix[-1] for prefix in ordered[1:]])
    id_of = np.array([phrases.get(prefix, -1) for prefix in ordered])
    openers = np.array([phrase[0] for phrase in phrases])

    found = [np.zeros((0, 3), np.int64)]
    for position, block in arrays.scan(tokens):
        starts = position + np.flatnonzero(np.isin(block, openers))
        room = offsets[arrays.document_at(offsets, starts) + 1] - starts
        nodes, sizes, ids = np.zeros((3, len(starts)), np.int64)
        alive = np.arange(len(starts))
        for step in range(len(ordered[-1])):
            alive = alive[room[alive] > step]
            wanted = nodes[alive] << 32 | tokens[starts[alive] + step]
            edge = np.searchsorted(edges, wanted).clip(max=len(edges) - 1)
            nodes[alive] = edge + 1
            alive = alive[edges[edge] == wanted]
            whole = alive[id_of[nodes[alive]] >= 0]
            sizes[whole], ids[whole] = step + 1, id_of[nodes[whole]]
        found.append(np.column_stack([starts, starts + sizes, ids])[sizes > 0])
    return np.concatenate(found)


def join_phrases(
    tokens: np.ndarray, offsets: np.ndarray, phrases: PhraseIds
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Replace each phrase by its id: the leftmost first, then the longest.

    Returns the new tokens and offsets, and the old positions of the tokens that are gone.
    """
    starts, stops, ids = without_overlaps(find_phrases(tokens, offsets, phrases)).T
    later_words = [(starts + n)[starts + n < stops] for n in range(1, max(map(len, phrases)))]
    gone = np.sort(np.concatenate(later_words))

    def joined(position: int, block: np.ndarray) -> np.ndarray:
        block, bounds = block.copy(), [position, position + len(block)]
        here, gone_here = slice(*starts.searchsorted(bounds)), slice(*gone.searchsorted(bounds))
        block[starts[here] - position] = ids[here]
        return np.delete(block, gone[gone_here] - position)

    blocks = (joined(position, block) for position, block in arrays.scan(tokens))
    return arrays.store(blocks), offsets - gone.searchsorted(offsets), gone


def without_overlaps(found: np.ndarray) -> np.ndarray:
    """The rows of `find_phrases` that do not start inside an earlier one."""
    is_kept, free = np.zeros(len(found), bool), 0
    for match, (start, stop) in enumerate(zip(found[:, 0], found[:, 1])):
        if start >= free:
            is_kept[match], free = True, stop
    return found[is_kept]


MOST_PHRASES = 200_000


def lookup(
    vocabulary: Vocabulary, tokens: np.ndarray, offsets: np.ndarray, words: Iterable[str]
) -> pd.DataFrame:
    """See `Corpus.lookup`."""
    words = [match for word in word_list(words) for match in vocabulary.expand(word, rare=True)]
    vocabulary.warn_of_other_entries(words)
    unseen = len(vocabulary.token_words)  # an id that no token has
    ids = np.array([unseen if n is None else n for n in map(vocabulary.token_id, words)])
    n_ids = unseen + 1
    counts, documents = np.zeros((2, n_ids), np.int64)
    wanted, latest = np.isin(np.arange(n_ids), ids), np.full(n_ids, -1)
    for start, block in arrays.scan(tokens):
        at = np.flatnonzero(wanted[block])
        pairs = pd.unique(arrays.document_at(offsets, start + at) * n_ids + block[at])
        document, token = np.divmod(pairs, n_ids)
        counts += np.bincount(block[at], minlength=n_ids)
        # A document that began in an earlier block may be counted already.
        documents += np.bincount(token[document > latest[token]], minlength=n_ids)
        np.maximum.at(latest, token, document)
    return pd.DataFrame(
        {"count": counts[ids], "documents": documents[ids], "in_vocabulary": ids < len(vocabulary)},
        index=pd.Index(words, name="word"),
    )


def find_runs(
    vocabulary: Vocabulary, tokens: np.ndarray, offsets: np.ndarray, words: Iterable[str]
) -> np.ndarray:
    """A row for each place where one of the words or phrases stands: its start and its stop."""
    phrases = word_list(words)
    parts = [word for phrase in phrases for word in vocabulary.split(phrase)]
    if unseen := [word for word in parts if not token_runs(vocabulary, word)]:
        raise vocabulary.unknown(unseen)
    vocabulary.warn_of_other_entries(phrases)
    wanted = {run: 0 for phrase in phrases for run in token_runs(vocabulary, phrase)}
    return find_phrases(tokens, offsets, wanted)[:, :2]


def token_runs(vocabulary: Vocabulary, phrase: str) -> list[tuple[int, ...]]:
    """Each sequence of token ids that a word or phrase stands for. An unseen word gives none."""
    choices = (vocabulary.expand(word, rare=True) for word in vocabulary.split(phrase))
    ids = [[token for word in words for token in vocabulary.token_ids(word)] for words in choices]
    if math.prod(map(len, ids)) >= MOST_PHRASES:
        raise InputError(f"The wildcards stand for over {MOST_PHRASES:,} phrases. Lengthen them.")
    return list(product(*ids))


def around(runs: np.ndarray, reach: int, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop of each run with up to `reach` tokens of its document on each side."""
    documents = arrays.document_at(offsets, runs[:, 0])
    firsts = np.maximum(runs[:, 0] - reach, offsets[documents])
    return firsts, np.minimum(runs[:, 1] + reach, offsets[documents + 1])


def keep_near(runs: np.ndarray, others: np.ndarray, reach: int, offsets: np.ndarray) -> np.ndarray:
    """The runs that have another within `reach` tokens, in the same document."""
    (starts, stops), (firsts, lasts) = runs.T, around(runs, reach, offsets)
    other_starts, other_ends = others[:, 0], np.sort(others[:, 1] - 1)
    before = other_ends.searchsorted(starts) > other_ends.searchsorted(firsts)
    after = other_starts.searchsorted(lasts) > other_starts.searchsorted(stops)
    return runs[before | after]
