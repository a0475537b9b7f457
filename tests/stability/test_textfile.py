import gzip

import numpy as np
import pytest

from pmemb.errors import FileAccessError, InputError, MissingFileError
from pmemb.stability.textfile import read_vectors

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
        (b"a,1,2\nb,3,4\n", "Line 1 .* 0 values"),
        (b"1 2\na \x00\x00\x80\xbf\x00\x00\x80\xbf", "binary"),
    ],
)
def test_broken_files_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_vectors(tmp_path / "vectors.txt")


def test_unreadable_paths(tmp_path):
    with pytest.raises(MissingFileError):
        read_vectors(tmp_path / "absent.txt")
    (tmp_path / "cut.gz").write_bytes(gzip.compress(GLOVE.encode())[:-10])
    for path in tmp_path, tmp_path / "cut.gz":
        with pytest.raises(FileAccessError):
            read_vectors(path)
