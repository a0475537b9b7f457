"""Near-copies share a unit, and documents that only resemble each other do not."""

import numpy as np
import pytest

from pmemb import PmembWarning, read_corpus
from pmemb.cli import main
from pmemb.corpus import copies
from pmemb.corpus.units import choose_units

WORDS = np.array([f"w{rank}" for rank in range(2000)])
ZIPF = 1 / np.arange(1, 2001) / np.sum(1 / np.arange(1, 2001))


def prose(rng, length):
    return rng.choice(WORDS, length, p=ZIPF).tolist()


def edited(rng, story):
    return [f"typo{rng.integers(999)}" if rng.random() < 0.04 else word for word in story]


CHANGES = {
    "byline": (60, lambda rng, story: ["by", *prose(rng, 2), "staff", "writer", *story]),
    "retweet": (12, lambda rng, story: ["rt", f"@user{rng.integers(9999)}", *story]),
    "cut": (200, lambda rng, story: story[: rng.integers(100, 200)]),
    "edits": (150, edited),
    "paragraphs moved": (300, lambda rng, story: np.roll(story, rng.integers(300)).tolist()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_planted_copies_are_found_and_nothing_else(change):
    length, copy = CHANGES[change]
    rng = np.random.default_rng(0)
    stories = [prose(rng, length) for _ in range(400)]
    truth = rng.permutation([*range(400), *list(range(40)) * 4])
    documents = [copy(rng, stories[story]) for story in truth]
    with pytest.warns(PmembWarning, match="of 560 documents are duplicates or near-duplicates"):
        corpus = read_corpus(documents)
    units = corpus.units()
    assert len(set(zip(units, truth))) == units.max() + 1  # no unit holds two stories
    assert 400 <= units.max() + 1 <= 403
    assert "near-duplicate documents, kept" in repr(corpus)
    assert read_corpus(documents, duplicates="drop").n_documents == units.max() + 1


def test_a_split_and_a_subset_keep_near_copies_together():
    rng = np.random.default_rng(1)
    stories = [prose(rng, 50) for _ in range(30)]
    table = [
        {"story": n, "paper": paper, "text": " ".join([paper, *story])}
        for n, story in enumerate(stories)
        for paper in ["post", "times"]
    ]
    with pytest.warns(PmembWarning, match="30 of 60"):
        corpus = read_corpus(table, min_count=1)
    first, second = corpus.split(0.5)
    assert set(first.metadata["story"]).isdisjoint(second.metadata["story"])
    assert corpus.subset([5, 0, 4]).units().tolist() == [0, 1, 0]
    assert not choose_units(corpus, "story").warnings
    assert "50% of the tokens" in choose_units(corpus, "paper").warnings[0]


def test_a_shared_formula_joins_no_speeches_even_where_it_stands_alone():
    rng = np.random.default_rng(2)
    formula = prose(rng, 30)
    speeches = [formula + prose(rng, rng.integers(20, 80)) for _ in range(300)]
    assert read_corpus([*speeches, formula]).units()[:300].tolist() == list(range(300))


@pytest.mark.parametrize(("n_words", "length"), [(3, 3000), (20, 3000), (30, 12)])
def test_a_small_vocabulary_makes_no_copies(n_words, length):
    rng = np.random.default_rng(3)
    documents = rng.choice(WORDS[:n_words], (60_000 // length, length)).tolist()
    assert read_corpus(documents).units().tolist() == list(range(len(documents)))


def test_overlapping_excerpts_do_not_chain_into_one_unit():
    book = prose(np.random.default_rng(4), 3000)
    with pytest.warns(PmembWarning, match="near-duplicates"):
        units = read_corpus([book[at : at + 100] for at in range(0, 2900, 10)]).units()
    assert np.bincount(units).max() <= 10


def test_dropping_keeps_the_first_copy_that_is_whole():
    rng = np.random.default_rng(5)
    story = prose(rng, 100)
    documents = [story[:50], story, ["rt", *story], prose(rng, 100)]
    corpus = read_corpus(documents, min_count=1, duplicates="drop")
    assert list(corpus.documents()) == [story, documents[3]]
    assert "near-duplicate documents, dropped: 2" in repr(corpus)


@pytest.mark.parametrize("own", [(120, 121), (10, 20), (60, 900)])
@pytest.mark.parametrize("duplicates", ["keep", "drop"])
def test_a_footer_makes_no_copies_and_hides_none(own, duplicates):
    rng = np.random.default_rng(6)
    header, footer = prose(rng, 40), prose(rng, 400)
    texts = [prose(rng, rng.integers(*own)) for _ in range(200)]
    documents = [[*header, *text, *footer] for text in [*texts, ["rt", *texts[0]]]]
    with pytest.warns(PmembWarning, match="201 of 201 documents share a footer|1 of 201") as told:
        corpus = read_corpus(documents, duplicates=duplicates)
    assert " ".join(header[:5]) in str(told[0].message)
    expected = [*range(200), 0] if duplicates == "keep" else [*range(200)]
    assert corpus.units().tolist() == expected
    assert corpus.blocks(10_000).units().tolist() == expected


def test_each_source_may_have_its_own_footer():
    rng = np.random.default_rng(7)
    footers = [prose(rng, 400) for _ in range(4)] + [[]]
    with pytest.warns(PmembWarning, match="160 of 200 documents share a footer"):
        corpus = read_corpus([prose(rng, 120) + footers[n % 5] for n in range(200)])
    assert corpus.units().tolist() == list(range(200))


@pytest.mark.parametrize(("n_copies", "n_own"), [(150, 2), (40, 15)])
def test_a_much_copied_story_is_no_footer(n_copies, n_own):
    rng = np.random.default_rng(8)
    story = prose(rng, 200)
    documents = [prose(rng, n_own) + story for _ in range(n_copies)]
    with pytest.warns(PmembWarning, match="near-duplicates"):
        corpus = read_corpus(documents + [prose(rng, 200) for _ in range(100)])
    assert corpus.units().max() == 100


@pytest.mark.filterwarnings("default::pmemb.PmembWarning")
def test_the_shell_drops_no_document_for_its_footer(tmp_path, capsys):
    rng = np.random.default_rng(9)
    footer = prose(rng, 400)
    (path := tmp_path / "a.txt").write_text(
        "\n".join(" ".join(prose(rng, 120) + footer) for _ in range(30))
    )
    assert main(["concordance", str(path), "w0", "--duplicates", "drop"]) == 0
    told = capsys.readouterr().err
    assert "share a footer" in told and "documents: 30" in told


def test_nothing_is_compiled_where_no_two_documents_share_a_shingle(monkeypatch):
    monkeypatch.setattr(copies, "_join", None)
    assert read_corpus(WORDS.reshape(100, 20).tolist(), min_count=1).units().max() == 99


@pytest.mark.parametrize("at_once", [7, 1000])
def test_sketches_are_the_smallest_hashes_wherever_the_text_is_cut(at_once, monkeypatch):
    monkeypatch.setattr(copies, "_HASHED_AT_ONCE", at_once)
    rng = np.random.default_rng(10)
    texts = [rng.integers(4, size=length) for length in (2, 40, 0, 9, 100, 3)]
    offsets, wanted = np.cumsum([0, *map(len, texts)]), np.array([4, 0, 1, 2, 5])
    expected = []
    for place, text in enumerate(texts[n] for n in wanted):
        smallest = sorted(set(copies._hashes(text, 3).tolist()))[: 6 + len(text) // 16]
        expected += [place << 61 | value >> 3 for value in smallest]
    assert copies._sketches(np.concatenate(texts), offsets, wanted, 3).tolist() == expected
