"""The arguments of the commands, in groups.

An option that a function also has is taken from that function, with its type, choices, default and
help. Only what the shell writes in a way of its own is spelt out here.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any, get_args

import pmemb
from pmemb.errors import flag

type Add = Callable[..., Any]
"""A parser's ``add_argument``."""

METHODS = "bootstrap", "laplace", "advi", "nuts"
QUERIES = "similarity", "distance", "association", "projection", "axis-similarity", "weat"
READING: tuple[str, ...] = "text", "encoding", "format", "metadata", "language", "lemmatize"
READING += "min_count", "max_vocab", "duplicates"
BY_LANGUAGE = "auto"
OR_FILE = "file:PATH reads them from a file, and file:PATH:NAME from one column or category"
METAVARS = dict.fromkeys(["text", "unit", "along", "weights"], "COLUMN")
METAVARS |= {"metadata": "FILE", "checkpoint": "FILE", "language": "CODE", "min_known": "SHARE"}


def take(add: Add, function: Callable[..., Any], *names: str, **own: Any) -> None:
    """Add an option for each of these arguments of `function`. `own` replaces what it says.

    An option that is left out is None, and is not passed on, so the function's default holds.
    """
    parameters = inspect.signature(function).parameters
    for name in names:
        default, annotation = parameters[name].default, parameters[name].annotation
        kinds = get_args(annotation) or [annotation]
        choices, sentence = _documented(function, name)
        settings: dict[str, Any] = {"dest": name, "help": sentence}
        if default is False:
            settings |= {"action": "store_const", "const": True}
        elif choices:
            settings |= {"choices": choices}
        elif int in kinds:
            settings |= {"type": int, "metavar": "N"}
        else:
            settings |= {"type": float if float in kinds else str, "metavar": METAVARS.get(name)}
        settings |= own
        if default is inspect.Parameter.empty:
            settings.setdefault("required", True)
        elif default is not None and default is not False:
            settings["help"] += f" (default: {default})"
        add(flag(name), **settings)


def _documented(function: Callable[..., Any], name: str) -> tuple[list[str], str]:
    """An argument's choices and its first sentence, from the function's NumPy docstring."""
    heading = rf"(?:\w+, )*{name}(?:, \w+)*(?: : (?P<type>.*))?"
    entry = re.search(rf"^{heading}(?P<text>(\n    .*)*)$", inspect.getdoc(function) or "", re.M)
    if entry is None:
        return [], ""
    sentence = " ".join(entry["text"].split()).split(". ")[0].removesuffix(".")
    sentence = sentence.replace("`", "").replace("%", "%%")
    return re.findall(r'"(\w+)"(?=.*})', entry["type"] or ""), sentence[:1].lower() + sentence[1:]


def _repeatable(add: Add, name: str, metavar: str, help: str, **own: Any) -> None:
    add(flag(name), dest=name, action="append", metavar=metavar, help=f"{help}; repeatable", **own)


def _words(add: Add, name: str, help: str, **own: Any) -> None:
    add(name, **{"nargs": "+", "metavar": "WORD", "help": help} | own)


# Reading and fitting a corpus


def corpus(add: Add) -> None:
    add("corpus", metavar="CORPUS", help="a text file, a table, a folder or a quoted pattern")


def reading(add: Add) -> None:
    take(add, pmemb.read_corpus, *READING)
    _repeatable(add, "phrases", "WORDS", "keep these as one word, or give file:PATH of phrases")
    add("--lemmas", dest="replace", metavar="FILE", help="a form and its lemma on each line")
    add("--stopwords", metavar="FILE", help="leave out this file's words, or a language's, as fr")
    example = "party=Whig,Federalist or year=1900:1950"
    _repeatable(add, "where", "COLUMN=VALUES", f"keep only these documents, as in {example}")
    add("--scheduler", dest="client", metavar="ADDRESS", help="work on this Dask cluster")


def modelling(add: Add) -> None:
    take(add, pmemb.SGNS, "dim", "prior_scale")
    take(add, pmemb.SGNS, "core", choices=None, type=_number_or_text, metavar="N|all")
    take(add, pmemb.count_pairs, "window", "negatives")
    add("--prior", choices=["normal", "hierarchical"], help="the vectors' prior (default: normal)")
    add(
        "--pretrained",
        nargs="?",
        const=BY_LANGUAGE,
        metavar="SOURCE",
        help="centre the prior on outside vectors. Alone, it downloads a model for the corpus's "
        "language; or name a file of vectors, a model's folder, or owner/model on huggingface.co",
    )
    take(add, pmemb.priors.Pretrained, "revision")
    take(add, pmemb.fit_bootstrap, "unit", "seed")


def _number_or_text(text: str) -> int | str:
    return int(text) if text.isdigit() else text


def fitting(add: Add) -> None:
    add(
        "--method", choices=[*METHODS, "map"], help="how to find the intervals (default: bootstrap)"
    )
    take(add, pmemb.fit_bootstrap, "refits", "draws")
    _repeatable(add, "by", "COLUMN", "give each group of documents its own vectors")
    add("--formula", help="let vectors depend on columns, as in 'party + smooth(year)'")
    take(add, pmemb.fit_regression, "moving", "background")
    _by_document(add)


def _by_document(add: Add) -> None:
    help = "take the documents as independent; otherwise --by and --formula choose a unit for you"
    add(flag("unit=False"), dest="unit", action="store_const", const=False, help=help)


def saving(add: Add) -> None:
    add("-o", "--output", required=True, metavar="FILE", help="where to save the fit")
    take(add, pmemb.fit_bootstrap, "checkpoint")


def grid(add: Add) -> None:
    example = "such as dim=50,100, window=2,5,10 or prior=normal,hierarchical"
    _repeatable(add, "vary", "SETTING=VALUES", example, required=True)


def checking(add: Add) -> None:
    add("--method", choices=METHODS, help="whose intervals to test (default: bootstrap)")
    take(add, pmemb.check_calibration, "test", "splits")


def training(add: Add) -> None:
    take(add, pmemb.stability.study, "trainer", "dim", "n_pairs", "sampling", "checkpoint", "seed")


def searching(add: Add) -> None:
    _words(add, "words", "a word or a quoted phrase, or several forms")
    _words(add, "--near", "only where one of these is nearby")
    take(add, pmemb.Corpus.concordance, "within", "width")
    take(add, pmemb.Corpus.concordance, "limit", help="the most rows, or 0 for all")


def explaining(add: Add) -> None:
    take(add, pmemb.explain, "unit")
    add("--show", choices=["passages", "units"], help="what to list (default: passages)")
    add("--top", type=int, metavar="N", help="passages in each direction (10), or units (20)")


def weighing(add: Add) -> None:
    take(add, pmemb.score_documents, "power", "min_known")


def scoring(add: Add) -> None:
    _words(add, "-a", f"the words; {OR_FILE}", required=True)
    _words(add, "-b", "the words of the opposite pole")
    add("-o", "--output", metavar="FILE", help="write the table with its scores, as .csv")
    _repeatable(add, "by", "COLUMN", "give each group's mean score")
    add("--formula", help="regress the scores on columns, as in 'party + year'")
    add("--validate", metavar="COLUMN", help="correlate the scores with these ratings")
    add("--unit", metavar="COLUMN", help="what is independent; by default it is chosen for you")
    _by_document(add)
    add("--weights", metavar="COLUMN", help="survey weights, for --by or --formula")


# Asking a question


def saved_fit(add: Add) -> None:
    add("file", metavar="FILE", help="a saved fit")


def pairs(add: Add) -> None:
    _words(add, "words", "pairs of words, or file:PATH with a pair on each line")


def some_words(add: Add) -> None:
    _words(add, "words", f"the words; {OR_FILE}")


def how_many(add: Add) -> None:
    take(add, pmemb.Fit.neighbors, "k")


def averaging(add: Add) -> None:
    take(add, pmemb.Fit.association, "average")


def missing(add: Add) -> None:
    take(add, pmemb.Fit.similarity, "missing")


def targets(add: Add) -> None:
    _words(add, "-x", "WEAT's first targets, or an axis's positive end")
    _words(add, "-y", "WEAT's second targets, or that axis's other end")


def attributes(add: Add) -> None:
    _words(add, "-a", f"the words at the positive end; {OR_FILE}")
    _words(add, "-b", "the words at the negative end")
    take(add, pmemb.Fit.association, "resample_words")
    help = "save time by not comparing the result with that of random words"
    add(flag("placebo=False"), dest="placebo", action="store_const", const=False, help=help)


def any_query(add: Add) -> None:
    add("query", metavar="QUERY", help=", ".join(QUERIES))
    _words(add, "words", "as for that command", nargs="*")
    for group in averaging, targets, attributes, missing:
        group(add)


def at(add: Add) -> None:
    help = (
        "for a fit with --formula: party=Whig,Federalist, year=1900:2000:10, or just year for all "
        "its values. Other columns are averaged over"
    )
    _repeatable(add, "at", "COLUMN[=VALUES]", help)


def sides(add: Add) -> None:
    help = "a group; or, for a fit with --formula, values such as party=Whig,year=1850"
    add("contrast", action="append", metavar="A", help=help)
    add("contrast", action="append", metavar="B", help="what to compare it with")


def contrast(add: Add) -> None:
    add("--contrast", nargs=2, metavar=("A", "B"), help="ask about A minus B, as in 'contrast'")


def ranking(add: Add) -> None:
    _words(add, "words", f"by default all; {OR_FILE}", nargs="*")
    add("--sort", choices=["p", "effect"], help="by default words with q < 0.1 lead, by effect")
    add("--top", type=int, metavar="N", help="keep only the first N")
    missing(add)


def along(add: Add) -> None:
    take(add, pmemb.Regression.changes, "along")


def since(add: Add) -> None:
    add("--since", required=True, metavar="VALUE", help="the time to measure from")


def illustrating(add: Add) -> None:
    add("word", metavar="WORD", help="the word whose uses to quote")
    add("--along", metavar="COLUMN", help="before and after its change along this number or date")
    add("--contrast", nargs=2, metavar=("A", "B"), help="on these two sides, as in 'contrast'")
    take(add, pmemb.Regression.passages, "k", "width")


def as_written(add: Add) -> None:
    add("--corpus", help="what was fitted, to quote it as written; give the same reading options")


# Giving the answer


def printing(add: Add) -> None:
    level(add)
    tabulating(add)
    add("--plot", metavar="FILE", help="also draw the result, as .png, .pdf or .svg")


def level(add: Add) -> None:
    take(add, pmemb.table, "prob")


def tabulating(add: Add) -> None:
    forms = ["table", "csv", "json"]
    add("--format", dest="form", choices=forms, help="how to print the result (default: table)")
    report(add)


def report(add: Add) -> None:
    add("--report", metavar="FILE", help="also write a report, as .html or .xlsx")
    _title(add)


def _title(add: Add) -> None:
    add("--title", help="the report's title; by default the file's name")


def columns(add: Add) -> None:
    _repeatable(add, "columns", "NAME", "show this column of metadata in the report")


def quoting(add: Add) -> None:
    help = "quote the N passages that best show each side (5); otherwise no text is quoted"
    add("--passages", nargs="?", type=int, const=5, metavar="N", help=help)


def picture(add: Add) -> None:
    add("-o", "--plot", required=True, metavar="FILE", help="a .png, .pdf or .svg")
    level(add)


def plan(add: Add) -> None:
    add("plan", metavar="PLAN", help="a text file with a command or a # heading on each line")
    add("-o", "--report", required=True, metavar="FILE", help="an .html or .xlsx")
    _title(add)


# In the help, these groups stand apart under a heading.
HEADINGS = {reading: "reading the corpus", modelling: "the model", printing: "output"}
