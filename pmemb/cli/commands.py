"""The commands: what each is for, an example, and its arguments."""

import argparse
import inspect
import shlex
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import pmemb
from pmemb.cli import options as o


class Command(NamedTuple):
    purpose: str
    example: str
    options: list[Callable[[o.Add], None]]


ASKING = [o.missing, o.at, o.printing]
OF_ANY_FIT = [o.any_query, o.contrast, o.at]
QUOTING = [o.quoting, o.as_written, o.printing, o.reading]
SCORING = [o.scoring, o.quoting, o.columns, o.printing, o.reading]
COMMANDS = {
    "fit": Command(
        "fit a corpus and save the result",
        """pmemb fit speeches.csv -o fit.nc --unit president
        pmemb fit speeches.csv -o parties.nc --by party
        pmemb fit speeches.csv -o years.nc --formula 'party + smooth(year)'""",
        [o.corpus, o.saving, o.fitting, o.report, o.modelling, o.reading],
    ),
    "similarity": Command(
        "cosine similarities with intervals",
        """pmemb similarity fit.nc war peace war navy --plot pairs.png
        pmemb similarity years.nc war peace --at year --at party=Democratic,Republican""",
        [o.saved_fit, o.pairs, *ASKING],
    ),
    "distance": Command(
        "Euclidean distances with intervals",
        "pmemb distance fit.nc war peace",
        [o.saved_fit, o.pairs, *ASKING],
    ),
    "neighbors": Command(
        "the nearest neighbours of a word or a list, with intervals",
        "pmemb neighbors fit.nc war -k 15 --format csv",
        [o.saved_fit, o.some_words, o.how_many, *ASKING],
    ),
    "association": Command(
        "how much nearer words are to one list than to another",
        "pmemb association fit.nc power nation -a war army -b peace trade",
        [o.saved_fit, o.some_words, o.averaging, o.attributes, *ASKING],
    ),
    "projection": Command(
        "where words lie on an axis from list B to list A",
        "pmemb projection fit.nc power nation -a war army -b peace trade",
        [o.saved_fit, o.some_words, o.averaging, o.attributes, *ASKING],
    ),
    "axis-similarity": Command(
        "the cosine between the axis from list Y to X and that from list B to A",
        "pmemb axis-similarity fit.nc -x army navy -y trade commerce -a war force -b peace law",
        [o.saved_fit, o.targets, o.attributes, *ASKING],
    ),
    "weat": Command(
        "whether list X leans to A more than list Y does, with a placebo",
        "pmemb weat fit.nc -x army navy -y trade commerce -a war force -b peace law",
        [o.saved_fit, o.targets, o.attributes, *ASKING],
    ),
    "map": Command(
        "draw words on a plane, each with its uncertainty",
        "pmemb map fit.nc war peace army navy trade commerce -o map.png",
        [o.saved_fit, o.some_words, o.missing, o.picture],
    ),
    "contrast": Command(
        "any query, as one group or covariate value minus another",
        """pmemb contrast parties.nc Democratic Republican similarity war peace
        pmemb contrast years.nc year=1990 year=1890 association power -a war -b trade""",
        [o.saved_fit, o.sides, o.any_query, o.how_many, o.printing],
    ),
    "differences": Command(
        "which words two groups use differently",
        """pmemb differences parties.nc Democratic Republican --top 20
        pmemb differences years.nc party=Democratic party=Republican war peace""",
        [o.saved_fit, o.sides, o.ranking, *QUOTING],
    ),
    "changes": Command(
        "which words change over time, and when",
        "pmemb changes years.nc power nation --along year",
        [o.saved_fit, o.ranking, o.along, *QUOTING],
    ),
    "passages": Command(
        "the uses of a word that best show its change, or how two groups differ",
        """pmemb passages years.nc security --along year --corpus speeches.csv
        pmemb passages parties.nc tax --contrast Democratic Republican""",
        [o.saved_fit, o.illustrating, o.as_written, o.tabulating, o.reading],
    ),
    "drift": Command(
        "how far words have moved since a given time",
        "pmemb drift years.nc power nation --along year --since 1860 --plot drift.png",
        [o.saved_fit, o.some_words, o.along, o.since, o.missing, o.printing],
    ),
    "score": Command(
        "score documents on a word list, or on a scale from list B to list A",
        """pmemb score fit.nc speeches.csv -a war army -b peace trade -o scored.csv
        pmemb score fit.nc speeches.csv -a war army --by party --plot parties.png
        pmemb score fit.nc speeches.csv -a war army --formula 'party + year'
        pmemb score fit.nc rated.csv -a good -b bad --validate rating""",
        [o.saved_fit, o.corpus, o.weighing, o.missing, *SCORING],
    ),
    "count": Command(
        "count a word list in each document, per thousand tokens; it needs no fit",
        """pmemb count speeches.csv -a 'tariff*' 'free trade' --by year --plot years.png
        pmemb count speeches.csv -a file:lists.csv:positive -b file:lists.csv:negative -o rates.csv
        """,
        [o.corpus, *SCORING],
    ),
    "concordance": Command(
        "a word or phrase in its context",
        "pmemb concordance speeches.csv 'free trade' --where year=1900:2000",
        [o.corpus, o.searching, o.tabulating, o.columns, o.reading],
    ),
    "explain": Command(
        "the passages and units that move one result most",
        """pmemb explain fit.nc speeches.csv similarity war peace
        pmemb explain parties.nc speeches.csv similarity war peace --contrast Democratic Republican
        """,
        [o.saved_fit, o.corpus, *OF_ANY_FIT, o.explaining, o.tabulating, o.columns, o.reading],
    ),
    "robustness": Command(
        "whether a result holds under other settings",
        "pmemb robustness speeches.csv similarity war peace --vary dim=25,50 --vary window=2,5",
        [o.corpus, o.grid, *OF_ANY_FIT, o.fitting, o.printing, o.modelling, o.reading],
    ),
    "check": Command(
        "test the intervals on parts of a corpus",
        "pmemb check speeches.csv --dim 50 --unit president",
        [o.corpus, o.checking, o.printing, o.modelling, o.reading],
    ),
    "stability": Command(
        "measure how far a trainer's vectors move between runs",
        "pmemb stability speeches.csv --pairs 3",
        [o.corpus, o.training, o.printing, o.reading],
    ),
    "report": Command(
        "run a file of commands, and put their results in one report",
        """pmemb report plan.txt -o report.html
        where plan.txt holds headings and commands:
        # War and peace
        similarity fit.nc war peace
        # What the parties say differently
        differences parties.nc Democratic Republican --top 20""",
        [o.plan, o.columns, o.quoting, o.level],
    ),
}


class Arguments(argparse.Namespace):
    """One command's arguments. An option is None if it was left out, or the command lacks it."""

    def __getattr__(self, name: str) -> Any:
        return None

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that the user set."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def parse(arguments: list[str]) -> Arguments:
    """The arguments of one command, in any order. Bad ones end the program, as argparse does."""
    if not arguments or arguments[0] not in COMMANDS:
        _overview().parse_args(arguments)  # prints the help, the version or an error, and exits
    name, *rest = arguments
    parsed = _parser(name).parse_intermixed_args(rest)
    return Arguments(command=name, typed=shlex.join(["pmemb", *arguments]), **vars(parsed))


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pmemb",
        description="Word embeddings with error bars.",
        epilog="'pmemb COMMAND --help' gives an example and the options.",
    )
    parser.add_argument("--version", action="version", version=pmemb.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparsers.add_parser(name, help=command.purpose)
    return parser


def _parser(name: str) -> argparse.ArgumentParser:
    """Only this command's parser is built, since its options import the functions that it calls."""
    purpose, example, groups = COMMANDS[name]
    example = textwrap.indent(inspect.cleandoc(example).rstrip(), "  ")
    parser = argparse.ArgumentParser(
        prog=f"pmemb {name}",
        description=f"{purpose[0].upper()}{purpose[1:]}.\n\nexample:\n{example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for group in groups:
        section = parser.add_argument_group(o.HEADINGS[group]) if group in o.HEADINGS else parser
        group(section.add_argument)
    return parser
