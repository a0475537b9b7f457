"""Do the errors of document scores hold?"""

import warnings
from itertools import product

import numpy as np
import pandas as pd

import pmemb
from models import common
from pmemb.scoring.weights import POWERS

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
    options.add_argument("--part", choices=["thirds", "null"], default="null")
    options.add_argument("--unit", default="president", help="a column to deal labels by")
    options.add_argument("--dim", type=int, default=100)
    options.add_argument("--trials", type=int, default=50, help="for each concept")
    options.add_argument("--pretrained", action="store_true", help="fit with Pretrained()")
    options.add_argument("--splits", type=int, default=3)
    args = options.parse_args()
    if args.quick:
        args.dim, args.trials, args.splits = 4, 2, 1
    warnings.simplefilter("ignore", pmemb.PmembWarning)  # some seeds are dropped
    table = {"thirds": thirds, "null": null}[args.part](args)
    name = f"scores-{args.part}-{common.name_of(args.corpus)}" + "-pretrained" * args.pretrained
    common.report(table, args.out, name)


def model(corpus: pmemb.Corpus, args) -> pmemb.SGNS:
    prior = pmemb.priors.Pretrained() if args.pretrained else None
    return pmemb.SGNS(corpus, args.dim, prior=prior)


def thirds(args) -> pd.DataFrame:
    """Fit two thirds separately and score the last. Do the two agree as `se_vectors` says?"""
    corpus, rows = common.read(args.corpus, args.quick), []
    concepts = list(CONCEPTS.items())[: 1 if args.quick else None]
    for split in range(args.splits):
        last, rest = corpus.split(1 / 3, seed=split)
        fits = [pmemb.fit_bootstrap(model(part, args)) for part in rest.split(0.5)]
        for (name, concept), power in product(concepts, POWERS[:: 4 if args.quick else 1]):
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
