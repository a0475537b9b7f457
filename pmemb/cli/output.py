"""What a command gives: its answer in print, and the files that it writes."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from pmemb.cli.commands import Arguments
from pmemb.cli.options import METHODS
from pmemb.cli.values import FILE
from pmemb.corpus.formats.files import find_files
from pmemb.corpus.formats.lexicons import split_name
from pmemb.corpus.formats.registry import format_of
from pmemb.errors import CONTROL, InputError, PmembError, printable
from pmemb.queries.info import Kind, info_of
from pmemb.reporting import flat as tables
from pmemb.reporting.methods import settings_of
from pmemb.storage import replacing, require_writable

EXPORTED = "dim", "window", "prior", "unit", "formula", "seed", "version"
PICTURES = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"


class Answer(NamedTuple):
    """What a command found."""

    result: Any  # for a report or a figure
    shown: pd.DataFrame | str | None = None  # what is printed, if not the result's table
    behind: Mapping[str, Any] = {}  # what else a report holds, by heading
    passages: int | None = None  # how many a report quotes, for a command without --passages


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


def show(answer: Answer, args: Arguments) -> None:
    if isinstance(answer.shown, str):
        print(printable(answer.shown))
        return
    frame = tables.as_table(answer.result if answer.shown is None else answer.shown, args.prob)
    if info := info_of(frame):
        for warning in info.settings.fit_warnings if args.file else []:
            say(f"the fit warned: {warning}")  # perhaps to someone else, when it was made
        for reason in info.details.get("masked", {}).values():  # where a word has no neighbours
            say(f"warning: {reason}")
        if info.kind is Kind.NEIGHBORS and "lower" in frame:
            frame = frame.assign(interval=info.interval)
    _print_table(frame, args.form)


def _print_table(frame: Any, form: str) -> None:
    if form in (None, "table"):
        print(tables.for_terminal(frame))
        return
    settings = settings_of(info) if (info := info_of(frame)) else {}
    settings = {key: settings[key] for key in EXPORTED if key in settings}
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
        print(printable(tables.as_csv(frame).replace("\r\n", "\n")), end="")


def write_csv(table: pd.DataFrame, path: str) -> None:
    """Excel needs the byte-order mark to take the file as UTF-8."""
    cells = table.astype(object).map(tables.inert).rename(columns=tables.inert)
    with replacing(path) as draft:
        cells.to_csv(draft, index=False, encoding="utf-8-sig")


def save_plot(result: Any, args: Arguments) -> None:
    from pmemb.reporting.sections import DPI, figure_of  # which import Matplotlib

    figure = result if args.command == "map" else figure_of(result, args.prob)
    assert figure is not None  # only commands whose results have one take --plot
    with replacing(args.plot) as draft:
        figure.savefig(draft, format=args.plot.rsplit(".")[-1], dpi=DPI, bbox_inches="tight")


def check_outputs(*commands: Arguments) -> None:
    """Refuse now a file that could not be written, or that one of these commands reads."""
    written = set()
    for args in commands:
        for path in args.given("checkpoint", "output", "plot", "report").values():
            require_writable(path)
            target = os.path.realpath(os.path.expanduser(path))
            if target in written or any(_reads(each, target) for each in commands):
                raise InputError(
                    f"{path} is a file that this command reads or already writes, and would be "
                    "overwritten. Choose another name, outside any folder that is read."
                )
            written.add(target)
        if args.plot and not args.plot.lower().endswith(PICTURES):
            raise InputError(f"{args.plot} does not say its format. End it in .png, .pdf or .svg.")
        if args.report:
            from pmemb.reporting.report import require_report_path

            require_report_path(args.report)


def _reads(args: Arguments, target: str) -> bool:
    """Whether a command reads this file, under any of its names or links."""
    inputs = filter(os.path.exists, _inputs(args)) if os.path.exists(target) else ()
    return any(os.path.samefile(path, target) for path in inputs)


def _inputs(args: Arguments) -> Iterator[str | os.PathLike[str]]:
    texts = [text for value in vars(args).values() if isinstance(value, list) for text in value]
    lists = [text.removeprefix(FILE) for text in texts if text.startswith(FILE)]
    named = args.given("file", "plan", "corpus", "metadata", "replace", "stopwords", "pretrained")
    for source in [*lists, *named.values()]:
        yield split_name(source)[0]
    for source in args.given("corpus", "pretrained").values():
        with suppress(PmembError):  # reading will say what is wrong
            # A folder's saved fits and pictures are skipped, so they may be written again.
            yield from (file.path for file in find_files(source)[0] if format_of(file.name))
