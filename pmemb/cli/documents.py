"""Reading the corpus that a command names, and the commands that search or score its documents."""

import os
import re
import sys
from typing import Any

import numpy as np
import pandas as pd

import pmemb
from pmemb.cli import values
from pmemb.cli.commands import Arguments
from pmemb.cli.options import READING
from pmemb.cli.output import Answer, write_csv
from pmemb.corpus.corpus import Corpus
from pmemb.corpus.dates import find_clocks
from pmemb.corpus.formats.files import open_one
from pmemb.corpus.formats.lexicons import read_lemmas
from pmemb.corpus.formats.registry import TEXTS, Reading, checked_format
from pmemb.corpus.variables import column
from pmemb.errors import InputError, flag, warn
from pmemb.reporting.flat import with_table_rows

PERIOD = r"[12]\d{3}(?:-(?:0[1-9]|1[0-2])(?:-\d\d)?)?"  # a year, a month or a day


def read_corpus(args: Arguments, **defaults: Any) -> Corpus:
    """The corpus, read with the user's options and otherwise with these `defaults`."""
    options = defaults | args.given(*READING, "stopwords", "client")
    if args.phrases:
        options["phrases"] = values.words(args.phrases)
    if args.replace:
        options["replace"] = read_lemmas(args.replace)
    corpus = pmemb.read_corpus(args.corpus, **options)
    for name, text in values.assignments(args.where, "--where").items():
        corpus = corpus.subset(_matches(corpus, name, text))
    print(corpus, file=sys.stderr)
    return corpus


def _matches(corpus: Corpus, name: str, text: str) -> np.ndarray:
    """Whether each document has one of these values, or one from ``first:last``."""
    cells = column(corpus.metadata, name)
    is_period = re.fullmatch(rf"{PERIOD}(:{PERIOD})?", text)
    clocks = find_clocks(cells.to_frame(name)) if is_period else []
    if clocks and clocks[0].has_dates:
        if doubt := clocks[0].doubt:
            warn(f"The column {name!r} holds dates that may be misread: {doubt}", quoted=doubt)
        matches = pd.Series(clocks[0].days).between(*_first_and_last_day(text))
        absent = [] if matches.any() else [text]
    elif span := values.number_span(text):
        matches = pd.to_numeric(cells, errors="coerce").between(span[0], span[1]).fillna(False)
        absent = [] if matches.any() else [text]
    else:
        known = cells.dropna().unique().tolist()
        wanted = values.several_values(text, known) or [text]
        matches, absent = cells.isin(wanted), [value for value in wanted if value not in known]
    if absent:
        some = ", ".join(map(str, cells.dropna().unique()[:8]))
        raise InputError(f"No document has {name}={absent[0]}. It has values such as {some:.300}.")
    return matches.to_numpy(bool)


def _first_and_last_day(text: str) -> list[int]:
    """In days since 1970. Each end is taken whole, so ``2020:2022-06`` lasts until 30 June."""
    try:
        periods = [np.datetime64(part) for part in text.split(":")]
    except ValueError as error:
        raise InputError(f"{text} names a day that is not in the calendar.") from error
    first, after = np.array([periods[0], periods[-1] + 1], "datetime64[D]").astype(int)
    return [first, after - 1]


def concordance(args: Arguments, _: None) -> Answer:
    words, options = values.words(args.words), args.given("width", "within", "limit")
    if args.limit == 0:
        options["limit"] = None
    near = args.near and values.words(args.near)
    corpus = read_corpus(args, keep_text=True, min_count=1)  # no word is too rare to be quoted
    lines = corpus.concordance(words, near=near, **options)
    return Answer(with_table_rows(lines, corpus), behind={"Corpus": corpus})


def score(args: Arguments, fit: Any) -> Answer:
    """``score`` with a fit, and ``count`` without one."""
    _check(args)
    concept: Any = (values.words(args.a), values.words(args.b)) if args.b else values.words(args.a)
    # The corpus's own vocabulary does not matter.
    corpus = read_corpus(args, keep_text=bool(args.passages), min_count=1, **_as_fitted(args, fit))
    if fit is None:
        scores = pmemb.count_words(corpus, concept)
    else:
        options = args.given("power", "min_known", "missing", "client")
        scores = pmemb.score_documents(fit, corpus, concept, **options)
    print(scores, file=sys.stderr)
    if args.output:
        write_csv(_scored_table(args, corpus, scores.documents(args.prob)), args.output)
        print(f"Saved to {args.output}", file=sys.stderr)

    behind, options = {"Scores": scores, "Corpus": corpus}, args.given("unit", "weights")
    if args.by:
        return Answer(scores.mean(values.columns(args.by), **options), behind=behind)
    if args.formula is not None:
        return Answer(scores.regress(args.formula, **options), behind=behind)
    if args.validate is not None:
        return Answer(scores.validate(args.validate, prob=args.prob, **options), behind=behind)
    if args.passages and not args.report:
        quoted = with_table_rows(scores.passages(args.passages), corpus)
        return Answer(scores, quoted, {"Passages": quoted})
    shown = scores.words(prob=args.prob) if args.output else scores.documents(args.prob)
    return Answer(scores, with_table_rows(shown, corpus), {"Corpus": corpus})


def _check(args: Arguments) -> None:
    summaries = list(map(flag, args.given("by", "formula", "validate")))
    if len(summaries) > 1:
        raise InputError(f"{' and '.join(summaries)} each give a table. Give only one of them.")
    if summaries and args.passages and not args.report:
        raise InputError(f"{summaries[0]} and --passages each give a table. --report holds both.")
    if args.weights and not (args.by or args.formula):
        raise InputError("--weights is for means or a regression. Add --by COLUMN or --formula.")
    if args.output and not args.output.lower().endswith(".csv"):
        raise InputError(f"The scores are written as CSV. End {args.output} in .csv.")


def _as_fitted(args: Arguments, fit: Any) -> dict[str, Any]:
    """The reading options that a saved fit knows."""
    if not isinstance(fit, pmemb.Fit) or not (spelling := fit.vocabulary.spelling):
        return {}
    options: dict[str, Any] = {"language": spelling.language, "lemmatize": spelling.lemmatize}
    if spelling.phrases and not args.replace:
        options["phrases"] = [" ".join(phrase) for phrase in spelling.phrases]
    if spelling.tokenizer.keeps_capitals:
        options["tokenizer"] = spelling.tokenizer
    return options


def _scored_table(args: Arguments, corpus: Corpus, scored: pd.DataFrame) -> pd.DataFrame:
    """Every row and cell of a table, as it was written. Other corpora give their metadata."""
    reading = Reading(args.text, checked_format(args.format), args.encoding)
    is_table = reading.format_for(args.corpus) not in TEXTS or args.text is not None
    if is_table and os.path.isfile(args.corpus) and not args.corpus.lower().endswith(".zip"):
        with open_one(args.corpus) as (name, file):
            table = reading.table(file, name)
    else:
        table = corpus.metadata.set_axis(corpus.rows)
        table = table.assign(line=corpus.rows + 1) if table.columns.empty else table
    prefix = ""
    while table.columns.isin(prefix + scored.columns).any():
        prefix += "score_"
    return table.join(scored.astype({"tokens": "Int64"}).add_prefix(prefix).set_axis(corpus.rows))
