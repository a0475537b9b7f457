"""Printing a result, and the files that a command writes."""

import csv
import json
import re
import sys
from argparse import Namespace
from typing import Any

import pmemb
from pmemb.cli.options import METHODS
from pmemb.errors import CONTROL, printable

EXPORTED = "dim", "window", "prior", "unit", "formula", "seed", "version"


# An argument of Python's, bare or with a literal value; not a column's value, as in unit=army.
_ARGUMENT = re.compile(
    r"(?<![\w(.'-])(text|format|encoding|metadata|language|lemmatize|phrases|replace|"
    r"stopwords|min_count|max_vocab|duplicates|unit|dim|core|prior_scale|background|moving|"
    r"missing|power|min_known|refits|draws|within|near)=(?:[\"']([\w-]+)[\"']|(\d+(?:\.\d+)?|False)|True|(?!\w))"
)
_FLAGS = {"format": "input-format", "phrases": "phrase", "replace": "lemmas"}
_IN_THE_SHELL = {
    "--unit False": "--by-document",
    "; corpus.units() shows which go together": "",
    " corpus.metadata lists the rest.": "",
    " (in the command, --missing drop)": "",
    ", or a tokenizer=": "",
    'pmemb.fit_regression(model, "smooth(x)")': "--formula 'smooth(x)'",
    "a column of corpus.metadata": "a column of the table",
    "a column to corpus.metadata": "a column to the table",
    "prior=pmemb.priors.Pretrained()": "--pretrained",
    **{f"fit_{method}": f"--method {method}" for method in METHODS},
}


def say(message: str) -> None:
    print(printable(f"pmemb: {with_flags(message)}"), file=sys.stderr)


def with_flags(message: str) -> str:
    """A message whose advice names the command's flags, and not Python's arguments.

    A last sentence that starts "In Python," is left out.
    """

    def flag(match: re.Match[str]) -> str:
        name = _FLAGS.get(match[1], match[1].replace("_", "-"))
        return f"--{name} {match[2] or match[3] or ''}".strip()

    message = _ARGUMENT.sub(flag, message.partition(" In Python, ")[0])
    for in_python, in_shell in _IN_THE_SHELL.items():
        message = message.replace(in_python, in_shell)
    return message


def save_plot(result: Any, args: Namespace) -> None:
    from pmemb.reporting.sections import DPI, figure_of
    from pmemb.storage import replacing

    figure = result if args.command == "map" else figure_of(result, args.prob)
    assert figure is not None  # only commands whose results have one take --plot
    with replacing(args.plot) as draft:
        figure.savefig(draft, format=args.plot.rsplit(".")[-1], dpi=DPI, bbox_inches="tight")


def write_csv(table: Any, path: str) -> None:
    """Excel needs the byte-order mark to take the file as UTF-8."""
    from pmemb.storage import replacing

    cells = table.astype(object).map(_inert).rename(columns=_inert)
    with replacing(path) as draft:
        cells.to_csv(draft, index=False, encoding="utf-8-sig")


def show(result: Any, args: Namespace) -> None:
    if args.command == "fit":
        summary = re.sub(r"(?m)^ *Warning: .*\n?", "", str(result)).rstrip()  # stderr has them
        print(printable(f"{summary}\nSaved to {args.output}"))
    elif args.command == "map":
        print(f"Saved to {args.plot}")
    else:
        _print_table(_table_of(result, args), args.format)


def _table_of(result: Any, args: Namespace) -> Any:
    from pmemb.reporting.flat import as_table, largest_changes, with_table_rows

    if args.command == "stability":
        return pmemb.stability.summarize(result)
    if args.command == "explain":
        print(printable(str(result)), file=sys.stderr)
        top = [] if args.top is None else [args.top]
        if args.show == "units":
            return with_table_rows(largest_changes(result.units, *top), args.read)
        return with_table_rows(result.passages(*top), args.read)
    if result is args.scores:
        result = result.words(prob=args.prob) if args.output else result.documents(args.prob)
        result = with_table_rows(result, args.read)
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
    from pmemb.queries.results import one_line
    from pmemb.reporting import flat as tables

    settings = {key: frame.attrs[key] for key in EXPORTED if key in tables.settings_of(frame.attrs)}
    if form == "table":
        shown = tables.as_text(tables.without_unset_flags(tables.readable(frame)))
        shown = shown.map(one_line).rename(columns=lambda name: one_line(str(name)))
        print(shown.to_string(index=False) if len(shown) else "No rows.")
        return
    # A file outlives the command that made it, so each row says how it was made.
    frame = frame.assign(**{key: value for key, value in settings.items() if key not in frame})
    if form == "json":
        rows = tables.flat(frame)
        records = json.loads(rows.to_json(orient="records", date_format="iso"))
        for name, column in rows.select_dtypes("floating").items():  # pandas has rounded these
            for record, value in zip(records, column):
                record[name] = None if record[name] is None else float(value)
        text = json.dumps(records, ensure_ascii=False, indent=1)
        print(CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text))  # JSON's own escape
    else:
        rows = tables.readable(frame).map(_inert).rename(columns=_inert)
        text = rows.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        print(printable(text.replace("\r\n", "\n")), end="")


def _inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a word as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    risky = risky and not re.fullmatch(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*", cell)  # a number
    return f"'{cell}" if risky else cell
