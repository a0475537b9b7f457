"""Refusing an output that would otherwise fail, or destroy an input, after the work is done."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress

from pmemb.cli.values import FILE
from pmemb.errors import InputError, PmembError

PICTURES = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"


def check_outputs(*commands: Namespace) -> None:
    """Check the files that these commands write, against all that any of them reads."""
    from pmemb.storage import require_writable

    written = set()
    for args in commands:
        for path in filter(None, [args.checkpoint, args.output, args.plot, args.report]):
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


def _reads(args: Namespace, target: str) -> bool:
    """Whether a command reads this file, under any of its names or links."""
    inputs = filter(os.path.exists, _inputs(args)) if os.path.exists(target) else ()
    return any(os.path.samefile(path, target) for path in inputs)


def _inputs(args: Namespace) -> Iterator[str | os.PathLike[str]]:
    from pmemb.corpus.formats.files import find_files
    from pmemb.corpus.formats.lexicons import split_name
    from pmemb.corpus.formats.registry import format_of

    texts = [text for value in vars(args).values() if isinstance(value, list) for text in value]
    lists = [text.removeprefix(FILE) for text in map(str, texts) if text.startswith(FILE)]
    named = args.file, args.plan, args.corpus, args.metadata, args.lemmas, args.stopwords
    for source in [*lists, *named, args.pretrained]:
        if isinstance(source, str):
            yield split_name(source)[0]
    for source in args.corpus, args.pretrained:
        if isinstance(source, str):
            with suppress(PmembError):  # reading will say what is wrong
                # A folder's saved fits and pictures are skipped, so they may be written again.
                yield from (file.path for file in find_files(source)[0] if format_of(file.name))
