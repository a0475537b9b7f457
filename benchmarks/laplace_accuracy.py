"""The stored covariance against one exact solve a pair, on a saved Laplace fit."""

import argparse

import numpy as np
import pandas as pd

import pmemb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "fit", help="from 'pmemb fit --method laplace', or --keep of against_gensim"
    )
    parser.add_argument("--pairs", type=int, default=10, help="in each stratum")
    args = parser.parse_args()
    fit, rng = pmemb.load(args.fit), np.random.default_rng(0)
    core, exact = len(fit.contexts), fit.exact()
    strata = {
        "frequent": fit.words[: core // 10],
        "rare in the core": fit.words[core // 2 : core],
        "folded in": fit.words[core:],
    }
    for name, words in strata.items():
        pairs = [rng.choice(words, 2, replace=False) for _ in range(args.pairs)]
        fast, solved = (pmemb.table(f.similarity(pairs))["se"].to_numpy() for f in (fit, exact))
        ratio = pd.Series(fast / solved)
        print(
            f"{name}: {ratio.between(0.9, 1.1).sum()} of {len(ratio)} within 10%, "
            f"ratios from {ratio.min():.3f} to {ratio.max():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
