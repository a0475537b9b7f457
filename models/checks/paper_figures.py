"""Figures 1 to 3 of "Word Embedding Uncertainty Estimation", with NUTS added to the third."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from scipy import special

import pmemb
from models import common

PAIRS = [("w0", "w1"), ("w1", "w2"), ("w2", "w3"), ("w3", "w4")]
LITERAL = {"weighting": "flat", "subsample": 0, "negative_power": 1, "sample_negatives": True}


def main() -> None:
    args = common.parser(__doc__, corpus=True).parse_args()
    sizes = [300, 3000] if args.quick else [100, 300, 1000, 3000, 10_000, 30_000, 100_000]
    warnings.simplefilter(
        "ignore", pmemb.PmembWarning
    )  # the smallest data sets are meant to strain
    for name, (table, figure) in {
        "figure-1": sparsity(common.read(args.corpus, args.quick)),
        "figure-2": convergence(sizes, n_sets=1 if args.quick else 5),
        "figure-3": intervals(sizes),
    }.items():
        common.report(table, args.out, name)
        common.save(figure, args.out, name)


def sparsity(corpus):
    """Which blocks of the Hessian are not zero, for 20 words spread over the frequencies."""
    counts = pmemb.count_pairs(corpus, **LITERAL)
    chosen = np.geomspace(20, len(counts.words) - 1, 20).astype(int)
    positive, negative = (
        part[chosen][:, chosen].toarray() > 0 for part in (counts.positive, counts.negative)
    )
    figure, grid = plt.subplots(1, 2, figsize=(11, 5.8), layout="constrained")
    panels = {
        "positives (blue)": 1 * positive,
        "with sampled negatives (orange)": np.where(positive, 1, 2 * negative),
    }
    labels = [f"{side} {counts.words[word]}" for side in "ρα" for word in chosen]
    for axes, (title, cells) in zip(grid, panels.items()):
        blocks = np.block([[3 * np.eye(20), cells], [cells.T, 3 * np.eye(20)]])
        axes.imshow(blocks, cmap=ListedColormap(["white", "C0", "C1", "black"]), vmin=0, vmax=3)
        axes.set_yticks(range(40), labels, size=7, parse_math=False)
        axes.set(
            title=title, xticks=[], xlabel="the same 40 vectors; black is a vector's own block"
        )
    filled = {
        "positives": counts.positive.nnz,
        "with negatives": (counts.positive + counts.negative).nnz,
    }
    return (100 * pd.Series(filled) / len(counts.words) ** 2).to_frame("% of pairs"), figure


def convergence(sizes: list[int], n_sets: int):
    """The divergence from the truth, as the data grow."""
    methods = {
        "MAP": (pmemb.fit_map, "none"),
        "VI": (pmemb.fit_advi, "none"),
        "VI, triangular": (pmemb.fit_advi, "triangular"),
    }
    rows = []
    for size in sizes:
        for truth in (pmemb.simulate(10, 2, size, seed=seed) for seed in range(n_sets)):
            fits = {
                name: fit(common.model_of(truth, form)) for name, (fit, form) in methods.items()
            }
            errors = {name: pmemb.cooccurrence_divergence(f, truth) for name, f in fits.items()}
            rows.append({"observations": size} | errors)
    table = pd.DataFrame(rows).groupby("observations").mean()
    axes = table.plot(loglog=True, marker="o", ylabel="divergence from the truth", figsize=(6, 4))
    return table, axes.figure


def intervals(sizes: list[int]):
    """Four co-occurrence probabilities with their 90% intervals, as the data grow."""
    methods = {"VI": pmemb.fit_advi, "Laplace": pmemb.fit_laplace, "NUTS": pmemb.fit_nuts}
    truths = {size: pmemb.simulate(10, 2, size, seed=0) for size in sizes}  # the same vectors
    tables = {
        (name, size): pmemb.table(fit(common.model_of(truth, "none")).cooccurrence(PAIRS))
        for name, fit in methods.items()
        for size, truth in truths.items()
    }
    table = pd.concat(tables, names=["fit", "observations"])[["estimate", "lower", "upper"]]
    true = special.expit(truths[sizes[0]].rho @ truths[sizes[0]].alpha.T)
    figure, grid = plt.subplots(
        3, 4, figsize=(11, 6.5), sharex=True, sharey=True, layout="constrained"
    )
    for row, name in zip(grid, methods):
        row[0].set_ylabel(f"{name}: σ(ρ·α)")
        for place, (axes, pair) in enumerate(zip(row, PAIRS)):
            part = table.xs((name, *pair), level=["fit", "first", "second"])
            axes.fill_between(sizes, part["lower"], part["upper"], alpha=0.3)
            axes.semilogx(sizes, part["estimate"])
            axes.axhline(true[place, place + 1], color="red", linestyle="--")
            grid[0, place].set_title(", ".join(pair))
    figure.supxlabel("observations (bands are 90% intervals; the dashed line is the truth)")
    return table, figure


if __name__ == "__main__":
    main()
