"""The fast bootstrap's interval widths over those of 24 full refits, by stratum."""

import argparse

import numpy as np
import pandas as pd
import sotu

import pmemb
from pmemb.corpus.units import choose_units
from pmemb.diagnostics.calibration import strata


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", help="default: State of the Union")
    corpus = pmemb.read_corpus(parser.parse_args().corpus or sotu.load(), min_count=10)
    model = pmemb.SGNS(corpus, dim=50, core=1024)
    fast, full = pmemb.fit_bootstrap(model), pmemb.fit_bootstrap(model, refits=24, seed=1)
    chosen = strata([fast], choose_units(corpus, None), 400, np.random.default_rng(0))
    ratios = {name: widths(fast, items) / widths(full, items) for name, items in chosen.items()}
    print(pd.DataFrame(ratios).quantile([0.1, 0.5, 0.9]).T.round(2))


def widths(fit, quantity) -> np.ndarray:
    lower, upper = fit.measure(quantity)["draws"].quantile([0.05, 0.95], ["chain", "draw"])
    return (upper - lower).values


if __name__ == "__main__":
    main()
