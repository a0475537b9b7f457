"""Does a regression predict, find nothing in noise, and date a planted change?"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

import pmemb
from models import common
from models.checks.groups import Check, discoveries, summarise
from pmemb.model.counts.windows import Occurrences, index_positions, words_by_document
from pmemb.model.kernels import kernel_for

PARTS = ["heldout", "null", "halves", "takeover", "direction"]


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--unit", default="president", help='a column, or "document"')
    options.add_argument("--only", nargs="+", choices=PARTS)
    options.add_argument("--trials", type=int, default=3)
    options.add_argument("--rank", type=int, default=400, help="rank this many random words")
    args = options.parse_args()
    corpus, name = common.read(args.corpus, args.quick), common.name_of(args.corpus)
    args.unit = None if args.unit == "document" else args.unit
    check = RegressionCheck(corpus, args)
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    for part in args.only or (PARTS[:2] if args.quick else PARTS):
        common.report(getattr(check, part)(), args.out, f"regression-{name}-{part}")


class RegressionCheck(Check):
    """The corpus needs a column ``year``."""

    def heldout(self) -> pd.DataFrame:
        """The gain over one vector a word, in nats an occurrence, on a fifth of the documents."""
        # The held-out text is scored against the whole corpus's negative examples.
        rows, options = [], {"unit": self.unit, "background": "pooled"}
        for trial in range(self.trials):
            train, test = self.corpus.split(0.8, seed=trial)
            model, years = self.model(train), train.metadata["year"]
            test = test.subset(test.metadata["year"].between(years.min(), years.max()))
            decades = pmemb.fit_groups(model, years // 10, **options)
            test = test.subset((test.metadata["year"] // 10).isin(decades.labels))
            smooth = pmemb.fit_regression(model, "smooth(year)", **options)
            shared = pmemb.fit_map(model)
            for stratum, words in self.strata(150).items():
                dates, score = held_out_score(shared, test, words)
                pooled = np.tile(shared.vectors[words], (len(dates), 1, 1))
                by_decade = decades.vectors_of(words)[np.searchsorted(decades.labels, dates // 10)]
                vectors = {
                    "decades": np.where(np.isnan(by_decade), pooled, by_decade),  # if masked
                    "smooth": smooth.at(year=dates).vectors_of(words),
                }
                gains = {name: score(rho) - score(pooled) for name, rho in vectors.items()}
                rows.append(
                    {"occurrences": stratum, **gains, "scale": smooth.scales["smooth(year)"]}
                )
        return pd.DataFrame(rows).groupby("occurrences").agg(["mean", "sem"])

    def null(self) -> pd.DataFrame:
        """The share of 90% intervals that exclude zero, and of trials with any q under 0.1."""
        model, rows = self.model(self.corpus), []
        fit, words = pmemb.fit_map(model), self.common_words(self.corpus, 60)
        for _ in range(self.trials):
            ranked = self.rng.permutation(words)[: self.n_ranked]
            for design, (formula, values, a, b) in self.null_designs().items():
                self.corpus.metadata["x"] = values
                regression = pmemb.fit_regression(model, formula, unit=self.unit)
                contrast = regression.contrast({"x": a}, {"x": b})
                row = self.false_alarms(contrast, fit, words, words) | discoveries(contrast, ranked)
                if "smooth(x)" in formula:
                    changes = regression.changes(ranked, along="x")
                    row["any_change"] = float((changes["q"] < 0.1).any())
                    row["changes_p_under_0.05"] = (changes["p"].dropna() < 0.05).mean()
                rows.append({"design": design} | row)
        return summarise(rows, ["design"])

    def null_designs(self) -> dict:
        """Covariates that mean nothing: the formula, their values, and two values to contrast."""
        years, units = self.corpus.metadata["year"], self.corpus.units(self.unit)
        number = self.rng.standard_normal(units.max() + 1)[units]
        quartiles = np.quantile(number, [0.75, 0.25])
        # Drawn for whole units, unless each spans the years and so has no time of its own.
        time = years.groupby(units).transform("mean")
        if time.std() < years.std() / 2:
            time, units = years, np.arange(len(years))
        chance = special.expit(2 * (time - years.mean()) / years.std())
        dated = (self.rng.random(units.max() + 1)[units] < chance).astype(int)
        designs = {
            "a label by unit": ("C(x)", self.labels(0.5, self.unit), 1, 0),
            "a number by unit": ("x", number, *quartiles),
            "a label that follows the year": ("C(x) + smooth(year)", dated, 1, 0),
            "a smooth of noise": (
                "smooth(x) + smooth(year)",
                self.rng.random(len(years)),
                0.8,
                0.2,
            ),
        }
        return dict(list(designs.items())[-1:]) if self.quick else designs

    def halves(self) -> pd.DataFrame:
        """How often two halves of the units, fitted apart, agree within their 90% bands."""
        fit, rows = pmemb.fit_map(self.model(self.corpus)), []
        partners = self.common_words(self.corpus, 100)
        for trial in range(self.trials):
            halves = self.corpus.split(0.5, unit=self.unit, seed=trial)
            first, last = zip(*(half.metadata["year"].agg(["min", "max"]) for half in halves))
            seen = np.array(fit.words)[(halves[0].word_counts > 0) & (halves[1].word_counts > 0)]
            years = np.linspace(max(first), min(last), 9)
            fits = [
                pmemb.fit_regression(self.model(h), "smooth(year)", unit=self.unit) for h in halves
            ]
            for stratum, words in self.strata(self.n_pairs // 2).items():
                pairs = self.pairs(
                    fit,
                    np.intersect1d(np.array(fit.words)[words], seen),
                    np.intersect1d(partners, seen),
                )
                curves = [each.at(year=years) for each in fits]
                rows.append({"occurrences": stratum} | self.agreement(curves, pairs))
        return summarise(rows, ["occurrences"])

    def takeover(self) -> pd.DataFrame:
        """A word comes to stand wherever an unrelated one did: at once, or over 20 years.

        With shuffled years no other word changes. A word is ``found`` if its q over the whole
        vocabulary would be under 0.1 even if no other were.
        """
        fit, rows = pmemb.fit_map(self.model(self.corpus)), []
        n_words, true_years = (self.corpus.word_counts >= 20).sum(), self.corpus.metadata["year"]
        for _, order, span in product(range(self.trials), ["real", "shuffled"], [0, 20]):
            years = true_years.to_numpy()
            years = self.rng.permutation(years) if order == "shuffled" else years
            middle, planted = np.sort(years)[len(years) // 4 : -len(years) // 4], {}
            for size in [400] if self.quick else [200, 400, 400, 800, 1600] * 6:
                word, victim = self.unrelated(fit, size)
                if not {word, victim} & {*planted, *(plant[0] for plant in planted.values())}:
                    planted[victim] = word, self.rng.choice(middle)
            model = self.model(self.taken_over(years, planted, span))
            words, dates = map(list, zip(*planted.values()))
            changes = pmemb.fit_regression(model, "smooth(year)").changes(words, along="year")
            row, found = changes.loc[words], changes.loc[words, "p"] * n_words < 0.1
            outcomes = {
                "date_held": (row["when_lower"] <= dates) & (row["when_upper"] >= dates),
                "span_held": (row["span_lower"] <= span) & (row["span_upper"] >= span),
                "width": row["when_upper"] - row["when_lower"],
            }
            of_found = pd.DataFrame(outcomes).astype(float).where(found, axis=0)
            rows.append(of_found.assign(found=found, years=order, span=span))
        cells = pd.concat(rows).groupby(["years", "span"])
        return cells.mean().assign(width=cells["width"].median(), words=cells.size())

    def direction(self) -> pd.DataFrame:
        """Do the most changed words move toward words of their own time? At the default settings.

        A word moves backwards if its later neighbours' mean year of use is lower than its earlier
        ones', by a quarter of the standard deviation of the year over all tokens.
        """
        corpus, years = self.corpus, self.corpus.metadata["year"].to_numpy(float)
        model, counts = common.model(corpus, self.quick), words_by_document(corpus)
        mean_years = pd.Series(years @ counts / counts.sum(axis=0), corpus.words)
        spread = np.sqrt(np.cov(years, fweights=np.diff(corpus.offsets)))
        eras = pmemb.fit_groups(model, years > np.median(years)).contrast(False, True).differences()
        changes = pmemb.fit_regression(model, "smooth(year)").changes(along="year")
        rows = {}
        for name, ranking in {"two eras": eras, "smooth(year)": changes}.items():
            lists = ranking.filter(like="nearer").head(100)
            earlier, later = lists.map(lambda words: mean_years[words].mean()).to_numpy().T
            rows[name] = {
                "found": (ranking["q"] < 0.1).sum(),
                "backwards of 100": (later < earlier - spread / 4).sum(),
                "commonest of 40": ranking.index[:40].isin(corpus.words[:100]).sum(),
                "first": " ".join(ranking.index[:10]),
            }
        return pd.DataFrame(rows).T

    def taken_over(self, years: np.ndarray, planted: dict, span: int) -> pmemb.Corpus:
        """`planted` maps each victim to the word that replaces it, and the middle year."""

        def spell(word: str, year: int) -> str:
            if word not in planted:
                return word
            other, middle = planted[word]
            share = 0.5 + (year - middle) / span if span else year >= middle
            return other if self.rng.random() < share else word

        texts = [[spell(w, year) for w in d] for d, year in zip(self.corpus.documents(), years)]
        return pmemb.read_corpus(self.corpus.metadata.assign(text=texts, year=years))


def held_out_score(shared: pmemb.Fit, test: pmemb.Corpus, words: np.ndarray):
    """The years of `test`, and its mean log-likelihood as a function of (years, words, dim)."""
    dates, by_document = np.unique(test.metadata["year"], return_inverse=True)
    alpha, counts = shared.context_vectors, shared.vocabulary.counts
    text, positions, starts = Occurrences.of(test).take(words)
    rows = by_document[text.documents[positions]] * len(words)
    rows += np.repeat(np.arange(len(words)), np.diff(starts))
    order, starts = index_positions(rows, len(dates) * len(words))
    window = shared.counting.window_over(counts, len(alpha), np.ones(test.n_documents))
    counted, keep = window.count(text, positions[order], starts), window.keep[words]
    kernel = kernel_for(shared.counting.cells(*counted, np.tile(keep, len(dates)), counts))

    def score(vectors: np.ndarray) -> float:
        values = kernel.gradient(vectors.reshape(-1, alpha.shape[1]), alpha, rows_only=True)[0]
        return np.nansum(values) / len(rows)

    return dates, score


if __name__ == "__main__":
    main()
