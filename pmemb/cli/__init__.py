"""The ``pmemb`` command. Results go to stdout, and the rest to stderr.

`commands` and `options` parse the arguments, `of_fit` and `of_corpus` call the package, and `run`
and `output` give the answer.
"""

import sys
from collections.abc import Sequence

from pmemb.cli.commands import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        args = parse(sys.argv[1:] if argv is None else list(argv))
        from pmemb.cli.run import run  # only now, so that `pmemb --help` does not wait for NumPy

        return run(args)
    except KeyboardInterrupt:
        print("pmemb: interrupted", file=sys.stderr)
        return 130
