"""Whether intervals and tests stay honest when documents are repeated with small changes.

python benchmarks/near_copies.py CORPUS.txt {bylines,retweets} [--trials 10] [--apart]

Stories are disjoint runs of the corpus. Labels are random by story, so no word differs by group,
and two samples of stories are independent, so their 90% intervals should agree 90% of the time.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import pmemb

N_WORDS, N_PAIRS, DIM = 600, 200, 20
Z = stats.norm.ppf(0.95)


def bylines(words, rng):
    """4,500 stories of 60 words, a tenth of which run five times."""
    for story, text in enumerate(runs(words, 4_500, 60, rng)):
        for _ in range(5 if story % 10 == 0 else 1):
            yield story, f"By Writer{rng.integers(500)} of Paper{rng.integers(50)}. {text}"


def retweets(words, rng):
    """15,000 posts of 18 words. A tenth are passed on, a few very often, and some cut short."""
    for story, text in enumerate(runs(words, 15_000, 18, rng)):
        yield story, text
        for _ in range(min(rng.zipf(1.6), 200) if story % 10 == 0 else 0):
            yield story, f"RT @user{rng.integers(100_000)}: {text}"[:120]


def runs(words, n_runs, length, rng):
    starts = length * rng.choice(len(words) // length, n_runs, replace=False)
    return [" ".join(words[start : start + length]) for start in starts]


def sample(kind, words, rng):
    table = pd.DataFrame(kind(words, rng), columns=["story", "text"])
    table["side"] = rng.choice(["a", "b"], table["story"].max() + 1)[table["story"]]
    corpus = pmemb.read_corpus(table.assign(row=table.index), max_vocab=N_WORDS)
    return corpus, pmemb.SGNS(corpus, DIM)


def trial(kind, words, unit, seed):
    rng = np.random.default_rng(seed)
    (corpus, model), (other, other_model) = sample(kind, words, rng), sample(kind, words, rng)
    shared = sorted(set(corpus.words) & set(other.words))
    pairs = [tuple(rng.choice(shared, 2, replace=False)) for _ in range(N_PAIRS)]

    contrast = pmemb.fit_groups(model, "side", unit=unit, seed=seed).contrast("a", "b")
    null = pmemb.table(contrast.similarity(pairs)).dropna(subset="lower")
    first, second = (
        pmemb.table(pmemb.fit_bootstrap(each, unit=unit, seed=seed).similarity(pairs))
        for each in (model, other_model)
    )
    gap = abs(first["estimate"] - second["estimate"]) / np.hypot(first["se"], second["se"])
    return {
        "units per story": (corpus.units(unit).max() + 1) / corpus.metadata["story"].nunique(),
        "null excludes zero": ((null["lower"] > 0) | (null["upper"] < 0)).mean(),
        "discoveries": (contrast.differences()["q"] < 0.1).sum(),
        "coverage": (gap < Z).mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("kind", choices=["bylines", "retweets"])
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--apart", action="store_true", help="make each copy a unit of its own")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    words = args.corpus.read_text(encoding="utf-8").split()
    kind, unit = (
        {"bylines": bylines, "retweets": retweets}[args.kind],
        "row" if args.apart else None,
    )
    results = pd.DataFrame(trial(kind, words, unit, seed) for seed in range(args.trials))
    print(results.round(3), results.mean().round(3), sep="\n")
