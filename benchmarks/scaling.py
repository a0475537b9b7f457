"""Time and peak memory against the size and the shape of a generated corpus."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from harness import run, show, so_far

import pmemb

N_TOPICS, RUN = 200, 17
MOST_WORDS = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="*", default=[17, 170], help="of tokens")
    parser.add_argument("--shapes", action="store_true", help="also one line, and very many")
    parser.add_argument("--bootstrap", action="store_true", help="in place of the MAP")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "corpus.txt"
        for millions in args.millions:
            generate(path, int(millions * 1e6), 160)
            method = "bootstrap" if args.bootstrap else "map"
            show(f"{millions:g}M tokens to fit_{method}", run(fit_job, path, method))
        for runs_a_line in [160, 10**9, 1] if args.shapes else []:
            generate(path, 17_000_000, runs_a_line)
            show(f"17M tokens, at most {RUN * runs_a_line:,} a line", run(shape_job, path))


def generate(path: Path, n_tokens: int, runs_a_line: int) -> None:
    """Zipfian words, whose vocabulary keeps growing, in runs of 17 that each favour a topic."""
    import pyarrow as pa
    import pyarrow.compute as pc

    rng, batch = np.random.default_rng(0), 160 * 500
    with path.open("wb") as file:
        for start in range(0, n_tokens // RUN, batch):
            shape = min(batch, n_tokens // RUN - start), RUN
            ranks = np.minimum(
                10 * (rng.random(shape) ** -(1 / 0.3) - 1), 3e6 * rng.random(shape)
            ).astype(int)
            topical = ranks - ranks % N_TOPICS + rng.integers(N_TOPICS, size=(shape[0], 1))
            words = np.where(
                (ranks >= N_TOPICS) & (rng.random(shape) < 0.5), topical, ranks
            ).ravel()
            ends = (start * RUN + np.arange(1, len(words) + 1)) % (RUN * runs_a_line) == 0
            spelt = pc.binary_join_element_wise(
                "w", pa.array(words).cast("string"), pc.if_else(ends, "\n", " "), ""
            )
            file.write(spelt.buffers()[2][: pc.sum(pc.binary_length(spelt)).as_py()])


def fit_job(path: str, method: str) -> dict:
    """The stages are in CPU seconds, which hold on a busy machine too."""
    marks = [time.process_time()]
    model = pmemb.SGNS(pmemb.read_corpus(path, max_vocab=MOST_WORDS))
    marks.append(time.process_time())
    n_cells = model.counts.positive.nnz
    marks.append(time.process_time())
    fit = getattr(pmemb, f"fit_{method}")(model)
    marks.append(time.process_time())
    stages = dict(zip(["CPU reading", "CPU counting", "CPU fitting"], np.diff(marks)))
    sizes = {
        "non-empty cells": n_cells,
        "words": len(fit.words),
        "core": model.core,
        "iterations": fit.diagnostics["iterations"],
        "converged": float(fit.diagnostics["converged"]),
    }
    return so_far() | stages | sizes


def shape_job(path: str) -> dict:
    """Only reading and counting see a corpus's shape, so a small model shows its effect best."""
    warnings.simplefilter("ignore", pmemb.PmembWarning)
    corpus = pmemb.read_corpus(path)
    model = pmemb.SGNS(corpus, 10, core=512)
    pmemb.fit_map(model)
    figures = {"documents": corpus.n_documents} | so_far()
    pmemb.fit_bootstrap(model)
    return figures | {"then the bootstrap, CPU time": time.process_time() - figures["CPU time"]}


if __name__ == "__main__":
    main()
