"""The arguments of the commands, in groups. An option left unset has its function's default."""

from collections.abc import Callable
from typing import Any

type Add = Callable[..., Any]
"""A parser's ``add_argument``."""

METHODS = "bootstrap", "laplace", "advi", "nuts"
DEFAULT_METHOD = "default: bootstrap"
QUERIES = "similarity", "distance", "association", "projection", "axis-similarity", "weat"
BY_LANGUAGE = "auto"
OR_FILE = "file:PATH reads them from a file, and file:PATH:NAME from one column or category"


# Reading and fitting a corpus


def reading(add: Add) -> None:
    add("corpus", metavar="CORPUS", help="a text file, table, folder or quoted glob")
    reading_options(add)


def reading_options(add: Add) -> None:
    add("--text", metavar="COLUMN", help="a table's text column; dots reach a nested field")
    add(
        "--input-format",
        metavar="FORMAT",
        help="such as text, csv, jsonl, docx or dta, if the files' names do not say",
    )
    add("--encoding", help="if it is not UTF-8")
    add("--metadata", metavar="FILE", help="a table about the documents, to join to them")
    add("--language", metavar="CODE", help="such as fr, ru or zh")
    add("--lemmatize", action="store_true", help="count each form as its dictionary form")
    add(
        "--phrase",
        dest="phrases",
        action="append",
        metavar="WORDS",
        help="keep these as one word; repeatable, or file:PATH for a file with a phrase a line",
    )
    add("--lemmas", metavar="FILE", help="a form and its lemma on each line")
    add(
        "--stopwords",
        metavar="FILE",
        help="leave out the words of this file, or of a language, such as fr",
    )
    add("--min-count", type=int, help="drop rarer words (default: 5)")
    add("--max-vocab", type=int, help="keep only this many words")
    add("--duplicates", choices=["keep", "drop"], help="copies and near-copies (default: keep)")
    add(
        "--where",
        action="append",
        metavar="COLUMN=VALUES",
        help="keep only these documents, as in party=Whig,Federalist or year=1900:1950; repeatable",
    )
    add("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")


def modelling(add: Add) -> None:
    add("--dim", type=int, help="the length of a vector (default: 100)")
    add("--window", type=int, help="the context's reach on each side of a word (default: 5)")
    add("--unit", metavar="COLUMN", help="resample by this column, such as an author")
    add("--prior", choices=["normal", "hierarchical"], help="default: normal")
    add(
        "--pretrained",
        nargs="?",
        const=BY_LANGUAGE,
        metavar="SOURCE",
        help="centre the prior on outside vectors. Alone, it downloads a model for the corpus's "
        "language; or name a file of vectors, a model's folder, or owner/model on huggingface.co",
    )
    add("--revision", help="the version of that model on huggingface.co, as a report names it")
    add("--prior-scale", type=float, help="of the normal prior (default: 0.4)")
    add(
        "--core",
        type=lambda text: int(text) if text.isdigit() else text,
        help="how many of the commonest words serve as contexts, or 'all'",
    )
    add("--negatives", type=float, help="negative samples for each pair (default: 5)")
    add("--seed", type=int, help="default: 0")


def varying(add: Add) -> None:
    add("--method", choices=[*METHODS, "map"], help=DEFAULT_METHOD)
    add("--refits", type=int, metavar="N", help="run the full bootstrap, with N refits")
    add("--draws", type=int, metavar="N", help="draws behind each interval (default: 1000)")
    add(
        "--by",
        action="append",
        metavar="COLUMN",
        help="give each group of documents its own vectors; repeat it to cross columns",
    )
    add(
        "--by-document",
        dest="unit",
        action="store_const",
        const=False,
        help="resample documents; with --by or --formula, the unit is otherwise chosen for you",
    )
    add("--formula", help="let vectors depend on columns, as in 'party + smooth(year)'")
    add("--moving", choices=["targets", "all"], help="which query words vary (default: targets)")
    add(
        "--background",
        choices=["own", "pooled"],
        help="own, the default, compares a word net of what is common in its group or period",
    )


def fitting(add: Add) -> None:
    add("-o", "--output", required=True, metavar="FILE", help="where to save the fit")
    add("--checkpoint", metavar="FILE", help="keep finished refits here, and resume from them")


def grid(add: Add) -> None:
    add(
        "--vary",
        action="append",
        required=True,
        metavar="SETTING=VALUES",
        help="such as dim=50,100, window=2,5,10 or prior=normal,hierarchical; repeatable",
    )


def checking(add: Add) -> None:
    add("--method", choices=METHODS, help=DEFAULT_METHOD)
    add(
        "--test",
        choices=["halves", "growth"],
        help="do two halves agree (the default), or does a part foretell the rest?",
    )
    add("--splits", type=int, help="random splits (default: 4)")


def training(add: Add) -> None:
    add("--trainer", choices=["cbow", "skipgram", "fasttext", "pmemb"], default="cbow")
    add("--dim", type=int, help="default: 200")
    add("--pairs", dest="n_pairs", type=int, metavar="N", help="pairs of runs a case (default: 20)")
    add("--sampling", action="store_true", help="also vary gensim's negatives and windows")
    add("--checkpoint", metavar="FILE", help="keep finished pairs here, and resume from them")
    add("--seed", type=int, help="default: 0")


def searching(add: Add) -> None:
    add("words", nargs="+", metavar="WORD", help="a word or quoted phrase, or several forms")
    add("--near", nargs="+", metavar="WORD", help="only where one of these is nearby")
    add("--within", type=int, metavar="N", help="how many tokens away that may be")
    add("--width", type=int, metavar="N", help="tokens on each side (default: 8)")
    add("--limit", type=int, default=20, metavar="N", help="the most rows, or 0 for all (20)")


def explaining(add: Add) -> None:
    add("--unit", metavar="COLUMN", help="sum the influence by this column, such as an author")
    add("--show", choices=["passages", "units"], default="passages", help="default: passages")
    add("--top", type=int, metavar="N", help="passages in each direction (10), or units (20)")
    tabulating(add)


def weighing(add: Add) -> None:
    add("--power", type=float, help="of the cosine; by default the documents choose it")
    add(
        "--min-known",
        type=float,
        metavar="SHARE",
        help="give no score where the fit knows less than this share of the tokens",
    )


def scoring(add: Add) -> None:
    add("-a", nargs="+", required=True, metavar="WORD", help=f"the words; {OR_FILE}")
    add("-b", nargs="+", metavar="WORD", help="the words of the opposite pole")
    add("-o", "--output", metavar="FILE", help="write the table with its scores, as .csv")
    add("--by", action="append", metavar="COLUMN", help="give groups' means; repeat it to cross")
    add("--formula", help="regress the scores on columns, as in 'party + year'")
    add("--validate", metavar="COLUMN", help="correlate the scores with these ratings")
    add("--unit", metavar="COLUMN", help="what is independent; by default it is chosen for you")
    add("--by-document", dest="unit", action="store_const", const=False, help="documents are")
    add("--weights", metavar="COLUMN", help="survey weights, for --by or --formula")


# Asking a question


def saved_fit(add: Add) -> None:
    add("file", metavar="FILE", help="a saved fit")


def pairs(add: Add) -> None:
    add("words", nargs="+", metavar="WORD", help="pairs of words, or file:PATH with a pair a line")


def how_many(add: Add) -> None:
    add("-k", type=int, help="how many neighbours (default: 10)")


def some_words(add: Add) -> None:
    add("words", nargs="+", metavar="WORD", help=f"words; {OR_FILE}")


def averaging(add: Add) -> None:
    add("--average", action="store_const", const=True, help="give one value: the words' mean")


def targets(add: Add) -> None:
    add("-x", nargs="+", metavar="WORD", help="WEAT's first targets, or an axis's positive end")
    add("-y", nargs="+", metavar="WORD", help="WEAT's second targets, or that axis's other end")


def attributes(add: Add) -> None:
    add("-a", nargs="+", metavar="WORD", help=f"the words at the positive end; {OR_FILE}")
    add("-b", nargs="+", metavar="WORD", help="the words at the negative end")
    add(
        "--resample-words",
        action="store_const",
        const=True,
        help="let the interval cover the choice of words too",
    )
    add("--no-placebo", dest="placebo", action="store_const", const=False, help="to save time")


def any_query(add: Add) -> None:
    add("query", metavar="QUERY", help=", ".join(QUERIES))
    add("words", nargs="*", metavar="WORD", help="as for that command")
    averaging(add)
    targets(add)
    attributes(add)
    missing(add)


def missing(add: Add) -> None:
    add("--missing", choices=["raise", "drop"], help="drop unknown words with a warning")


def at(add: Add) -> None:
    add(
        "--at",
        action="append",
        metavar="COLUMN[=VALUES]",
        help="for a fit with --formula: party=Whig,Federalist, year=1900:2000:10, or just year "
        "for all its values; repeatable. Other columns are averaged over",
    )


def sides(add: Add) -> None:
    add(
        "contrast",
        action="append",
        metavar="A",
        help="a group; or, for a fit with --formula, values such as party=Whig,year=1850",
    )
    add("contrast", action="append", metavar="B", help="what to compare it with")


def contrast(add: Add) -> None:
    add("--contrast", nargs=2, metavar=("A", "B"), help="ask about A minus B, as in 'contrast'")


def ranking(add: Add) -> None:
    add("words", nargs="*", metavar="WORD", help=f"by default all; {OR_FILE}")
    add("--sort", choices=["p", "effect"], help="default: words with q < 0.1 first, by effect")
    add("--top", type=int, metavar="N", help="keep only the first N")
    missing(add)


def along(add: Add) -> None:
    add("--along", required=True, metavar="COLUMN", help="a number or a date in the formula")


def illustrating(add: Add) -> None:
    add("words", nargs=1, metavar="WORD", help="the word whose uses to quote")
    add("--along", metavar="COLUMN", help="before and after its change along this number or date")
    add("--contrast", nargs=2, metavar=("A", "B"), help="on these two sides, as in 'contrast'")
    add("-k", type=int, help="passages for each side (default: 3)")
    add("--width", type=int, metavar="N", help="tokens on each side of the word (default: 12)")
    add("--corpus", help="what was fitted, to quote it as written; give the same reading options")


def since(add: Add) -> None:
    add("--since", required=True, metavar="VALUE", help="the time to measure from")


# Giving the answer


def printing(add: Add) -> None:
    level(add)
    tabulating(add)
    add("--plot", metavar="FILE", help="also draw the result, as .png, .pdf or .svg")
    report(add)


def level(add: Add) -> None:
    add("--prob", type=float, help="the intervals' level (default: 0.9)")


def tabulating(add: Add) -> None:
    add("--format", choices=["table", "csv", "json"], help="of the output (default: table)")


def report(add: Add) -> None:
    add("--report", metavar="FILE", help="also write a report, as .html or .xlsx")


def columns(add: Add) -> None:
    add(
        "--column",
        dest="columns",
        action="append",
        metavar="NAME",
        help="show this column of metadata in the report; repeatable",
    )


def quoting(add: Add) -> None:
    add(
        "--passages",
        nargs="?",
        type=int,
        const=5,
        metavar="N",
        help="quote the N passages that best show each side (5); otherwise no text is quoted",
    )


def picture(add: Add) -> None:
    add("-o", "--plot", required=True, metavar="FILE", help="a .png, .pdf or .svg")
    level(add)


def plan(add: Add) -> None:
    add("plan", metavar="PLAN", help="a text file with a command or a # heading on each line")
    add("-o", "--report", required=True, metavar="FILE", help="an .html or .xlsx")
    add("--title", help="default: the report's name")
    columns(add)
    quoting(add)
    level(add)
