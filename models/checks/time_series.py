"""Do intervals hold on a time series? Covariates that wander at random should show nothing."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
from scipy import signal

import pmemb
from models import common
from models.checks.groups import Check

PARTS = ["scores", "words", "parity"]
SERIES = ["memory 0", "memory 0.5", "memory 0.9", "runs of 6 months", "runs of 24 months"]
HAWKISH = ["tightening", "firming", "increase", "rising", "strong", "robust", "pressures"]
DOVISH = ["easing", "accommodation", "decline", "falling", "weak", "sluggish", "slack"]


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--only", nargs="+", choices=PARTS)
    options.add_argument("--trials", type=int, default=10, help="for words; scores take 30 times")
    options.add_argument("--by-document", action="store_true", help="as with unit=False")
    args = options.parse_args()
    args.unit, args.rank = None, None
    corpus, name = common.read(args.corpus, args.quick), common.name_of(args.corpus)
    check = TimeCheck(corpus, args)
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    for part in args.only or PARTS:
        common.report(getattr(check, part)(), args.out, f"time-{name}-{part}")


class TimeCheck(Check):
    """The corpus is in order of time, with a column ``date`` or ``year``."""

    def __init__(self, corpus, args) -> None:
        super().__init__(corpus, args)
        self.unit, metadata = False if args.by_document else None, corpus.metadata
        self.dates = pd.to_datetime(metadata["date" if "date" in metadata else "year"].astype(str))
        self.kinds = SERIES[2:4] if self.quick else SERIES

    def scores(self) -> pd.DataFrame:
        """How often the 90% interval of a slope of the hawkishness score excludes zero."""
        fit = pmemb.fit_bootstrap(common.model(self.corpus, self.quick))
        poles = (self.corpus.words[50:55], self.corpus.words[55:60]) if self.quick else None
        scores = pmemb.score_documents(fit, self.corpus, poles or (HAWKISH, DOVISH), missing="drop")
        rows = []
        for kind in self.kinds * (1 if self.quick else 30 * self.trials):
            self.corpus.metadata["x"] = self.series(kind)
            slope = pmemb.table(scores.regress("x", unit=self.unit)).loc["x"]
            found = slope["lower"] > 0 or slope["upper"] < 0
            rows.append({"series": kind, "found": found, "unit": slope["unit"]})
        return summarise(rows)

    def words(self) -> pd.DataFrame:
        """The same for contrasts of cosines, between the series' quartiles."""
        model, rows = self.model(self.corpus), []
        fit, words = pmemb.fit_map(model), self.common_words(self.corpus, 100)
        for kind in self.kinds * self.trials:
            self.corpus.metadata["x"] = values = self.series(kind)
            high, low = (1, 0) if "runs" in kind else np.quantile(values, [0.75, 0.25])
            regression = pmemb.fit_regression(model, "x", unit=self.unit)
            contrast = regression.contrast({"x": high}, {"x": low})
            alarms = self.false_alarms(contrast, fit, words, words)
            found = (alarms["random"] + alarms["near"]) / 2
            rows.append({"series": kind, "found": found, "unit": regression.diagnostics["unit"]})
        return summarise(rows)

    def parity(self) -> pd.DataFrame:
        """The words that differ between odd and even years, at the default settings."""
        model = common.model(self.corpus, self.quick)
        groups = pmemb.fit_groups(model, self.dates.dt.year % 2, unit=self.unit)
        q = groups.contrast(1, 0).differences()["q"]
        row = {"unit": groups.diagnostics["unit"], "words": len(q), "found": (q < 0.1).sum()}
        return pd.DataFrame([row])

    def series(self, kind: str) -> np.ndarray:
        """An AR(1) series over the documents, or labels that are dealt to runs of months."""
        if kind.startswith("memory"):
            shocks = self.rng.standard_normal(100 + len(self.dates))
            return signal.lfilter([1], [1, -float(kind.split()[1])], shocks)[100:]
        months = 12 * self.dates.dt.year + self.dates.dt.month + self.rng.integers(24)
        runs = pd.factorize(months // int(kind.split()[2]))[0]
        return (self.rng.permutation(runs.max() + 1) % 2)[runs]


def summarise(rows: list[dict]) -> pd.DataFrame:
    cells = pd.DataFrame(rows).groupby("series", sort=False)
    units = cells["unit"].agg(lambda names: Counter(names).most_common(2))
    return cells["found"].agg(["mean", "sem"]).join(units)


if __name__ == "__main__":
    main()
