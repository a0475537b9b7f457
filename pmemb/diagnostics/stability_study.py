"""Trainers whose sources of randomness can be set one at a time.

The stability study: train pairs of runs that differ in one source of randomness.
"""

import re
import sys
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, field
from itertools import batched, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.diagnostics.alignment import (
    Embedding,
    as_table,
    match_words,
    moves,
    overlaps,
    require_neighbors,
    rotated,
)
from pmemb.diagnostics.stability import checkpoint as checkpoints
from pmemb.diagnostics.stability_measures import label
from pmemb.errors import (
    InputError,
    InputTypeError,
    import_extra,
    require_choice,
    require_client,
    require_integer,
    require_memory,
)
from pmemb.parallel import n_threads, parallel_map, track
from pmemb.storage import PathLike, Record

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


type Cases = dict[str, tuple[int, int]]

# Which two runs of a chain (see `chain`) each case compares.
PAPER_CASES: Cases = {"order": (0, 1), "init": (1, 2), "both": (0, 2)}
SAMPLING_CASES: Cases = {"sampling": (2, 3), "all": (0, 3)}


def study(
    corpus: Corpus,
    trainer: str | Callable[..., Embedding] = "cbow",
    *,
    dim: int = 200,
    n_pairs: int = 20,
    sampling: bool = False,
    options: Mapping[str, Any] | None = None,
    block: int = 1000,
    k: int = 10,
    among: int | None = 10_000,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progressbar: bool | None = None,
) -> xr.Dataset:
    """Measure how far vectors move when the order of examples or the initialisation changes.

    Trains pairs of runs that differ in ``order`` only, in ``init`` only, and in ``both``. Three
    runs give one pair to each case, so cases share runs, and the pairs of a case are independent.

    Parameters
    ----------
    corpus : Corpus
    trainer : {"cbow", "skipgram", "fasttext", "pmemb"} or callable, default "cbow"
        One of gensim's trainers with its defaults, pmemb's MAP from a random start, or a function
        ``trainer(corpus, dim=dim, seed=seed, **options)`` that returns anything `displacement`
        takes. It should read the documents in order, and use `seed` only to initialise.
    dim : int, default 200
    n_pairs : int, default 20
        Pairs of runs in each case.
    sampling : bool, default False
        In the three cases, each block keeps its negative samples, window sizes and subsampling.
        True adds, for gensim's trainers, a fourth run and two cases: ``sampling``, in which only
        those differ, and ``all``, in which everything does, as it does in an ordinary rerun.
    options : mapping, optional
        Further keywords for gensim's model, for `SGNS` or for the function.
    block : int, default 1000
        Documents are cut into blocks of at most this many tokens, and the blocks are shuffled.
    k, among : int, default 10 and 10,000
        As for `displacement`: k neighbours, among the commonest words. None means all words.
    seed : int, default 0
    checkpoint : path, optional
        Finished pairs are kept here, and the same call resumes from them. `n_pairs` may change.
    client : dask.distributed.Client, optional
        Train on this cluster. Without one, gensim's runs share this machine's cores, and other
        trainers, which may not be safe on threads, run one at a time.
    progressbar : bool, optional
        False hides the bar.

    Returns
    -------
    xarray.Dataset
        ``distance`` and ``cosine`` on (alignment, case, pair, word), ``overlap`` on (case, pair,
        word), the ``histogram`` of each pair's distances, and the ``diffusion_distance`` and
        ``symmetric_kl`` between every two histograms of a case. See `summarize`.

    References
    ----------
    Sanzhar, Pak and Jaxylykova, "The estimation of stability of semantic space generated by word
    embedding algorithms", section V.
    """
    n_pairs = require_integer("n_pairs", n_pairs, most=10_000)
    seed = require_integer("seed", seed, least=0)
    dim, block = require_integer("dim", dim), require_integer("block", block, least=2)
    k, among = require_neighbors(k, among)
    require_client(client)
    runner = _runner(_blocks(corpus, block), trainer, dim, options or {})
    cases = _cases(trainer, sampling)
    settings = _describe(runner, block=block, sampling=sampling, k=k, among=among, seed=seed)
    if checkpoint and "<lambda>" in settings["trainer"] + settings["options"]:
        raise InputError("A checkpoint knows a function by its name. Use def, not lambda.")
    pairs = checkpoints.resume(checkpoint, settings)[:n_pairs] if checkpoint else []
    length = 4 if sampling else 3
    seeds = [run for pair in range(len(pairs), n_pairs) for run in chain(seed, pair)[:length]]
    words = pd.Index(corpus.words, dtype=object)
    with closing(_train(runner, seeds, client, progressbar)) as runs:
        for linked in batched(runs, length):
            pairs.append(_measure(linked, cases, words, k, among))
            if checkpoint:
                checkpoints.save(checkpoint, settings, pairs)
    return label(pairs, list(cases), words, settings)


def chain(seed: int, pair: int) -> list[Seeds]:
    """Four runs, each with one more source of randomness changed: order, init, sampling."""
    old, new = np.random.default_rng([seed, pair]).integers(2**31, size=(2, 3)).tolist()
    return [Seeds(*new[:changed], *old[changed:]) for changed in range(4)]


def _blocks(corpus: Corpus, block: int) -> Corpus:
    if not isinstance(corpus, Corpus):
        raise InputTypeError(
            f"study takes a Corpus, not {type(corpus).__name__}. Make one with pmemb.read_corpus."
        )
    if block > LONGEST_BLOCK:
        raise InputError(f"block must be at most {LONGEST_BLOCK}, gensim's limit, not {block}.")
    blocks = corpus.with_own_words().blocks(block)
    if blocks.n_documents < 2:
        raise InputError(
            f"The corpus is one block of {len(blocks.tokens)} tokens, so it has no order to vary. "
            "Lower block, or give more text."
        )
    return blocks


def _runner(blocks: Corpus, trainer: Any, dim: int, options: Mapping[str, Any]) -> Runner:
    if not isinstance(options, Mapping):
        raise InputTypeError(f"options must be a dict, such as {{'window': 2}}, not {options!r}.")
    if not callable(trainer):
        require_choice("trainer", trainer, [*GENSIM_TRAINERS, "pmemb"])
    if trainer in GENSIM_TRAINERS:
        require_trainable(gensim_model(trainer, dim, dict(options)), len(blocks.words))
    return Runner(blocks, trainer, dim, dict(options))


def _cases(trainer: object, sampling: bool) -> Cases:
    require_choice("sampling", sampling, [True, False])
    if sampling and trainer not in GENSIM_TRAINERS:
        raise InputError("Only gensim's trainers have a sampling seed to vary. Leave sampling off.")
    return PAPER_CASES | SAMPLING_CASES if sampling else PAPER_CASES


def _describe(runner: Runner, **settings: Any) -> Record:
    """All that decides a study's numbers, in values that are the same in another process."""
    return settings | {
        "corpus": checkpoints.fingerprint(runner.blocks),
        "trainer": _without_addresses(runner.trainer),
        "dim": runner.dim,
        "options": _without_addresses(dict(sorted(runner.options.items()))),
    }


def _without_addresses(value: object) -> str:
    with np.printoptions(threshold=sys.maxsize):
        return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


def _train(
    runner: Runner, seeds: list[Seeds], client: Any, progressbar: bool | None
) -> Generator[pd.DataFrame]:
    in_parallel = client is not None or runner.trainer in GENSIM_TRAINERS
    runs = parallel_map(runner, seeds, client) if in_parallel else map(runner, seeds)
    try:
        yield from track(runs, "Training runs", len(seeds), progressbar)
    finally:
        runner.stopped = True


def _measure(
    runs: tuple[pd.DataFrame, ...], cases: Cases, words: pd.Index, k: int, among: int | None
) -> Record:
    """One pair for each case: arrays on (case, ..., word)."""
    found = [_compare(runs[i], runs[j], words, k, among) for i, j in cases.values()]
    return {name: np.stack([case[name] for case in found]) for name in found[0]}


def _compare(
    first: pd.DataFrame, second: pd.DataFrame, words: pd.Index, k: int, among: int | None
) -> Record:
    """The measures of two runs for each of the corpus's words: NaN where a trainer dropped it."""
    shared, (a, b) = match_words([first.loc[words[words.isin(first.index)]], second])
    raw, aligned = moves(a, b), moves(a, rotated(b, onto=a))
    measures = {name: np.stack([raw[name], aligned[name]]) for name in raw}
    measures["overlap"] = overlaps(a, b, k, among)
    places = shared.get_indexer(words)
    return {
        name: np.where(places < 0, np.nan, values[..., places]).astype(np.float32)
        for name, values in measures.items()
    }
