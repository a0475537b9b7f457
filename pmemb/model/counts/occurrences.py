"""An index of where each word stands, so that a few words can be recounted in any grouping."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmemb.errors import require_memory
from pmemb.model.counts.windows import Shard, Tokens, index_positions, shards, whole_text


@dataclass(frozen=True, eq=False)
class Occurrences:
    """A shard, or the whole text. Word w stands at ``positions[starts[w]:starts[w + 1]]``."""

    text: Shard
    positions: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, corpus: Tokens) -> "Occurrences":
        n_tokens = len(corpus.tokens)
        require_memory(12.0 * n_tokens, f"Indexing {n_tokens:,} tokens", "Use a part of them.")
        text = whole_text(corpus)
        return cls(text, *index_positions(text.tokens, len(corpus.words)))

    def places(self, word: int) -> np.ndarray:
        return self.positions[self.starts[word] : self.starts[word + 1]]

    def take(self, words: np.ndarray) -> tuple[Shard, np.ndarray, np.ndarray]:
        """The text, `positions` and `starts` for these words alone."""
        places = [self.places(word) for word in words]
        return self.text, np.concatenate(places), np.cumsum([0, *map(len, places)])


class IndexedText:
    """The `Occurrences` of each long shard in turn. A text of only one is indexed only once."""

    def __init__(self, corpus: Tokens, window: int) -> None:
        self._corpus, self._window = corpus, window
        self._only: Occurrences | None = None

    def __iter__(self) -> Iterator[Occurrences]:
        if self._only:
            yield self._only
            return
        n_shards, index = 0, None
        for shard in shards(self._corpus, self._window, long=True):
            index = Occurrences(shard, *index_positions(shard.tokens, len(self._corpus.words)))
            n_shards += 1
            yield index
        self._only = index if n_shards == 1 else None

    def __reduce__(self) -> tuple[Any, ...]:
        """The index stays behind; a worker makes its own."""
        return IndexedText, (self._corpus, self._window)
