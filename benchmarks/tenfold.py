"""Ten times the tokens, documents, groups or query words: how much more time and memory?

Times are CPU seconds, which hold on a busy machine too. Each size runs in a process of its own.
"""

import argparse
import time
import warnings

from harness import run, show, so_far

import pmemb

# Documents, the tokens in each, groups and query words: at the smaller size, and at the larger.
CASES = {
    "tokens": [(2000, 200, 10, 20), (2000, 2000, 10, 20)],
    "documents": [(100_000, 12, 10, 20), (1_000_000, 12, 10, 20)],
    "groups": [(20_000, 100, 100, 20), (20_000, 100, 1000, 20)],
    "words": [(2000, 200, 10, 100), (2000, 200, 10, 1000)],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    for case in parser.parse_args().cases:
        small, large = (run(job, *sizes) for sizes in CASES[case])
        ratios = {f"{name} ({large[name]:.3g})": large[name] / small[name] for name in large}
        show(f"Ten times the {case}: the ratio, with the larger figure in brackets", ratios)


def generate(n_documents: int, length: int, n_groups: int) -> pmemb.Corpus:
    """2,000 Zipfian words, of which each document favours one twentieth."""
    import numpy as np
    import pandas as pd

    rng, shape = np.random.default_rng(0), (n_documents, length)
    ranks = (2000 ** rng.random(shape)).astype(int)
    topical = ranks - ranks % 20 + rng.integers(20, size=(n_documents, 1))
    words = np.array([f"w{rank}" for rank in range(2000)], object)
    texts = map(" ".join, words[np.where(rng.random(shape) < 0.5, topical, ranks)])
    numbers = np.arange(n_documents)
    columns = {"group": rng.permutation(numbers) % n_groups, "author": numbers // 10}
    return pmemb.read_corpus(pd.DataFrame({"text": texts, "year": numbers % 50, **columns}))


def job(*sizes: str) -> dict:
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    *of_corpus, n_words = map(int, sizes)
    corpus, seconds = generate(*of_corpus), {}
    model = pmemb.SGNS(corpus, 20, core=512)
    pairs = [(word, "w1") for word in corpus.words[20 : 20 + n_words]]

    def timed(name: str, work):
        start = time.process_time()
        result = work()
        seconds[name] = time.process_time() - start
        return result

    fit = timed("fit_bootstrap", lambda: pmemb.fit_bootstrap(model))
    timed("its similarity", lambda: fit.similarity(pairs))
    groups = timed("fit_groups", lambda: pmemb.fit_groups(model, "group"))
    timed("their similarity", lambda: groups.similarity(pairs))
    timed("their contrast", lambda: groups.contrast(0, 1).similarity(pairs))
    regression = timed("fit_regression", lambda: pmemb.fit_regression(model, "smooth(year)"))
    timed("its curve", lambda: regression.at(year=range(0, 50, 5)).similarity(pairs))
    seeds = [word for word, _ in pairs]
    scores = timed("score_documents", lambda: pmemb.score_documents(fit, corpus, seeds))
    timed("their mean", lambda: scores.mean("group"))
    timed("their regression", lambda: scores.regress("year"))
    return seconds | {"peak GB": so_far()["peak GB"]}


if __name__ == "__main__":
    main()
