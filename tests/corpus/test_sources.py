"""Each kind of source gives the right documents, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from pmemb import PmembError, PmembWarning, read_corpus
from pmemb.corpus import sources

LINES = ["red café runs", "grey wolf sleeps"]
TOKENS = [line.split() for line in LINES]
TEXT = "\n".join(LINES) + "\n"


def documents(source, **options):
    return list(read_corpus(source, min_count=1, **options).documents())


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "source",
    [
        LINES,
        TOKENS,
        np.array(LINES),
        pd.Series(LINES),
        pd.DataFrame({"text": TOKENS}),
        [{"text": line} for line in LINES],
        (line for line in LINES),
        map(str.split, LINES),
        io.StringIO(TEXT),
        io.BytesIO(TEXT.encode()),
    ],
    ids=lambda source: type(source).__name__,
)
def test_sources_in_memory(source):
    assert documents(source) == TOKENS


def test_tokens_are_taken_as_given():
    assert documents([["Ice cream", "a.B!"]]) == [["Ice cream", "a.B!"]]


@pytest.mark.parametrize("source", ["corpsu.txt", "red fox runs", "", "no/*.txt", ["corpsu.txt"]])
def test_a_mistyped_path_is_never_a_corpus(source):
    with pytest.raises(FileNotFoundError, match="No file or folder"):
        read_corpus(source)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.strip().encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-32"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\n \n\n").encode(),
    ],
)
def test_ways_to_save_a_text_file(tmp_path, content):
    path = write(tmp_path / "a.txt", content)
    assert documents(path) == documents(str(path), tokenizer=str.split) == TOKENS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(tmp_path, suffix, module):
    packed = module.compress(TEXT.encode())
    assert documents(write(tmp_path / f"a.{suffix}", packed)) == TOKENS
    table = module.compress(f"text\n{TEXT}".encode())
    assert documents(write(tmp_path / f"a.csv.{suffix}", table)) == TOKENS
    with pytest.raises(PmembError, match="cut short"):
        documents(write(tmp_path / f"cut.{suffix}", packed[:-12]))


def test_a_zip_is_its_one_file_or_else_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "text8.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("text8", TEXT)
        archive.writestr("__MACOSX/._text8", b"\0")
    assert documents(tmp_path / "text8.zip") == TOKENS
    with zipfile.ZipFile(tmp_path / "text8.zip", "a") as archive:
        archive.writestr("text9", "oak\nelm")
    assert documents(tmp_path / "text8.zip") == [TOKENS[0] + TOKENS[1], ["oak", "elm"]]


def test_in_a_collection_a_file_is_a_document(tmp_path):
    paths = [write(tmp_path / "a.txt", "red\ncafé\n\nruns"), write(tmp_path / "b/c.txt", LINES[1])]
    for hidden in [".DS_Store", ".git/config", "Thumbs.db"]:
        write(tmp_path / hidden, b"\0\xff")
    for source in [tmp_path, f"{tmp_path}/**/*.txt", paths, list(map(str, paths))]:
        corpus = read_corpus(source, min_count=1)
        assert list(corpus.documents()) == TOKENS
        assert corpus.metadata["file"].tolist() == ["a.txt", "b/c.txt"]


def test_a_folder_may_mix_tables_texts_and_other_files(tmp_path):
    write(tmp_path / "a.csv", "year,text\n1,oak\n2,elm\n")
    write(tmp_path / "b.txt", "tea")
    write(tmp_path / "c.pdf", "%PDF")
    with pytest.warns(PmembWarning, match="c.pdf"):
        metadata = read_corpus(tmp_path, min_count=1).metadata
    assert metadata["file"].tolist() == ["a.csv", "a.csv", "b.txt"]
    assert metadata["year"].fillna(0).tolist() == [1, 2, 0]


@pytest.mark.parametrize(("word", "encoding"), [("café", "latin-1"), ("война", "cp1251")])
def test_older_encodings(tmp_path, word, encoding):
    write(tmp_path / "new.txt", word)
    old = write(tmp_path / "old.txt", f"oak\r\nelm\r\n{word} tea".encode(encoding))
    for source in [old, tmp_path]:
        with pytest.raises(PmembError, match=r"old\.txt, line 3.*encoding="):
            documents(source)
    assert documents(tmp_path, encoding=encoding) == [[word], ["oak", "elm", word, "tea"]]


@pytest.mark.parametrize("encoding", [None, "utf-16"])
def test_utf16_without_a_mark_is_not_misread(tmp_path, encoding):
    path = write(tmp_path / "a.txt", "oak elm".encode("utf-16-le"))
    with pytest.raises(PmembError, match="utf-16-le"):
        documents(path, encoding=encoding)
    assert documents(path, encoding="utf-16-le") == [["oak", "elm"]]


def test_every_token_of_a_long_line_counts(tmp_path):
    line = "oak elm tea " * 250_000
    for source in [[line], write(tmp_path / "a.txt", line), tmp_path]:
        corpus = read_corpus(source)
        assert (corpus.n_documents, corpus.word_counts.tolist()) == (1, [250_000] * 3)


def test_limits_on_length(monkeypatch):
    with pytest.warns(PmembWarning, match="Dropped 1 tokens of over 1,000"):
        assert documents([f"oak {'x' * 1001} elm", "tea"]) == [["oak", "elm"], ["tea"]]
    monkeypatch.setattr(sources, "LONGEST_RUN", 1_500_000)
    with pytest.raises(PmembError, match="no space"):
        documents(["x" * 2_000_000])


def test_nothing_read_and_nothing_kept_are_different_errors(tmp_path):
    for source in [write(tmp_path / "a.txt", ""), write(tmp_path / "a.csv", ""), []]:
        with pytest.raises(PmembError, match="empty: 0 tokens"):
            read_corpus(source)
    with pytest.raises(PmembError, match="min_count=5 removes all 6 words of the 6 tokens"):
        read_corpus(LINES)


def test_duplicates():
    lines = ["oak elm", "tea", "Oak, elm!"]
    with pytest.warns(PmembWarning, match="1 of 3 documents are duplicates"):
        assert "duplicate documents, kept: 1" in repr(read_corpus(lines, min_count=1))
    table = pd.DataFrame({"text": [*lines, "cup"], "n": range(4)})
    corpus = read_corpus(table, min_count=1, duplicates="drop")
    assert (corpus.metadata["n"].tolist(), corpus.word_counts.tolist()) == ([0, 1, 3], [1] * 4)
    assert "duplicate documents, dropped: 1" in repr(corpus)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (7, {}, "Cannot read a corpus from int"),
        ({"a": "oak"}, {}, "Cannot read a corpus from dict"),
        ([1, 2], {}, "must be a string"),
        ([b"oak"], {}, "not bytes"),
        ([[1, 2]], {}, "Tokens must be strings"),
        (["oak", ["elm"]], {}, "every document as a string"),
        (["caf\udce9"], {}, "never decoded"),
        (TOKENS, {"tokenizer": str.split}, "take no tokenizer"),
        (LINES, {"tokenizer": str.lower}, "must return a list"),
        (LINES, {"tokenizer": "spacy"}, "must be a function"),
        (LINES, {"text": "body"}, "no table"),
        (LINES, {"encoding": "klingon"}, "unknown"),
        (LINES, {"min_count": 1.5}, "whole number"),
        (LINES, {"max_vocab": 0}, "whole number"),
        (LINES, {"duplicates": True}, "one of"),
        (LINES, {"phrases": "red fox"}, "must be a list"),
        (LINES, {"replace": ["red"]}, "must map"),
        (LINES, {"replace": {"red": ""}}, "a word to a word"),
        (LINES, {"replace": {"c++": "cpp"}}, "cannot match"),
        (LINES, {"language": "jp"}, "ISO 639"),
        (LINES, {"lemmatize": True}, "needs the language"),
        (LINES, {"lemmatize": True, "language": "vi"}, "no dictionary"),
        (LINES, {"stopwords": True}, "no stop words for an unnamed language"),
        (LINES, {"metadata": {"n": [1, 2]}}, "DataFrame or one file"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(PmembError, match=message):
        read_corpus(source, **options)


def test_listed_folders_and_recursive_listings_read_each_file_once(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "a.txt").write_text("oak elm")
    assert (
        documents([str(tmp_path / "inner")]) == documents(tmp_path.rglob("*")) == [["oak", "elm"]]
    )
    with pytest.raises(PmembError, match="none of these files is a table"):
        documents(tmp_path, text="speech")


def test_things_that_are_no_tokens_do_not_pass_for_them():
    with pytest.warns(PmembWarning, match="hold several words"):
        documents([LINES])
    with pytest.raises(PmembError, match="not StringIO"):
        documents([io.StringIO(TEXT)])
    with pytest.raises(PmembError, match="cut short"):
        documents(io.BufferedReader(io.BytesIO(gzip.compress(TEXT.encode())[:-12])))
