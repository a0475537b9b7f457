"""``pmemb report``: a file of headings and commands, whose results make one report."""

import contextlib
import functools
import io
import shlex
from argparse import Namespace
from typing import Any

import pmemb
from pmemb.cli.commands import parse
from pmemb.cli.paths import check_outputs
from pmemb.errors import InputError, PmembError


def run_plan(args: Namespace) -> dict[str, Any]:
    """Each command's result by its heading. Every line is parsed before any is run."""
    steps = _steps(args.plan, args.prob)
    check_outputs(args, *(step for *_, step in steps))
    load = functools.cache(pmemb.load)
    results: dict[str, Any] = {}
    for place, heading, step in steps:
        step.load, step.client = load, None
        if args.passages:  # so that the step keeps the text as written
            step.passages, step.report = args.passages, args.report
        try:
            result = step.run(step)
        except PmembError as error:
            raise InputError(f"{place}: {error}") from error
        heading = heading if heading not in results else f"{heading} ({len(results) + 1})"
        results[heading] = result
        if step.quoted is not None and step.quoted is not result:
            results[f"{heading}: passages"] = step.quoted
    return results


def _steps(path: str, prob: float) -> list[tuple[str, str, Namespace]]:
    from pmemb.corpus.formats.files import read_text

    steps, heading, held = [], "", ""
    for number, line in enumerate([*read_text(path).splitlines(), ""], 1):
        line, held = f"{held} {line}".strip(), ""
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif line.endswith("\\"):
            held = line[:-1]
        elif line:
            place = f"{path}, line {number}"
            step = _step(line, place, prob)
            steps.append((place, heading or step.typed, step))
            heading = ""
    if not steps:
        raise InputError(f"{path} holds no command. See 'pmemb report --help' for an example.")
    return steps


def _step(line: str, place: str, prob: float) -> Namespace:
    said = io.StringIO()  # argparse would print the plan's text as it is, escapes and all
    try:
        words = shlex.split(line)
        with contextlib.redirect_stderr(said):
            step = parse(words[1:] if words[0] == "pmemb" else words, prob)
    except (ValueError, SystemExit) as error:
        reason = said.getvalue().partition(": error: ")[2].strip() or error
        raise InputError(f"{place} is not a whole command: {line:.200} ({reason}).") from error
    if step.command in ("fit", "map", "report") or step.plot or step.report or step.scheduler:
        raise InputError(
            f"{place}: a plan only asks questions. Run fit, map, --plot, --report and --scheduler "
            "by themselves."
        )
    if step.prob != prob:
        raise InputError(f"{place}: a report has one level. Give --prob to 'pmemb report' itself.")
    return step
