"""Do document scores agree with people, and do their errors hold?"""

import warnings
from pathlib import Path

import common
import numpy as np
import pandas as pd

import pmemb

# Two poles each. All were written down before any score was seen.
ECONOMIC = (
    "enterprise competition market private choice deregulation privatisation ownership",
    "poverty unemployment inequality welfare public workers unions fairness",
)
SOCIAL = (
    "crime discipline punishment family order tough criminals traditional",
    "rights equality discrimination freedom liberties minorities women tolerance",
)
SENTIMENT = (  # Turney and Littman (2003)
    "good nice excellent positive fortunate correct superior",
    "bad nasty poor negative unfortunate wrong inferior",
)
WESTERN = (
    "democracy freedom liberty democratic market allies reform individual",
    "imperialism colonialism colonial imperialist domination racist liberation zionist",
)
CONCEPTS = {
    "war": ["war", "army", "military", "enemy", "forces", "weapons"],
    "economy": ["trade", "economic", "industry", "commerce", "growth", "employment"],
    "law": ["law", "justice", "court", "rights", "constitution", "legal"],
    "schooling": ["education", "children", "schools", "health"],
    "war against peace": (["war", "military", "weapons"], ["peace", "friendship", "cooperation"]),
    "rich against poor": (["wealth", "prosperity", "rich"], ["poverty", "poor", "hunger"]),
}


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--part", choices=["ratings", "thirds", "null"], default="null")
    options.add_argument("--data", type=Path, help="the folder of rated corpora, for ratings")
    options.add_argument("--unit", default="president", help="a column to deal labels by")
    options.add_argument("--dim", type=int, default=100)
    options.add_argument("--trials", type=int, default=50, help="for each concept")
    options.add_argument("--splits", type=int, default=3)
    args = options.parse_args()
    if args.quick:
        args.dim, args.trials, args.splits = 4, 2, 1
    warnings.simplefilter("ignore", pmemb.PmembWarning)  # some seeds are dropped
    table = {"ratings": ratings, "thirds": thirds, "null": null}[args.part](args)
    common.report(table, args.out, f"scores-{args.part}-{common.name_of(args.corpus)}")


def ratings(args) -> pd.DataFrame:
    """Correlations with people's ratings: of the scores, of counted seeds and of a linear axis."""
    rows = {}
    sentences = pd.read_csv(args.data / "uk_manifesto_sentences.csv.xz")
    positions = pd.read_csv(args.data / "uk_manifesto_positions.csv").set_index("manifesto")
    texts = sentences.dropna(subset="text").groupby("manifesto")["text"].agg(" ".join)
    manifestos, fit = pmemb.read_corpus(texts), fitted(pmemb.read_corpus(sentences), args)
    for scale, poles in {"economic": ECONOMIC, "social": SOCIAL}.items():
        experts = positions.loc[positions["scale"] == scale, "expert"][texts.index]
        rows[f"manifestos, {scale}"] = correlations(fit, manifestos, poles, experts)

    vader = pmemb.read_corpus(args.data / "vader_sentences.csv.xz")
    glove = pmemb.priors.Pretrained(args.data / "glove50.txt.xz")
    for name, prior in {"sentiment": None, "sentiment, with GloVe": glove}.items():
        fit = fitted(vader, args, prior)
        rows[name] = correlations(fit, vader, SENTIMENT, vader.metadata["rating"])

    speeches = pmemb.read_corpus(args.data / "un25.csv.xz")
    points = pd.read_csv(args.data / "un_ideal_points.csv")
    points = speeches.metadata.merge(points, "left", ["country", "year"])["ideal_point"]
    rows["UN ideal points"] = correlations(fitted(speeches, args), speeches, WESTERN, points)
    return pd.DataFrame(rows).T


def fitted(corpus: pmemb.Corpus, args, prior=None) -> pmemb.Fit:
    return pmemb.fit_map(pmemb.SGNS(corpus, args.dim, prior=prior))


def correlations(fit: pmemb.Fit, corpus: pmemb.Corpus, seeds: tuple, rated: pd.Series) -> pd.Series:
    poles = seeds[0].split(), seeds[1].split()
    signs = pd.Series({word: sign for sign, pole in zip([1, -1], poles) for word in pole})
    axis = fit.projection(fit.words, poles, missing="drop", placebo=False)
    weights = {"counted seeds": signs, "linear axis": pmemb.table(axis)["estimate"]}
    tokens = pd.Series(list(corpus.documents())).explode()
    scores = {
        "pmemb": pmemb.score_documents(fit, corpus, poles, missing="drop").documents()["estimate"],
        "counted seeds": tokens.map(weights["counted seeds"]).fillna(0).groupby(level=0).mean(),
        "linear axis": tokens.map(weights["linear axis"]).groupby(level=0).mean(),
    }
    return pd.DataFrame(scores).corrwith(rated.reset_index(drop=True))


def thirds(args) -> pd.DataFrame:
    """Fit two thirds separately and score the last. Do the two agree as `se_vectors` says?"""
    corpus, rows = common.read(args.corpus, args.quick), []
    for split in range(args.splits):
        last, rest = corpus.split(1 / 3, seed=split)
        fits = [pmemb.fit_bootstrap(pmemb.SGNS(part, args.dim)) for part in rest.split(0.5)]
        for name, concept in CONCEPTS.items():
            both = [pmemb.score_documents(fit, last, concept, missing="drop") for fit in fits]
            documents = agreement(*(scores.documents() for scores in both))
            means = agreement(*(pmemb.table(scores.mean(args.unit)) for scores in both))
            rows.append({"concept": name, "documents": documents, "means": means})
    table = pd.DataFrame(rows).groupby("concept", sort=False).mean()
    return pd.concat([table, table.mean().to_frame("all").T])


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> float:
    bound = 1.645 * np.hypot(first["se_vectors"], second["se_vectors"])
    return (abs(first["estimate"] - second["estimate"]) <= bound).mean()


def null(args) -> pd.DataFrame:
    """Deal labels at random. How often does a 90% interval for their effect exclude zero?"""
    corpus, rng, rows = common.read(args.corpus, args.quick), np.random.default_rng(0), []
    fit = pmemb.fit_bootstrap(pmemb.SGNS(corpus, args.dim))
    for concept in list(CONCEPTS.values())[: 1 if args.quick else None]:
        scores = pmemb.score_documents(fit, corpus, concept, missing="drop")
        bare = scores.documents()["estimate"].to_numpy()
        for dealt_by in [None, args.unit] * args.trials:
            units = corpus.units(dealt_by)
            label = corpus.metadata["label"] = rng.permutation(units.max() + 1)[units] % 2
            row = pmemb.table(scores.regress("label")).loc["label"]
            (slope, _), covariance = np.polyfit(label, bare, 1, cov=True)
            found = {"regress": row["lower"] > 0 or row["upper"] < 0}
            found["plain least squares"] = abs(slope) > 1.645 * covariance[0, 0] ** 0.5
            rows.append({"dealt by": dealt_by or "document", **found})
    return pd.DataFrame(rows).groupby("dealt by").mean()


if __name__ == "__main__":
    main()
