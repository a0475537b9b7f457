"""Lemmas, stop words and phrases mean in a query what they meant in the text."""

import pandas as pd
import pytest

import pmemb
from pmemb import PmembError, PmembWarning, read_corpus
from pmemb.cli import main
from pmemb.corpus.vocabulary import Vocabulary

ENGLISH = {"language": "en", "lemmatize": True}
MEETINGS = "meeting meeting meeting meetings, found found founded"
ARABIC_YEH, PERSIAN_YEH = "ا\u064aران", "ا\u06ccران"


def read(*documents, **options):
    return read_corpus(list(documents), min_count=1, **options)


def counts(corpus):
    return dict(zip(corpus.words, corpus.word_counts))


def saved(corpus):
    return Vocabulary.from_record(corpus.vocabulary.to_record())


@pytest.mark.parametrize(
    ("typed", "spelt", "uses"),
    [("meeting", "meet", 3), ("Meeting", "meet", 3), ("found", "find", 2)],
)
def test_a_query_is_spelt_as_the_text_was_and_told_of_the_other_entry(typed, spelt, uses):
    corpus = read(MEETINGS, keep_text=True, **ENGLISH)
    told = f"became '{spelt}'.*'={typed.lower()}'"
    with pytest.warns(PmembWarning, match=told):
        assert corpus.lookup([typed])["count"].tolist() == [uses]
    with pytest.warns(PmembWarning, match=told):
        assert corpus.concordance(typed)["word"].tolist() == [typed.lower()] * uses
    with pytest.warns(PmembWarning, match=told):
        assert saved(corpus).indices([typed]).tolist() == [corpus.words.index(spelt)]


def test_the_other_entry_can_still_be_asked_for():
    corpus = read(MEETINGS, keep_text=True, **ENGLISH)
    for typed in "meetings", "=meeting", "meeti*":
        assert corpus.concordance(typed)["word"].tolist() == ["meetings"]
    assert corpus.concordance("meeting meetings")["word"].tolist() == ["meeting meetings"]
    queries = map(corpus.vocabulary.as_query, corpus.words)
    assert saved(corpus).indices(list(queries)).tolist() == [0, 1, 2, 3]
    assert counts(read(MEETINGS, replace={"meeting": "meeting"}, **ENGLISH))["meeting"] == 4


def test_a_chain_of_replacements_is_followed_once_in_a_query_too():
    corpus = read("oak elm elm", replace={"oak": "elm", "elm": "ash"})
    with pytest.warns(PmembWarning, match="'elm' became 'ash'"):
        assert corpus.lookup(["oak", "elm"])["count"].tolist() == [1, 2]


def test_an_earlier_german_fit_keeps_its_capitals():
    rules = {"tokenized": True, "language": "de", "lemmatize": True, "edition": 2}
    words = {"words": ["krieg", "kriegen"], "counts": [1, 1], "min_count": 1}
    old = Vocabulary.from_record({**words, **rules, "replace": [], "phrases": []})
    assert old.indices(["Kriege", "kriege", "krieg"]).tolist() == [0, 1, 0]
    today = read("Kriege kriege", language="de", lemmatize=True)
    again = read("Kriege kriege", tokenizer=old.spelling.tokenizer, lemmatize=True)
    assert again.words == old.words and not old.spelling.differences(again.vocabulary.spelling)
    assert old.spelling.differences(today.vocabulary.spelling) == ["tokenizer"]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("fr", "nous avions un avion qui peut voler, les pouvoirs", ["avion", "pouvoir", "voler"]),
        ("en", "Reserved for the reserves. It was mine, and cans", ["can", "reserve"]),
    ],
)
def test_a_languages_stop_words_are_forms_and_not_lemmas(language, text, expected):
    corpus = read(text, language=language, lemmatize=True, stopwords=True)
    assert counts(corpus) == dict.fromkeys(expected, 1)
    assert corpus.subset([0]).with_own_words().words == expected


def test_a_listed_lemma_goes_with_its_forms_and_a_listed_form_goes_alone():
    corpus = read("smith smiths reserved reserves", stopwords=["Smith", "reserved"], **ENGLISH)
    assert counts(corpus) == {"reserve": 1}
    with pytest.raises(PmembError, match="is a stop word"):
        corpus.vocabulary.indices(["smiths"])


def test_a_phrase_may_hold_a_stop_word():
    options = {"stopwords": True, "keep_text": True, **ENGLISH}
    corpus = read("Bills of Rights. A bill of rights for banks", **options)
    assert len(corpus.concordance("bill of rights")) == 2
    joined = read("Bills of Rights. A bill of rights", phrases=["bill of rights"], **options)
    assert list(joined.word_counts) == [2]


@pytest.mark.parametrize("listed", ["the", "The", "TH*"])
def test_stop_words_leave_token_lists_in_any_case(listed):
    assert read(["The", "Oak", "the", "THE"], stopwords=[listed]).words == ["Oak"]
    assert read("The Oak the", tokenizer=str.split, stopwords=[listed]).words == ["Oak"]


@pytest.mark.parametrize(
    "phrases",
    [
        ["health_care"],
        ["Health-Care"],
        {"welfare": ["health care", "pension*"], "war": ["army"]},
        {"welfare": {"health_care"}},
        {"health_care": ["health", "care"]},
        {"health care": 12},
        pd.DataFrame({"phrase": ["health care"]}),
    ],
)
def test_phrases_are_joined_however_they_are_listed(phrases):
    corpus = read("Health care, health_care and care", phrases=phrases)
    assert counts(corpus) == {"health care": 2, "and": 1, "care": 1}
    assert saved(corpus).indices(["health care", "Health_Care"]).tolist() == [0, 0]


def test_a_phrase_that_joins_nothing_is_told():
    with pytest.warns(PmembWarning, match=r"1 of the 2 phrases never occur.*\['helth care'\]"):
        read("health care", phrases=["helth care", "health care"])
    with pytest.warns(PmembWarning, match="never occur.*in case"):
        read(["Health", "Care"], phrases=["health care"])
    with pytest.warns(PmembWarning, match="every entry of phrases= is one word"):
        read("health care", phrases=["health", "care"])


@pytest.mark.parametrize(
    "text", ["We all want peace", "peace now " * 200, "我们今天去北京看朋友" * 2]
)
@pytest.mark.parametrize("row", [lambda text: (text, "left"), lambda text: ["a", "b", "c", text]])
@pytest.mark.filterwarnings("ignore:Dropped|.*duplicates")
def test_rows_of_a_text_and_its_label_are_told(text, row):
    with pytest.warns(PmembWarning, match=r"hold several words.*DataFrame\(rows"):
        read(*[row(text)] * 3)


def test_a_label_that_is_a_number_gets_the_same_advice():
    with pytest.raises(PmembError, match=r"DataFrame\(rows"):
        read(("We all want peace", 1))


@pytest.mark.parametrize("document", [f"{ARABIC_YEH} {PERSIAN_YEH}", [ARABIC_YEH, PERSIAN_YEH]])
def test_persian_has_one_yeh_or_is_told(document):
    corpus = read(document, language="fa")
    assert counts(corpus) == {PERSIAN_YEH: 2}
    assert saved(corpus).indices([ARABIC_YEH]).tolist() == [0]
    with pytest.warns(PmembWarning, match='Persian, pass language="fa"'):
        assert len(read(document).words) == 2


def test_arabic_keeps_its_two_letters_and_is_not_told():
    assert len(read("عل\u0649 عل\u064a").words) == 2


@pytest.mark.parametrize(
    ("given", "code"),
    [("jv", "jv"), ("su", "su"), ("qu", "qu"), ("ceb", "ceb"), ("deu", "de"), ("pt_BR", "pt")],
)
def test_any_language_code_is_taken(given, code):
    assert read("a b", language=given).vocabulary.spelling.language == code


def test_a_refused_language_gets_its_true_reason():
    for options, reason in [
        ({"language": "jp"}, "no ISO 639 code"),
        ({"language": "jv", "lemmatize": True}, "no dictionary for 'jv'"),
        ({"language": "qu", "stopwords": True}, "no stop words for"),
    ]:
        with pytest.raises(PmembError, match=reason):
            read("a b", **options)


@pytest.mark.filterwarnings("default::pmemb.PmembWarning")
def test_the_shell_spells_alike(speeches, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    said = {"t0w0": "meeting", "t1w0": "meetings", "t2w0": "health care", "t3w0": "reserves"}
    speeches.replace(said | {"t4w0": "reserved"}, regex=True).to_csv("in.csv")
    reading = "--language en --lemmatize --stopwords en --phrase health_care --phrase sea_power"
    assert main(f"fit in.csv -o fit.nc --method map --dim 3 {reading}".split()) == 0
    assert "['sea power']" in capsys.readouterr().err
    fit = pmemb.load("fit.nc")
    assert (
        fit.vocabulary.counts[fit.words.index("reserve")] == speeches.text.str.count("t3w0").sum()
    )
    assert main(["similarity", "fit.nc", "meeting", "health_care"]) == 0
    printed = capsys.readouterr()
    assert "'meeting' became 'meet'" in printed.err and "health care" in printed.out


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("fa", f"{ARABIC_YEH} {PERSIAN_YEH}"),
        ("de --lemmatize", "Linke LINKE"),
        ("jv", "Basa basa"),
    ],
)
def test_the_shell_finds_both_spellings(language, text, tmp_path, capsys):
    (path := tmp_path / "a.txt").write_text(text, encoding="utf-8")
    options = f"--min-count 1 --format csv --language {language}".split()
    assert main(["concordance", str(path), text.split()[0], *options]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 3
