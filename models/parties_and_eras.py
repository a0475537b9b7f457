"""How the State of the Union's words differ between the two parties, and between eras."""

import common
import numpy as np
import pandas as pd

import pmemb

PAIRS = [("war", "peace"), ("government", "people"), ("tax", "business"), ("labor", "work")]


def main() -> None:
    args = common.parser(__doc__).parse_args()
    corpus, dim = common.read(None, args.quick), 4 if args.quick else 50
    years, party = corpus.metadata["year"], corpus.metadata["party"]

    # A president's speeches are alike, so presidents are the independent units.
    names = ["1790–1844", "1845–1884", "1885–1932", "1933–1980", "1981–"]
    era = pd.cut(years, [0, 1844, 1884, 1932, 1980, 9999], labels=names)
    eras = pmemb.fit_groups(pmemb.SGNS(corpus, dim), era, unit="president")
    result = eras.similarity(PAIRS)
    common.save(pmemb.plots.plot_groups(result), args.out, "eras")
    trend = eras.contrast(dict(zip(names, np.linspace(-2, 2, 5) / 10)))  # the slope, an era a step
    columns = ["estimate", "lower", "upper", "p_positive", "size_effect"]
    common.report(pmemb.table(trend.similarity(PAIRS))[columns], args.out, "eras-trend")

    modern = corpus.subset(party.isin(["Democratic", "Republican"]) & (years > 1932))
    parties = pmemb.fit_groups(pmemb.SGNS(modern, dim), "party", unit="president")
    contrast = parties.contrast("Democratic", "Republican")
    common.report(pmemb.table(contrast.similarity(PAIRS))[columns], args.out, "parties")
    ranking = contrast.differences()
    print(f"\n{(ranking['q'] < 0.1).sum()} of {len(ranking):,} words differ at q < 0.1")
    common.report(ranking.head(10).iloc[:, :7], args.out, "parties-words")


if __name__ == "__main__":
    main()
