"""``pmemb score``: the user's table, written back with each document's score."""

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
    """The scores; or, if asked for, their means or their regression."""
    if args.by and args.formula is not None:
        raise InputError("Give --by for the groups' means, or --formula for a regression.")
    if args.plot and not args.by and args.formula is None:
        raise InputError("--plot draws means or coefficients. Add --by COLUMN or --formula.")
    if args.output and not args.output.lower().endswith(".csv"):
        raise InputError(f"The scores are written as CSV. End {args.output} in .csv.")
    fit, poles = args.load(args.file), [values.words(pole) for pole in (args.a, args.b) if pole]
    _read_as_fitted(args, fit)
    corpus = read_corpus(args, keep_text=bool(args.report))
    concept = (poles[0], poles[1]) if args.b else poles[0]
    scores = args.scores = pmemb.score_documents(
        fit, corpus, concept, **given(args, "missing", "client")
    )
    print(scores, file=sys.stderr)
    if args.output:
        output.write_csv(_scored_table(args, corpus, scores.documents(args.prob)), args.output)
        print(f"Saved to {args.output}", file=sys.stderr)
    if args.by:
        return scores.mean(args.by[0] if len(args.by) == 1 else args.by, unit=args.unit)
    return scores if args.formula is None else scores.regress(args.formula, unit=args.unit)


def _read_as_fitted(args: Namespace, fit: Any) -> None:
    """Fill in the reading options that a saved fit knows."""
    args.min_count = args.min_count or 1  # only the fit's words matter
    if isinstance(fit, pmemb.Fit) and (spelling := fit.vocabulary.spelling):
        args.language = args.language or spelling.language
        args.lemmatize = args.lemmatize or spelling.lemmatize
        if not args.lemmas:
            args.phrases = args.phrases or [" ".join(phrase) for phrase in spelling.phrases] or None


def _scored_table(args: Namespace, corpus: Any, scored: Any) -> Any:
    """Every row and cell of a table, as it was written. Other corpora give their metadata."""
    from pmemb.io.files import open_one
    from pmemb.io.formats import TEXTS, Reading, checked_format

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
