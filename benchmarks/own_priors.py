"""Priors of your own against the Student-t: the CPU time of a Laplace fit to State of the Union.

python benchmarks/own_priors.py [dim] [core]
"""

import sys
import time

import harness
import pymc as pm
import sotu

import pmemb

# Each has about the default's standard deviation of 0.4, but for the last: its bounds hardly bind.
PRIORS = {
    "Student-t": (pm.StudentT, {"nu": 4, "sigma": 0.3}),
    "TruncatedNormal": (pm.TruncatedNormal, {"mu": 0, "sigma": 0.4, "lower": -2, "upper": 2}),
    "Logistic": (pm.Logistic, {"mu": 0, "s": 0.22}),
    "Uniform(-0.7, 0.7)": (pm.Uniform, {"lower": -0.7, "upper": 0.7}),
    "Uniform(-2, 2)": (pm.Uniform, {"lower": -2, "upper": 2}),
}


def seconds(corpus: pmemb.Corpus, name: str, dim: int, core: int) -> float:
    distribution, settings = PRIORS[name]

    def prior(words: list[str]):
        rho = distribution("rho", dims=("word", "dim"), **settings)
        alpha = distribution("alpha", dims=("context", "dim"), **settings)
        return rho, alpha

    start = time.process_time()
    fit = pmemb.fit_laplace(pmemb.SGNS(corpus, dim, core=core, prior=prior))
    assert fit.diagnostics["converged"], name
    return time.process_time() - start


def main(dim: int = 50, core: int = 2048) -> None:
    corpus = pmemb.read_corpus(sotu.load())
    seconds(corpus, "Student-t", 2, 50)  # loads the kernels
    times = {name: seconds(corpus, name, dim, core) for name in PRIORS}
    harness.show("CPU seconds", times)
    harness.show("Over the Student-t's", {n: t / times["Student-t"] for n, t in times.items()})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
