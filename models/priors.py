"""What the priors are worth: on a growing corpus, on simulated data, and on a small corpus."""

import lzma
import warnings
from pathlib import Path

import common
import numpy as np
import pandas as pd
from scipy import special, stats

import pmemb

SMALL_TOKENS, HELD_OUT_TOKENS = 150_000, 250_000
PLANTED, REPLACED, TIMES = "island", "congress", 200


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--part", choices=["growth", "simulated", "small"], default="growth")
    options.add_argument("--dim", type=int, default=50)
    options.add_argument("--core", type=int, default=1024)
    options.add_argument("--splits", type=int, default=2)
    options.add_argument("--sets", type=int, default=20, help="simulated data sets")
    options.add_argument("--vectors", type=Path, help="pretrained vectors, for --part small")
    options.add_argument("--graph", type=Path, help="xz lines of a word and its paraphrases")
    args = options.parse_args()
    if args.quick:
        args.dim, args.core, args.splits = 3, 60, 1
    table = {"growth": growth, "simulated": simulated, "small": small}[args.part](args)
    common.report(table, args.out, f"priors-{args.part}-{common.name_of(args.corpus)}")


def growth(args) -> pd.DataFrame:
    """Do intervals from an eighth of the text hold the value in the rest?"""
    corpus = common.read(args.corpus, args.quick)
    priors = {"default": None, "hierarchical": pmemb.priors.Hierarchical()}
    tables = {
        name: pmemb.check_calibration(
            pmemb.SGNS(corpus, args.dim, core=args.core, prior=prior),
            "laplace",
            test="growth",
            splits=args.splits,
            n_pairs=400,
            probes=64,
        )
        for name, prior in priors.items()
    }
    return pd.concat(tables, names=["prior"])


def simulated(args) -> pd.DataFrame:
    """Coverage where the true vectors have a mean, and axes of unlike spread."""
    n_words, mean, sd = 60, np.array([0.9, 0, 0]), np.array([0.4, 0.9, 0.6])
    first, second = np.triu_indices(n_words, 1)
    rows = []
    for seed in range(args.sets):
        rng = np.random.default_rng(seed)
        rho, alpha = rng.normal([[mean], [-mean]], sd, (2, n_words, len(sd)))
        frequencies = 1 / np.arange(3, n_words + 3)
        trials = rng.poisson(60_000 * np.outer(frequencies, frequencies) / frequencies.sum() ** 2)
        positive = rng.binomial(trials, special.expit(rho @ alpha.T))
        counts = pmemb.PairCounts.from_arrays(positive, trials - positive)
        model = pmemb.SGNS(counts, len(sd), prior_scale=0.8, prior=pmemb.priors.Hierarchical())
        unit = rho / np.linalg.norm(rho, axis=1, keepdims=True)
        truths = {
            "similarity": np.vecdot(unit[first], unit[second]),
            "cooccurrence": special.expit(np.vecdot(rho[first], alpha[second])),
        }
        with warnings.catch_warnings(action="ignore", category=pmemb.PmembWarning):
            fits = {"laplace": pmemb.fit_laplace(model)}
            if seed < args.sets / 4:  # NUTS compiles for each learnt prior
                fits["nuts"] = pmemb.fit_nuts(model, chains=2, draws=500)
        pairs = np.array(model.words)[np.column_stack([first, second])]
        for method, fit in fits.items():
            for query, truth in truths.items():
                table = pmemb.table(getattr(fit, query)(pairs))
                held = table["lower"].le(truth) & table["upper"].ge(truth)
                width = (table["upper"] - table["lower"]).mean()
                rows.append((query, method, held.mean(), width))
    runs = pd.DataFrame(rows, columns=["query", "method", "coverage", "width"])
    return runs.groupby(["query", "method"]).agg(
        coverage=("coverage", "mean"),
        se=("coverage", "sem"),
        width=("width", "mean"),
        sets=("width", "size"),
    )


def small(args) -> pd.DataFrame:
    """Outside knowledge, on a random 150,000 tokens."""
    documents = list(common.read(args.corpus, False, min_count=1).documents())
    documents = [documents[i] for i in np.random.default_rng(0).permutation(len(documents))]
    ends = np.cumsum([len(document) for document in documents])
    n_small, n_held = ends.searchsorted([SMALL_TOKENS, SMALL_TOKENS + HELD_OUT_TOKENS])
    kept = documents[:n_small] + [documents[n_small][: SMALL_TOKENS - ends[n_small - 1]]]
    corpus = pmemb.read_corpus(kept)
    held_out = pmemb.read_corpus(documents[n_small + 1 : n_held], min_count=1)
    priors = {"alone": None}
    if args.vectors:
        priors["pretrained"] = pmemb.priors.Pretrained(args.vectors)
    if args.graph:
        with lzma.open(args.graph, "rt", encoding="utf-8") as lines:
            edges = {word: others for word, *others in map(str.split, lines)}
        priors["graph"] = pmemb.priors.Graph(edges)
    fits = {
        name: pmemb.fit_map(pmemb.SGNS(corpus, args.dim, prior=prior))
        for name, prior in priors.items()
    }
    table = pmemb.compare_models(fits, held_out)[["per_observation", "difference", "se"]]
    for name, fit in fits.items():
        table.loc[name, "scale"] = fit.diagnostics.get("scale", np.nan)
        for scores in ("wordsim353.tsv", "simlex999.txt"):
            table.loc[name, scores], table.loc[name, f"{scores} pairs"] = spearman(fit, scores)
    if args.vectors:
        prior = pmemb.priors.Pretrained(args.vectors, fits["pretrained"].diagnostics["scale"])
        print(planted(kept, prior, args.dim))
        model = pmemb.SGNS(corpus, args.dim, prior=prior)
        halves = pmemb.check_calibration(model, "bootstrap", splits=args.splits)
        common.report(halves, args.out, "priors-small-halves")
    return table


def spearman(fit: pmemb.Fit, name: str) -> tuple[float, int]:
    """The correlation with human ratings of similarity, and the number of pairs."""
    from gensim.test.utils import datapath

    ratings = pd.read_csv(datapath(name), sep="\t", comment="#", names=["a", "b", "rating"])
    pairs = ratings[["a", "b"]].map(str.lower)
    known = pairs.isin(set(fit.words)).all(axis=1) & (pairs["a"] != pairs["b"])
    cosines = fit.similarity(pairs[known].values.tolist())["estimate"]["similarity"].values
    return stats.spearmanr(cosines, ratings["rating"][known]).statistic, known.sum()


def planted(documents: list[list[str]], prior, dim: int) -> pd.DataFrame:
    """Put one word in another's place. Does the corpus's meaning beat the pretrained one?"""
    tokens = np.concatenate(documents).astype(object)
    places = np.flatnonzero(tokens == REPLACED)
    tokens[np.random.default_rng(0).choice(places, TIMES, replace=False)] = PLANTED
    cuts = np.cumsum([len(document) for document in documents])[:-1]
    corpus = pmemb.read_corpus([part.tolist() for part in np.split(tokens, cuts)])
    return pmemb.fit_map(pmemb.SGNS(corpus, dim, prior=prior)).neighbors(PLANTED, 5)


if __name__ == "__main__":
    main()
