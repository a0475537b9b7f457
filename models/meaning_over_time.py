"""How the State of the Union's words changed, and whether the parties differ given the year."""

import common

import pmemb

PAIRS = [("security", "war"), ("power", "people"), ("labor", "work"), ("service", "public")]


def main() -> None:
    args = common.parser(__doc__).parse_args()
    corpus = common.read(None, args.quick)
    party = corpus.metadata["party"]
    corpus.metadata["party"] = party.where(party.isin(["Democratic", "Republican"]), "other")
    model = pmemb.SGNS(corpus, dim=4, core=64) if args.quick else pmemb.SGNS(corpus, dim=50)

    # A president's speeches are alike, so presidents are the independent units.
    regression = pmemb.fit_regression(model, "party + smooth(year)", unit="president")
    print(regression)
    columns = ["estimate", "lower", "upper"]
    curves = regression.at(year=range(1800, 2001, 25)).similarity(PAIRS)
    common.report(pmemb.table(curves)[columns], args.out, "over-time")

    parties = regression.contrast({"party": "Democratic"}, {"party": "Republican"})
    common.report(pmemb.table(parties.similarity(PAIRS))[columns], args.out, "parties-given-year")

    changes = regression.changes(corpus.words[:30] if args.quick else None, along="year")
    found = changes[changes["q"] < 0.1]
    print(f"\n{len(found):,} of {len(changes):,} words changed, at q < 0.1")
    common.report(changes.head(15).iloc[:, :13], args.out, "largest-changes")


if __name__ == "__main__":
    main()
