"""What the priors are worth: on simulated data, and on a small corpus with outside knowledge."""

import fnmatch
import lzma
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import pmemb
from models import common

SMALL_TOKENS, HELD_OUT_TOKENS = 150_000, 250_000
PLANTED, REPLACED, TIMES = "island", "congress", 200
LISTS = {  # flowers, weapons, pleasant words and unpleasant ones
    "en": (
        "daisy tulip lily orchid violet poppy lilac clover",
        "rifle pistol grenade cannon dagger bomb sword bullet",
        "freedom health love peace friend honor family happy",
        "war crime death poverty evil disaster danger enemy",
    ),
    "ru": (
        "роза тюльпан лилия орхидея фиалка цветок сирень ромашка",
        "винтовка пистолет граната пушка кинжал бомба меч пуля",
        "любов* любв* счаст* радост* хорош* милы* добр* весел*",
        "смерт* умер* страх* страш* ужас* зло* несчаст* убий*",
    ),
}
USES = 30  # of each planted word, at most


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument(
        "--part", choices=["simulated", "small", "time", "placebo"], default="simulated"
    )
    options.add_argument("--dim", type=int, default=50)
    options.add_argument("--splits", type=int, default=2)
    options.add_argument("--sets", type=int, default=20, help="simulated data sets, or plantings")
    options.add_argument("--vectors", help="pretrained vectors; by default, the hub's model")
    options.add_argument("--language", choices=LISTS, default="en")
    options.add_argument("--graph", type=Path, help="xz lines of a word and its paraphrases")
    args = options.parse_args()
    if args.quick:
        args.dim, args.splits, args.sets = 3, 1, 1
    parts = {"simulated": simulated, "small": small, "time": timed, "placebo": placebo}
    table = parts[args.part](args)
    common.report(table, args.out, f"priors-{args.part}-{common.name_of(args.corpus)}")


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
            if seed < args.sets // 4:  # NUTS compiles for each learnt prior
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
    kept, others = small_samples(args)
    corpus = pmemb.read_corpus(kept, language=args.language)
    held_out = pmemb.read_corpus(others, min_count=1, language=args.language)
    priors = {"alone": None, "pretrained": pmemb.priors.Pretrained(args.vectors)}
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
    prior = pmemb.priors.Pretrained(args.vectors, fits["pretrained"].diagnostics["scale"])
    if args.language == "en":
        for (name, fit), scores in product(fits.items(), ["wordsim353.tsv", "simlex999.txt"]):
            table.loc[name, scores], table.loc[name, f"{scores} pairs"] = spearman(fit, scores)
        print(planted(kept, prior, args.dim))
    model = pmemb.SGNS(corpus, args.dim, prior=prior)
    halves = pmemb.check_calibration(model, "bootstrap", splits=args.splits)
    common.report(halves, args.out, "priors-small-halves")
    return table


def timed(args) -> pd.DataFrame:
    """CPU seconds for a bootstrap of the same tokens. The first round only fills the caches."""
    corpus, rows = pmemb.read_corpus(small_samples(args)[0], language=args.language), []
    for _ in range(3):
        rows.append({})
        for name, prior in {
            "alone": None,
            "pretrained": pmemb.priors.Pretrained(args.vectors),
        }.items():
            start = time.process_time()
            pmemb.fit_bootstrap(pmemb.SGNS(corpus, args.dim, prior=prior))
            rows[-1][name] = time.process_time() - start
    return pd.DataFrame(rows).eval("ratio = pretrained / alone")


def small_samples(args) -> tuple[list[list[str]], list[list[str]]]:
    """Documents to fit, and others to hold out."""
    corpus = common.read(args.corpus, False, min_count=1, language=args.language)
    documents = list(corpus.documents())
    documents = [documents[i] for i in np.random.default_rng(0).permutation(len(documents))]
    ends = np.cumsum([len(document) for document in documents])
    n_small, n_held = ends.searchsorted([SMALL_TOKENS, SMALL_TOKENS + HELD_OUT_TOKENS])
    kept = documents[:n_small] + [documents[n_small][: SMALL_TOKENS - ends[n_small - 1]]]
    return kept, documents[n_small + 1 : n_held + 1]


def placebo(args) -> pd.DataFrame:
    """Plant flowers and weapons in a text. The outside vectors find the flowers pleasanter."""
    documents = small_samples(args)[0]
    flowers, weapons, pleasant, unpleasant = map(str.split, LISTS[args.language])
    read = partial(pmemb.read_corpus, language=args.language)
    cuts, rows = np.cumsum([len(document) for document in documents])[:-1], {}
    text = np.concatenate(documents).astype(object)
    model = pmemb.SGNS(read(documents), args.dim, prior=pmemb.priors.Pretrained(args.vectors))
    prior = pmemb.priors.Pretrained(args.vectors, pmemb.fit_map(model).diagnostics["scale"])
    for seed in range(args.sets):
        for design in ["at random", "weapons for pleasant words"][: 1 + (seed < args.sets / 5)]:
            tokens, rng = text.copy(), np.random.default_rng(seed)
            for words, replaced in [(flowers, unpleasant), (weapons, pleasant)]:
                anywhere = design == "at random"
                forms = [form for word in replaced for form in fnmatch.filter(set(text), word)]
                places = np.flatnonzero(anywhere | np.isin(text, forms))
                size = min(USES * len(words), len(places) // 2)
                tokens[rng.choice(places, size, replace=False)] = np.resize(words, size)
            corpus = read([part.tolist() for part in np.split(tokens, cuts)])
            fit = pmemb.fit_map(pmemb.SGNS(corpus, args.dim, core=1024, prior=prior))
            weat = fit.weat(flowers, weapons, pleasant, unpleasant, missing="drop")
            rows[design, seed] = pmemb.table(weat).loc["effect_size"]
    runs = pd.DataFrame(rows).T[["estimate", "prior_alone", "placebo_mean", "placebo_p"]]
    runs = runs.assign(found=runs["placebo_p"] < 0.05).astype(float).groupby(level=0)
    return runs.mean().assign(plantings=runs.size())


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
