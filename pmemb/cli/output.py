"""What a command gives: its answer in print, and the files that it writes."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from pmemb.cli.commands import Arguments
from pmemb.cli.values import FILE
from pmemb.corpus.formats.files import find_files
from pmemb.corpus.formats.lexicons import split_name
from pmemb.corpus.formats.registry import format_of
from pmemb.errors import CONTROL, InputError, PmembError, printable
from pmemb.queries.info import Kind, info_of
from pmemb.reporting import flat as tables
from pmemb.storage import replacing, require_writable

EXPORTED = "dim", "window", "prior", "unit", "formula", "seed", "version"
PICTURES = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"


class Answer(NamedTuple):
    """What a command found."""

    result: Any  # for a report or a figure
    shown: pd.DataFrame | str | None = None  # what is printed, if not the result's table
    behind: Mapping[str, Any] = {}  # what else a report holds, by heading
    passages: int | None = None  # how many a report quotes, for a command without --passages


def say(message: str) -> None:
    print(printable(f"pmemb: {message}"), file=sys.stderr)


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
    if args.form not in ("csv", "json"):
        print(tables.for_terminal(frame))
        return
    if info:  # a file outlives the command that made it, so each row says how it was made
        settings = {name: getattr(info.settings, name) for name in EXPORTED if name not in frame}
        frame = frame.assign(**{key: value for key, value in settings.items() if value is not None})
    if args.form == "json":
        print(_as_json(frame))
    else:
        print(printable(tables.as_csv(frame).replace("\r\n", "\n")), end="")


def _as_json(frame: pd.DataFrame) -> str:
    rows = tables.flat(frame)
    records = json.loads(rows.to_json(orient="records", date_format="iso"))
    for name, column in rows.select_dtypes("floating").items():  # pandas has rounded these
        for record, value in zip(records, column):
            record[name] = None if record[name] is None else float(value)
    text = json.dumps(records, ensure_ascii=False, indent=1)
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)  # JSON's own escape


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
