"""Labels stay with their documents, and a caller cannot corrupt a corpus."""

import copy
import pickle
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pmemb import PmembError, PmembWarning, read_corpus

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

FRAME = pd.DataFrame(
    {
        "text": ["oak", "", "elm", "ash", "fir", "yew"],
        "author": list("cbacba"),
        "tree": ["oak", "none", "elm", "ash", "fir", "yew"],
    }
)
AUTHORS = pd.DataFrame({"author": list("abc"), "born": [1900, 1910, 1920]})


def read(source):
    with pytest.warns(PmembWarning, match="Skipped 1 of"):
        return read_corpus(source, min_count=1)


@pytest.fixture
def corpus():
    return read(FRAME[["text", "author"]])


def assert_labelled(corpus):
    assert corpus.metadata["tree"].tolist() == [words[0] for words in corpus.documents()]
    assert corpus.metadata.index.tolist() == list(range(corpus.n_documents))


ADDITIONS = {
    "item": "corpus.metadata['tree'] = FRAME['tree']",
    "loc": "corpus.metadata.loc[:, 'tree'] = FRAME['tree']",
    "insert": "corpus.metadata.insert(0, 'tree', FRAME['tree'])",
    "assign": "corpus.metadata = corpus.metadata.assign(tree=FRAME['tree'])",
    "join": "corpus.metadata = corpus.metadata.join(FRAME[['tree']])",
    "copy": "m = corpus.metadata.copy(); m[['tree']] = FRAME[['tree']]; corpus.metadata = m",
    "merge": "corpus.metadata = corpus.metadata.merge(FRAME, left_index=True, right_index=True)",
}


@pytest.mark.parametrize("way", ADDITIONS)
def test_a_column_of_the_source_finds_its_documents(corpus, way):
    for part in corpus.subset([4, 0, 2]), pickle.loads(pickle.dumps(corpus)), corpus:
        exec(ADDITIONS[way], {"corpus": part, "FRAME": FRAME})
        assert_labelled(part)


def test_sources_that_are_files_or_shuffled_or_filtered(tmp_path):
    FRAME[["text", "author"]].to_csv(tmp_path / "a.csv", index=False)
    for source in tmp_path / "a.csv", FRAME[["text"]].iloc[::-1], FRAME[["text"]].iloc[1:]:
        corpus = read(source)
        corpus.metadata["tree"] = FRAME["tree"]
        assert_labelled(corpus)


def test_a_column_of_unknown_rows_is_refused_and_one_of_the_metadata_is_not():
    corpus = read_corpus([text for text in FRAME["text"] if text], min_count=1)
    with pytest.raises(PmembError, match="6 rows.*5 documents"):
        corpus.metadata["tree"] = FRAME["tree"]
    corpus.metadata["n"] = pd.Series(range(5))
    corpus.metadata["odd"] = corpus.metadata.loc[[3, 1], "n"]
    assert corpus.metadata["odd"].fillna(0).tolist() == [0, 1, 0, 3, 0]


def test_sorted_metadata_goes_back_to_its_documents():
    corpus = read(FRAME)
    corpus.metadata = corpus.metadata.sort_values("author")
    assert_labelled(corpus)
    corpus.metadata.sort_values("tree", inplace=True)
    assert corpus.units("author").tolist() == [0, 1, 0, 2, 1]
    corpus.metadata = corpus.metadata.merge(AUTHORS, how="left").sort_values("born")
    assert_labelled(corpus)
    assert corpus.metadata["born"].tolist() == [1920, 1900, 1920, 1910, 1900]


@pytest.mark.parametrize(
    "change",
    [
        "corpus.metadata = corpus.metadata.sort_values('author').reset_index(drop=True)",
        "corpus.metadata = AUTHORS.merge(corpus.metadata)",
        "corpus.metadata = corpus.metadata.merge(AUTHORS, how='outer')",
        "corpus.metadata = corpus.metadata.merge(AUTHORS[:2])",
        "corpus.metadata = corpus.metadata.sort_values('author').set_index('author')",
        "corpus.metadata.sort_values('author', inplace=True, ignore_index=True); repr(corpus)",
        "corpus.metadata.drop(0, inplace=True); corpus.subset([0])",
    ],
)
def test_metadata_whose_rows_are_lost_is_refused(corpus, change):
    with pytest.raises(PmembError, match="left as it was"):
        exec(change, {"corpus": corpus, "AUTHORS": AUTHORS})
    assert "".join(corpus.metadata["author"]) == "cacba"


def test_one_column_may_be_shuffled_on_purpose():
    corpus = read(FRAME)
    corpus.metadata = corpus.metadata.assign(author=list("aabcc"))
    assert_labelled(corpus)
    assert "".join(corpus.metadata["author"]) == "aabcc"


def test_words_and_arrays_cannot_be_changed(corpus):
    words = ["ash", "elm", "fir", "oak", "yew"]
    for change in ["w.sort(reverse=True)", "w.pop()", "w += ['x']", "w[0] = 'x'", "shuffle(w)"]:
        with pytest.raises(PmembError, match="copy"):
            exec(change, {"w": corpus.words, "shuffle": random.shuffle})
    for own in corpus.words[:], corpus.words.copy(), copy.copy(corpus.words), corpus.words + []:
        own.reverse()
    for array in corpus.offsets, corpus.tokens, corpus.word_counts:
        with pytest.raises(ValueError, match="read-only"):
            np.copyto(array, 0)
    assert corpus.words == pickle.loads(pickle.dumps(corpus)).words == words


@pytest.mark.parametrize("library", ["arrow", "batch", "polars", "lazy polars"])
def test_metadata_may_be_another_librarys_table(library):
    table = pa.table({"author": ["bo", "al"], "born": [1950, 1940]})
    if "polars" in library:
        table = pytest.importorskip("polars").from_arrow(table)
    given = {"batch": lambda: table.to_batches()[0], "lazy polars": lambda: table.lazy()}
    texts = pd.DataFrame({"text": ["oak", "elm", "ash"], "author": ["al", "bo", "al"]})
    corpus = read_corpus(texts, metadata=given.get(library, lambda: table)(), min_count=1)
    assert corpus.metadata["born"].tolist() == [1940, 1950, 1940]


@pytest.mark.filterwarnings("ignore:Skipped")
def test_rows_stay_those_of_the_table(tmp_path):
    table = pd.DataFrame({"n": range(6), "text": ["oak", "", "elm fir", "oak", None, "ash"]})
    table.to_csv(tmp_path / "a.csv", index=False)
    for source in table, tmp_path / "a.csv":
        corpus = read_corpus(source, min_count=1, duplicates="drop")
        part = corpus.subset([2, 1])
        assert corpus.rows.tolist() == [0, 2, 5] and part.rows.tolist() == [5, 2]
        for each in part.blocks(1), part.with_own_words(), *corpus.split(0.5):
            assert each.rows.tolist() == each.metadata["n"].tolist()


def test_metadata_matches_an_accent_however_it_is_encoded():
    texts = pd.DataFrame({"text": ["oak"], "author": ["Ren\u00e9"]})
    table = pd.DataFrame({"author": ["Rene\u0301"], "born": [1940]})
    assert read_corpus(texts, metadata=table, min_count=1).metadata["born"].tolist() == [1940]
