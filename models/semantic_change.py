"""Which words of the State of the Union changed most, and do rare words change more?

The design is from Hamilton, Leskovec and Jurafsky (2016), "Diachronic word embeddings reveal
statistical laws of semantic change". The shuffled control is from Dubossarsky, Weinshall and
Grossman (2017), "Outta control: laws of semantic change and inherent biases in word representation
models".
"""

import common
import numpy as np
import pandas as pd

import pmemb


def main() -> None:
    args = common.parser(__doc__).parse_args()
    corpus, rng = common.read(None, args.quick), np.random.default_rng(0)
    model = common.model(corpus, args.quick)
    regression = pmemb.fit_regression(model, "smooth(year)")
    print(regression)

    changes = regression.changes(corpus.words[:20] if args.quick else None, along="year")
    print(f"{(changes['q'] < 0.1).sum():,} of {len(changes):,} words changed, at q < 0.1")
    common.report(changes.head(20), args.out, "change-ranking")
    common.save(pmemb.plots.plot_ranking(changes), args.out, "change-ranking")
    commonest = changes.head(4).nlargest(1 if args.quick else 3, "count")
    for rank, word in enumerate(commonest.index, start=1):
        path = pmemb.plots.plot_trajectory(regression, word, along="year")
        common.save(path, args.out, f"change-path-{rank}")

    # Change against frequency, between the earlier and the later half of the speeches. With the
    # halves dealt at random nothing changes, so whatever law is left there is made by noise.
    late = (corpus.metadata["year"] > corpus.metadata["year"].median()).to_numpy()
    words = rng.choice(sorted(changes.index), 20 if args.quick else 1000, replace=False)
    laws = {}
    for order, labels in {"real": late, "shuffled": rng.permutation(late)}.items():
        rows = pmemb.fit_groups(model, labels).contrast(True, False).differences(words)
        rows = rows.dropna(subset="p")
        log_count = np.log(rows["count_a"] + rows["count_b"])
        for measure in ["distance", "effect"]:  # as measured, and net of noise
            law = common.agreement(rows[measure], log_count)
            laws[order, measure] = {
                **law,
                "mean": rows[measure].mean(),
                "found": (rows["q"] < 0.1).sum(),
            }
    common.report(pd.DataFrame(laws).T, args.out, "change-against-log-count")


if __name__ == "__main__":
    main()
