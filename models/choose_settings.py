"""Choosing dim and prior_scale by held-out likelihood, and how similarities move with dim."""

import common
import matplotlib.pyplot as plt
import pandas as pd

import pmemb

PAIRS = [("war", "peace"), ("army", "navy"), ("tax", "revenue"), ("war", "tax")]


def main() -> None:
    args = common.parser(__doc__).parse_args()
    dims, scales = ([2, 4], [0.4]) if args.quick else ([10, 25, 50, 100], [0.15, 0.25, 0.4, 1.0])
    train, heldout = common.read(None, args.quick).split(0.8)
    fits = {
        f"dim {dim}, scale {scale}": pmemb.fit_map(pmemb.SGNS(train, dim, prior_scale=scale))
        for dim in dims
        for scale in scales
    }
    ranking = pmemb.compare_models(fits, heldout)
    common.report(ranking, args.out, "settings")
    choice = ranking.query("within_se").sort_values("dim", kind="stable").index[0]
    print(f"The smallest model within a standard error of the best: {choice}")
    by_dim = {dim: pmemb.table(fits[f"dim {dim}, scale 0.4"].similarity(PAIRS)) for dim in dims}
    similarities = pd.DataFrame({dim: table["estimate"] for dim, table in by_dim.items()})
    common.report(similarities, args.out, "settings-similarities")
    common.save(plot(ranking, similarities), args.out, "settings")


def plot(ranking: pd.DataFrame, similarities: pd.DataFrame):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for scale, rows in ranking.sort_values("dim").groupby("prior_scale"):
        left.errorbar(rows["dim"], rows["difference"], rows["se"], marker="o", label=scale)
    left.set(xlabel="dim", ylabel="held-out log-likelihood minus the best")
    left.legend(title="prior_scale")
    for pair, values in similarities.iterrows():
        right.plot(values, marker="o", label=" – ".join(pair))
    right.set(xlabel="dim", ylabel="cosine at prior_scale 0.4")
    right.legend()
    return figure


if __name__ == "__main__":
    main()
