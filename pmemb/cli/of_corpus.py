"""The commands that read a corpus."""

import inspect
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import pmemb
from pmemb.cli import values
from pmemb.cli.of_fit import FITTED_DOCUMENT, Question, quoter
from pmemb.cli.options import BY_LANGUAGE
from pmemb.cli.values import given
from pmemb.errors import InputError, require_choice

READING = "text", "encoding", "stopwords", "min_count", "max_vocab", "duplicates", "client"
LANGUAGE = "language", "lemmatize"
MODELLING = "dim", "prior_scale", "core", "window", "negatives"
FITTING = "seed", "unit", "draws", "refits", "checkpoint", "moving", "background"


def fit(args: Namespace) -> Any:
    method = _method(args, *FITTING, "client")
    result = method(_model(args))
    result.save(args.output)
    return result


def robustness(args: Namespace) -> Any:
    settings: dict[str, Any] = {
        name.replace("-", "_"): values.several_values(text)
        for name, text in values.assignments(args.vary, "--vary").items()
    }
    method, question = _method(args, *FITTING), Question.of(args)
    if "prior" in settings:
        settings["prior"] = [_named_prior(name) for name in settings["prior"]]
    for name in settings.keys() & MODELLING:  # the default may not suit this corpus
        setattr(args, name, next(iter(settings[name]), None))
    options = given(args, "prob", "client")
    return pmemb.robustness(_model(args), question, method=method, **options, **settings)


def check(args: Namespace) -> Any:
    options = given(args, "seed", "unit", "splits", "prob", "test", "client")
    if (method := _method_name(args)) == "nuts":
        options.pop("client", None)
    return pmemb.check_calibration(_model(args), method, **options)


def stability(args: Namespace) -> Any:
    options = given(args, "dim", "n_pairs", "sampling", "seed", "checkpoint", "client")
    return pmemb.stability.study(read_corpus(args), args.trainer, **options)


def concordance(args: Namespace) -> Any:
    from pmemb.reporting.flat import with_table_rows

    words, near = values.words(args.words), args.near and values.words(args.near)
    options = given(args, "width", "within")
    corpus = read_corpus(args, keep_text=True)
    lines = corpus.concordance(words, near=near, limit=args.limit or None, **options)
    return with_table_rows(lines, corpus)


def explain(args: Namespace) -> Any:
    question, saved = Question.of(args), args.load(args.file)
    args.passages = args.top if args.show == "passages" else 0  # for a report
    return pmemb.explain(saved, read_corpus(args, keep_text=True), question, unit=args.unit)


def passages(args: Namespace) -> Any:
    from pmemb.reporting.flat import with_table_rows

    quote = partial(quoter(args), args.words[0], **given(args, "k", "width"))
    if args.corpus is None:
        return quote().rename_axis(FITTED_DOCUMENT)
    corpus = read_corpus(args, keep_text=True)
    return with_table_rows(quote(corpus=corpus), corpus)


def _method(args: Namespace, *names: str) -> Callable[..., Any]:
    """The function that fits a model, with the options that were given for it."""
    flags = [f"--{name}" for name in given(args, "by", "formula", "method")]
    if len(flags) > 1:
        raise InputError(f"{' and '.join(flags)} each choose how to fit. Give only one of them.")
    function: Callable[..., Any]
    if args.by:
        function = partial(pmemb.fit_groups, by=args.by[0] if len(args.by) == 1 else args.by)
    elif args.formula is not None:
        function = partial(pmemb.fit_regression, formula=args.formula)
    else:
        function = getattr(pmemb, f"fit_{_method_name(args)}")
    options = given(args, *names)
    for name in options.keys() - inspect.signature(function).parameters.keys():
        if name in ("moving", "background"):
            raise InputError(f"--{name} needs --by or --formula. Add one, or leave it out.")
        chosen = flags[0] if args.by or args.formula else f"--method {_method_name(args)}"
        flag = "--scheduler" if name == "client" else f"--{name}"
        raise InputError(f"{chosen} takes no {flag}. Use --method bootstrap.")
    return partial(function, **options)


def _method_name(args: Namespace) -> str:
    return args.method or "bootstrap"


def _model(args: Namespace) -> Any:
    if args.pretrained and args.prior:
        raise InputError("--pretrained is itself a prior. Give it or --prior, not both.")
    prior = _named_prior(args.prior or "normal")
    if args.pretrained:
        source = None if args.pretrained == BY_LANGUAGE else args.pretrained
        prior = pmemb.priors.Pretrained(source, revision=args.revision)
    elif args.revision:
        raise InputError("--revision is that of a pretrained model. Add --pretrained.")
    return pmemb.SGNS(read_corpus(args), prior=prior, **given(args, *MODELLING))


def _named_prior(name: str) -> Any:
    require_choice("prior", name, ["normal", "hierarchical"])
    return pmemb.priors.Hierarchical() if name == "hierarchical" else None


def read_corpus(args: Namespace, keep_text: bool = False, **options: Any) -> Any:
    from pmemb.corpus.formats.lexicons import read_lemmas

    corpus = pmemb.read_corpus(
        args.corpus,
        format=args.input_format,
        phrases=args.phrases and values.words(args.phrases),
        replace=args.lemmas and read_lemmas(args.lemmas),
        keep_text=keep_text,
        **given(args, *READING, *LANGUAGE, "metadata"),
        **options,
    )
    for name, text in values.assignments(args.where, "--where").items():
        corpus = corpus.subset(_matches(corpus, name, text))
    print(corpus, file=sys.stderr)
    args.read = corpus  # for a report
    return corpus


def _matches(corpus: Any, name: str, text: str) -> Any:
    """Whether each document has one of these values, or one from ``first:last``."""
    import pandas as pd

    from pmemb.corpus.variables import column

    cells = column(corpus.metadata, name)
    if span := values.number_span(text):
        matches = pd.to_numeric(cells, errors="coerce").between(*span[:2]).fillna(False)
        absent = [] if matches.any() else [text]
    else:
        known = cells.dropna().unique().tolist()
        wanted = values.several_values(text, known) or [text]
        matches, absent = cells.isin(wanted), [value for value in wanted if value not in known]
    if absent:
        some = ", ".join(map(str, cells.dropna().unique()[:8]))
        raise InputError(f"No document has {name}={absent[0]}. It has values such as {some:.300}.")
    return matches.to_numpy(bool)
