"""The commands that question a saved fit."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import pandas as pd

import pmemb
from pmemb.cli import values
from pmemb.cli.commands import Arguments
from pmemb.cli.documents import read_corpus
from pmemb.cli.options import QUERIES, READING
from pmemb.cli.output import Answer, say
from pmemb.errors import InputError, flag, require_choice, require_integer
from pmemb.queries.info import Kind, ResultInfo, info_of, with_info
from pmemb.reporting.flat import with_table_rows

MOST_QUOTED = 10  # words of a ranking

# The lists of words that each query needs. Its other options are those of its method.
LISTS = {
    "similarity": ["words"],
    "distance": ["words"],
    "neighbors": ["words"],
    "association": ["words", "a", "b"],
    "projection": ["words", "a", "b"],
    "axis-similarity": ["x", "y", "a", "b"],
    "weat": ["x", "y", "a", "b"],
}
OPTIONS = "k", "average", "missing", "placebo", "resample_words"


def question(args: Arguments) -> Callable[[Any], Any]:
    """The function that maps a fit to the result, as `explain` and `robustness` take it."""
    sides, at = args.contrast, args.at
    if sides and at:
        raise InputError(
            "Give --at or --contrast, not both. To fix another column in a contrast, add it to "
            "each side, as in party=Whig,year=1850."
        )
    ask = _asker(args)
    return lambda fit: ask(_contrast(fit, sides) if sides else _at(fit, at))


def query(args: Arguments, fit: Any) -> Answer:
    return Answer(question(args)(fit))


def draw_map(args: Arguments, fit: Any) -> Answer:
    figure = pmemb.plots.plot_map(fit, values.words(args.words), **args.given("prob", "missing"))
    return Answer(figure, f"Saved to {args.plot}")


def drift(args: Arguments, fit: Any) -> Answer:
    regression, words = _regression(fit, "drift"), values.words(args.words)
    since = values.one_value(args.since, regression.values(args.along))
    return Answer(regression.drift(words, since=since, **args.given("along", "missing")))


def ranking(args: Arguments, fit: Any) -> Answer:
    """``changes`` along a column, or the ``differences`` of a contrast."""
    from pmemb.regression.answers.ranking import DISCOVERY

    top = None if args.top is None else require_integer("top", args.top)
    if args.corpus and not args.passages:
        raise InputError("--corpus is only read to be quoted. Add --passages, or leave it out.")
    source, quote = _compared(args, fit)
    rank = source.differences if args.contrast else source.changes
    words = values.words(args.words) if args.words else None
    frame = rank(words, **args.given("along", "missing", "client"))
    say(frame.attrs["note"])
    if args.sort:
        frame = frame.sort_values(args.sort, ascending=args.sort == "p", kind="stable")
    frame = frame.iloc[:top]
    if not args.passages:
        return Answer(frame)
    # Words that were named are quoted whether or not they are discoveries.
    found = frame["q"].notna() if args.words else frame["q"] < DISCOVERY
    by_word = {
        word: quote(f"={word}", k=args.passages) for word in frame.index[found][:MOST_QUOTED]
    }
    quoted = pd.concat(by_word, names=["word"]) if by_word else pd.DataFrame(columns=["text"])
    if by_word and not args.corpus:
        quoted = quoted.droplevel(1)
    if info := info_of(frame):
        with_info(quoted, ResultInfo(Kind.PASSAGES, info.settings, details=args.given("along")))
    return Answer(frame, None if args.report or args.plot else quoted, {"Passages": quoted})


def passages(args: Arguments, fit: Any) -> Answer:
    if bool(args.along) == bool(args.contrast):
        raise InputError("Give --along COLUMN for a change, or --contrast A B for a difference.")
    _, quote = _compared(args, fit)
    return Answer(quote(args.word, **args.given("k", "width")))


def _compared(args: Arguments, fit: Any) -> tuple[Any, Callable[..., pd.DataFrame]]:
    """The contrast or the regression that was named, and a function that quotes a word's uses."""
    source = _contrast(fit, args.contrast) if args.contrast else _regression(fit, "--along")
    reading = args.given(*READING, "phrases", "replace", "stopwords", "where")
    if reading and not args.corpus:
        raise InputError(
            f"{flag(next(iter(reading)))} says how to read --corpus, and cannot change a saved "
            "fit. Give it to 'pmemb fit', or add --corpus."
        )
    corpus = read_corpus(args, keep_text=True) if args.corpus else None

    def quote(word: str, **options: Any) -> pd.DataFrame:
        frame = source.passages(word, corpus=corpus, **args.given("along"), **options)
        # A saved fit numbers only the documents that it holds, which a reader cannot look up.
        return frame.reset_index(drop=True) if corpus is None else with_table_rows(frame, corpus)

    return source, quote


def _asker(args: Arguments) -> Callable[[Any], Any]:
    """The call of a fit's method that the arguments describe."""
    name = args.query or args.command
    require_choice("QUERY", name, QUERIES if args.command in ("explain", "robustness") else LISTS)
    method = name.replace("-", "_")
    takes = {*LISTS[name], *inspect.signature(getattr(pmemb.Fit, method)).parameters}
    typed = [key for key in ("words", "x", "y", "a", "b") if getattr(args, key)]
    options = args.given(*OPTIONS)
    if lacking := [key for key in LISTS[name] if key not in typed]:
        raise InputError(f"{name} needs {_flag(lacking[0])}. See 'pmemb {name} --help'.")
    if spare := [key for key in [*typed, *options] if key not in takes]:
        raise InputError(f"{name} takes no {_flag(spare[0])}. See 'pmemb {name} --help'.")
    call = partial(methodcaller, method, **options)
    if name in ("similarity", "distance"):
        return call(values.pairs(args.words))
    lists = [values.words(getattr(args, key)) for key in LISTS[name]]
    match name:
        case "neighbors":
            return call(*lists, prob=args.prob)
        case "projection":
            return call(lists[0], lists[1:])
        case "axis-similarity":
            return call(lists[:2], lists[2:])
    return call(*lists)


def _flag(key: str) -> str:
    return {"words": "words", "placebo": flag("placebo=False")}.get(key, flag(key))


def _at(fit: Any, arguments: list[str] | None) -> Any:
    # In this order, so that a plain fit does not wait for regressions to be imported.
    if not arguments and (isinstance(fit, pmemb.Fit) or not isinstance(fit, pmemb.Regression)):
        return fit
    regression, chosen = _regression(fit, "--at"), {}
    for name, text in values.assignments(arguments, "--at").items():
        known = regression.values(name)
        listed = values.several_values(text, known) if text else known
        chosen[name] = listed[0] if len(listed) == 1 else listed
    return regression.at(**chosen)


def _contrast(fit: Any, sides: list[str]) -> Any:
    if isinstance(fit, pmemb.Groups):
        return fit.contrast(*(values.one_value(side, fit.labels) for side in sides))
    if isinstance(fit, pmemb.Regression):
        return fit.contrast(*(_side(fit, side) for side in sides))
    raise InputError("This fit has no groups to compare. Fit with --by COLUMN or --formula.")


def _side(regression: Any, text: str) -> dict[str, Any]:
    """The values in ``party=Whig,year=1850``. A level may itself hold a comma."""
    names = "|".join(map(re.escape, regression.covariates))
    chosen = values.assignments(re.split(rf",\s*(?=(?:{names})=)", text), "A side")
    if not all(chosen.values()):
        name = regression.covariates[0]
        raise InputError(
            f"For a fit with --formula, write each side as COLUMN=VALUE, such as "
            f"{name}={regression.values(name)[0]}, not {text!r}."
        )
    return {name: values.one_value(text, regression.values(name)) for name, text in chosen.items()}


def _regression(fit: Any, what: str) -> Any:
    if not isinstance(fit, pmemb.Regression):
        raise InputError(
            f"{what} needs vectors that depend on a column, and this fit has none. Fit again with "
            "a formula, such as --formula 'smooth(year)'."
        )
    return fit
