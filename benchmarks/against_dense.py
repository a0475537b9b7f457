"""pmemb's Laplace beside pymc-extras' dense one on the same pm.Model. Needs pymc-extras."""

import argparse
import resource
import warnings

from harness import lap, run, show, so_far

import pmemb

DIM = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, nargs="+", default=[30, 3000])
    parser.add_argument("--limit", type=float, default=8, help="GB of memory to allow each job")
    args = parser.parse_args()
    for n_words in args.words:
        for job in (ours, dense):
            show(f"{job.__name__}, {n_words} words, dim {DIM}", run(job, n_words, args.limit))


def model_of(n_words: str, limit: str):
    resource.setrlimit(resource.RLIMIT_DATA, (int(float(limit) * 1e9),) * 2)
    truth = pmemb.simulate(int(n_words), DIM, 1000 * int(n_words), scale=1.5)
    return truth, pmemb.SGNS(
        truth.counts, DIM, prior_scale=truth.prior_scale, core="all", constraint="none"
    )


def ours(n_words: str, limit: str) -> dict:
    _, model = model_of(n_words, limit)
    pmemb.fit_laplace(model).similarity([("w0", "w1")])
    return so_far()


def dense(n_words: str, limit: str) -> dict:
    import pymc_extras

    warnings.simplefilter("ignore")
    truth, model = model_of(n_words, limit)
    start = {"rho": truth.rho, "alpha": truth.alpha}  # from its default, zero, it never moves
    try:
        pymc_extras.fit_laplace(model=model.pymc_model, initvals=start, progressbar=False)
    except MemoryError:
        return {"out of memory after seconds": lap()}
    return so_far()


if __name__ == "__main__":
    main()
