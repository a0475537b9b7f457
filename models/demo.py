"""The main job, on the State of the Union addresses: similarities and neighbours with intervals."""

import warnings

import arviz as az
import common

import pmemb

PAIRS = [
    ("war", "peace"),
    ("war", "navy"),
    ("army", "navy"),
    ("tax", "revenue"),
    ("tax", "peace"),
    ("freedom", "liberty"),
    ("immigration", "crime"),
    ("slavery", "polygamy"),
]


def main() -> None:
    args = common.parser(__doc__).parse_args()
    corpus = common.read(None, args.quick)
    fit = pmemb.fit_bootstrap(pmemb.SGNS(corpus, dim=4 if args.quick else 100), seed=1)
    print(corpus, fit, sep="\n")
    result = fit.similarity(PAIRS[:3] if args.quick else PAIRS)
    common.report(pmemb.table(result), args.out, "similarities")
    neighbors = fit.neighbors("tariff" if "tariff" in fit.words else "war")
    print(f"\nNeighbours of {neighbors.attrs['word']!r}, {neighbors.attrs['interval']} intervals")
    print(neighbors.round(3))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's, from xarray
        plot = az.plot_forest(result, combined=True, labels=["pair"], ci_probs=(0.5, 0.9))
    figure = plot.viz["figure"].item()
    figure.set_size_inches(7, 3.2)
    figure.supxlabel(
        "cosine similarity, with 50% and 90% equal-tailed intervals", y=-0.04, size="medium"
    )
    common.save(figure, args.out, "forest")
    common.save(pmemb.plots.plot_neighbors(neighbors), args.out, "neighbors")


if __name__ == "__main__":
    main()
