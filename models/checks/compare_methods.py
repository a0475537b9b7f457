"""ADVI, Laplace and the bootstrap on real text: widths, split-half coverage and times.

*Word Embedding Uncertainty Estimation* compared its methods on simulated counts. Here every method
gets the same corpus, the same pairs of words, and the same halves.
"""

import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pmemb
from models import common

METHODS = {"ADVI": pmemb.fit_advi, "Laplace": pmemb.fit_laplace, "bootstrap": pmemb.fit_bootstrap}


def choose_pairs(fit: pmemb.Fit, counts: np.ndarray, n: int) -> dict[str, np.ndarray]:
    """Random pairs from three bands of frequency, and random words with their nearest neighbour."""
    rng, core = np.random.default_rng(0), len(fit.contexts)
    usable = np.flatnonzero(counts >= 15)  # so that most are seen five times in each half
    top = min(300, core // 2)
    bands = {
        f"{top} commonest": usable[:top],
        "rest of the core": usable[top:core],
        "outside the core": usable[core:],
    }
    pairs = {
        name: np.array([rng.choice(words, 2, replace=False) for _ in range(n)])
        for name, words in bands.items()
        if len(words) > 1
    }
    words = rng.choice(usable, n)
    cosines = fit.directions[words] @ fit.directions[:core].T
    cosines[words[:, None] == np.arange(core)] = -1
    pairs["near neighbours"] = np.column_stack([words, cosines.argmax(axis=1)])
    return {name: np.array(fit.words, object)[rows] for name, rows in pairs.items()}


def measure(model: pmemb.SGNS, method, strata: dict[str, np.ndarray], splits: int) -> pd.DataFrame:
    """A row for each stratum. Widths and the time are of the whole corpus."""
    start = time.process_time()
    fit = method(model)
    seconds, halves, rows = time.process_time() - start, {}, {}

    def fit_once(half: pmemb.SGNS, seed: int, **options) -> pmemb.Fit:
        """Each stratum's test makes the same halves, and gives each the same seed."""
        if seed not in halves:
            halves[seed] = method(half, seed=seed, **options)
        return halves[seed]

    for name, pairs in strata.items():
        table = pmemb.table(fit.similarity(pairs))
        tested = pmemb.check_calibration(model, fit_once, pairs=pairs, splits=splits).iloc[0]
        rows[name] = {
            "cosine": table["estimate"].median(),
            "width": (table["upper"] - table["lower"]).median(),
            "outside": (~table["estimate"].between(table["lower"], table["upper"])).sum(),
            **tested[["coverage", "se", "width_factor"]],
            "CPU seconds": seconds,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def plot(table: pd.DataFrame):
    figure, (widths, coverages, times) = plt.subplots(
        1, 3, figsize=(11, 3.4), width_ratios=[3, 3, 2], layout="constrained"
    )
    for number, (method, marker) in enumerate(zip(METHODS, "osD")):
        rows = table.loc[method]
        places, style = np.arange(len(rows)) + (number - 1) / 5, {"color": f"C{number}"}
        widths.plot(rows["width"], places, marker, label=method, **style)
        coverages.errorbar(100 * rows["coverage"], places, 0, 100 * rows["se"], marker, **style)
        times.bar_label(times.barh(method, rows["CPU seconds"].iloc[0], **style), fmt=" %.0f")
    widths.set_yticks(range(len(rows)), rows.index)
    widths.set(xlabel="median width of a cosine's 90% interval", xlim=(0, None))
    widths.legend(loc="upper right")
    coverages.axvline(90, color="grey", linestyle="--")
    coverages.set(xlabel="pairs on which two halves agree (%)", yticks=range(len(rows)))
    coverages.tick_params(labelleft=False)
    times.set(xlabel="CPU seconds to fit", xmargin=0.15)
    for axes in (widths, coverages, times):
        axes.invert_yaxis()
    return figure


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--splits", type=int, default=3)
    options.add_argument("--pairs", type=int, default=200, help="in each stratum")
    args = options.parse_args()
    warnings.filterwarnings("ignore", "Too few units")  # random pairs include such words
    corpus = common.read(args.corpus, args.quick)
    model, splits = common.model(corpus, args.quick), 1 if args.quick else args.splits
    strata = choose_pairs(pmemb.fit_map(model), model.vocabulary.counts, args.pairs)
    tables = {name: measure(model, method, strata, splits) for name, method in METHODS.items()}
    table, name = pd.concat(tables, names=["method", "pairs"]), common.name_of(args.corpus)
    common.report(table, args.out, f"methods-{name}")
    common.save(plot(table), args.out, f"methods-{name}")


if __name__ == "__main__":
    main()
