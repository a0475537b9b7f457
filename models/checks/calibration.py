"""The split-half or growth test of each method's 90% intervals on a real corpus."""

import numpy as np

import pmemb
from models import common


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--methods", nargs="+", default=["bootstrap", "laplace"])
    options.add_argument("--test", choices=["halves", "growth"], default="halves")
    options.add_argument("--splits", type=int, default=4)
    options.add_argument("--hierarchical", action="store_true", help="use that prior")
    options.add_argument("--tokens", type=float, help="use only the documents in this many tokens")
    options.add_argument("--dim", type=int, default=50)
    options.add_argument("--core", type=int, help="default: the model's own")
    options.add_argument("--min-count", type=int, default=5)
    args = options.parse_args()
    corpus = common.read(args.corpus, args.quick, min_count=args.min_count)
    if args.tokens:
        first = corpus.subset(np.flatnonzero(corpus.offsets[1:] <= args.tokens))
        corpus = pmemb.read_corpus(first.documents(), min_count=args.min_count)  # its own words
    if args.quick:
        args.dim, args.core, args.splits = 4, 100, 1
    prior = pmemb.priors.Hierarchical() if args.hierarchical else None
    model = pmemb.SGNS(corpus, args.dim, core=args.core, prior=prior)
    print(model)
    for method in args.methods:
        table = pmemb.check_calibration(
            model, method, test=args.test, splits=args.splits, n_pairs=400
        )
        name = f"{args.test}-{common.name_of(args.corpus)}-{method}"
        common.report(table, args.out, name)
        common.save(pmemb.plots.plot_calibration(table), args.out, name)


if __name__ == "__main__":
    main()
