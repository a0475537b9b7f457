"""`effect` against people's ratings of change (SemEval-2020 Task 1), beside aligned gensim fits.

The folder holds, for each language, LANGUAGE.csv.xz with the columns period and text, and
LANGUAGE-change.tsv with a word and its rating on each line.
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
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dim", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3, help="gensim's runs")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    rows = {}
    for path in sorted(args.folder.glob("*-change.tsv")):
        language = path.name.removesuffix("-change.tsv")
        ratings = pd.read_csv(path, sep="\t", header=None, index_col=0)[1]
        table = pd.read_csv(args.folder / f"{language}.csv.xz").dropna()
        ranking = ours(table, list(ratings.index), args.dim).dropna(subset="effect")
        ratings = ratings[ranking.index]  # both are scored on the words that pmemb does not mask
        peers = [aligned(table, list(ratings.index), args.dim, seed) for seed in range(args.seeds)]
        rows[language] = {
            "words": len(ratings),
            **ranking[["effect", "distance", "z"]].corrwith(ratings, method="spearman"),
            "gensim": np.mean([peer.corr(ratings, method="spearman") for peer in peers]),
        }
    print(pd.DataFrame(rows).T.round(2).to_string())


def ours(table: pd.DataFrame, words: list[str], dim: int) -> pd.DataFrame:
    corpus = pmemb.read_corpus(table, tokenizer=str.split)
    groups = pmemb.fit_groups(pmemb.SGNS(corpus, dim), "period")
    return groups.contrast(*groups.labels).differences(words, missing="drop")


def aligned(table: pd.DataFrame, words: list[str], dim: int, seed: int) -> pd.Series:
    """The cosine distance between skip-gram fits of the two periods, after Procrustes."""
    first, second = (
        Word2Vec([text.split() for text in texts], vector_size=dim, sg=1, seed=seed, workers=1).wv
        for _, texts in table.groupby("period")["text"]
    )
    shared = [word for word in first.index_to_key if word in second]
    a, b = (fit[shared] / np.linalg.norm(fit[shared], axis=1)[:, None] for fit in (first, second))
    rotation, _ = linalg.orthogonal_procrustes(a, b)
    return pd.Series(1 - np.vecdot(a @ rotation, b), shared).reindex(words)


if __name__ == "__main__":
    main()
