"""Do the State of the Union's occupations lean toward women as the census says that they did?

The design and the word lists are from Garg, Schiebinger, Jurafsky and Zou (2018), "Word embeddings
quantify 100 years of gender and ethnic stereotypes".
"""

import common
import pandas as pd
import study_files

import pmemb

YEARS = range(1910, 2011, 10)


def main() -> None:
    args = study_files.arguments(__doc__, "garg_lists.csv and garg_occupations.csv")
    lists = pmemb.read_wordlists(args.data / "garg_lists.csv")
    jobs, women, men = lists["occupations1950"], lists["female_pairs"], lists["male_pairs"]
    census = pd.read_csv(args.data / "garg_occupations.csv")
    share = census.pivot_table("female", "occupation", "year")
    corpus = common.read(None, args.quick)
    regression = pmemb.fit_regression(common.model(corpus, args.quick), "smooth(year)")
    print(regression)

    # The occupations' mean lean toward women's words, beside that of random words as common.
    decades = regression.at(year=YEARS)
    curve = decades.association(jobs, women, men, average=True, missing="drop")
    common.save(pmemb.plots.plot_intervals(curve), args.out, "occupations-curve")
    table = pmemb.table(curve)[["estimate", "lower", "upper", "placebo_mean", "placebo_p"]]

    # Each occupation's lean, beside women's share of it in that year's census.
    each = pmemb.table(decades.association(jobs, women, men, missing="drop", placebo=False))
    throughout = each["estimate"].unstack("year").dropna().index
    table["census"] = share.reindex(throughout).mean()
    common.report(table, args.out, "occupations-curve")
    agreement = {year: common.agreement(each["estimate"][year], share[year]) for year in YEARS}
    common.report(pd.DataFrame(agreement).T, args.out, "occupations-against-census")
    labels = "women's share in the census of 2010", "lean toward women's words in 2010"
    common.save(common.scatter(each.loc[2010], share[2010], *labels), args.out, "occupations-2010")

    gap = regression.contrast({"year": YEARS[-1]}, {"year": YEARS[0]})
    change = gap.association(jobs, women, men, average=True, missing="drop")
    common.report(pmemb.table(change), args.out, "occupations-change")


if __name__ == "__main__":
    main()
