"""The tokenizer's rules, and the way from a typed word to the vocabulary."""

import subprocess
import sys

import pytest

from pmemb import PmembError, PmembWarning, count_pairs, read_corpus, storage
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import UnknownWordError


def tokens(text, **options):
    return next(read_corpus([text], min_count=1, **options).documents())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("caf\u00e9 CAFE\u0301", "café café"),
        ("don't don’t ‘quoted’", "don't don't quoted"),
        ("oak\u00a0elm\u202ftea co\u00adop ﬁre", "oak elm tea coop fire"),
        ("well-known—or _not_ new_york", "well known or not new_york"),
        ("$1,000.50 in 1999, 3rd. U.S.", "1,000.50 in 1999 3rd u.s"),
        (
            "#Tag @Name: (https://x.org/a-b?c=1). me@x.org",
            "#tag @name https://x.org/a-b?c=1 me@x.org",
        ),
        ("ok👍🏽👩‍💻🇫🇷🇩🇪 ❤️❤ ©", "ok 👍🏽 👩‍💻 🇫🇷 🇩🇪 ❤ ❤"),
        ("за\u0301мок Чтó бóльшая все\u0300 ёж й сѐ ѓ", "замок что большая все ёж й сѐ ѓ"),
        ("हिन्दी भाषा। كَتَبَ می\u200cخواهم צה״ל 한국어", "हिन्दी भाषा كتب می\u200cخواهم צה״ל 한국어"),
        ("İstanbul ΟΔΟΣ col·lecció", "istanbul οδος col·lecció"),
    ],
)
def test_rules(text, expected):
    assert tokens(text) == expected.split()


def test_a_script_without_spaces_gets_a_hint():
    with pytest.warns(PmembWarning, match="tokenizer="):
        tokens("我们今天去北京看朋友。")
    assert tokens("我们 今天 去 北京") == ["我们", "今天", "去", "北京"]
    assert tokens("北京 好", tokenizer=list) == ["北", "京", "好"]


def test_phrases_and_replacements_apply_to_text_and_to_saved_queries(tmp_path):
    options = {"phrases": ["Human Rights"], "replace": {"Rights": "right", "United States": "USA"}}
    text = "Human rights, the United States' rights"
    assert tokens(text, **options) == ["human right", "the", "usa", "right"]
    vocabulary = read_corpus([text], min_count=1, **options).vocabulary
    storage.write(tmp_path / "v.nc", vocabulary.to_record())
    loaded = Vocabulary.from_record(storage.read(tmp_path / "v.nc"))
    found = loaded.indices(["HUMAN  rights", "united-states", "Rights", "The"])
    assert [loaded.words[i] for i in found] == ["human right", "usa", "right", "the"]


def test_queries_keep_their_case_under_a_custom_tokenizer():
    corpus = read_corpus(
        ["Tea cafe\u0301 New York"], tokenizer=str.split, phrases=["New York"], min_count=1
    )
    assert corpus.words == ["New York", "Tea", "café"]
    assert corpus.vocabulary.indices(["cafe\u0301", "New  York"]).tolist() == [2, 0]
    with pytest.raises(UnknownWordError, match="Close spellings: 'Tea'"):
        corpus.vocabulary.indices(["TEA"])


def test_one_error_explains_every_missing_word():
    corpus = read_corpus(["peace " * 4 + "oak oak elm", "war war war"], min_count=2, max_vocab=2)
    vocabulary = corpus.subset([0]).vocabulary
    with pytest.raises(UnknownWordError) as error:
        vocabulary.indices(["Peace", "paece", "elm", "oak", "war", "red fox"])
    reasons = ["unseen", "count 1, under min_count=2", "count 2, outside max_vocab=2", "absent"]
    lines = str(error.value).splitlines()[1:]
    assert all(reason in line for reason, line in zip([*reasons, "phrases="], lines, strict=True))
    assert "Close spellings: 'peace'" in lines[0]
    assert [vocabulary.find(word) for word in ["Peace", "war", "elm"]] == [0, 1, None]
    with pytest.raises(PmembError, match="empty"):
        vocabulary.indices([])


def test_words_as_given():
    vocabulary = Vocabulary.from_record(Vocabulary.from_words(["b", "A"], [0.2, 3]).to_record())
    assert [vocabulary.find(word) for word in ["b", "A", "a"]] == [0, 1, None]
    with pytest.raises(PmembError, match="twice"):
        Vocabulary.from_words(["a", "a"], [1, 1])
    with pytest.raises(PmembError, match="one count for each"):
        vocabulary.with_counts([1])


def test_the_vocabulary_imports_no_table_library():
    code = "import sys, pmemb.corpus.vocabulary; assert not {'pandas', 'pyarrow'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_query_does_not_lose_its_symbols():
    counts = read_corpus(["c is c"], min_count=1).lookup(["c++", "C#", "C."])["count"]
    assert counts.tolist() == [0, 0, 2]


def test_marks_inside_a_word_do_not_split_it():
    assert tokens("ինչո՞ւ ᠬᠠᠷ\u180eᠠ") == ["ինչու", "ᠬᠠᠷ\u180eᠠ"]


def test_stop_words_are_left_out_saved_and_explained(tmp_path):
    (tmp_path / "stop.txt").write_text("The\r\nof, unseen\n", encoding="utf-8-sig")
    text = ["The Bill of Rights of the people, the people"]
    for stopwords in ["The", "of", "unseen"], {"the", "OF", "unseen"}, tmp_path / "stop.txt":
        options = {"stopwords": stopwords, "phrases": ["bill of rights"], "max_vocab": 2}
        corpus = read_corpus(text, min_count=1, **options)
        assert corpus.words == ["people", "bill of rights"]
    assert "stop words, dropped: 2" in repr(corpus) and "max_vocab" not in repr(corpus)
    assert corpus.concordance("of", width=1)["right"].tolist() == ["the"]
    storage.write(tmp_path / "v.nc", corpus.vocabulary.to_record())
    with pytest.raises(UnknownWordError, match="'THE' is a stop word"):
        Vocabulary.from_record(storage.read(tmp_path / "v.nc")).indices(["THE"])
    for stopwords, message in (
        ("english", "no file of stop words.*language.s code"),
        ([1], "strings"),
    ):
        with pytest.raises(PmembError, match=message):
            read_corpus(text, stopwords=stopwords)


def test_stop_words_take_no_place_in_a_window():
    with_stops = read_corpus(["oak the elm of the oak ash"], stopwords=["the", "of"], min_count=1)
    without = read_corpus(["oak elm oak ash"], min_count=1)
    first, second = (count_pairs(corpus, window=1).positive for corpus in (with_stops, without))
    assert first.toarray().tolist() == second.toarray().tolist()
