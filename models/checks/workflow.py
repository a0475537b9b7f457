"""Check the steps of the Bayesian workflow against slower or known answers.

nuts     NUTS on `Fit.pymc_model`, against each word's Laplace block.
loo      az.loo against real refits, and az.compare against `compare_models`.
latent   How often a slope on an association is covered, in simulations.
"""

import itertools
import warnings

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor
from scipy import special, stats

import pmemb
from models import common
from pmemb.model.counts.cells import RankOne
from pmemb.model.counts.windows import Occurrences
from pmemb.queries import datatree

N_WORDS, LIST = 60, 4  # a simulation's words with an outcome, and the words of each pole


def words_seen(corpus: pmemb.Corpus, counts: list[int]) -> list[str]:
    """For each count, the rarest word that is seen at least so often."""
    rows = [np.flatnonzero(corpus.word_counts >= count)[-1] for count in counts]
    return [corpus.words[row] for row in dict.fromkeys(rows)]


def nuts(corpus: pmemb.Corpus, quick: bool) -> pd.DataFrame:
    fit = pmemb.fit_laplace(pmemb.SGNS(corpus, 3 if quick else 100))
    words = words_seen(corpus, [100] if quick else [5, 20, 100, 110, 150, 300, 1000, 10_000])
    model = nutpie.compile_pymc_model(fit.pymc_model(words))
    rho = nutpie.sample(model, chains=4, seed=0, progress_bar=False)["posterior"]["rho"]
    rows = np.array([fit.words.index(word) for word in words])
    laplace = np.linalg.norm(fit.approximation.blocks(rows).whiteners, axis=1)
    ratios = rho.std(["chain", "draw"]).values / laplace
    shifts = (rho.mean(["chain", "draw"]).values - fit.vectors[rows]) / laplace
    columns = {
        "count": corpus.word_counts[rows],
        "least sd ratio": ratios.min(axis=1),
        "median": np.median(ratios, axis=1),
        "greatest": ratios.max(axis=1),
        "rms shift, in sd": np.sqrt((shifts**2).mean(axis=1)),
        "r_hat": az.rhat(rho).max("dim"),
    }
    return pd.DataFrame(columns, words)


def refitted_elpd(model: pmemb.SGNS, word: str, document: int) -> float:
    """log p(an observation | all others), from a Laplace fit to the counts without it."""
    corpus, counts, row = model.data, model.counts, model.words.index(word)
    window = model.counting.window_over(corpus.word_counts, model.core, np.ones(corpus.n_documents))
    owners = np.unique(corpus.units(), return_index=True)[1][corpus.units()]
    windows = datatree.Windows(
        Occurrences.of(corpus), owners, model.counting, window, corpus.word_counts
    )
    observed = windows.around(row)
    left_out = observed.cells.take(np.flatnonzero(observed.documents == document))
    positive, totals = counts.positive.copy(), counts.negative.rows.copy()
    stored = slice(*positive.indptr[row : row + 2])
    positive.data[stored] -= left_out.positive.toarray()[0, positive.indices[stored]]
    positive.data.clip(0, out=positive.data)
    totals[row] -= left_out.negative.rows[0]
    rest = pmemb.PairCounts(positive, RankOne(totals, counts.negative.columns), corpus.vocabulary)
    refit = pmemb.fit_laplace(pmemb.SGNS(rest, model.dim, core=model.core), draws=4000)
    (logits,) = datatree.logit_draws(refit.approximation, np.array([row]), model.core)
    draws = datatree.log_likelihood(left_out, logits.astype(float))
    return special.logsumexp(draws, b=1 / len(draws))


def loo(corpus: pmemb.Corpus, words: list[str], quick: bool) -> pd.DataFrame:
    """Ten observations at random, and ten spread over the tenth with the most influence."""
    model, half = pmemb.SGNS(corpus, 3 if quick else 20), 1 if quick else 10
    tree = pmemb.fit_laplace(model).to_datatree(words, predictive=True)
    result, draws = az.loo(tree, pointwise=True), tree["log_likelihood"]["pairs"]
    in_sample = special.logsumexp(draws[0], axis=0, b=1 / draws.sizes["draw"])
    table = draws["observation"].to_dataframe()[["word", "document"]]
    table = table.assign(in_sample=in_sample, loo=result.elpd_i, pareto_k=result.pareto_k)
    ranked = np.argsort(table["loo"] - table["in_sample"])
    influential = table.iloc[ranked[np.linspace(0, len(table) // 10, half).astype(int)]]
    table = pd.concat([table.drop(influential.index).sample(half, random_state=0), influential])
    table["refit"] = [refitted_elpd(model, *key) for key in table[["word", "document"]].values]
    return table.assign(error=table["loo"] - table["refit"])


def rankings(corpus: pmemb.Corpus, words: list[str], quick: bool) -> pd.DataFrame:
    train, heldout = corpus.split(0.8)
    dims = (2, 5) if quick else (2, 20, 100)
    fits = {f"dim {dim}": pmemb.fit_laplace(pmemb.SGNS(train, dim)) for dim in dims}
    trees = {name: fit.to_datatree(words, predictive=True) for name, fit in fits.items()}
    both = {"az.compare": az.compare(trees), "compare_models": pmemb.compare_models(fits, heldout)}
    return pd.concat({name: table[["rank", "elpd_diff", "dse"]] for name, table in both.items()})


def association(fit: pmemb.Fit, words: list[str]):
    first, second, targets = words[:LIST], words[LIST : 2 * LIST], words[2 * LIST :]
    return fit.association(targets, first, second, placebo=False)


def of_counts(n_pairs: int):
    """Vectors from the prior, and a Laplace fit: the true associations, and the result."""
    for seed in itertools.count():
        truth = pmemb.simulate(N_WORDS + 2 * LIST, 5, n_pairs, scale=2, seed=seed)
        unit = truth.rho / np.linalg.norm(truth.rho, axis=1, keepdims=True)
        x = unit[2 * LIST :] @ (unit[:LIST].mean(axis=0) - unit[LIST : 2 * LIST].mean(axis=0))
        fit = pmemb.fit_laplace(common.model_of(truth, "none"), seed=seed)
        yield x, association(fit, truth.counts.words)


def of_text(n_documents: int):
    """Bursty text, and a bootstrap. The truth is the estimate from 10,000 documents."""
    rng = np.random.default_rng(0)
    words = [f"w{number}" for number in range(N_WORDS + 2 * LIST)]
    topics = rng.normal(0, 1, (6, len(words)))

    def model(size: int) -> pmemb.SGNS:
        shares = special.softmax(0.4 * rng.normal(size=(size, len(topics))) @ topics, axis=1)
        texts = [" ".join(rng.choice(words, 200, p=each)) for each in shares]
        return pmemb.SGNS(pmemb.read_corpus(texts), len(topics), subsample=0)

    x = pmemb.table(association(pmemb.fit_map(model(10_000)), words))["estimate"].values
    for seed in itertools.count():
        yield x, association(pmemb.fit_bootstrap(model(n_documents), seed=seed), words)


def slope_model():
    """y = a + bx + noise, with x as `latent` makes it; but from data, so that it compiles once."""
    with pm.Model() as model:
        mean, root = pm.Data("mean", np.zeros(N_WORDS)), pm.Data("root", np.eye(N_WORDS))
        x = mean + pm.Normal("z", shape=N_WORDS) @ root
        line = pm.Normal("a") + pm.Normal("b", 0, 5) * x
        pm.Normal("y", line, pm.HalfNormal("sigma"), observed=pm.Data("outcome", np.zeros(N_WORDS)))
    return nutpie.compile_pymc_model(model, var_names=["b"], freeze_model=False)


def mean_and_root(result) -> dict[str, np.ndarray]:
    """Read off the variable that `latent` declares."""
    with pm.Model() as model:
        x = pmemb.latent("x", result)
    at = pytensor.function([model["x_z"]], x, mode="FAST_COMPILE")
    basis = np.eye(model["x_z"].type.shape[0])
    mean, root = at(0 * basis[0]), np.zeros((N_WORDS, N_WORDS))
    root[: len(basis)] = [at(z) - mean for z in basis]
    return {"mean": mean, "root": root}


def slopes(program, result, y: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Each analysis's estimate and 90% interval."""
    bare = stats.linregress(pmemb.table(result)["estimate"], y)
    model = program.with_data(outcome=y, **mean_and_root(result))
    b = nutpie.sample(model, chains=2, cores=1, seed=seed, progress_bar=False)["posterior"]["b"]
    levels = [0.5, 0.05, 0.95]
    return {
        "latent": np.quantile(b, levels),
        "bare": stats.t.ppf(levels, len(y) - 2, bare.slope, bare.stderr),
    }


def latent(quick: bool) -> pd.DataFrame:
    """The slope is 1, and the outcome's own noise has half the spread of the association."""
    program, rng, rows = slope_model(), np.random.default_rng(1), []
    settings = {"counts, Laplace": of_counts(20_000)}
    if not quick:
        settings |= {f"{n} documents, bootstrap": of_text(n) for n in (200, 800)}
    for setting, data_sets in settings.items():
        for seed, (x, result) in enumerate(itertools.islice(data_sets, 2 if quick else 200)):
            error = np.std(pmemb.table(result)["estimate"] - x) / x.std()
            found = slopes(program, result, rng.normal(x, x.std() / 2), seed)
            for analysis, (slope, lower, upper) in found.items():
                rows.append((setting, analysis, error, slope, upper - lower, lower < 1 < upper))
    columns = ["setting", "analysis", "error / spread", "slope", "width", "coverage"]
    return pd.DataFrame(rows, columns=columns).groupby(columns[:2], sort=False).mean()


def main() -> None:
    parser = common.parser(__doc__, corpus=True)
    parser.add_argument("--part", choices=["nuts", "loo", "latent"], help="default: all")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Estimated shape parameter")  # the tables give each k
    corpus, quick = common.read(options.corpus, options.quick), options.quick
    if options.part in (None, "nuts"):
        common.report(nuts(corpus, quick), options.out, "workflow_nuts")
    if options.part in (None, "loo"):
        words = words_seen(corpus, [150] if quick else np.geomspace(100, 2000, 12))
        common.report(rankings(corpus, words, quick), options.out, "workflow_rankings")
        common.report(loo(corpus, words, quick), options.out, "workflow_loo")
    if options.part in (None, "latent"):
        common.report(latent(quick), options.out, "workflow_latent")


if __name__ == "__main__":
    main()
