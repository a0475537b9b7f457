"""A prior of your own: heavy-tailed vectors, from text to Laplace and bootstrap intervals.

It also times each method against the same method under the default prior.
"""

import time

import common
import pandas as pd
import pymc as pm

import pmemb

PAIRS = [("war", "peace"), ("army", "navy"), ("tax", "revenue")]


def heavy_tailed(words: list[str]):
    """Student's t lets a few entries be large, and holds the rest nearer to zero."""
    rho = pm.StudentT("rho", nu=4, sigma=0.3, dims=("word", "dim"))
    alpha = pm.StudentT("alpha", nu=4, sigma=0.3, dims=("context", "dim"))
    return rho, alpha


def main() -> None:
    args = common.parser(__doc__, corpus=True).parse_args()
    settings = {"dim": 3, "core": 60} if args.quick else {"dim": 50}
    methods = {"laplace": pmemb.fit_laplace, "bootstrap": pmemb.fit_bootstrap}
    priors = {"default": None, "Student-t": heavy_tailed}
    pmemb.fit_bootstrap(pmemb.SGNS(common.read(None, True), 2, core=50))  # loads the kernels
    tables, seconds = {}, {}
    for method, fit_with in methods.items():
        for name, prior in priors.items():
            start = time.perf_counter()
            corpus = common.read(args.corpus, args.quick)
            fit = fit_with(pmemb.SGNS(corpus, prior=prior, **settings))
            result = fit.similarity(PAIRS, missing="drop")
            seconds[method, name] = time.perf_counter() - start
            tables[method, name] = pmemb.table(result)[["estimate", "lower", "upper"]]
    common.report(pd.concat(tables, names=["method", "prior"]), args.out, "own-model")
    times = pd.Series(seconds).unstack()
    times["ratio"] = times["Student-t"] / times["default"]
    common.report(times, args.out, "own-model-seconds")


if __name__ == "__main__":
    main()
