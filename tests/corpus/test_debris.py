"""Text that is not prose is named, and prose is left in peace."""

import ast

import numpy as np
import pytest

from pmemb import PmembWarning, read_corpus
from pmemb.corpus.indexing import Sample

RNG = np.random.default_rng(0)
PROSE = [" ".join(f"w{n}" for n in RNG.integers(500, size=20)) + "." for _ in range(300)]


@pytest.mark.parametrize(
    ("debris", "name"),
    [
        ("1\n00:00:01,000 --> 00:00:04,000\n", "time stamps"),
        ("00:01.000 --> 00:04.000\n", "time stamps"),
        ("0:00:01.000,0:00:04.000\n", "time stamps"),
        ("Dialogue: 0,0:00:01.00,0:00:04.00,Default,,", "time stamps"),
        ("12/31/20, 9:15 - Ann: ", "time stamps"),
        ("[00:12.00] ", "time stamps"),
        ("1\tThe\tthe\tDET\n", "columns between tabs"),
        ("The/DT fox/NN ", "part-of-speech"),
        ("['e-mail', 'c++'] ", "lists of tokens"),
        ('c("tea", "cup") ', "lists of tokens"),
        ('{"text": "oak", "n": 1} ', "JSON"),
        ("<p>oak</p> ", "markup"),
        ("oak &amp; elm ", "HTML entities"),
        ("oak\\nelm ", "escaped"),
        ("cafÃ© ", "another encoding"),
        ("govern-\nment ", "broken"),
        ("govern- ment ", "broken"),
        ("the Project Gutenberg Literary Archive Foundation ", "licence"),
    ],
)
def test_debris_is_named_when_there_is_enough(debris, name):
    with pytest.warns(PmembWarning, match=name):
        read_corpus([debris * (n % 5 == 0) + text for n, text in enumerate(PROSE)])
    read_corpus([debris + PROSE[0], *PROSE[1:]])


def test_prose_draws_no_warning():
    ordinary = 'At 10:30 AT&T said "yes", "no" and/or pre- and post-war aid < 5%.\n1.\tSo- I '
    assert read_corpus([ordinary + text for text in PROSE[:50]], duplicates="drop").n_tokens


def test_the_remedy_for_written_lists_works():
    cells = ["['e-mail', 'c++']", "['c++', 'tea']"]
    assert read_corpus(cells, tokenizer=ast.literal_eval, min_count=2).words == ["c++"]


def test_the_sample_is_bounded_and_reaches_the_end():
    sample = Sample()
    for letter in "abcdefghij":
        sample.add(letter * 333_333)
    text = "".join(sample.excerpts)
    assert len(text) <= 200_000
    assert all(0.08 < text.count(letter) / len(text) < 0.12 for letter in "abcdefghij")
