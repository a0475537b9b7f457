"""How far do word2vec's vectors move between runs, what is to blame, and what cures it?

The study trains pairs of runs that differ in the order of examples, the initialisation or both.
The remedies compare ordinary gensim reruns with their averages and with pmemb's fits.
An interrupted study resumes when the command is run again.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pmemb
from pmemb import stability
from pmemb.errors import import_extra
from pmemb.parallel import track

RUNS_AVERAGED = 5
WORD_PAIRS = 100

type Runs = dict[str, list]
"""Two independent embeddings from each method."""


def main() -> None:
    args = parse_arguments()
    corpus = load_corpus(args.corpus, args.quick)
    args.out.mkdir(parents=True, exist_ok=True)
    name = args.corpus.name.split(".")[0] if args.corpus else "sotu"
    prefix = args.out / f"stability-{name}{'-quick' if args.quick else ''}"
    if args.only != "remedies":
        run_study(corpus, args, f"{prefix}-{args.trainer}{'-sampling' if args.sampling else ''}")
    if args.only != "study":
        report(compare_remedies(corpus, dim=8 if args.quick else 100), f"{prefix}-remedies.csv")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpus", nargs="?", type=Path, help="such as text8 (default: State of the Union)")
    add("--out", type=Path, default=Path("output"), help="folder for results (default: output)")
    add("--quick", action="store_true", help="a toy size, to see that everything runs")
    add("--pairs", type=int, default=20, help="pairs of runs in each case (default: 20)")
    add("--trainer", default="cbow", choices=["cbow", "skipgram", "fasttext", "pmemb"])
    add("--sampling", action="store_true", help="also vary gensim's negatives and windows")
    add("--only", choices=["study", "remedies"], help="run just this half")
    return parser.parse_args()


def load_corpus(path: Path | None, quick: bool) -> pmemb.Corpus:
    source = path or import_extra("sotu", "demo").load().tail(8 if quick else sys.maxsize)
    if not quick:
        return pmemb.read_corpus(source)
    blocks = pmemb.read_corpus(source, max_vocab=200).blocks(1000)
    return blocks.subset(np.arange(min(30, blocks.n_documents))).with_own_words()


def run_study(corpus: pmemb.Corpus, args: argparse.Namespace, prefix: str) -> None:
    result = stability.study(
        corpus,
        args.trainer,
        dim=8 if args.quick else 200,
        n_pairs=3 if args.quick else args.pairs,
        sampling=args.sampling,
        checkpoint=None if args.quick else f"{prefix}.checkpoint",
    )
    report(stability.summarize(result), f"{prefix}.csv")
    pmemb.plots.plot_stability(result).savefig(f"{prefix}.png", dpi=80)


def compare_remedies(corpus: pmemb.Corpus, dim: int) -> pd.DataFrame:
    """Agreement between two runs of each method, and their spread beside pmemb's intervals."""
    runs = gensim_runs(corpus, dim) | pmemb_runs(corpus, dim)
    overlap = {name: stability.displacement(*two)["overlap"].mean() for name, two in runs.items()}
    table = pd.DataFrame({"overlap": overlap}).rename_axis("method")
    fit = pmemb.fit_laplace(pmemb.SGNS(corpus, dim=dim), seed=0, progressbar=False)
    words = [word for word, count in zip(corpus.words, corpus.word_counts) if count]
    for band, pool in {"frequent": words[: len(words) // 10], "any": words}.items():
        pairs = random_pairs(pool)
        error = root_mean_square(standard_errors(fit, pairs))
        table[f"sd_{band}"] = [spread(*two, pairs) for two in runs.values()]
        table[f"se_{band}"] = error
    return table


def gensim_runs(corpus: pmemb.Corpus, dim: int) -> Runs:
    seeds = range(2 * RUNS_AVERAGED)
    cbow = [rerun(corpus, dim, seed, sg=0) for seed in track(seeds, "CBOW", len(seeds))]
    return {
        "gensim CBOW": cbow[::RUNS_AVERAGED],
        f"gensim CBOW, average of {RUNS_AVERAGED}": [
            stability.average(cbow[:RUNS_AVERAGED]),
            stability.average(cbow[RUNS_AVERAGED:]),
        ],
        "gensim skip-gram": [rerun(corpus, dim, s, sg=1) for s in track((0, 1), "Skip-gram", 2)],
    }


def rerun(corpus: pmemb.Corpus, dim: int, seed: int, sg: int) -> pd.DataFrame:
    """gensim as people run it, with a new seed and order. One worker makes it repeatable."""
    word2vec = import_extra("gensim.models", "gensim").Word2Vec
    known = set(corpus.words)
    blocks = shuffled(corpus.blocks(1000), seed).documents()
    sentences = [[word for word in block if word in known] for block in blocks]
    vectors = word2vec(sentences, vector_size=dim, sg=sg, seed=seed, min_count=1, workers=1).wv
    return pd.DataFrame(vectors.vectors, vectors.index_to_key)


def pmemb_runs(corpus: pmemb.Corpus, dim: int) -> Runs:
    def fit(seed: int, **start: str) -> pd.DataFrame:
        model = pmemb.SGNS(shuffled(corpus, seed), dim=dim)
        found = pmemb.fit_map(model, seed=seed, **start)
        return pd.DataFrame(found.vectors, list(found.words))

    return {
        "pmemb, random start": [fit(seed, start="random") for seed in (0, 1)],
        "pmemb, default": [fit(seed) for seed in (0, 1)],
    }


def shuffled(corpus: pmemb.Corpus, seed: int) -> pmemb.Corpus:
    return corpus.subset(np.random.default_rng(seed).permutation(corpus.n_documents))


def random_pairs(words: list[str]) -> list[tuple[str, str]]:
    """Pairs that share no word."""
    chosen = np.random.default_rng(0).permutation(len(words))[: 2 * WORD_PAIRS]
    return [(words[i], words[j]) for i, j in zip(chosen[::2], chosen[1::2])]


def standard_errors(fit: "pmemb.Fit", pairs: list[tuple[str, str]]) -> np.ndarray:
    return fit.similarity(pairs)["posterior"]["similarity"].std(["chain", "draw"]).to_numpy()


def spread(a: pd.DataFrame, b: pd.DataFrame, pairs: list[tuple[str, str]]) -> float:
    """The standard deviation of a cosine over runs: two runs differ by root 2 times that."""
    return root_mean_square(cosines(a, pairs) - cosines(b, pairs)) / np.sqrt(2)


def cosines(vectors: pd.DataFrame, pairs: list[tuple[str, str]]) -> np.ndarray:
    first, second = (vectors.loc[list(words)].to_numpy(float) for words in zip(*pairs))
    return np.vecdot(first, second) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def report(table: pd.DataFrame, path: str) -> None:
    table.to_csv(path)
    print(table.to_string(float_format="{:.3g}".format), f"Saved as {path}\n", sep="\n")


if __name__ == "__main__":
    try:
        main()
    except (pmemb.PmembError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
