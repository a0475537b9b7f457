"""Do Democrats and Republicans in Congress mean different things by "immigration"?

The design is from Rodriguez, Spirling and Stewart (2023), "Embedding regression: models for
context-specific description and inference". The speeches are the sample in their package, conText.
"""

import common
import numpy as np
import pandas as pd
import study_files

import pmemb

WORD = "immigration"
PAIRS = [(WORD, other) for other in ["reform", "enforcement", "illegal", "rights"]]


def main() -> None:
    args = study_files.arguments(__doc__, "congress.csv")
    model = common.model(pmemb.read_corpus(args.data / "congress.csv"), args.quick)

    # Every speech was chosen for holding the word, so what a party says more of is the finding.
    regression = pmemb.fit_regression(model, "party + gender", background="pooled")
    print(regression)
    parties = regression.contrast({"party": "R"}, {"party": "D"})
    genders = regression.contrast({"gender": "M"}, {"gender": "F"})
    tests = {"party": parties.differences([WORD]), "gender": genders.differences([WORD])}
    by_default = pmemb.fit_regression(model, "party + gender")
    tests["party, own background"] = by_default.contrast(
        {"party": "R"}, {"party": "D"}
    ).differences([WORD])
    columns = ["effect", "effect_lower", "effect_upper", "p", "nearer_a", "nearer_b"]
    common.report(pd.concat(tests)[columns], args.out, "immigration-tests")

    neighbors = regression.at(party=["D", "R"]).neighbors(WORD)
    common.save(pmemb.plots.plot_neighbors(neighbors), args.out, "immigration-neighbours")
    gaps = parties.similarity(PAIRS)
    common.report(pmemb.table(gaps)[["estimate", "lower", "upper"]], args.out, "immigration-gaps")

    # The same along a member's voting record, from left to right.
    votes = pmemb.fit_regression(model, "nominate_dim1", background="pooled")
    curves = votes.at(nominate_dim1=np.linspace(-0.6, 0.6, 7)).similarity(PAIRS)
    common.save(pmemb.plots.plot_intervals(curves), args.out, "immigration-by-votes")


if __name__ == "__main__":
    main()
