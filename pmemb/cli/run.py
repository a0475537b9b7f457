"""Running a command: its checks before the work, its warnings, and its exit status."""

import contextlib
import errno
import io
import os
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pmemb
from pmemb.cli import output
from pmemb.cli.commands import parse
from pmemb.cli.paths import check_outputs
from pmemb.cli.plan import run_plan
from pmemb.cli.values import given
from pmemb.errors import FileAccessError, PmembError, PmembWarning, import_extra, in_shell


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = parse(sys.argv[1:] if argv is None else list(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if args.format == "table" else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with in_shell(given(args, *vars(args))), _shown_warnings() as warned:
            check_outputs(args)
            with _cluster(args.scheduler) as args.client:
                _run(args, warned)
        sys.stdout.flush()  # a full disk would otherwise show only on the way out
    except PmembError as error:
        output.say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        output.say("interrupted")
        return 130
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


def _discard_output() -> None:
    """Or Python would try again to write what is left, and fail again, on the way out."""
    with contextlib.suppress(io.UnsupportedOperation):  # it is no file, as in a notebook
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(args: Namespace, warned: list[str]) -> None:
    write_report = partial(
        pmemb.report, path=args.report, prob=args.prob, warnings=warned, columns=args.columns or ()
    )
    if args.command == "report":
        write_report(run_plan(args), title=args.title, passages=args.passages)
        print(f"Saved to {args.report}")
        return
    result = args.run(args)
    # Files first, since a reader such as head may end the printing early.
    try:
        if args.report:
            behind = {"Scores": args.scores, "Passages": args.quoted, "Corpus": args.read}
            results = {args.typed: result}
            results |= {k: v for k, v in behind.items() if v is not None and v is not result}
            write_report(results, passages=args.passages)
        if args.plot:
            output.save_plot(result, args)
    finally:
        output.show(result, args)


@contextlib.contextmanager
def _shown_warnings() -> Iterator[list[str]]:
    """Print each warning once, and collect pmemb's own for a report."""
    warned: list[str] = []
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: Any) -> None:
        text = output.with_flags(str(message))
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
