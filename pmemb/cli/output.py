"""Printing a result, and the files that a command writes."""

import csv
import json
import os
import sys
from argparse import Namespace
from typing import Any

import pmemb
from pmemb.cli.listfiles import split_name
from pmemb.cli.values import FILE
from pmemb.errors import InputError

PICTURES = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"
EXPORTED = "dim", "window", "prior", "unit", "formula", "seed", "version"


def say(message: str) -> None:
    print(f"pmemb: {message}", file=sys.stderr)


def check_paths(args: Namespace) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the work is done."""
    from pmemb.storage import require_writable

    lists = [args.words, args.x, args.y, args.a, args.b, args.phrases]
    inputs = [args.corpus, args.file, args.plan, args.lemmas, args.stopwords, args.pretrained]
    inputs += [split_name(text.removeprefix(FILE))[0] for each in lists for text in each or []]
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, [args.checkpoint, args.output, args.plot, args.report]):
        require_writable(path)
        if os.path.realpath(path) in taken:
            raise InputError(f"{path} is in use, and would be overwritten. Choose another name.")
        taken.add(os.path.realpath(path))
    if args.plot and not args.plot.lower().endswith(PICTURES):
        raise InputError(f"{args.plot} does not say its format. End it in .png, .pdf or .svg.")
    if args.report:
        from pmemb.reporting.report import require_report_path

        require_report_path(args.report)


def save_plot(result: Any, args: Namespace) -> None:
    from pmemb.reporting.sections import DPI, figure_of
    from pmemb.storage import replacing

    figure = result if args.command == "map" else figure_of(result, args.prob)
    assert figure is not None  # only commands whose results have one take --plot
    with replacing(args.plot) as draft:
        figure.savefig(draft, format=args.plot.rsplit(".")[-1], dpi=DPI, bbox_inches="tight")


def show(result: Any, args: Namespace) -> None:
    if args.command == "fit":
        print(f"{result}\nSaved to {args.output}")
    elif args.command == "map":
        print(f"Saved to {args.plot}")
    else:
        _print_table(_table_of(result, args), args.format)


def _table_of(result: Any, args: Namespace) -> Any:
    from pmemb.reporting.tables import as_table, largest_changes

    if args.command == "stability":
        return pmemb.stability.summarize(result)
    if args.command == "explain":
        print(result, file=sys.stderr)
        top = [] if args.top is None else [args.top]
        return (
            largest_changes(result.units, *top) if args.show == "units" else result.passages(*top)
        )
    frame = as_table(result, args.prob)
    if args.file:  # they were shown when it was fitted, perhaps to someone else
        for warning in json.loads(frame.attrs.get("fit_warnings", "[]")):
            say(f"the fit warned: {warning}")
    for reason in frame.attrs.get("masked", {}).values():  # where a word has no neighbours
        say(f"warning: {reason}")
    if args.query == "neighbors" and "lower" in frame:
        frame = frame.assign(interval=frame.attrs["interval"])
    return frame


def _print_table(frame: Any, form: str) -> None:
    from pmemb.reporting import tables

    settings = {key: frame.attrs[key] for key in EXPORTED if key in tables.settings_of(frame.attrs)}
    if form == "table":
        shown = tables.as_text(tables.without_unset_flags(tables.readable(frame)))
        print(shown.map(_printable).to_string(index=False) if len(shown) else "No rows.")
        return
    # A file outlives the command that made it, so each row says how it was made.
    frame = frame.assign(**{key: value for key, value in settings.items() if key not in frame})
    if form == "json":
        rows = tables.flat(frame)
        records = json.loads(rows.to_json(orient="records", date_format="iso"))
        for name, column in rows.select_dtypes("floating").items():  # pandas has rounded these
            for record, value in zip(records, column):
                record[name] = None if record[name] is None else float(value)
        print(json.dumps(records, ensure_ascii=False, indent=1))
    else:
        rows = tables.readable(frame).map(_inert).rename(columns=_inert)
        rows.to_csv(sys.stdout, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a word as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _printable(cell: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    text = " ".join(cell.split())
    return text if text.isprintable() else repr(text)
