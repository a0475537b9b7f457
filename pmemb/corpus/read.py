"""The one way in: from any source to a `Corpus`."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from pmemb.corpus import reports
from pmemb.corpus import tokens as arrays
from pmemb.corpus.copies import find_copies, originals
from pmemb.corpus.corpus import Corpus
from pmemb.corpus.debris import warn_of_debris
from pmemb.corpus.formats.registry import Reading, checked_format
from pmemb.corpus.formats.streams import require_encoding
from pmemb.corpus.indexing import index, peek
from pmemb.corpus.metadata import DocumentTable, Origin, join, read_metadata
from pmemb.corpus.ranking import rank
from pmemb.corpus.sources import Reader
from pmemb.corpus.spelling import Phrases, Spelling, Tokenizer, build_spelling
from pmemb.corpus.stopwords import StopList, read_stopwords
from pmemb.corpus.tokenizer import EDITION, DefaultTokenizer, checked_language
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import (
    InputError,
    InputTypeError,
    require_boolean,
    require_choice,
    require_client,
    require_integer,
)


def read_corpus(
    source: Any,
    *,
    text: Hashable | None = None,
    format: str | None = None,
    encoding: str | None = None,
    metadata: Any = None,
    language: str | None = None,
    lemmatize: bool = False,
    tokenizer: Tokenizer | None = None,
    phrases: Phrases | None = None,
    replace: Mapping[str, str] | None = None,
    stopwords: Iterable[str] | os.PathLike[str] | bool | None = None,
    min_count: int = 5,
    max_vocab: int | None = None,
    duplicates: Literal["keep", "drop"] = "keep",
    keep_text: bool = False,
    client: Any = None,
    progressbar: bool | None = None,
) -> Corpus:
    """Read and tokenize documents, in one pass and bounded memory.

    Parameters
    ----------
    source : path, list of paths, DataFrame, Series, open file or iterable
        In a text file a line is a document; in a folder, glob pattern or list of paths a file is;
        in a table a row is. A Word, PDF, HTML or TEI file is one document. Files may be
        compressed. An iterable gives a string or a list of tokens for each document.
    text : str, optional
        A table's text column; the others become metadata. By default the column called "text",
        or else the only one that holds prose. Dots reach a nested field: "tweet.full_text".
    format : str, optional
        The files' format, where their names do not say it or say it wrongly: "text", "docx",
        "pdf", "html", "tei", "csv", "tsv", "jsonl", "json", "parquet", "xlsx", "dta" or "sav".
    encoding : str, optional
        For files with no byte-order mark. UTF-8 by default.
    metadata : DataFrame or path of a table, optional
        Joined to the documents by the columns that both have, or by a column of file names.
    language : str, optional
        A code such as "fr", for the language's own case, elision and word boundaries.
    lemmatize : bool, default False
        Count each form as its dictionary form, in queries too. It needs `language`.
    tokenizer : callable, optional
        Maps a string to its tokens. The default lower-cases, drops punctuation, and keeps words,
        numbers, tags, URLs and emoji. ``fit.vocabulary.spelling.tokenizer`` is a saved fit's.
    phrases : list of str, or dict of such lists, optional
        Sequences of words to keep as one word, such as "human rights" or "human_rights".
    replace : dict, optional
        Maps forms to the words that stand for them, such as lemmas. Like `phrases`, it is applied
        to queries too. A saved fit holds the forms only as hashes.
    stopwords : list of str, path of a file of words, or True, optional
        Words or wildcards to leave out of the vocabulary, in any case. True takes the language's
        list, as does a language's code; that list applies to forms as written, and not to lemmas.
    min_count : int, default 5
        Rarer words are left out of the vocabulary.
    max_vocab : int, optional
        Keep at most this many of the commonest words.
    duplicates : {"keep", "drop"}, default "keep"
        Whether copies of a document stay, in one unit with it, or go. Near-copies count too:
        those that differ by a byline, a prefix, a cut or small edits.
    keep_text : bool, default False
        Keep the text in memory, so that passages are quoted with their case and punctuation.
    client : dask.distributed.Client, optional
        Tokenize on this cluster.
    progressbar : bool, optional
        False hides the bar that a terminal or notebook shows.

    Returns
    -------
    Corpus
        Printing it shows what was left out.

    Examples
    --------
    >>> read_corpus(["Red fox runs.", "The red wolf"], min_count=1).words
    ['red', 'fox', 'runs', 'the', 'wolf']
    """
    require_encoding(encoding)
    require_integer("min_count", min_count, least=0)
    if max_vocab is not None:
        require_integer("max_vocab", max_vocab)
    require_choice("duplicates", duplicates, ["keep", "drop"])
    if tokenizer is not None and not callable(tokenizer):
        raise InputTypeError(f"tokenizer must be a function, such as str.split, not {tokenizer!r}.")
    keep_text = require_boolean("keep_text", keep_text)
    require_client(client)
    edition = EDITION
    if isinstance(tokenizer, DefaultTokenizer):  # a saved fit's, perhaps from an earlier release
        language, edition, tokenizer = language or tokenizer.language, tokenizer.edition, None
    language, lemmatize = checked_language(language), require_boolean("lemmatize", lemmatize)
    if lemmatize and language is None:
        raise InputError('lemmatize=True needs the language, as in language="ru".')
    stop_entries, are_own = read_stopwords(stopwords, language)

    reading = Reading(text, checked_format(format), encoding)
    about = None if metadata is None else read_metadata(metadata, encoding)
    reader = Reader(reading, tokenizer is not None, metadata)
    pieces, given_as_tokens = peek(reader.pieces(source))
    is_default = tokenizer is None and not given_as_tokens
    plain = Spelling(is_default, language=language, lemmatize=lemmatize, edition=edition)
    spelling, listed_phrases = build_spelling(plain, tokenizer, phrases, replace)
    stop_list = StopList.of(stop_entries, are_own, spelling)
    indexed = index(pieces, spelling, stop_list, tokenizer, keep_text, client, progressbar)
    if spelling.tokenized:
        reports.hint_at_language(indexed, language)
        warn_of_debris(indexed.sample)
    else:
        reports.hint_at_sentences(indexed, spelling)
    notes = reports.text_columns(reader.guessed_columns) + reports.skipped(indexed, reader.by_line)
    reports.hint_at_letters(indexed, language)
    reports.unseen_phrases(indexed, {spelling.join(phrase) for phrase in listed_phrases})

    kept = np.flatnonzero(np.diff(indexed.offsets))
    tokens, offsets = indexed.tokens, np.append(indexed.offsets[kept], len(indexed.tokens))
    copies = find_copies(tokens, offsets)
    groups, chosen = copies.near, originals(copies.near, np.diff(offsets))
    notes += reports.boilerplate(copies, indexed)
    notes += reports.copies(copies, chosen, np.diff(offsets), duplicates)
    if duplicates == "drop" and len(chosen) < len(kept):
        tokens, offsets = arrays.take(tokens, offsets, chosen)
        kept, groups = kept[chosen], groups[chosen]

    stops = stop_list.forms | stop_list.words
    rules = Vocabulary([], np.zeros(0), spelling, min_count=int(min_count), stopwords=stops)
    vocabulary, tokens = rank(indexed.words, indexed.is_stop, tokens, rules, max_vocab)
    notes += reports.rare_words(vocabulary, max_vocab)
    is_pandas = isinstance(source, pd.DataFrame | pd.Series)
    origin = Origin(source.index if is_pandas else pd.RangeIndex(reader.n_documents), kept)
    found = reader.metadata(kept)
    table = DocumentTable(
        found if about is None else join(found, about, reader.n_documents), origin
    )
    written, starts = indexed.written, indexed.offsets[kept]
    pa.default_memory_pool().release_unused()  # Arrow would keep it through the whole fit
    return Corpus(vocabulary, tokens, offsets, table, notes, groups, written, starts)
