"""One word has one spelling in any language, in the text, in queries and after saving."""

import sys
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pmemb import PmembError, PmembWarning, read_corpus, storage
from pmemb.corpus.tokenizer import DefaultTokenizer, tokenize
from pmemb.corpus.vocabulary import Vocabulary

LANGUAGES = st.sampled_from([None, "en", "fr", "tr", "ru", "fa"])
ALPHABETS = "lLdquIİıaÉé'’ſＡ𝐀*:in.#@/ ", "ёЁеЙи\u0301 -", "يـَكﺍצהל\"' "
TEXTS = st.one_of(st.text(letters, max_size=14) for letters in ALPHABETS)


def read(*texts, **options):
    return read_corpus(list(texts), min_count=1, **options)


def tokens(text, **options):
    return " ".join(next(read(text, **options).documents()))


def saved(vocabulary, path):
    storage.write(path, vocabulary.to_record())
    return Vocabulary.from_record(storage.read(path))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        (None, "L’État aide l'école. Un État", "l état aide l école un état"),
        (None, "qu'il jusqu’à d'aujourd'hui quelqu'un", "qu il jusqu à d aujourd'hui quelqu'un"),
        (None, "dell'Unione un'altra l´home s'ha", "dell unione un altra l home s ha"),
        (None, "don't o'clock c'mon UN's ma'am", "don't o'clock c'mon un's ma'am"),
        ("it", "vent'anni bell'uomo", "vent anni bell uomo"),
        ("ca", "l'FMI", "l fmi"),
        ("en-GB", "d'Arcy", "d'arcy"),
        (None, "juſtice JUSTICE ｊｕｓｔｉｃｅ 𝐉𝐮𝐬𝐭𝐢𝐜𝐞", "justice justice justice justice"),
        (None, "vrĳ Ĳs coŀlegi ﬅar Acme™ ｶﾞｽ น้ำ", "vrij ijs col·legi star acme ガス น้ำ"),
        (None, "الحرية الحـــرية الْحُرِّيَّة ﺍﻟﺤﺮﻳﺔ", "الحرية الحرية الحرية الحرية"),
        (None, 'צה"ל צה״ל צה”ל שָׁלוֹם ב"הארץ"', "צה״ל צה״ל צה״ל שלום ב הארץ"),
        ("fa", "\u0643تاب \u06a9تاب", "\u06a9تاب \u06a9تاب"),
        (None, "Bürger*innen Bürger:innen Bürger_innen", "bürger*innen " * 3),
        (None, "Bürger/-innen Ärzt:in *Bürger* amig@s", "bürger*innen ärzt*in bürger amig@s"),
        ("tr", "Işık ışık IŞIK İyi", "ışık ışık ışık iyi"),
        ("ru", "Ёлка елка", "елка елка"),
        (None, "wowpic.twitter.com/Ab1 bit.ly/x2.", "wow pic.twitter.com/ab1 bit.ly/x2"),
        (None, "#one#two@three go#four and/or", "#one #two @three go #four and or"),
        ("zh", "我们今天去北京看朋友。GDP增长", "我们 今天 去 北京 看 朋友 gdp 增长"),
        ("ja", "私は東京で政治を学ぶ", "私 は 東京 で 政治 を 学ぶ"),
        ("th", "ประเทศไทยมีประชาธิปไตย", "ประเทศไทย มี ประชาธิปไตย"),
    ],
)
def test_spelling(language, text, expected):
    assert tokens(text, language=language) == expected.strip()


def test_text_that_needs_its_language_is_told():
    for text, code in ("Işık ışık", "tr"), ("我们今天去北京看朋友", "zh"):
        with pytest.warns(PmembWarning, match=f'language="{code}"'):
            read(text)


@settings(max_examples=300)
@given(TEXTS, LANGUAGES)
def test_a_token_is_its_own_spelling_however_it_was_encoded(text, language):
    split = DefaultTokenizer(language)
    assert split(unicodedata.normalize("NFD", text)) == split(text)
    for token in filter(str.isalpha, split(text)):
        assert split(token) == [token]


@pytest.mark.filterwarnings("ignore::pmemb.PmembWarning")
@given(st.lists(TEXTS, min_size=1, max_size=8), LANGUAGES)
def test_the_quick_reader_follows_the_rules(texts, language):
    text = " ".join(["Ilk", *texts])
    assert tokens(text, language=language).split() == DefaultTokenizer(language)(text)


def test_every_compatibility_form_of_a_latin_letter_is_that_letter():
    forms = (chr(code) for code in range(0x80, 0x1F200) if chr(code).isalpha())
    for form in forms:
        if (plain := unicodedata.normalize("NFKC", form)).isascii():
            assert tokenize(f"a{form}a") == [f"a{plain.lower()}a"]


def test_lemmas_serve_the_text_and_saved_queries(tmp_path):
    text = "Войны и мир. О войне, о правах человека и о стали. 1990s"
    options = {"phrases": ["права человека"], "replace": {"стали": "сталь"}, "keep_text": True}
    corpus = read(text, "Он стал", language="ru", lemmatize=True, **options)
    assert corpus.concordance("войной")["word"].tolist() == ["Войны", "войне"]
    vocabulary = saved(corpus.vocabulary, tmp_path / "v.nc")
    found = vocabulary.indices(["ВОЙНАМИ", "правам человека", "стали", "стала", "1990s"])
    assert [vocabulary.words[i] for i in found][::2] == ["война", "сталь", "1990s"]
    assert len(set(found)) == 5 and vocabulary.spelling == corpus.vocabulary.spelling


@pytest.mark.parametrize(
    ("form", "word"),
    [("Linke", "link"), ("Grünen", "grün"), ("Kriege", "krieg"), ("Arbeit", "arbeit")],
)
def test_a_german_word_is_one_in_any_case(form, word):
    cases = [form, form.upper(), form.lower()]
    corpus = read(" ".join(cases), language="de", lemmatize=True)
    assert corpus.words == [word]
    assert corpus.lookup(cases)["count"].tolist() == [3, 3, 3]


def test_a_german_verb_is_not_taken_for_a_noun():
    text = "Wir wollen Macht, und er macht STEUERN, die wir steuern"
    found = tokens(text, language="de", lemmatize=True).split()
    assert [found[i] for i in (1, 2, 5, 6, 9)] == ["wollen", "macht", "machen", "steuer", "steuern"]


@pytest.mark.parametrize(
    ("text", "lemmas"),
    [
        ("hat Hat HAT habe will soll muss", "haben haben haben haben wollen sollen müssen"),
        ("würde Würde waren Waren tat Tat", "werden würde sein ware tun tat"),
        ("Garten garten Dienst DIENST Planet Ebene", "garten garten dienst dienst planet ebene"),
        ("Beamte Fakten riefen eigene", "beamter faktum rufen eigen"),
    ],
)
def test_common_german_words_keep_their_own_lemmas(text, lemmas):
    assert tokens(text, language="de", lemmatize=True) == lemmas


def test_a_query_may_have_its_article():
    corpus = read("L’État et un État", keep_text=True)
    assert corpus.lookup(["l'État", "ÉTAT"])["count"].tolist() == [2, 2]
    assert corpus.concordance("l'état")["word"].tolist() == ["L’État"]
    chinese = read("我们今天去北京。", language="zh", keep_text=True)
    assert chinese.concordance("北京", width=1).iloc[0].tolist() == ["去", "北京", "。"]


def test_a_languages_stop_words_go_only_when_asked():
    assert len(read("la liberté de l'école", language="fr").words) == 5
    for options in {"language": "fr", "stopwords": True}, {"stopwords": "fr"}:
        assert read("la liberté de l'école", **options).words == ["liberté", "école"]


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "simplemma", None)
    with pytest.raises(PmembError, match="'languages' extra"):
        read("wars", language="en", lemmatize=True)


def test_an_earlier_fit_keeps_its_rules():
    words = ["l'état", "état", "juſtice", "justice", "كَتَبَ"]
    rules = {"tokenized": True, "replace": [], "phrases": [], "min_count": 1}
    vocabulary = Vocabulary.from_record({"words": words, "counts": [1] * 5, **rules})
    for each in vocabulary, Vocabulary.from_record(vocabulary.to_record()):
        assert each.indices(["L’État", "Juſtice", "كَتَبَ."]).tolist() == [0, 2, 4]
        assert each.spelling != read("état").vocabulary.spelling
    again = read("L’État, juſtice", tokenizer=vocabulary.spelling.tokenizer)
    assert again.words == ["juſtice", "l'état"] and again.vocabulary.spelling == vocabulary.spelling


def test_the_first_of_clashing_replacements_is_used():
    with pytest.warns(PmembWarning, match=r"'figs\.'.*earlier|Left out 1 .*'c\+\+'"):
        assert tokens("figs c", replace={"figs": "fig", "figs.": "figure", "c++": "x"}) == "fig c"


def test_wildcards_in_stop_words_and_searches():
    corpus = read("kill killer skill kilt free trade, free trading", stopwords=["KILL*"])
    assert {"kill", "killer"}.isdisjoint(corpus.words) and "stop words, dropped: 2" in repr(corpus)
    assert corpus.concordance("Kil*")["word"].tolist() == ["kill", "killer", "kilt"]
    assert corpus.concordance("free trad*")["word"].tolist() == ["free trade", "free trading"]
    assert corpus.lookup(["*ill", "k?lt"]).index.tolist() == ["skill", "kill", "kilt"]
    with pytest.raises(PmembError, match="matches no word"):
        corpus.concordance("zz*")
    assert read("Bürgerinnen").lookup(["Bürger*innen"])["count"].tolist() == [0]


def test_a_saved_vocabulary_holds_no_rare_word(tmp_path):
    options = {"replace": {"wars": "war", "smiths": "smith"}, "stopwords": ["555*"]}
    corpus = read_corpus(["war wars 5551234 smiths jones"], min_count=2, **options)
    vocabulary = saved(corpus.vocabulary, tmp_path / "v.nc")
    content = repr(storage.read(tmp_path / "v.nc")).encode() + Path(tmp_path / "v.nc").read_bytes()
    assert not any(word in content for word in [b"5551234", b"smith", b"jones"])
    assert vocabulary.find("Wars") == 0 and vocabulary.spelling == corpus.vocabulary.spelling
    with pytest.raises(PmembError, match="too rare to keep .min_count=2"):
        vocabulary.indices(["jones"])
