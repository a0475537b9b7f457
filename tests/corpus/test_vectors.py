import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pmemb.corpus.formats import streams
from pmemb.corpus.formats.vectors import read_vectors, write_word2vec
from pmemb.errors import FileAccessError, InputError, MissingFileError, PmembWarning

WORDS = ["1990", "мир", "null", "\xa0", ". . .", '"', "#"]
GLOVE = "".join(f"{word} {i}.5 -1e-2\n" for i, word in enumerate(WORDS))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("word2vec.txt", f"7 2\n{GLOVE}".replace("\n", " \n").encode()),
        ("windows.txt", f"7 2\n\n{GLOVE}\n".replace("\n", "\r\n").encode("utf-8-sig")),
        ("wide.txt", GLOVE.replace(" ", "\t").encode("utf-16")),
        ("packed.txt.gz", gzip.compress(GLOVE.encode(), mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_spellings_of_one_file_agree(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    words, vectors = read_vectors(tmp_path / name)
    assert words == WORDS
    np.testing.assert_allclose(vectors, [[i + 0.5, -0.01] for i in range(7)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"3 2\na 1 2\nb 3 4\n", "announces 3 words and holds 2"),
        (b"a 1 2\nb 3\n", "Line 2 .* 1 values, .* 2"),
        (b"a 1 2\nb 3 4 5\n", "Line 2 .* 3 values, .* 2"),
        (b"a 1,5 2\n", "Line 1 .*'1,5'"),
        (b"a 1 N/A 2\n", "Line 1 .*'N/A'"),
        (b"a,1,2\nb,3,4\n", "Line 1 .* 0 values.*pandas.read_csv"),
        (b"2 2\na \x00\x00\x80\xbf\x00\x00\x80\xbfb \x00", "announces 2 words and holds 1"),
        (b"\x80\x04\x95 a pickled model", "binary"),
        (b"1 2\ncaf\xe9 1 2\n", "UTF-8"),
    ],
)
def test_broken_files_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_vectors(tmp_path / "vectors.txt")


@pytest.mark.parametrize("sizes", [b"", b"4 2\n"])
def test_rows_with_an_empty_or_cut_word_are_skipped(tmp_path, sizes):
    (tmp_path / "v").write_bytes(sizes + b" 0.1 2\nwar 3 4\n\xd0\xbc\xd0 5 6\n  7 8\n")
    with pytest.warns(PmembWarning, match="Skipped 3 rows"):
        words, vectors = read_vectors(tmp_path / "v")
    assert (words, vectors.tolist()) == (["war"], [[3, 4]])


def test_a_word_that_pandas_took_for_missing_is_dropped():
    frame = pd.read_csv(io.StringIO("word,a\nnull,1\nwar,2"), index_col=0)
    with pytest.warns(PmembWarning, match="Dropped 1 .*keep_default_na"):
        assert read_vectors(frame, str.isalpha)[0] == ["war"]


def test_a_fasttext_model_is_told_by_name(tmp_path):
    models = pytest.importorskip("gensim.models")
    model = models.FastText([["war", "peace"]], vector_size=2, min_count=1, bucket=10, epochs=1)
    models.fasttext.save_facebook_model(model, str(tmp_path / "cc.bin"))
    with pytest.raises(InputError, match=r"fastText model.*\.vec.*load_facebook_vectors"):
        read_vectors(tmp_path / "cc.bin")
    remedy = models.fasttext.load_facebook_vectors(str(tmp_path / "cc.bin"))
    assert sorted(read_vectors(remedy)[0]) == ["peace", "war"]


def test_unreadable_paths(tmp_path):
    with pytest.raises(MissingFileError):
        read_vectors(tmp_path / "absent.txt")
    (tmp_path / "cut.gz").write_bytes(gzip.compress(GLOVE.encode())[:-10])
    for path in tmp_path, tmp_path / "cut.gz":
        with pytest.raises(FileAccessError):
            read_vectors(path)


@given(
    arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-9, 9, width=32)),
    st.booleans(),
)
def test_what_is_written_is_read(tmp_path_factory, vectors, binary):
    path = tmp_path_factory.getbasetemp() / "vectors"
    words = [f"сло{i}" for i in range(len(vectors))]
    write_word2vec(path, words, vectors, binary, None)
    found, matrix = read_vectors(path)
    assert found == words
    np.testing.assert_array_equal(matrix, vectors)


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_files_with_only_some_words_kept(tmp_path, monkeypatch, binary):
    models = pytest.importorskip("gensim.models")
    monkeypatch.setattr(streams, "BLOCK", 300)
    vectors = np.random.default_rng(0).normal(size=(200, 7)).astype(np.float32)
    keyed = models.KeyedVectors(7)
    keyed.add_vectors([f"w{i}" for i in range(200)], vectors)
    keyed.save_word2vec_format(tmp_path / "v", binary=binary)
    (tmp_path / "v.xz").write_bytes(lzma.compress((tmp_path / "v").read_bytes()))
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        archive.write(tmp_path / "v", "v.vec")
    frame = pd.DataFrame(vectors, keyed.index_to_key)
    for source in [tmp_path / "v", tmp_path / "v.xz", tmp_path / "v.zip", keyed, frame]:
        words, kept = read_vectors(source, keep=lambda word: word.endswith("7"))
        assert words == keyed.index_to_key[7::10]
        np.testing.assert_array_equal(kept, vectors[7::10])
        assert read_vectors(source, keep=lambda word: False)[1].shape == (0, 7)
