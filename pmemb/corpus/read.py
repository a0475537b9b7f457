"""The one way in: from any source to a `Corpus`."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from pmemb import errors
from pmemb.corpus import notices
from pmemb.corpus import tokens as arrays
from pmemb.corpus.copies import find_copies, originals
from pmemb.corpus.corpus import Corpus, rank
from pmemb.corpus.formats.registry import Reading, checked_format
from pmemb.corpus.formats.streams import require_encoding
from pmemb.corpus.indexing import index
from pmemb.corpus.metadata import DocumentTable, Origin, join, read_metadata
from pmemb.corpus.rules import Phrases, StopList, build_spelling
from pmemb.corpus.sources import Reader, peek
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.tokenizer import EDITION, DefaultTokenizer, Tokenizer, checked_language
from pmemb.errors import InputError, InputTypeError, argument, require_boolean, require_integer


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
        The files' encoding, if it is not UTF-8. A byte-order mark overrides it.
    metadata : DataFrame or path of a table, optional
        A table about the documents. It is joined to them by the columns that both have, or by a
        column of file names.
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
        Words that occur fewer times are left out of the vocabulary.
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
    min_count = require_integer("min_count", min_count, least=0)
    if max_vocab is not None:
        require_integer("max_vocab", max_vocab)
    errors.require_choice("duplicates", duplicates, ["keep", "drop"])
    if tokenizer is not None and not callable(tokenizer):
        raise InputTypeError(f"tokenizer must be a function, such as str.split, not {tokenizer!r}.")
    keep_text = require_boolean("keep_text", keep_text)
    errors.require_client(client)
    edition = EDITION
    if isinstance(tokenizer, DefaultTokenizer):  # a saved fit's, perhaps from an earlier release
        language, edition, tokenizer = language or tokenizer.language, tokenizer.edition, None
    language, lemmatize = checked_language(language), require_boolean("lemmatize", lemmatize)
    if lemmatize and language is None:
        raise InputError(f"Finding lemmas needs the language, as in {argument('language', 'ru')}.")

    reading = Reading(text, checked_format(format), encoding)
    about = None if metadata is None else read_metadata(metadata, encoding)
    reader = Reader(reading, tokenizer is not None, metadata)
    pieces, given_as_tokens = peek(reader.pieces(source))
    is_default = tokenizer is None and not given_as_tokens
    plain = Spelling(is_default, language=language, lemmatize=lemmatize, edition=edition)
    spelling, listed_phrases = build_spelling(plain, tokenizer, phrases, replace)
    stop_list = StopList.of(stopwords, spelling)
    indexed = index(pieces, spelling, stop_list, tokenizer, keep_text, client, progressbar)
    notices.warn_of_misreading(indexed, spelling, listed_phrases)
    notes = notices.text_columns(reader.guessed_columns) + notices.skipped(indexed, reader.by_line)

    kept = np.flatnonzero(np.diff(indexed.offsets))
    tokens, offsets = indexed.tokens, np.append(indexed.offsets[kept], len(indexed.tokens))
    copies = find_copies(tokens, offsets)
    groups, chosen = copies.near, originals(copies.near, np.diff(offsets))
    notes += notices.boilerplate(copies, indexed)
    notes += notices.copies(copies, chosen, np.diff(offsets), duplicates)
    if duplicates == "drop" and len(chosen) < len(kept):
        tokens, offsets = arrays.take(tokens, offsets, chosen)
        kept, groups = kept[chosen], groups[chosen]

    rules = spelling, stop_list.forms | stop_list.words, min_count, max_vocab
    vocabulary, tokens = rank(indexed.words, indexed.is_stop, tokens, *rules)
    notes += notices.rare_words(vocabulary, max_vocab)

    frame = reader.metadata(kept)
    if about is not None:
        frame = join(frame, about, reader.n_documents)
    is_pandas = isinstance(source, pd.DataFrame | pd.Series)
    labels = source.index if is_pandas else pd.RangeIndex(reader.n_documents)
    table, starts = DocumentTable(frame, Origin(labels, kept)), indexed.offsets[kept]
    pa.default_memory_pool().release_unused()  # Arrow would keep it through the whole fit
    return Corpus(vocabulary, tokens, offsets, table, tuple(notes), groups, indexed.written, starts)
