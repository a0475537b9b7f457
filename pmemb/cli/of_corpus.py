"""The commands that fit a corpus, or test a fit against it."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import pmemb
from pmemb.cli import values
from pmemb.cli.commands import Arguments
from pmemb.cli.documents import read_corpus
from pmemb.cli.of_fit import question
from pmemb.cli.options import BY_LANGUAGE
from pmemb.cli.output import Answer
from pmemb.errors import InputError, flag, require_choice, require_integer
from pmemb.reporting.flat import largest_changes, with_table_rows

MODELLING = "dim", "prior_scale", "core", "window", "negatives"
FITTING = "seed", "unit", "draws", "refits", "checkpoint", "moving", "background"


def fit(args: Arguments, _: None) -> Answer:
    method = _method(args, *FITTING, "client")
    model, corpus = _model(args, **args.given(*MODELLING))
    result = method(model)
    result.save(args.output)
    summary = re.sub(r"(?m)^ *Warning: .*\n?", "", str(result)).rstrip()  # stderr has them
    return Answer(result, f"{summary}\nSaved to {args.output}", {"Corpus": corpus})


def robustness(args: Arguments, _: None) -> Answer:
    settings: dict[str, Any] = {
        name.replace("-", "_"): values.several_values(text)
        for name, text in values.assignments(args.vary, "--vary").items()
    }
    method, query = _method(args, *FITTING), question(args)
    if "prior" in settings:
        settings["prior"] = [_named_prior(name) for name in settings["prior"]]
    # The model starts at the first value of a varied setting, as the default may not suit it.
    first = {name: settings[name][0] for name in MODELLING if settings.get(name)}
    model, corpus = _model(args, **args.given(*MODELLING) | first)
    options = args.given("prob", "client")
    result = pmemb.robustness(model, query, method=method, **options, **settings)
    return Answer(result, behind={"Corpus": corpus})


def check(args: Arguments, _: None) -> Answer:
    options = args.given("seed", "unit", "splits", "prob", "test", "client")
    if args.method == "nuts":
        options.pop("client", None)
    model, corpus = _model(args, **args.given(*MODELLING))
    result = pmemb.check_calibration(model, args.method or "bootstrap", **options)
    return Answer(result, behind={"Corpus": corpus})


def stability(args: Arguments, _: None) -> Answer:
    options = args.given("trainer", "dim", "n_pairs", "sampling", "seed", "checkpoint", "client")
    corpus = read_corpus(args)
    result = pmemb.stability.study(corpus, **options)
    return Answer(result, pmemb.stability.summarize(result), {"Corpus": corpus})


def explain(args: Arguments, saved: Any) -> Answer:
    top = [] if args.top is None else [require_integer("top", args.top)]
    query, corpus = question(args), read_corpus(args, keep_text=True)
    result = pmemb.explain(saved, corpus, query, unit=args.unit)
    print(result, file=sys.stderr)
    if args.show == "units":
        shown, n_passages = largest_changes(result.units, *top), 0
    else:
        shown, n_passages = result.passages(*top), args.top
    return Answer(result, with_table_rows(shown, corpus), {"Corpus": corpus}, n_passages)


def _method(args: Arguments, *names: str) -> Callable[..., Any]:
    """The function that fits a model, with those of these options that were given."""
    chosen = list(map(flag, args.given("by", "formula", "method")))
    if len(chosen) > 1:
        raise InputError(f"{' and '.join(chosen)} each choose how to fit. Give only one of them.")
    function: Callable[..., Any]
    if args.by:
        function = partial(pmemb.fit_groups, by=values.columns(args.by))
    elif args.formula is not None:
        function = partial(pmemb.fit_regression, formula=args.formula)
    else:
        function = getattr(pmemb, f"fit_{args.method or 'bootstrap'}")
    options = args.given(*names)
    for name in options.keys() - inspect.signature(function).parameters.keys():
        if name in ("moving", "background"):
            raise InputError(f"{flag(name)} needs --by or --formula. Add one, or leave it out.")
        choice = f"--method {args.method}" if args.method else chosen[0]
        raise InputError(f"{choice} takes no {flag(name)}. Use --method bootstrap.")
    return partial(function, **options)


def _model(args: Arguments, **settings: Any) -> tuple[Any, Any]:
    """The model, and the corpus that was read for it."""
    if args.pretrained and args.prior:
        raise InputError("--pretrained is itself a prior. Give it or --prior, not both.")
    prior = _named_prior(args.prior or "normal")
    if args.pretrained:
        source = None if args.pretrained == BY_LANGUAGE else args.pretrained
        prior = pmemb.priors.Pretrained(source, revision=args.revision)
    elif args.revision:
        raise InputError("--revision is that of a pretrained model. Add --pretrained.")
    corpus = read_corpus(args)
    return pmemb.SGNS(corpus, prior=prior, **settings), corpus


def _named_prior(name: str) -> Any:
    require_choice("prior", name, ["normal", "hierarchical"])
    return pmemb.priors.Hierarchical() if name == "hierarchical" else None
