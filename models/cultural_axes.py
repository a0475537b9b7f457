"""Do axes of gender, affluence and race place everyday things as a survey's respondents did?

The design, the antonyms and the survey are from Kozlowski, Taddy and Evans (2019), "The geometry of
culture: analyzing the meanings of class through word embeddings".
"""

from itertools import combinations

import common
import pandas as pd
import study_files

import pmemb

RATINGS = {"gender": "gender_mean", "affluence": "class_mean", "race": "race_mean"}


def main() -> None:
    args = study_files.arguments(__doc__, "kozlowski_pairs.csv, kozlowski_survey.csv and a corpus")
    pairs = pd.read_csv(args.data / "kozlowski_pairs.csv").map(str.lower).groupby("axis")
    axes = {name: (rows["first"].unique(), rows["second"].unique()) for name, rows in pairs}
    survey = pd.read_csv(args.data / "kozlowski_survey.csv", index_col="word").rename(str.lower)
    corpus = pmemb.read_corpus(args.data / ("corpus.txt" if args.quick else "wiki17m.txt.xz"))
    fit = pmemb.fit_bootstrap(common.model(corpus, args.quick))
    print(fit)

    agreement = {}
    for name, rating in RATINGS.items():
        places = pmemb.table(fit.projection(survey.index, axes[name], missing="drop"))
        sure = ((places["lower"] > 0) | (places["upper"] < 0)).sum()
        agreement[name] = {**common.agreement(places["estimate"], survey[rating]), "signed": sure}
        figure = common.scatter(places, survey[rating], f"{name} in the survey", "projection")
        common.save(figure, args.out, f"axes-{name}")
    common.report(pd.DataFrame(agreement).T, args.out, "axes-against-survey")

    # An angle is uncertain for two reasons: the texts, and the antonyms that were chosen.
    angles = {
        (f"{a} and {b}", covers): pmemb.table(
            fit.axis_similarity(axes[a], axes[b], missing="drop", resample_words=covers != "texts")
        ).iloc[0]
        for a, b in combinations(RATINGS, 2)
        for covers in ["texts", "texts and antonyms"]
    }
    columns = ["estimate", "lower", "upper", "placebo_p"]
    common.report(pd.DataFrame(angles).T[columns].astype(float), args.out, "axes-cosines")


if __name__ == "__main__":
    main()
