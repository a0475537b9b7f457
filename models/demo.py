"""The main job, on the State of the Union addresses: similarities and neighbours with intervals."""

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
MAPPED = ["war", "peace", "army", "navy", "treaty", "tariff", "revenue", "tax", "trade", "freedom"]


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
    common.save(pmemb.plots.plot_intervals(result), args.out, "forest")
    common.save(pmemb.plots.plot_neighbors(neighbors), args.out, "neighbors")
    word_map = pmemb.plots.plot_map(fit, MAPPED[:4] if args.quick else MAPPED)
    common.save(word_map, args.out, "map")
    results = {"Corpus": corpus, "Similarities": result, "Neighbours": neighbors, "Map": word_map}
    pmemb.report(results, args.out / "report.html", title="The State of the Union")
    print(f"Wrote {args.out / 'report.html'}")


if __name__ == "__main__":
    main()
