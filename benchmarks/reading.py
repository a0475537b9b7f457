"""The costs of reading: finding copies against reading the text, and a wide CSV against pandas.

python benchmarks/reading.py CORPUS.txt
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import show

import pmemb
from pmemb.corpus.copies import find_copies


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def tweets(words, n_documents, rng):
    """Runs of 8 to 25 words, a tenth of them posted five times under different prefixes."""
    n_stories = round(n_documents / 1.4)
    bounds = np.cumsum([0, *rng.integers(8, 26, n_stories)])
    if bounds[-1] > len(words):
        sys.exit(f"{n_documents:,} short documents need a corpus of {bounds[-1]:,} words.")
    stories = rng.permutation([*range(n_stories), *list(range(0, n_stories, 10)) * 4])
    texts = [" ".join(words[bounds[story] : bounds[story + 1]]) for story in stories]
    users = rng.integers(100_000, size=len(stories))
    prefixes = [f"RT @user{user}: " * int(story % 10 == 0) for user, story in zip(users, stories)]
    return [prefix + text for prefix, text in zip(prefixes, texts)], stories


def copies(words, n_documents, folder):
    texts, stories = tweets(words, n_documents, np.random.default_rng(0))
    path = folder / "tweets.txt"
    path.write_text("\n".join(texts), encoding="utf-8")
    corpus, both = timed(pmemb.read_corpus, path)
    found, finding = timed(find_copies, corpus.tokens, corpus.offsets)
    planted = pd.DataFrame({"story": stories, "unit": found.near})[stories % 10 == 0]
    return {
        "reading alone, seconds": both - finding,
        "finding copies, seconds": finding,
        "finding over reading": finding / (both - finding),
        "planted stories that are one unit": (planted.groupby("story").unit.nunique() == 1).mean(),
    }


def wide(n_columns, folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(100, size=(1000, n_columns))).add_prefix("q")
    text = pd.Series([f"answer number {row}" for row in range(1000)], name="text")
    pd.concat([table, text], axis=1).to_csv(folder / "wide.csv", index=False)
    ours = timed(pmemb.read_corpus, folder / "wide.csv")[1]
    theirs = timed(pd.read_csv, folder / "wide.csv")[1]
    return {"pmemb, seconds": ours, "pandas, seconds": theirs, "ratio": ours / theirs}


if __name__ == "__main__":
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    pmemb.read_corpus(["imports and compiled code"], min_count=1)
    with tempfile.TemporaryDirectory() as name:
        for n_columns in 500, 1000, 2000, 4000:
            show(f"A CSV of 1,000 rows and {n_columns:,} columns", wide(n_columns, Path(name)))
        words = Path(sys.argv[1]).read_text(encoding="utf-8").split()
        for n_documents in 250_000, 500_000, 1_000_000:
            show(f"{n_documents:,} short documents", copies(words, n_documents, Path(name)))
