"""Joining listed sequences of token ids into single tokens."""

from collections.abc import Iterator

import numpy as np

from pmemb.corpus import tokens as arrays


def join_phrases(
    tokens: np.ndarray, offsets: np.ndarray, phrases: dict[tuple[int, ...], int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Replace each phrase by its id: the leftmost first, then the longest, inside one document.

    Returns the new tokens and offsets, and two rows: each phrase's old position, and its size.
    """
    trie, lengths, found = _Trie(phrases), np.diff(offsets), [np.zeros((2, 0), np.int64)]

    def blocks() -> Iterator[np.ndarray]:
        start = 0
        while start < len(tokens):
            stop = min(start + arrays.BLOCK, len(tokens))
            at, sizes, ids = _without_overlaps(*trie.matches(tokens, offsets, start, stop))
            found.append(np.stack([at, sizes]))
            np.subtract.at(lengths, arrays.document_at(offsets, at), sizes - 1)
            stop = (at + sizes).max(initial=stop)  # the last phrase may reach past the block
            yield _splice(np.array(tokens[start:stop]), at - start, sizes, ids)
            arrays.release(tokens)
            start = stop

    return arrays.store(blocks()), arrays.offsets_of(lengths), np.hstack(found)


class _Trie:
    """The phrases as a tree, which NumPy walks from many positions at once."""

    def __init__(self, phrases: dict[tuple[int, ...], int]) -> None:
        prefixes = {phrase[:n] for phrase in phrases for n in range(1, len(phrase) + 1)}
        # In this order the edges come out sorted, and edge i leads to node i + 1.
        ordered = [(), *sorted(prefixes, key=lambda prefix: (len(prefix), prefix))]
        nodes = {prefix: node for node, prefix in enumerate(ordered)}
        self.edges = np.array([nodes[prefix[:-1]] << 32 | prefix[-1] for prefix in ordered[1:]])
        self.ids = np.array([phrases.get(prefix, -1) for prefix in ordered])
        self.openers = np.array([phrase[0] for phrase in phrases])
        self.depth = len(ordered[-1])

    def matches(
        self, tokens: np.ndarray, offsets: np.ndarray, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Position, size and id of the longest phrase at each place where one starts."""
        at = start + np.flatnonzero(np.isin(tokens[start:stop], self.openers))
        room = offsets[arrays.document_at(offsets, at) + 1] - at
        nodes, sizes, ids = np.zeros((3, len(at)), np.int64)
        alive = np.arange(len(at))
        for step in range(self.depth):
            alive = alive[room[alive] > step]
            wanted = nodes[alive] << 32 | tokens[at[alive] + step]
            edge = np.searchsorted(self.edges, wanted).clip(max=len(self.edges) - 1)
            nodes[alive] = edge + 1
            alive = alive[self.edges[edge] == wanted]
            whole = alive[self.ids[nodes[alive]] >= 0]
            sizes[whole], ids[whole] = step + 1, self.ids[nodes[whole]]
        return at[sizes > 0], sizes[sizes > 0], ids[sizes > 0]


def _without_overlaps(
    at: np.ndarray, sizes: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept, free = [], 0
    for match, (start, size) in enumerate(zip(at.tolist(), sizes.tolist())):
        if start >= free:
            kept.append(match)
            free = start + size
    return at[kept], sizes[kept], ids[kept]


def _splice(block: np.ndarray, at: np.ndarray, sizes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    block[at] = ids
    for step in range(1, sizes.max(initial=1)):
        block[at[sizes > step] + step] = -1
    return block[block >= 0]
