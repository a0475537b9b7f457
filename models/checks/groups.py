"""Do contrasts keep their promises? Random labels should show nothing, and planted changes show."""

import warnings
from itertools import batched, product

import numpy as np
import pandas as pd
from scipy import optimize, spatial, special

import pmemb
from models import common

PARTS = ["levels", "null", "units", "spanning", "thinned", "sprinkled", "lengths", "planted"]
PARTS += ["size"]
STRATA = {"100-300": (100, 300), "300-1000": (300, 1000), "over 1000": (1000, np.inf)}


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--unit", default="president", help="a column to assign whole, too")
    options.add_argument("--dealt-by", nargs="+", default=["president"], help="for the part units")
    options.add_argument("--only", nargs="+", choices=PARTS)
    options.add_argument("--trials", type=int, default=3)
    options.add_argument("--rank", type=int, help="rank this many random words, not all")
    args = options.parse_args()
    corpus, name = common.read(args.corpus, args.quick), common.name_of(args.corpus)
    check = Check(corpus, args)
    check.dealt_by = args.dealt_by
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    for part in args.only or PARTS:
        common.report(getattr(check, part)(), args.out, f"groups-{name}-{part}")


class Check:
    def __init__(self, corpus, args) -> None:
        self.corpus, self.quick, self.unit = corpus, args.quick, args.unit
        self.trials, self.n_pairs = (1, 5) if args.quick else (args.trials, 60)
        self.rng, self.n_ranked = np.random.default_rng(0), args.rank

    def model(self, corpus):
        corpus = corpus.with_fixed_words()  # so that the fits of two parts have the same rows
        return pmemb.SGNS(corpus, dim=4 if self.quick else 50, core=64 if self.quick else 1024)

    def levels(self) -> pd.DataFrame:
        """How often two halves of the documents, fitted apart, agree on each era's level."""
        fit, rows = pmemb.fit_map(self.model(self.corpus)), []
        partners, middle = (
            self.common_words(self.corpus, 100),
            self.corpus.metadata["year"].median(),
        )
        for trial in range(self.trials):
            halves = self.corpus.split(0.5, seed=trial)
            fits = [pmemb.fit_groups(self.model(h), h.metadata["year"] > middle) for h in halves]
            seen = np.array(fit.words)[(halves[0].word_counts > 0) & (halves[1].word_counts > 0)]
            for stratum, words in self.strata(self.n_pairs).items():
                firsts = np.intersect1d(np.array(fit.words)[words], seen)
                pairs = self.pairs(fit, firsts, np.intersect1d(partners, seen))
                rows.append({"occurrences": stratum} | self.agreement(fits, pairs))
        return summarise(rows, ["occurrences"])

    def null(self) -> pd.DataFrame:
        """The share of 90% intervals that exclude zero, and of trials with any q under 0.1."""
        model, rows = self.model(self.corpus), []
        fit = pmemb.fit_map(model)
        for unit in dict.fromkeys([None, self.unit if self.unit in self.corpus.metadata else None]):
            for share in [0.5] if self.quick else [0.5, 0.2, 0.02]:
                for trial in range(self.trials):
                    labels = self.labels(share, unit)
                    contrast = pmemb.fit_groups(model, labels, unit=unit, seed=trial).contrast(1, 0)
                    words = self.common_words(self.corpus.subset(labels == 1), 15)
                    row = {"unit": unit or "document", "share": share}
                    ranked = self.n_ranked and self.rng.permutation(words)[: self.n_ranked]
                    row |= self.false_alarms(contrast, fit, words, words)
                    rows.append(row | discoveries(contrast, ranked))
        return summarise(rows, ["unit", "share"])

    def units(self) -> pd.DataFrame:
        """The same with no `unit`, for labels that are dealt by each column of ``--dealt-by``."""
        model, rows = self.model(self.corpus), []
        fit, words = pmemb.fit_map(model), self.common_words(self.corpus, 30)
        for column, trial in product(self.dealt_by, range(self.trials)):
            groups = pmemb.fit_groups(model, self.labels(0.5, column), seed=trial)
            contrast, chosen = groups.contrast(1, 0), groups.diagnostics["unit"]
            row = {
                "dealt by": column,
                "chosen": chosen == column,
                "documents": chosen == "document",
            }
            ranked = self.n_ranked and self.rng.permutation(words)[: self.n_ranked]
            row |= self.false_alarms(contrast, fit, words, words) | discoveries(contrast, ranked)
            rows.append(row)
        return summarise(rows, ["dealt by"])

    def spanning(self) -> pd.DataFrame:
        """The same, where units span groups: each document is in a random half of its unit."""
        model, rows = self.model(self.corpus), []
        fit, words = pmemb.fit_map(model), self.common_words(self.corpus, 60)
        for trial in range(self.trials):
            by = [self.labels(0.5, self.unit), self.labels(0.5, None)]
            crossed = pmemb.fit_groups(model, by, unit=self.unit, seed=trial)
            for design, side in [("between units", 0), ("within units", 1)]:
                weights = {cell: cell[side] - 0.5 for cell in np.ndindex(2, 2)}
                alarms = self.false_alarms(crossed.contrast(weights), fit, words, words)
                rows.append({"design": design} | alarms)
        return summarise(rows, ["design"])

    def thinned(self) -> pd.DataFrame:
        """The same, for words that one group uses a twentieth as often."""
        rows = []
        for trial in range(self.trials):
            labels, words = self.labels(0.5, None), self.common_words(self.corpus, 600)
            # Deleting a word such as "the" really changes what other words' windows hold.
            thinned = self.rng.choice(words[60:], 20, replace=False)
            corpus = self.edited(labels, dict.fromkeys(thinned), 0.95)
            model = self.model(corpus)
            contrast = pmemb.fit_groups(model, labels, seed=trial).contrast(1, 0)
            others = np.setdiff1d(words, thinned)
            alarms = self.false_alarms(contrast, pmemb.fit_map(model), thinned, others)
            rows.append({"kept": 0.05} | alarms | discoveries(contrast, thinned))
        return summarise(rows, ["kept"])

    def sprinkled(self) -> pd.DataFrame:
        """The share of other words at q < 0.1, when 20 words become 4% of one group's tokens."""
        rows = []
        for trial in range(self.trials):
            labels = self.labels(0.5, None)
            extra = self.rng.choice(self.common_words(self.corpus, 100), 20, replace=False)

            def sprinkle(document, extra=extra):
                places = self.rng.integers(len(document), size=round(len(document) * 4 / 96))
                added = self.rng.choice(extra, len(places))
                return np.insert(np.array(document, object), places, added).tolist()

            documents = zip(self.corpus.documents(), labels)
            corpus = pmemb.read_corpus([sprinkle(d) if label else d for d, label in documents])
            ranking = pmemb.fit_groups(self.model(corpus), labels, seed=trial).contrast(1, 0)
            others = ranking.differences().drop(extra, errors="ignore")
            rows.append({"words": len(others), "q_under_0.1": (others["q"] < 0.1).mean()})
        return pd.DataFrame(rows)

    def lengths(self) -> pd.DataFrame:
        """Discoveries where one group's texts are cut into pieces of 10 tokens."""
        rows = []
        for _ in range(self.trials):
            labels, pieces = self.labels(0.5, None), []
            for source, (document, label) in enumerate(zip(self.corpus.documents(), labels)):
                parts = batched(document, 10) if label else [document]
                pieces += [(" ".join(part), label, source) for part in parts]
            corpus = pmemb.read_corpus(pd.DataFrame(pieces, columns=["text", "label", "source"]))
            groups = pmemb.fit_groups(self.model(corpus), "label")
            ranking = groups.contrast(1, 0).differences()
            rows.append(
                {"discoveries": (ranking["q"] < 0.1).sum(), "unit": groups.diagnostics["unit"]}
            )
        return pd.DataFrame(rows)

    def planted(self) -> pd.DataFrame:
        """Swap two unrelated words in half their occurrences in one group."""
        rows, fit = [], pmemb.fit_map(self.model(self.corpus))
        for trial in range(self.trials):
            labels = self.labels(0.5, None)
            swaps = {
                n: self.unrelated(fit, n)
                for n in ([400] if self.quick else [50, 100, 200, 400, 1600])
            }
            forms = {a: b for pair in swaps.values() for a, b in (pair, pair[::-1])}
            model = self.model(self.edited(labels, forms, 0.5))
            groups = pmemb.fit_groups(model, labels, seed=trial)
            contrast = groups.contrast(1, 0)
            ranking = contrast.differences()
            forced = pmemb.fit_groups(model, labels, unit=False, seed=trial).contrast(1, 0)
            by_documents = forced.differences()["q"]
            for n, pair in swaps.items():
                # Each pair is ranked as if it were the only one planted.
                alone = ranking.drop(set(forms) - set(pair), errors="ignore")
                rows.append(
                    {
                        "occurrences": n,
                        "q_by_documents": (by_documents.reindex(pair) < 0.1).mean(),
                        "both_in_top_ten": set(pair) <= set(alone.index[:10]),
                        "q_under_0.1": (alone["q"].reindex(pair) < 0.1).mean(),
                        "contrast_positive": pmemb.table(contrast.similarity([pair]))["lower"].iloc[
                            0
                        ]
                        > 0,
                    }
                )
        return pd.DataFrame(rows).groupby("occurrences").mean()

    def size(self) -> pd.DataFrame:
        """A word takes all of another's places in one group. Is its `distance` of the true size?

        The yardstick gives that group's uses a name of their own. It is fitted anew, and against
        the groups' fixed contexts; and anew where nothing was planted, which shows its own noise.
        """
        rows, fit = [], pmemb.fit_map(self.model(self.corpus))
        for trial in range(self.trials):
            labels, planted = self.labels(0.5, None), {}
            for size in [400] if self.quick else [100, 200, 400, 800, 1600] * 2:
                word, victim = self.unrelated(fit, size)
                if not {word, victim} & {*planted, *planted.values()}:
                    planted[victim] = word
            words, names = list(planted.values()), {word: f"{word}_1" for word in planted.values()}
            model = self.model(self.edited(labels, planted, 1))
            groups = pmemb.fit_groups(model, labels, seed=trial)
            row = groups.contrast(1, 0).differences(words).loc[words, ["distance", "effect"]]
            renamed = names | {victim: names[word] for victim, word in planted.items()}
            for column, forms in {"refitted": renamed, "nothing planted": names}.items():
                apart = pmemb.fit_map(self.model(self.edited(labels, forms, 1))).unadjusted()
                cosines = pmemb.table(apart.similarity(list(names.items())))["estimate"]
                row[column] = 1 - cosines.values
            row["fixed contexts"] = [distance_apart(groups, labels, w) for w in words]
            row["over refitted"] = row["distance"] / row["refitted"]
            row["over fixed"] = row["distance"] / row["fixed contexts"]
            row["net over net"] = row["effect"] / (row["refitted"] - row["nothing planted"])
            rows.append(row)
        return pd.concat(rows).quantile([0.05, 0.5, 0.95])

    def pairs(self, fit, firsts, seconds) -> list[tuple[str, str]]:
        """Each of `firsts` with a random one of `seconds`, and then each with the nearest."""
        vectors = pd.DataFrame(
            fit.vectors / np.linalg.norm(fit.vectors, axis=1)[:, None], fit.words
        )
        cosines = vectors.loc[firsts] @ vectors.loc[seconds].T
        near = cosines.where(cosines < 0.9999).idxmax(axis=1)
        return [*zip(firsts, self.rng.choice(seconds, len(firsts))), *zip(firsts, near)]

    def agreement(self, fits, pairs) -> dict:
        """The share of `pairs` on which two independent fits agree within their 90% intervals."""
        a, b = (fit.similarity(pairs)["posterior"]["similarity"].values[0] for fit in fits)
        lower, upper = np.quantile(a - self.rng.permutation(b), [0.05, 0.95], axis=0)
        agree = np.where(np.isnan(lower), np.nan, (lower < 0) & (upper > 0))
        return dict(zip(["random", "near"], map(np.nanmean, np.hsplit(agree, 2))))

    def strata(self, size: int) -> dict[str, np.ndarray]:
        """A sample of words for each range of frequency."""
        counts, size = self.corpus.word_counts, 3 if self.quick else size
        ranges = {name: (low <= counts) & (counts < high) for name, (low, high) in STRATA.items()}
        samples = {n: self.rng.permutation(np.flatnonzero(r))[:size] for n, r in ranges.items()}
        return {name: np.sort(words) for name, words in samples.items() if len(words)}

    def false_alarms(self, contrast, fit, firsts, seconds) -> dict:
        a = self.rng.choice(firsts, self.n_pairs)
        table = pmemb.table(contrast.similarity(self.pairs(fit, a, seconds)))
        excluded = (
            ((table["lower"] > 0) | (table["upper"] < 0)).astype(float).where(table["se"] > 1e-6)
        )
        return {
            "random": excluded.iloc[: len(a)].mean(),
            "near": excluded.iloc[len(a) :].mean(),
            "masked": (table["masked"] != "").mean(),
        }

    def labels(self, share: float, unit) -> np.ndarray:
        codes = self.corpus.units(unit)
        n_units = codes.max() + 1
        return (self.rng.permutation(n_units)[codes] < max(round(share * n_units), 1)).astype(int)

    def common_words(self, corpus, least: int) -> np.ndarray:
        return np.array(corpus.words)[corpus.word_counts >= (100 if self.quick else least)]

    def unrelated(self, fit, count: int) -> tuple[str, str]:
        """Two words of about this count whose cosine is at most the median of such pairs."""
        alike = self.rng.permutation(np.argsort(abs(np.log(self.corpus.word_counts / count)))[:30])
        pairs = np.array(fit.words)[alike.reshape(-1, 2)]
        cosines = fit.similarity(pairs)["estimate"]["similarity"].values
        return tuple(pairs[np.argmax(cosines <= np.median(cosines))].tolist())

    def edited(self, labels, forms: dict, share: float):
        """The corpus with this share of group 1's `forms` replaced, or deleted where None."""

        def edit(document):
            changed = (
                forms[w] if w in forms and self.rng.random() < share else w for w in document
            )
            return [word for word in changed if word is not None]

        documents = [edit(d) if label else d for d, label in zip(self.corpus.documents(), labels)]
        return pmemb.read_corpus(self.corpus.metadata.assign(text=documents))


def distance_apart(groups, labels, word: str) -> float:
    """One minus the cosine between each group's own fit of a word, by a plain optimiser."""
    shared, vectors = groups.estimator.shared, []
    alpha, row = shared.context_vectors.astype(float), shared.words.index(word)
    text, places, _ = groups.estimator.documents.occurrences.take(np.array([row]))
    for label in (0, 1):
        own = places[labels[text.documents[places]] == label]
        cells = groups.estimator.counts(np.array([row]), text, own, np.array([0, len(own)]))
        counts = cells.positive.toarray()[0], cells.negative.toarray()[0]

        def energy(rho, plus, minus):
            scores, pull = alpha @ rho, rho / shared.prior_scale**2
            fit = plus @ special.log_expit(scores) + minus @ special.log_expit(-scores)
            slopes = plus * special.expit(-scores) - minus * special.expit(scores)
            return rho @ pull / 2 - fit, pull - slopes @ alpha

        start = shared.vectors[row].astype(float)
        vectors.append(optimize.minimize(energy, start, counts, jac=True, method="L-BFGS-B").x)
    return spatial.distance.cosine(*vectors)


def discoveries(contrast, words) -> dict:
    ranking = contrast.differences(words)
    return {
        "any_discovery": (ranking["q"] < 0.1).any(),
        "p_under_0.05": (ranking["p"].dropna() < 0.05).mean(),
    }


def summarise(rows: list[dict], keys: list[str]) -> pd.DataFrame:
    cells = pd.DataFrame(rows).groupby(keys)
    return cells.mean().join(cells[["random", "near"]].sem().add_suffix("_se"))


if __name__ == "__main__":
    main()
