"""The commands that question a saved fit."""

import re
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import pmemb
from pmemb.cli import values
from pmemb.cli.options import QUERIES
from pmemb.cli.values import given
from pmemb.errors import InputError, require_choice, require_integer

MOST_QUOTED = 10  # words of a ranking
FITTED_DOCUMENT = "fitted_document"  # a saved fit numbers its own documents, not the table's rows

# The arguments that each query needs, and those that it may also take.
OF_LISTS = {"missing", "placebo", "resample_words"}
TAKES = {
    "similarity": (["words"], {"missing"}),
    "distance": (["words"], {"missing"}),
    "neighbors": (["words"], {"k", "missing"}),
    "association": (["words", "a", "b"], {"average", *OF_LISTS}),
    "projection": (["words", "a", "b"], {"average", *OF_LISTS}),
    "axis-similarity": (["x", "y", "a", "b"], OF_LISTS),
    "weat": (["x", "y", "a", "b"], OF_LISTS),
}


@dataclass(frozen=True)
class Question:
    """Maps a fit to a result, as `explain` and `robustness` need. It can travel to a cluster."""

    ask: Callable[[Any], Any]
    contrast: list[str] | None
    at: list[str] | None

    @classmethod
    def of(cls, args: Namespace) -> "Question":
        if args.contrast and args.at:
            raise InputError("Give --at or --contrast. A side may fix more: party=Whig,year=1850.")
        return cls(_asker(args), args.contrast, args.at)

    def __call__(self, fit: Any) -> Any:
        return self.ask(_contrast(fit, self.contrast) if self.contrast else _at(fit, self.at))


def query(args: Namespace) -> Any:
    return Question.of(args)(args.load(args.file))


def draw_map(args: Namespace) -> Any:
    fit, words = args.load(args.file), values.words(args.words)
    return pmemb.plots.plot_map(fit, words, args.prob, **given(args, "missing"))


def differences(args: Namespace) -> Any:
    contrast = _contrast(args.load(args.file), args.contrast)
    return _ranked(contrast.differences, contrast.passages, args)


def changes(args: Namespace) -> Any:
    regression = _regression(args.load(args.file), "changes")
    rank, quote = (partial(f, along=args.along) for f in (regression.changes, regression.passages))
    return _ranked(rank, quote, args)


def quoter(args: Namespace) -> Callable[..., Any]:
    """The ``passages`` of the change or the contrast that was named."""
    if bool(args.along) == bool(args.contrast):
        raise InputError("Give --along COLUMN for a change, or --contrast A B for a difference.")
    if args.contrast:
        return _contrast(args.load(args.file), args.contrast).passages
    return partial(_regression(args.load(args.file), "--along").passages, along=args.along)


def drift(args: Namespace) -> Any:
    regression, words = _regression(args.load(args.file), "drift"), values.words(args.words)
    since = values.one_value(args.since)
    return regression.drift(words, along=args.along, since=since, **given(args, "missing"))


def _ranked(rank: Callable[..., Any], quote: Callable[..., Any], args: Namespace) -> Any:
    from pmemb.regression.answers.ranking import DISCOVERY

    top = None if args.top is None else require_integer("--top", args.top)
    frame = rank(values.words(args.words) if args.words else None, **given(args, "missing"))
    if args.sort:
        frame = frame.sort_values(args.sort, ascending=args.sort == "p", kind="stable")
    frame = frame.iloc[:top]
    if args.passages:
        # Words that were named are quoted whether or not they are discoveries.
        found = frame["q"].notna() if args.words else frame["q"] < DISCOVERY
        args.quoted = _quoted(frame.index[found][:MOST_QUOTED], quote, args.passages)
    return args.quoted if args.passages and not (args.report or args.plot) else frame


def _quoted(words: Any, quote: Callable[..., Any], k: int) -> Any:
    import pandas as pd

    frames = {word: quote(f"={word}", k=k) for word in words}
    if not frames:
        return pd.DataFrame(columns=["side", "text"])
    return pd.concat(frames, names=["word", FITTED_DOCUMENT])


def _asker(args: Namespace) -> Callable[[Any], Any]:
    name = args.query
    require_choice("QUERY", name, QUERIES if args.command in ("explain", "robustness") else TAKES)
    needed, optional = TAKES[name]
    found = given(args, "words", "x", "y", "a", "b", "k", "average", *OF_LISTS)
    found = {key: value for key, value in found.items() if value != []}
    if lacking := [key for key in needed if key not in found]:
        raise InputError(f"{name} needs {_flag(lacking[0])}. See 'pmemb {name} --help'.")
    if spare := sorted(found.keys() - {*needed, *optional}):
        raise InputError(f"{name} takes no {_flag(spare[0])}. See 'pmemb {name} --help'.")
    options = {key: found[key] for key in optional & found.keys()}
    if name in ("similarity", "distance"):
        return methodcaller(name, values.pairs(args.words), **options)
    if name == "neighbors":
        return methodcaller(name, values.words(args.words), prob=args.prob, **options)
    lists = [values.words(found[key]) for key in needed]
    if name == "projection":
        return methodcaller(name, lists[0], (lists[1], lists[2]), **options)
    if name == "axis-similarity":
        return methodcaller("axis_similarity", lists[:2], lists[2:], **options)
    return methodcaller(name, *lists, **options)


def _flag(key: str) -> str:
    special = {"words": "words", "placebo": "--no-placebo"}
    return special.get(key, f"-{key}" if len(key) == 1 else f"--{key.replace('_', '-')}")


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
        raise InputError(f"{what} needs covariates. Fit with, say, --formula 'smooth(year)'.")
    return fit
