"""The simulation study: how often is the truth inside each method's 90% interval?

Each data set has true vectors drawn from the prior. Results are appended to a file as they come,
so an interrupted study resumes.
"""

import itertools
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats

import pmemb
from models import common

METHODS = {
    "laplace": (pmemb.fit_laplace, "triangular"),
    "bootstrap": (pmemb.fit_bootstrap, "triangular"),
    "advi": (pmemb.fit_advi, "none"),
    "advi triangular": (pmemb.fit_advi, "triangular"),
    "nuts": (pmemb.fit_nuts, "none"),
}
# Words, dimensions, numbers of observations and data sets.
SIZES = {
    "small": (10, 2, [100, 1000, 10_000, 100_000, 1_000_000], 50),
    "large": (100, 10, [10_000, 100_000, 2_000_000], 3),
}
CELL = ["frequencies", "n_pairs", "method"]


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--size", choices=SIZES, default="small")
    options.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options.add_argument("--sets", type=int, help="data sets in each cell")
    args = options.parse_args()
    n_words, dim, sizes, n_sets = (10, 2, [3000], 1) if args.quick else SIZES[args.size]
    name = f"coverage-{'quick' if args.quick else args.size}"
    args.out.mkdir(parents=True, exist_ok=True)
    log = args.out / f"{name}-runs.csv"
    done = set(pd.read_csv(log).set_index([*CELL, "seed"]).index) if log.exists() else set()
    for seed, zipf, n_pairs in itertools.product(range(args.sets or n_sets), [0, 1], sizes):
        # Every cell has its own truths, so that their errors are independent.
        truth = pmemb.simulate(
            n_words, dim, n_pairs, zipf=zipf, seed=(2 * seed + zipf) * 7 + n_pairs
        )
        for method in args.methods:
            key = "zipf" if zipf else "uniform", n_pairs, method, seed
            if key not in done:
                row = dict(zip([*CELL, "seed"], key)) | measure(truth, method, seed)
                pd.DataFrame([row]).to_csv(log, mode="a", header=not log.exists(), index=False)
    runs = pd.read_csv(log)
    summary = summarise(runs)
    common.report(summary, args.out, name)
    common.save(plot_coverage(summary, f"{n_words} words, dim {dim}"), args.out, name)
    if args.size == "small" and "nuts" in set(runs["method"]):
        common.save(plot_ranks(runs[runs["method"] == "nuts"]), args.out, f"{name}-ranks")


def measure(truth, method: str, seed: int) -> dict:
    fit_with, constraint = METHODS[method]
    n_words, model = len(truth.rho), common.model_of(truth, constraint)
    options = {"chains": 2, "draws": 500, "tune": 300} if method == "nuts" else {}
    first, second = np.divmod(np.random.default_rng(seed).permutation(n_words**2)[:2000], n_words)
    pairs, distinct = np.array(model.words)[np.column_stack([first, second])], first != second
    with warnings.catch_warnings(action="ignore", category=pmemb.PmembWarning):
        start = time.perf_counter()
        fit = fit_with(model, seed=seed, progressbar=False, **options)
        seconds = time.perf_counter() - start
        probabilities, cosines = (
            result["posterior"][name].values.reshape(-1, result["estimate"].sizes["pair"])
            for name, result in [
                ("cooccurrence", fit.cooccurrence(pairs)),
                ("similarity", fit.similarity(pairs[distinct])),
            ]
        )
    directions = truth.rho / np.linalg.norm(truth.rho, axis=1, keepdims=True)
    true_probability = special.expit(np.vecdot(truth.rho[first], truth.alpha[second]))
    true_cosine = np.vecdot(directions[first], directions[second])[distinct]
    lower, upper = np.quantile(probabilities, [0.05, 0.95], axis=0)
    cosine_lower, cosine_upper = np.quantile(cosines, [0.05, 0.95], axis=0)
    return {
        "coverage": np.mean((lower <= true_probability) & (true_probability <= upper)),
        "width": np.mean(upper - lower),
        "missing": np.isnan(lower).mean(),
        "error": pmemb.cooccurrence_divergence(fit, truth),
        "cosine_coverage": np.mean((cosine_lower <= true_cosine) & (true_cosine <= cosine_upper)),
        "warned": float(bool(fit.diagnostics["warnings"])),
        "seconds": seconds,
        # One quantity of each kind from a data set, so that the ranks are independent.
        "probability_rank": np.mean(probabilities[:, 0] < true_probability[0]),
        "cosine_rank": np.mean(cosines[:, 0] < true_cosine[0]),
    }


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    cells = runs.groupby(CELL)
    summary = cells[["coverage", "width", "missing", "error", "cosine_coverage", "warned"]].mean()
    summary.insert(1, "se", cells["coverage"].sem())
    return summary.assign(seconds=cells["seconds"].median(), sets=cells.size())


def plot_coverage(summary: pd.DataFrame, title: str):
    figure, grid = plt.subplots(
        2, 2, figsize=(9, 6), sharex=True, sharey="row", layout="constrained"
    )
    for column, (frequencies, part) in zip(grid.T, summary.reset_index().groupby("frequencies")):
        for axes, name in zip(column, ["coverage", "cosine_coverage"]):
            for method, rows in part.groupby("method"):
                axes.plot(rows["n_pairs"], 100 * rows[name], marker="o", label=method)
            axes.axhline(90, color="grey", linestyle="--")
        column[0].set(title=f"{title}, {frequencies}", xscale="log")
        column[1].set(xlabel="observations")
    grid[0, 0].set_ylabel("true σ(ρ·α) inside (%)")
    grid[1, 0].set_ylabel("true cosine inside (%)")
    grid[0, 0].legend()
    return figure


def plot_ranks(runs: pd.DataFrame):
    """Simulation-based calibration: the truth's rank among the draws should be uniform."""
    figure, grid = plt.subplots(1, 2, figsize=(8, 3), sharey=True, layout="constrained")
    for axes, name in zip(grid, ["probability_rank", "cosine_rank"]):
        p_value = stats.kstest(runs[name], "uniform").pvalue
        print(f"NUTS {name}: Kolmogorov-Smirnov p = {p_value:.2f} over {len(runs)} data sets")
        axes.hist(runs[name], bins=10, range=(0, 1))
        axes.axhspan(*stats.binom.interval(0.99, len(runs), 0.1), color="grey", alpha=0.3)
        axes.set(title=f"uniform: p = {p_value:.2f}", xlabel=name.replace("_", " "))
    grid[0].set_ylabel("data sets, with a 99% band")
    return figure


if __name__ == "__main__":
    main()
