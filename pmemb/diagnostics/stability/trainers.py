"""Trainers whose sources of randomness can be set one at a time."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.diagnostics.stability.embeddings import Embedding, as_table
from pmemb.errors import InputError, import_extra, require_integer, require_memory
from pmemb.parallel import n_threads

GENSIM_TRAINERS = ["cbow", "skipgram", "fasttext"]
LONGEST_BLOCK = 10_000  # gensim silently drops the rest of a longer sentence


class Seeds(NamedTuple):
    """Everything random about one run."""

    order: int
    init: int
    sampling: int


@dataclass
class Runner:
    """Trains on a corpus of blocks. It is picklable, so that it can go to a cluster."""

    blocks: Corpus
    trainer: str | Callable[..., Embedding]
    dim: int
    options: dict[str, Any] = field(default_factory=dict)
    stopped: bool = False  # Ctrl-C reaches only the main thread, which passes it on here

    def __call__(self, seeds: Seeds) -> pd.DataFrame:
        order = np.random.default_rng(seeds.order).permutation(self.blocks.n_documents)
        if self.trainer in GENSIM_TRAINERS:
            return as_table(self._train_gensim(order, seeds))
        train = self.trainer if callable(self.trainer) else _train_pmemb
        shuffled = self.blocks.subset(order)
        return as_table(train(shuffled, dim=self.dim, seed=seeds.init, **self.options))

    def _train_gensim(self, order: np.ndarray, seeds: Seeds) -> Any:
        """gensim's own updates and learning-rate decay, on one thread.

        Its `train` deals negatives, window sizes and subsampling from one stream, so another
        order would also give each block other samples. Here they follow the block.
        """
        model = self._initial_model(seeds.init)
        update = _update_of(model, self.trainer)
        words = np.array(self.blocks.words, dtype=object)
        tokens, offsets = self.blocks.tokens, self.blocks.offsets
        done, total = 0, model.epochs * len(tokens)
        for epoch, block in product(range(model.epochs), order):
            if self.stopped:
                raise CancelledError
            ids = tokens[offsets[block] : offsets[block + 1]]
            rate = model.alpha + (model.min_alpha - model.alpha) * done / total
            model.random.seed([seeds.sampling, epoch, block])
            update(words[ids[ids < len(words)]].tolist(), rate)
            done += len(ids)
        if self.trainer == "fasttext":
            model.wv.adjust_vectors()  # adds the n-grams to their words
        return model.wv

    def _initial_model(self, seed: int) -> Any:
        model = gensim_model(str(self.trainer), self.dim, self.options, seed)
        counts = map(int, self.blocks.word_counts)
        model.build_vocab_from_freq(dict(zip(self.blocks.words, counts)))
        return model


def gensim_model(name: str, dim: int, options: dict[str, Any], seed: int = 0) -> Any:
    """An untrained model with gensim's defaults, which leaves the vocabulary to the corpus."""
    models = import_extra("gensim.models", "gensim")
    kind = models.FastText if name == "fasttext" else models.Word2Vec
    fixed = {"vector_size": dim, "seed": seed, "min_count": 1, "sorted_vocab": 0, "workers": 1}
    if name != "fasttext":
        fixed["sg"] = int(name == "skipgram")
    try:
        return kind(**fixed, **options)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"gensim refuses the options {options}: {error}. The study sets {', '.join(fixed)} "
            f"itself; see help(gensim.models.{kind.__name__}) for the rest."
        ) from error


def require_trainable(model: Any, n_words: int) -> None:
    """Refuse gensim runs that would learn nothing, or cannot all be in memory at once."""
    require_integer("epochs", model.epochs)
    require_integer("window", model.window)
    require_integer("negative", model.negative, least=0 if model.hs else 1)
    rows = 8 * n_words + getattr(model.wv, "bucket", 0)
    require_memory(
        4 * rows * model.vector_size * n_threads(),
        f"Training {n_threads()} runs at once",
        "Lower dim, PMEMB_THREADS or, for fastText, options={'bucket': ...}.",
    )


def _update_of(model: Any, name: object) -> Callable[[list[str], float], int]:
    """gensim's compiled step on one sentence, which releases the GIL."""
    work, hidden = np.zeros((2, model.vector_size), np.float32)
    if name == "fasttext":
        step = import_extra("gensim.models.fasttext_inner", "gensim").train_batch_any
        return lambda words, rate: step(model, [words], rate, work, hidden)
    steps = import_extra("gensim.models.word2vec_inner", "gensim")
    if model.sg:
        return lambda words, rate: steps.train_batch_sg(model, [words], rate, work, False)
    return lambda words, rate: steps.train_batch_cbow(model, [words], rate, work, hidden, False)


def _train_pmemb(corpus: Corpus, dim: int, seed: int, **options: Any) -> Embedding:
    # Imported here, so that studying another trainer does not wait for PyMC.
    from pmemb.inference.map import fit_map
    from pmemb.sgns import SGNS

    return fit_map(SGNS(corpus, dim, **options), seed=seed, start="random", progressbar=False)
