"""A regression's queries beside its shared fit, in one run."""

import argparse
import warnings

from harness import lap, show

import pmemb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a table with the column year")
    parser.add_argument("--formula", default="bloc + smooth(year) + us_agree")
    parser.add_argument("--unit", default="country")
    parser.add_argument("--pair", nargs=2, default=["security", "food"])
    args = parser.parse_args()
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    corpus = pmemb.read_corpus(args.corpus)
    years = sorted(set(corpus.metadata["year"]))
    pmemb.fit_map(pmemb.SGNS(corpus, dim=5, core=300))  # loads the compiled kernels

    model = pmemb.SGNS(corpus)
    lap()
    pmemb.fit_map(model)
    seconds = {"shared fit": lap()}
    regression = pmemb.fit_regression(model, args.formula, unit=args.unit)
    seconds["fit_regression"] = lap()
    regression.at(year=years).similarity([args.pair])
    seconds["a yearly curve"] = lap()
    n_words = len(regression.changes(along="year"))
    seconds[f"changes, {n_words:,} words"] = lap()
    show("seconds", seconds)
    show(
        "over the shared fit", {job: time / seconds["shared fit"] for job, time in seconds.items()}
    )


if __name__ == "__main__":
    main()
