"""`explain` against real leave-one-out refits, and `robustness` against separate fits."""

import time
from itertools import product

import numpy as np
import pandas as pd

import pmemb
from models import common

MARTIAL, CIVIL = ["war", "army", "navy", "military"], ["peace", "trade", "law", "business"]
X, Y = ["forces", "defense", "power", "service"], ["commerce", "labor", "interest", "work"]
OF_FIT = {
    "similarity, common words": lambda fit: fit.similarity([("war", "peace")]),
    "similarity, commonest words": lambda fit: fit.similarity([("government", "people")]),
    "similarity, rare words": lambda fit: fit.similarity([("cotton", "wheat")]),
    "WEAT": lambda fit: fit.weat(X, Y, MARTIAL, CIVIL, placebo=False),
}
OF_GROUPS = {
    "a group's level": lambda groups: groups.similarity([("war", "peace")]).sel(group=True),
    "contrast": lambda groups: groups.contrast(True, False).similarity([("war", "peace")]),
}
OF_REGRESSION = {
    "regression": lambda fit: fit.at(year=1950).similarity([("war", "peace")]),
}


def timed(function, *args, **options):
    start = time.perf_counter()
    return function(*args, **options), time.perf_counter() - start


def estimate(result) -> float:
    return pmemb.table(result)["estimate"].iloc[-1]  # of a WEAT, the effect size


def against_refits(model: pmemb.SGNS, method, queries: dict, n_refits: int) -> pd.DataFrame:
    """Leave out each of some random presidents."""
    corpus, fit = model.data, method(model)
    presidents = corpus.metadata["president"]
    left_out = np.random.default_rng(0).permutation(presidents.unique().tolist())[:n_refits]
    refitted, refit_seconds = [], []
    for president in left_out:
        refit, seconds = timed(method, model.on(corpus.subset(presidents != president)))
        refitted.append([estimate(query(refit)) for query in queries.values()])
        refit_seconds.append(seconds)
    rows = {}
    for (name, query), values in zip(queries.items(), np.transpose(refitted)):
        explanation, seconds = timed(pmemb.explain, fit, corpus, query, unit="president")
        predicted, real = explanation.units["change"][left_out], values - explanation.estimate
        rows[name] = {
            "refits": len(real),
            "correlation": np.corrcoef(predicted, real)[0, 1],
            "slope": np.polyfit(predicted, real, 1)[0],
            "explain, seconds": seconds,
            "a refit, seconds": np.median(refit_seconds),
        }
    return pd.DataFrame(rows).T


def against_separate_fits(corpus: pmemb.Corpus, core: int | None, out) -> pd.DataFrame:
    query, dims, windows = OF_FIT["similarity, common words"], [10, 25, 50], [2, 5]
    query(pmemb.fit_laplace(pmemb.SGNS(corpus, 8, core=core)))  # so that neither pays to compile

    def separately() -> pd.DataFrame:
        models = (
            pmemb.SGNS(corpus, dim, core=core, window=window)
            for dim, window in product(dims, windows)
        )
        return pd.concat(pmemb.table(query(pmemb.fit_laplace(model))) for model in models)

    grid, seconds = timed(
        pmemb.robustness,
        pmemb.SGNS(corpus, core=core),
        query,
        method="laplace",
        dim=dims,
        window=windows,
    )
    tables, separate_seconds = timed(separately)
    common.save(pmemb.plots.plot_robustness(grid), out, "specification_curve")
    columns = ["estimate", "lower", "upper"]
    figures = {
        "largest difference": abs(grid[columns].to_numpy() - tables[columns].to_numpy()).max(),
        "grid, seconds": seconds,
        "separate fits, seconds": separate_seconds,
    }
    return pd.DataFrame([figures])


def main() -> None:
    parser = common.parser(__doc__)
    parts = ["fit", "contrast", "regression", "grid"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--refits", type=int, default=20)
    parser.add_argument("--dim", type=int, default=25)
    parser.add_argument("--core", type=int)
    args = parser.parse_args()
    corpus = common.read(None, args.quick)
    corpus.metadata["modern"] = corpus.metadata["year"] > 1900
    model = pmemb.SGNS(corpus, 3 if args.quick else args.dim, core=args.core)
    if args.quick:
        table = against_refits(model, pmemb.fit_map, dict(list(OF_FIT.items())[:1]), 3)
        return common.report(table, args.out, "explain_fit")
    checks = {
        "fit": (pmemb.fit_map, OF_FIT),
        "contrast": (lambda model: pmemb.fit_groups(model, "modern"), OF_GROUPS),
        "regression": (lambda model: pmemb.fit_regression(model, "year"), OF_REGRESSION),
    }
    for part in args.parts:
        if part == "grid":
            common.report(against_separate_fits(corpus, args.core, args.out), args.out, part)
        else:
            table = against_refits(model, *checks[part], args.refits)
            common.report(table, args.out, f"explain_{part}")


if __name__ == "__main__":
    main()
