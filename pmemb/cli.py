"""The ``pmemb`` command: a thin skin over the package. Results go to stdout, the rest to stderr."""

import argparse
import contextlib
import csv
import inspect
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pmemb
from pmemb.errors import FileAccessError, InputError, PmembError, import_extra

METHODS = "bootstrap", "laplace", "advi", "nuts"
_READING = "text", "encoding", "phrases", "stopwords", "min_count", "max_vocab", "duplicates"
_MODELLING = "dim", "prior_scale", "core", "window", "negatives"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        for_people = getattr(args, "format", "table") == "table"
        sys.stdout.reconfigure(encoding=None if for_people else "utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
        try:
            _check_outputs(args)
            with _cluster(getattr(args, "scheduler", None)) as args.client:
                args.run(args)
        except PmembError as error:
            _say(f"error: {error}")
            return 1
        except KeyboardInterrupt:
            _say("interrupted")
            return 130
        except BrokenPipeError:  # the reader, such as head, has what it wanted
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _fit(args: argparse.Namespace) -> None:
    method = getattr(pmemb, f"fit_{args.method}")
    options = _given(args, "seed", "unit", "refits", "checkpoint", "client")
    if unused := [name for name in options if name not in inspect.signature(method).parameters]:
        flag = "--scheduler" if unused[0] == "client" else f"--{unused[0]}"
        raise InputError(f"--method {args.method} takes no {flag}. Use --method bootstrap.")
    fit = method(_model(args), **options)
    fit.save(args.output)
    print(f"{fit}\nSaved to {args.output}")


def _similarity(args: argparse.Namespace) -> None:
    if len(args.words) % 2:
        raise InputError(f"Words come in pairs, and {args.words[-1]!r} has no partner. Add one.")
    result = pmemb.load(args.file).similarity(list(zip(args.words[::2], args.words[1::2])))
    frame = pmemb.table(result, args.prob)
    if "group" in frame.index.names:
        _show(frame, args, lambda: pmemb.plots.plot_groups(result, args.prob))
    else:
        _show(frame, args, lambda: _forest(result, args.prob))


def _neighbors(args: argparse.Namespace) -> None:
    frame = pmemb.load(args.file).neighbors(args.word, args.k, prob=args.prob)
    for reason in frame.attrs.get("masked", {}).values():
        _say(f"warning: {reason}")
    labelled = frame.assign(interval=frame.attrs["interval"]) if "lower" in frame else frame
    _show(labelled, args, lambda: pmemb.plots.plot_neighbors(frame))


def _check(args: argparse.Namespace) -> None:
    options = _given(args, "seed", "unit", "splits", "prob", "client")
    if args.method == "nuts":
        options.pop("client", None)
    frame = pmemb.check_calibration(_model(args), args.method, **options)
    _show(frame, args, lambda: pmemb.plots.plot_calibration(frame))


def _stability(args: argparse.Namespace) -> None:
    options = _given(args, "dim", "n_pairs", "sampling", "seed", "checkpoint", "client")
    result = pmemb.stability.study(_corpus(args), args.trainer, **options)
    _show(pmemb.stability.summarize(result), args, lambda: pmemb.plots.plot_stability(result))


def _corpus(args: argparse.Namespace) -> Any:
    options = _given(args, *_READING, "client")
    corpus = pmemb.read_corpus(args.corpus, format=args.input_format, **options)
    print(corpus, file=sys.stderr)
    return corpus


def _model(args: argparse.Namespace) -> Any:
    return pmemb.SGNS(_corpus(args), **_given(args, *_MODELLING))


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set. The defaults are the functions' own."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail, or destroy the input, after the work is done."""
    from pmemb.storage import require_writable

    source = getattr(args, "corpus", None) or args.file
    for path in filter(None, [getattr(args, "output", None), getattr(args, "plot", None)]):
        require_writable(path)
        if os.path.realpath(path) == os.path.realpath(source):
            raise InputError(f"{path} is the input, and would be overwritten. Choose another name.")
    plot = getattr(args, "plot", None)
    if plot and not plot.lower().endswith((".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps")):
        raise InputError(f"--plot {plot} does not say its format. End it in .png, .pdf or .svg.")


@contextlib.contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise FileAccessError(
            f"No Dask scheduler at {address}: {error}. Check that it runs."
        ) from error
    with client:
        yield client


def _forest(result: Any, prob: float) -> Any:
    import arviz as az

    if "posterior" not in result.children:
        raise InputError("A MAP fit has no intervals to plot. Fit with another --method.")
    plot = az.plot_forest(
        result,
        combined=True,
        labels=["pair"],
        ci_probs=(prob / 2, prob),
        ci_kind="eti",
        point_estimate="median",
        backend="matplotlib",
    )
    figure = plot.viz["figure"].item()
    figure.supxlabel(
        f"cosine similarity: {50 * prob:g}% and {100 * prob:g}% equal-tailed intervals"
    )
    return figure


def _show(frame: Any, args: argparse.Namespace, draw: Callable[[], Any]) -> None:
    frame = frame.reset_index()
    if args.format == "json":
        print(frame.to_json(orient="records", force_ascii=False, indent=1))
    elif args.format == "csv":
        frame.map(_inert).to_csv(
            sys.stdout, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
        )
    else:
        print(frame.map(_printable).to_string(index=False, float_format="{:.3f}".format))
    if args.plot:
        from pmemb.storage import replacing

        with (
            replacing(args.plot) as draft,
            warnings.catch_warnings(action="ignore", category=FutureWarning),
        ):
            draw().savefig(draft, format=args.plot.rsplit(".")[-1], dpi=150, bbox_inches="tight")


def _inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a word as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _printable(cell: Any) -> Any:
    return repr(cell) if isinstance(cell, str) and not cell.isprintable() else cell


def _say(message: str) -> None:
    print(f"pmemb: {message}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pmemb", description="Word embeddings with error bars.")
    parser.add_argument("--version", action="version", version=pmemb.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., None], text: str, *groups: Callable[..., None]) -> Any:
        sub = commands.add_parser(run.__name__.lstrip("_"), help=text, description=text)
        sub.set_defaults(run=run)
        for group in groups:
            group(sub.add_argument)
        return sub.add_argument

    add = command(_fit, "fit a corpus and save the result", _reading, _modelling)
    add("-o", "--output", required=True, metavar="FILE", help="where to save the fit")
    add("--format", dest="input_format", metavar="FORMAT", help="the same as --input-format")
    add(
        "--method",
        choices=[*METHODS, "map"],
        default=METHODS[0],
        help="default: bootstrap; laplace is faster, but on real text its intervals are too wide",
    )
    add("--refits", type=int, metavar="N", help="run the full bootstrap, with N refits")
    add("--checkpoint", metavar="FILE", help="keep finished refits here, and resume from them")
    add = command(_similarity, "cosine similarities with intervals", _querying, _printing)
    add("words", nargs="+", metavar="WORD", help="one pair of words, or several")
    add = command(_neighbors, "a word's nearest neighbours with intervals", _querying, _printing)
    add("word", metavar="WORD")
    add("-k", type=int, default=10, help="how many (default: 10)")
    add = command(
        _check, "test the intervals on two halves of a corpus", _reading, _modelling, _printing
    )
    add("--method", choices=METHODS, default=METHODS[0], help="default: bootstrap")
    add("--splits", type=int, help="random splits (default: 4)")
    add("--prob", type=float, help="the intervals' level (default: 0.9)")
    add = command(
        _stability, "measure how far a trainer's vectors move between runs", _reading, _printing
    )
    add("--trainer", choices=["cbow", "skipgram", "fasttext", "pmemb"], default="cbow")
    add("--dim", type=int, help="default: 200")
    add("--pairs", dest="n_pairs", type=int, metavar="N", help="pairs of runs a case (default: 20)")
    add("--sampling", action="store_true", help="also vary gensim's negatives and windows")
    add("--checkpoint", metavar="FILE", help="keep finished pairs here, and resume from them")
    return parser


def _reading(add: Callable[..., Any]) -> None:
    add("corpus", metavar="CORPUS", help="a text file, table, folder or quoted glob")
    add("--text", metavar="COLUMN", help="a table's text column; dots reach a nested field")
    add(
        "--input-format",
        metavar="FORMAT",
        help="text, csv, tsv, jsonl, json, parquet or xlsx, if the files' names do not say",
    )
    add("--encoding", help="if it is not UTF-8")
    add(
        "--phrase",
        dest="phrases",
        action="append",
        metavar="WORDS",
        help="keep these as one word; repeatable",
    )
    add("--stopwords", metavar="FILE", help="leave out the words that this file lists")
    add("--min-count", type=int, help="drop rarer words (default: 5)")
    add("--max-vocab", type=int, help="keep only this many words")
    add("--duplicates", choices=["keep", "drop"], help="copies and near-copies (default: keep)")
    add("--seed", type=int, help="default: 0")
    add("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")


def _modelling(add: Callable[..., Any]) -> None:
    add("--dim", type=int, help="the length of a vector (default: 100)")
    add("--prior-scale", type=float, help="default: 0.4")
    add(
        "--core",
        type=lambda text: int(text) if text.isdigit() else text,
        help="words fitted jointly, or 'all'",
    )
    add("--window", type=int, help="default: 5")
    add("--negatives", type=float, help="default: 5")
    add("--unit", metavar="COLUMN", help="resample by this column, such as an author")


def _querying(add: Callable[..., Any]) -> None:
    add("file", metavar="FILE", help="a saved fit")
    add("--prob", type=float, default=0.9, help="the intervals' level (default: 0.9)")


def _printing(add: Callable[..., Any]) -> None:
    add("--format", choices=["table", "csv", "json"], default="table")
    add("--plot", metavar="FILE", help="also draw the result, as .png, .pdf or .svg")
