"""A ranking's effects against people's ratings of change, beside aligned gensim fits.

Each corpus NAME.csv.xz has the columns period and text. Beside it, NAME-change.csv has the columns
word and change, or NAME-change.tsv has a word and its rating on each line.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from gensim.models import Word2Vec
from scipy import linalg

import pmemb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=1, help="gensim's runs")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    rows = {}
    for path in args.corpora:
        ratings, corpus = read(path)
        groups = pmemb.fit_groups(pmemb.SGNS(corpus, args.dim), "period")
        ranking = groups.contrast(*groups.labels).differences(ratings.index, missing="drop")
        ranking = ranking.dropna(subset="effect").filter(["shrunk_effect", "effect", "distance"])
        ratings = ratings[ranking.index]  # both are scored on the words that pmemb does not mask
        peers = [aligned(corpus, list(ratings.index), args.dim, seed) for seed in range(args.seeds)]
        rows[f"{path.parent.name}/{path.name}"] = {
            "words": len(ratings),
            **ranking.corrwith(ratings, method="spearman"),
            "gensim": pd.Series([peer.corr(ratings, method="spearman") for peer in peers]).mean(),
        }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())


def read(path: Path) -> tuple[pd.Series, pmemb.Corpus]:
    """The ratings, and the corpus. SemEval's own samples are lemmas, with spaces between."""
    stem, table = str(path).removesuffix(".csv.xz"), pd.read_csv(path).dropna()
    if Path(f"{stem}-change.csv").exists():
        return pd.read_csv(f"{stem}-change.csv", index_col=0)["change"], pmemb.read_corpus(table)
    ratings = pd.read_csv(f"{stem}-change.tsv", sep="\t", header=None, index_col=0)[1]
    return ratings, pmemb.read_corpus(table, tokenizer=str.split)


def aligned(corpus: pmemb.Corpus, words: list[str], dim: int, seed: int) -> pd.Series:
    """The cosine distance between skip-gram fits of the two periods, after Procrustes."""
    periods = pd.Series(list(corpus.documents())).groupby(corpus.metadata["period"].to_numpy())
    first, second = (
        Word2Vec(list(texts), vector_size=dim, sg=1, seed=seed, workers=1).wv
        for _, texts in periods
    )
    shared = [word for word in first.index_to_key if word in second]
    a, b = (fit[shared] / np.linalg.norm(fit[shared], axis=1)[:, None] for fit in (first, second))
    rotation, _ = linalg.orthogonal_procrustes(a, b)
    return pd.Series(1 - np.vecdot(a @ rotation, b), shared).reindex(words)


if __name__ == "__main__":
    main()
