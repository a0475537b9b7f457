"""An index of where each word stands, so that a few words can be recounted in any grouping."""

from dataclasses import dataclass

import numpy as np

from pmemb.counts.windows import Shard, Tokens, index_positions, whole_text
from pmemb.errors import require_memory


@dataclass(frozen=True, eq=False)
class Occurrences:
    """The text as one shard. Word w stands at ``positions[starts[w]:starts[w + 1]]``."""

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
