"""``pmemb score`` and ``pmemb count``: the user's table, with each document's score."""

import os
import sys
from argparse import Namespace
from typing import Any

import pmemb
from pmemb.cli import output, values
from pmemb.cli.of_corpus import read_corpus
from pmemb.cli.values import given
from pmemb.errors import InputError


def score(args: Namespace) -> Any:
    _check(args)
    fit, concept = args.load(args.file), _concept(args)
    corpus = _corpus(args, **_read_as_fitted(args, fit))
    options = given(args, "power", "min_known", "missing", "client")
    return _answer(args, pmemb.score_documents(fit, corpus, concept, **options))


def count(args: Namespace) -> Any:
    _check(args)
    concept = _concept(args)
    return _answer(args, pmemb.count_words(_corpus(args), concept))


def _check(args: Namespace) -> None:
    summaries = [f"--{name}" for name in given(args, "by", "formula", "validate")]
    if len(summaries) > 1:
        raise InputError(f"{' and '.join(summaries)} each give a table. Give only one of them.")
    if summaries and args.passages and not args.report:
        raise InputError(f"{summaries[0]} and --passages each give a table. --report holds both.")
    if args.weights and not (args.by or args.formula):
        raise InputError("--weights is for means or a regression. Add --by COLUMN or --formula.")
    if args.plot and not summaries:
        raise InputError("--plot draws a summary. Add --by COLUMN, --formula or --validate COLUMN.")
    if args.output and not args.output.lower().endswith(".csv"):
        raise InputError(f"The scores are written as CSV. End {args.output} in .csv.")


def _concept(args: Namespace) -> Any:
    return (values.words(args.a), values.words(args.b)) if args.b else values.words(args.a)


def _corpus(args: Namespace, **options: Any) -> Any:
    args.min_count = args.min_count or 1  # the corpus's own vocabulary does not matter
    return read_corpus(args, keep_text=bool(args.passages), **options)


def _answer(args: Namespace, scores: Any) -> Any:
    """The scores; or what was asked of them."""
    from pmemb.reporting.flat import with_table_rows

    args.scores = scores
    print(scores, file=sys.stderr)
    if args.output:
        table = _scored_table(args, scores.corpus, scores.documents(args.prob))
        output.write_csv(table, args.output)
        print(f"Saved to {args.output}", file=sys.stderr)
    options = given(args, "unit", "weights")
    if args.by:
        return scores.mean(args.by[0] if len(args.by) == 1 else args.by, **options)
    if args.formula is not None:
        return scores.regress(args.formula, **options)
    if args.validate is not None:
        return scores.validate(args.validate, unit=args.unit, prob=args.prob)
    if args.passages and not args.report:
        return with_table_rows(scores.passages(args.passages), scores.corpus)
    return scores


def _read_as_fitted(args: Namespace, fit: Any) -> dict[str, Any]:
    """Fill in the reading options that a saved fit knows, and return those that have no flag."""
    if not isinstance(fit, pmemb.Fit) or not (spelling := fit.vocabulary.spelling):
        return {}
    args.language = args.language or spelling.language
    args.lemmatize = args.lemmatize or spelling.lemmatize
    if not args.lemmas:
        args.phrases = args.phrases or [" ".join(phrase) for phrase in spelling.phrases] or None
    return {"tokenizer": spelling.tokenizer} if spelling.tokenizer.keeps_capitals else {}


def _scored_table(args: Namespace, corpus: Any, scored: Any) -> Any:
    """Every row and cell of a table, as it was written. Other corpora give their metadata."""
    from pmemb.corpus.formats.files import open_one
    from pmemb.corpus.formats.registry import TEXTS, Reading, checked_format

    reading = Reading(args.text, checked_format(args.input_format), args.encoding)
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
