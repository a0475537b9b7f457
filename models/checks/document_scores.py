"""Do document scores agree with people, and do their errors hold?"""

import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import pmemb
from models import common
from pmemb.scoring.weights import POWERS

# Two poles each. All were written down before any score was seen.
SENTIMENT = (  # Turney and Littman (2003)
    "good nice excellent positive fortunate correct superior",
    "bad nasty poor negative unfortunate wrong inferior",
)
WESTERN = (
    "democracy freedom liberty democratic market allies reform individual",
    "imperialism colonialism colonial imperialist domination racist liberation zionist",
)
HANSARD = (  # Cochrane and others' own
    "good excellent correct best happy positive fortunate",
    "bad terrible wrong worst disappointed negative unfortunate",
)
HAWKISH = (
    "tightening firming increase rising strong robust pressures",
    "easing accommodation decline falling weak sluggish slack",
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
    options.add_argument("--pretrained", action="store_true", help="fit with Pretrained()")
    options.add_argument("--splits", type=int, default=3)
    args = options.parse_args()
    if args.quick:
        args.dim, args.trials, args.splits = 4, 2, 1
    warnings.simplefilter("ignore", pmemb.PmembWarning)  # some seeds are dropped
    table = {"ratings": ratings, "thirds": thirds, "null": null}[args.part](args)
    name = f"scores-{args.part}-{common.name_of(args.corpus)}" + "-pretrained" * args.pretrained
    common.report(table, args.out, name)


def model(corpus: pmemb.Corpus, args) -> pmemb.SGNS:
    prior = pmemb.priors.Pretrained() if args.pretrained else None
    return pmemb.SGNS(corpus, args.dim, prior=prior)


def ratings(args) -> pd.DataFrame:
    """Correlations with people's ratings, of the scores and of the counted seeds."""
    rows = {}
    for name, fit, corpus, seeds, rated, unit in rated_corpora(args):
        poles = seeds[0].split(), seeds[1].split()
        scores = pmemb.score_documents(fit, corpus, poles, missing="drop")
        table = scores.validate(np.array(rated), unit=unit)
        rows[name] = {
            **table["estimate"],
            **table.loc["difference", ["lower", "upper", "rated"]],
            "power": scores.power,
            "seeds astray": scores.seeds()["margin"].lt(0).mean(),
        }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table[["score", "counted seeds", "difference"]].mean()
    return table


def rated_corpora(args):
    """Each one's name, a fit, the documents to score, the seeds, the ratings and their unit."""

    def fitted(name: str) -> pmemb.Fit:
        return pmemb.fit_map(model(pmemb.read_corpus(args.data / name), args))

    sentences = pd.read_csv(args.data / "uk_manifesto_sentences.csv.xz")
    positions = pd.read_csv(args.data / "uk_manifesto_positions.csv").set_index("manifesto")
    texts = sentences.dropna(subset="text").groupby("manifesto")["text"].agg(" ".join)
    fit, manifestos = fitted("uk_manifesto_sentences.csv.xz"), pmemb.read_corpus(texts)
    for scale, seeds in common.MANIFESTO_SEEDS.items():
        experts = positions.loc[positions["scale"] == scale, "expert"][texts.index]
        yield f"manifestos, {scale}", fit, manifestos, seeds, experts, False

    speeches = pmemb.read_corpus(args.data / "un25.csv.xz")
    points = pd.read_csv(args.data / "un_ideal_points.csv")
    points = speeches.metadata.merge(points, "left", ["country", "year"])["ideal_point"]
    yield "UN ideal points", fitted("un25.csv.xz"), speeches, WESTERN, points, "country"

    for name, to_fit, to_score, seeds in [
        ("VADER", "vader_sentences.csv.xz", "vader_sentences.csv.xz", SENTIMENT),
        ("Hansard", "gold/hansard.csv.xz", "gold/hansard-rated.csv", HANSARD),
        ("FOMC", "gold/fomc.csv.xz", "gold/fomc-rated.csv", HAWKISH),
    ]:
        corpus = pmemb.read_corpus(args.data / to_score)
        yield name, fitted(to_fit), corpus, seeds, corpus.metadata["rating"], False


def thirds(args) -> pd.DataFrame:
    """Fit two thirds separately and score the last. Do the two agree as `se_vectors` says?"""
    corpus, rows = common.read(args.corpus, args.quick), []
    for split in range(args.splits):
        last, rest = corpus.split(1 / 3, seed=split)
        fits = [pmemb.fit_bootstrap(model(part, args)) for part in rest.split(0.5)]
        for (name, concept), power in product(CONCEPTS.items(), POWERS[:: 4 if args.quick else 1]):
            options = {"power": power, "missing": "drop"}
            both = [pmemb.score_documents(fit, last, concept, **options) for fit in fits]
            documents = agreement(*(scores.documents() for scores in both))
            means = agreement(*(pmemb.table(s.mean(args.unit, unit=False)) for s in both))
            rows.append({"power": power, "concept": name, "documents": documents, "means": means})
    by_concept = pd.DataFrame(rows).groupby(["power", "concept"]).mean()
    return by_concept.groupby("power").agg(
        documents=("documents", "mean"),
        worst_concept=("documents", "min"),
        best_concept=("documents", "max"),
        means=("means", "mean"),
    )


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> float:
    bound = 1.645 * np.hypot(first["se_vectors"], second["se_vectors"])
    return (abs(first["estimate"] - second["estimate"]) <= bound).mean()


def null(args) -> pd.DataFrame:
    """Deal labels at random. How often does a 90% interval for their effect exclude zero?"""
    corpus, rng, rows = common.read(args.corpus, args.quick), np.random.default_rng(0), []
    fit = pmemb.fit_bootstrap(model(corpus, args))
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
