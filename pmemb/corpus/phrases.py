"""Finding listed sequences of token ids, and joining them into single tokens."""

import numpy as np

from pmemb.corpus import tokens as arrays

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
