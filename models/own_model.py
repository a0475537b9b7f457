"""A PyMC model of your own from pmemb's two building blocks: here the prior's scale is learnt."""

import arviz as az
import common
import matplotlib.pyplot as plt
import pymc as pm

import pmemb


def main() -> None:
    args = common.parser(__doc__).parse_args()
    truth, dim = pmemb.simulate(10 if args.quick else 30, 2, 20_000, scale=1.5, seed=1), 2
    words, anchors = truth.counts.words, pmemb.SGNS(truth.counts, dim).anchors
    with pm.Model(coords={"word": words, "context": words, "dim": range(dim)}):
        scale = pm.LogNormal("scale", mu=-0.5, sigma=1)
        rho = pmemb.triangular_embedding("rho", scale=scale, anchors=anchors, dims=("word", "dim"))
        alpha = pm.Normal("alpha", 0, scale, dims=("context", "dim"))
        pmemb.sgns_likelihood("pairs", rho, alpha, truth.counts)
        draws = 100 if args.quick else 1000
        trace = pm.sample(draws, chains=2, nuts_sampler="nutpie", random_seed=1, progressbar=False)
    summary = az.summary(trace, var_names=["scale"], ci_prob=0.9, round_to=3)
    common.report(summary.assign(truth=truth.prior_scale), args.out, "own-model")
    figure, axes = plt.subplots(figsize=(5, 3))
    axes.hist(trace["posterior"]["scale"].values.ravel(), bins=30, density=True)
    axes.axvline(truth.prior_scale, color="red", linestyle="--", label="truth")
    axes.set(xlabel="the prior's scale", ylabel="posterior density")
    axes.legend()
    common.save(figure, args.out, "own-model")


if __name__ == "__main__":
    main()
