"""How often random word lists give a finding, with and without the placebo and word resampling."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pmemb
from models import common

# The counts of the words from which x and a, and then y and b, are drawn.
DESIGNS = {
    "any": [(5, np.inf), (5, np.inf)],
    "rare": [(10, 50), (10, 50)],
    "common": [(100, np.inf), (100, np.inf)],
    "unlike": [(10, 50), (300, np.inf)],
}


def random_lists(fit: pmemb.Fit, pools: list, size: int, rng: np.random.Generator) -> list:
    x, a = rng.choice(pools[0], (2, size), replace=False)
    y, b = rng.choice(np.setdiff1d(pools[1], [x, a]), (2, size), replace=False)
    return [fit.spell(words) for words in (x, y, a, b)]


def weat_trial(fit: pmemb.Fit, x, y, a, b) -> dict:
    result = fit.weat(x, y, a, b, resample_words=True)
    row = pmemb.table(result).loc["effect_size"]
    return {
        "mean effect size": row["estimate"],
        "permutation p < 0.05": float(result["permutation"]["p_value"]) < 0.05,
        "placebo p < 0.05": row["placebo_p"] < 0.05,
        "resampled excludes 0": excludes_zero(row),
    }


def association_trial(fit: pmemb.Fit, x, _, a, b) -> dict:
    rows = pmemb.table(fit.association(x, a, b, resample_words=True))
    return {
        "association: placebo p < 0.05": (rows["placebo_p"] < 0.05).mean(),
        "association: resampled excludes 0": excludes_zero(rows).mean(),
    }


def excludes_zero(rows):
    return (rows["lower"] > 0) | (rows["upper"] < 0)


def main() -> None:
    parser = common.parser(__doc__, corpus=True)
    parser.add_argument("--fit", type=Path, help="a saved fit of the corpus, to spare fitting it")
    parser.add_argument("--size", type=int, default=8, help="words in each list")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--trials", type=int, default=200)
    args = parser.parse_args()
    if args.fit:
        fit = pmemb.load(args.fit)
    else:
        corpus = common.read(args.corpus, args.quick)
        fit = pmemb.fit_bootstrap(pmemb.SGNS(corpus, 3 if args.quick else 50, core=2048))
    counts, rows = fit.vocabulary.counts, {}
    warnings.simplefilter("ignore", pmemb.PmembWarning)  # random lists are rare and unlike
    for name in args.designs:
        rng = np.random.default_rng(list(DESIGNS).index(name))
        pools = [np.flatnonzero((low <= counts) & (counts < high)) for low, high in DESIGNS[name]]
        if min(map(len, pools)) >= 4 * args.size:
            n_trials = 1 if args.quick else args.trials
            lists = [random_lists(fit, pools, args.size, rng) for _ in range(n_trials)]
            trials = [weat_trial(fit, *each) for each in lists]
            trials += [association_trial(fit, *each) for each in lists[::4]]  # of `size` words each
            rows[name] = pd.DataFrame(trials).astype(float).mean()
    common.report(pd.DataFrame(rows), args.out, f"word_lists_{common.name_of(args.corpus)}")


if __name__ == "__main__":
    main()
