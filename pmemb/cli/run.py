"""Running a command, or a plan of them: the checks before the work, warnings, and exit status."""

import contextlib
import errno
import functools
import inspect
import io
import os
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pmemb
from pmemb.cli import documents, of_corpus, of_fit, output
from pmemb.cli.commands import Arguments, parse
from pmemb.cli.output import Answer
from pmemb.corpus.formats.files import read_text
from pmemb.errors import (
    FileAccessError,
    InputError,
    PmembError,
    PmembWarning,
    import_extra,
    in_shell,
)

# Each takes the arguments, and the saved fit if they name one.
ANSWERS: dict[str, Callable[[Arguments, Any], Answer]] = {
    **dict.fromkeys([*of_fit.LISTS, "contrast"], of_fit.query),
    **dict.fromkeys(["changes", "differences"], of_fit.ranking),
    **dict.fromkeys(["score", "count"], documents.score),
    "map": of_fit.draw_map,
    "passages": of_fit.passages,
    "drift": of_fit.drift,
    "concordance": documents.concordance,
    "fit": of_corpus.fit,
    "explain": of_corpus.explain,
    "robustness": of_corpus.robustness,
    "check": of_corpus.check,
    "stability": of_corpus.stability,
}


def run(args: Arguments) -> int:
    """Run a parsed command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = "utf-8" if args.form in ("csv", "json") else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    if args.prob is None:
        args.prob = inspect.signature(pmemb.table).parameters["prob"].default
    try:
        with in_shell(args.given(*vars(args))), _shown_warnings() as warned:
            output.check_outputs(args)
            with _cluster(args.client) as args.client:
                (_run_plan if args.plan else _run_command)(args, warned)
        sys.stdout.flush()  # a full disk would otherwise show only on the way out
    except PmembError as error:
        output.say(f"error: {error}")
        return 1
    except BrokenPipeError:  # the reader, such as head, has what it wanted
        _discard_output()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        _discard_output()
        output.say(
            f"error: Cannot write {error.filename or 'the output'}: {error.strerror}. "
            "Free some space, or write to another disk."
        )
        return 1
    return 0


def _run_command(args: Arguments, warned: list[str]) -> None:
    fit = None if args.file is None else pmemb.load(args.file, lazy=True)
    answer = ANSWERS[args.command](args, fit)
    # Files first, since a reader such as head may end the printing early.
    try:
        if args.report:
            passages = answer.passages if args.passages is None else args.passages
            results = {args.command.capitalize(): answer.result, **answer.behind}
            _write_report(results | {"The command": args.typed}, args, warned, passages)
        if args.plot:
            output.save_plot(answer.result, args)
    finally:
        output.show(answer, args)


def _run_plan(args: Arguments, warned: list[str]) -> None:
    """Put each command's result under its heading. Every line is parsed before any is run."""
    steps = list(_steps(args))
    if not steps:
        raise InputError(f"{args.plan} holds no command. See 'pmemb report --help' for an example.")
    output.check_outputs(args, *(step for _, _, step in steps))
    load = functools.cache(pmemb.load)
    results: dict[str, Any] = {}
    for place, heading, step in steps:
        if args.passages:  # so that the step keeps the text as written
            step.passages, step.report = args.passages, args.report
        try:
            with in_shell(step.given(*vars(step))):
                answer = ANSWERS[step.command](step, step.file and load(step.file))
        except PmembError as error:
            raise InputError(f"{place}: {error}") from error
        if heading in results:
            heading = f"{heading} ({len(results) + 1})"
        results[heading] = answer.result
        for name in answer.behind.keys() - {"Corpus"}:
            results[f"{heading}: {name.lower()}"] = answer.behind[name]
    _write_report(results, args, warned, args.passages)
    print(f"Saved to {args.report}")


def _steps(args: Arguments) -> Iterator[tuple[str, str, Arguments]]:
    """The place, the heading and the arguments of each command in the plan."""
    heading, held = "", ""
    for number, line in enumerate([*read_text(args.plan).splitlines(), ""], 1):
        line, held = f"{held} {line}".strip(), ""
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif line.endswith("\\"):
            held = line[:-1]
        elif line:
            place = f"{args.plan}, line {number}"
            step = _step(line, place, args.prob)
            yield place, heading or step.typed, step
            heading = ""


def _step(line: str, place: str, prob: float) -> Arguments:
    said = io.StringIO()  # argparse would print the plan's text as it is, escapes and all
    try:
        words = shlex.split(line)
        with contextlib.redirect_stderr(said):
            step = parse(words[1:] if words[0] == "pmemb" else words)
    except (ValueError, SystemExit) as error:
        reason = said.getvalue().partition(": error: ")[2].strip() or error
        raise InputError(f"{place} is not a whole command: {line:.200} ({reason}).") from error
    if step.command in ("fit", "map", "report") or step.given("plot", "report", "client"):
        raise InputError(
            f"{place}: a plan only asks questions. Run fit, map, --plot, --report and --scheduler "
            "by themselves."
        )
    if step.prob not in (None, prob):
        raise InputError(f"{place}: a report has one level. Give --prob to 'pmemb report' itself.")
    step.prob = prob
    return step


def _write_report(
    results: dict[str, Any], args: Arguments, warned: list[str], passages: int | None
) -> None:
    options = args.given("prob", "title", "columns")
    pmemb.report(results, args.report, warnings=warned, passages=passages, **options)


def _discard_output() -> None:
    """Or Python would try again to write what is left, and fail again, on the way out."""
    with contextlib.suppress(io.UnsupportedOperation):  # it is no file, as in a notebook
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def _shown_warnings() -> Iterator[list[str]]:
    """Print each warning once, and collect pmemb's own for a report."""
    warned: list[str] = []
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: Any) -> None:
        text = str(message)
        if text not in said and not re.match(r"Glyph \d+ .* missing", text):  # pmemb has said so
            said.add(text)
            output.say(f"warning: {text}")
        if isinstance(message, PmembWarning):
            warned.append(message.without_text or str(message))

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield warned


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
