"""The split-half test of each method's 90% intervals on a real corpus."""

import common
import numpy as np

import pmemb


def main() -> None:
    options = common.parser(__doc__, corpus=True)
    options.add_argument("--methods", nargs="+", default=["bootstrap", "laplace"])
    options.add_argument("--tokens", type=float, help="use only the documents in this many tokens")
    options.add_argument("--dim", type=int, default=50)
    options.add_argument("--core", type=int, help="default: the model's own")
    options.add_argument("--min-count", type=int, default=5)
    args = options.parse_args()
    corpus = common.read(args.corpus, args.quick, min_count=args.min_count)
    if args.tokens:
        first = corpus.subset(np.flatnonzero(corpus.offsets[1:] <= args.tokens))
        corpus = pmemb.read_corpus(first.documents(), min_count=args.min_count)  # its own words
    model = pmemb.SGNS(
        corpus, dim=4 if args.quick else args.dim, core=100 if args.quick else args.core
    )
    print(model)
    for method in args.methods:
        table = pmemb.check_calibration(model, method, splits=1 if args.quick else 4, n_pairs=400)
        name = f"calibration-{common.name_of(args.corpus)}-{method}"
        common.report(table, args.out, name)
        common.save(pmemb.plots.plot_calibration(table), args.out, name)


if __name__ == "__main__":
    main()
