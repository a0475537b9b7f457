"""The commands: what each is for, an example, and its arguments."""

import argparse
import shlex
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import pmemb
from pmemb.cli import of_corpus, of_fit, of_scores
from pmemb.cli import options as o


class Command(NamedTuple):
    run: Callable[[argparse.Namespace], Any] | None
    purpose: str
    example: str
    options: list[Callable[[o.Add], None]]


ASKING = [o.missing, o.at, o.printing]
COMMANDS = {
    "fit": Command(
        of_corpus.fit,
        "fit a corpus and save the result",
        """pmemb fit speeches.csv -o fit.nc --unit president
        pmemb fit speeches.csv -o parties.nc --by party
        pmemb fit speeches.csv -o years.nc --formula 'party + smooth(year)'""",
        [o.reading, o.fitting, o.modelling, o.varying, o.report],
    ),
    "similarity": Command(
        of_fit.query,
        "cosine similarities with intervals",
        """pmemb similarity fit.nc war peace war navy --plot pairs.png
        pmemb similarity years.nc war peace --at year --at party=Democratic,Republican""",
        [o.saved_fit, o.pairs, *ASKING],
    ),
    "distance": Command(
        of_fit.query,
        "Euclidean distances with intervals",
        "pmemb distance fit.nc war peace",
        [o.saved_fit, o.pairs, *ASKING],
    ),
    "neighbors": Command(
        of_fit.query,
        "the nearest neighbours of a word or a list, with intervals",
        "pmemb neighbors fit.nc war -k 15 --format csv",
        [o.saved_fit, o.some_words, o.how_many, o.missing, o.at, o.printing],
    ),
    "association": Command(
        of_fit.query,
        "how much nearer words are to one list than to another",
        "pmemb association fit.nc power nation -a war army -b peace trade",
        [o.saved_fit, o.some_words, o.averaging, o.attributes, *ASKING],
    ),
    "projection": Command(
        of_fit.query,
        "where words lie on an axis from list B to list A",
        "pmemb projection fit.nc power nation -a war army -b peace trade",
        [o.saved_fit, o.some_words, o.averaging, o.attributes, *ASKING],
    ),
    "axis-similarity": Command(
        of_fit.query,
        "the cosine between the axis from list Y to X and that from list B to A",
        "pmemb axis-similarity fit.nc -x army navy -y trade commerce -a war force -b peace law",
        [o.saved_fit, o.targets, o.attributes, *ASKING],
    ),
    "weat": Command(
        of_fit.query,
        "whether list X leans to A more than list Y does, with a placebo",
        "pmemb weat fit.nc -x army navy -y trade commerce -a war force -b peace law",
        [o.saved_fit, o.targets, o.attributes, *ASKING],
    ),
    "map": Command(
        of_fit.draw_map,
        "draw words on a plane, each with its uncertainty",
        "pmemb map fit.nc war peace army navy trade commerce -o map.png",
        [o.saved_fit, o.some_words, o.missing, o.picture],
    ),
    "contrast": Command(
        of_fit.query,
        "any query, as one group or covariate value minus another",
        """pmemb contrast parties.nc Democratic Republican similarity war peace
        pmemb contrast years.nc year=1990 year=1890 association power -a war -b trade""",
        [o.saved_fit, o.sides, o.any_query, o.how_many, o.printing],
    ),
    "differences": Command(
        of_fit.differences,
        "which words two groups use differently",
        """pmemb differences parties.nc Democratic Republican --top 20
        pmemb differences years.nc party=Democratic party=Republican war peace""",
        [o.saved_fit, o.sides, o.ranking, o.quoting, o.printing],
    ),
    "changes": Command(
        of_fit.changes,
        "which words change over time, and when",
        "pmemb changes years.nc power nation --along year",
        [o.saved_fit, o.ranking, o.along, o.quoting, o.printing],
    ),
    "passages": Command(
        of_corpus.passages,
        "the uses of a word that best show its change, or how two groups differ",
        """pmemb passages years.nc security --along year --corpus speeches.csv
        pmemb passages parties.nc tax --contrast Democratic Republican""",
        [o.saved_fit, o.illustrating, o.tabulating, o.report, o.reading_options],
    ),
    "drift": Command(
        of_fit.drift,
        "how far words have moved since a given time",
        "pmemb drift years.nc power nation --along year --since 1860 --plot drift.png",
        [o.saved_fit, o.some_words, o.along, o.since, o.missing, o.printing],
    ),
    "score": Command(
        of_scores.score,
        "score documents on a word list, or on a scale from list B to list A",
        """pmemb score fit.nc speeches.csv -a war army -b peace trade -o scored.csv
        pmemb score fit.nc speeches.csv -a war army --by party --plot parties.png
        pmemb score fit.nc speeches.csv -a war army --formula 'party + year'
        pmemb score fit.nc rated.csv -a good -b bad --validate rating""",
        [o.saved_fit, o.reading, o.scoring, o.weighing, o.missing, o.quoting, o.printing],
    ),
    "count": Command(
        of_scores.count,
        "count a word list in each document, per thousand tokens; it needs no fit",
        """pmemb count speeches.csv -a 'tariff*' 'free trade' --by year --plot years.png
        pmemb count speeches.csv -a file:lists.csv:positive -b file:lists.csv:negative -o rates.csv
        """,
        [o.reading, o.scoring, o.quoting, o.printing],
    ),
    "concordance": Command(
        of_corpus.concordance,
        "a word or phrase in its context",
        "pmemb concordance speeches.csv 'free trade' --where year=1900:2000",
        [o.reading, o.searching, o.tabulating, o.report, o.columns],
    ),
    "explain": Command(
        of_corpus.explain,
        "the passages and units that move one result most",
        """pmemb explain fit.nc speeches.csv similarity war peace
        pmemb explain parties.nc speeches.csv similarity war peace --contrast Democratic Republican
        """,
        [o.saved_fit, o.reading, o.any_query, o.explaining, o.contrast, o.at, o.report, o.columns],
    ),
    "robustness": Command(
        of_corpus.robustness,
        "whether a result holds under other settings",
        "pmemb robustness speeches.csv similarity war peace --vary dim=25,50 --vary window=2,5",
        [o.reading, o.any_query, o.grid, o.modelling, o.varying, o.contrast, o.at, o.printing],
    ),
    "check": Command(
        of_corpus.check,
        "test the intervals on parts of a corpus",
        "pmemb check speeches.csv --dim 50 --unit president",
        [o.reading, o.checking, o.modelling, o.printing],
    ),
    "stability": Command(
        of_corpus.stability,
        "measure how far a trainer's vectors move between runs",
        "pmemb stability speeches.csv --pairs 3",
        [o.reading, o.training, o.printing],
    ),
    "report": Command(
        None,
        "run a file of commands, and put their results in one report",
        """pmemb report plan.txt -o report.html
        where plan.txt holds headings and commands:
        # War and peace
        similarity fit.nc war peace
        # What the parties say differently
        differences parties.nc Democratic Republican --top 20""",
        [o.plan],
    ),
}
# What a command lacks an option for is unset, so that shared code need not ask which it is.
PATHS = "file", "corpus", "plan", "lemmas", "stopwords", "pretrained", "checkpoint", "output"
OF_QUERY = "words", "x", "y", "a", "b", "k", "average", "missing", "placebo", "resample_words"
OTHERS = (
    "scores",
    "at",
    "contrast",
    "phrases",
    "plot",
    "report",
    "scheduler",
    "read",
    "passages",
    "quoted",
)
OF_METADATA = "metadata", "columns"
UNSET = dict.fromkeys(PATHS + OF_QUERY + OF_METADATA + OTHERS)


def parse(arguments: list[str], prob: float = 0.9) -> argparse.Namespace:
    """The arguments of one command, in any order. Bad ones end the program, as argparse does."""
    parser = argparse.ArgumentParser(
        prog="pmemb",
        description="Word embeddings with error bars.",
        epilog="'pmemb COMMAND --help' gives an example and the options.",
    )
    parser.add_argument("--version", action="version", version=pmemb.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        examples = "\n".join(line.strip() for line in command.example.strip().splitlines())
        subparser = subparsers.add_parser(
            name,
            help=command.purpose,
            description=f"{command.purpose[0].upper()}{command.purpose[1:]}.\n\n"
            f"example:\n{textwrap.indent(examples, '  ')}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(**UNSET, command=name, query=name, run=command.run)
        subparser.set_defaults(format="table", prob=prob, load=_load)
        for add_options in command.options:
            add_options(subparser.add_argument)
    if not arguments or arguments[0] not in COMMANDS:
        parser.parse_args(arguments)  # prints the help, the version or an error, and exits
    args = subparsers.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    args.typed = shlex.join(["pmemb", *arguments])
    return args


def _load(path: str) -> Any:
    return pmemb.load(path, lazy=True)
