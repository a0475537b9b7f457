"""Dictionaries, stop words, pairs and lemmas, as they are published."""

import fnmatch
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmemb import PmembError, PmembWarning, read_corpus, read_wordlists
from pmemb.corpus.formats.lexicons import read_lemmas, read_list, read_pairs
from pmemb.corpus.wordlist import matches

LISTS = {"harm": ["kil*", "war"], "care": ["help", "war", "kind of"]}
ROWS = "".join(f"{word},{name}\n" for name, words in LISTS.items() for word in words)
LAYOUTS = {
    "a.dic": "%\n01\tharm (Harm)\n 2\tcare\n%\nkil*\t\t1\nhelp 2\nwar\t01\t2\nkind of\t2\n",
    "columns.csv": "harm,care\nkil*,help\nwar,war\n,kind of\n",
    "remarks.csv": "harm,care,remark\nkil*,help,seen\nwar,war,seen\n,kind of,seen\n",
    "columns.txt": "harm\tcare\nkil*\thelp\nwar\twar\n\tkind of\n",
    "from_r.csv": '"","harm","care"\n"1","kil*","help"\n"2","war","war"\n"3",NA,"kind of"\n',
    "titled.csv": "Our lists;\n;\nharm;care\r\nkil*;help\r\nwar;war\r\n;kind of\r\n",
    "rows.csv": "Word,Category\n" + ROWS,
    "german.csv": "Wort,Kategorie\n" + ROWS,
    "flags.txt": ROWS.replace("\n", ",1\nelm,harm,0\n").replace(",", "\t"),
    "marks.csv": "DicTerm,harm,care\nkil*,X,\nhelp,,X\nwar,X,X\nkind of,,X\n",
    "floats.csv": "word,harm,care\nkil*,1.0,0.0\nhelp,0.0,1.0\nwar,1.0,1.0\nkind of,,1.0\n",
    "commas.csv": "word;harm;care\nkil*;1,0;0,0\nhelp;0,0;1,0\nwar;1,0;1,0\nkind of;0,0;1,0\n",
    "answers.csv": "word,harm,care\nkil*,yes,no\nhelp,no,yes\nwar,yes,yes\nkind of,NA,yes\n",
    "years.csv": "Word,Syllables,harm,care\nkil*,1,2009,0\nhelp,1,-2020,2009\nwar,1,2011,2009\n"
    "kind of,2,0,2014\n",
    "sources.csv": "word,harm,care,source\nkil*,1,0,a\nhelp,0,1,a\nwar,1,1,b\nkind of,0,1,b\n",
    "switch.txt": ROWS.replace("\n", ",1.0\nelm,harm,0.0\n").replace(",", "\t"),
    "a.lc3": "+harm#AA0000\nkil*\nwar\n\n+care#008800\nhelp\nwar\nkind of\n",
    "lexicoder.txt": "+harm\n\tkil*\n\twar\n+care\n\thelp\n\twar\n\tkind of\n",
    "sections.txt": "[harm]\nkil*, war\n[care]\nhelp, war\nkind of\n",
    "colons.txt": "harm:\n- kil*\n- war\ncare:\n- help\n- war\n- kind of\n",
    "bars.txt": "word|category\n" + ROWS.replace(",", "|"),
    "pasted.csv": "```csv\nsep=,\nword,category\n" + ROWS + "```\n",
    "checked.csv": "word,category,remark\n" + ROWS.replace("\n", ",checked\n"),
    "letters.csv": "word,harm,care\nkil*,Y,N\nhelp,N,Y\nwar,Y,Y\nkind of,N,Y\n",
    "powers.csv": "word,harm,care\nkil*,1.0E+00,0.0E+00\nhelp,0,1\nwar,1,1\nkind of,0,1\n",
    "broken.csv": 'harm,care\nkil*,help\nwar,war\n,"kind\nof"\n',
    "notes.csv": "word,category,note\n" + ROWS.replace("\n", ',"seen\nelm,harm"\n'),
    "titled.lc3": "Our lists\n+ harm\nkil*\nwar\n+ care\nhelp\nwar\nkind of\n",
    "a.json": json.dumps(LISTS),
}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content, encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding))
    return name


@pytest.mark.parametrize("name", LAYOUTS)
def test_categories_are_never_pooled(name):
    assert read_wordlists(write(name, LAYOUTS[name], "utf-16")) == LISTS
    assert read_list(f"{name}:harm") == LISTS["harm"]
    with pytest.raises(PmembError, match=f"{name}:harm. It has: harm, care"):
        read_list(name)


def test_a_workbook_and_several_columns_of_categories():
    rows = [["hit", "care", "vice"], ["aid", "care", "virtue"], ["lie", "fair", "vice"]] * 2
    pd.DataFrame(rows, columns=["word", "foundation", "pole"]).to_excel("a.xlsx", index=False)
    expected = {"care.vice": ["hit"], "care.virtue": ["aid"], "fair.vice": ["lie"]}
    assert read_wordlists("a.xlsx") == expected
    with pd.ExcelWriter("a.xlsx", mode="a") as book:
        pd.DataFrame({"About": ["version 2"]}).to_excel(book, sheet_name="About")
        book.book.move_sheet("About", -1)
    with pytest.warns(PmembWarning, match="Only the sheet 'Sheet1'"):
        assert read_wordlists("a.xlsx") == expected


WORDS = st.lists(st.text("bcéя*", min_size=2, max_size=6), min_size=1, max_size=5, unique=True)


@given(st.tuples(WORDS, WORDS), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]))
def test_any_two_lists_survive_each_layout(tmp_path_factory, both, mark, end):
    lists, path = dict(zip(["one", "two"], both)), tmp_path_factory.getbasetemp() / "lists"
    rows = [(word, name) for name in lists for word in lists[name]]
    columns = pd.DataFrame({name: pd.Series(words) for name, words in lists.items()})
    for table in columns, pd.DataFrame(rows, columns=["word", "category"]):
        table.to_csv(f"{path}.csv", sep=mark, lineterminator=end, index=False)
        assert read_wordlists(f"{path}.csv") == lists
    numbered = ["%", "1\tone", "2\ttwo", "%", *(f"{w}\t{1 + (n == 'two')}" for w, n in rows)]
    assert read_wordlists(write(f"{path}.dic", end.join(numbered))) == lists


@given(st.text("ab*?.", min_size=1, max_size=6), st.lists(st.text("ab.", min_size=1, max_size=5)))
def test_wildcards_match_as_a_shells_do(pattern, words):
    assert matches(pattern, "\n".join(words) or " ") == fnmatch.filter(words, pattern)


@pytest.mark.parametrize("content", ["", "%\n1\tharm\n", "2\nkill/SM\nwar/S\n", "PK\3\4\0"])
def test_an_empty_cut_or_foreign_dictionary_is_refused(content):
    with pytest.raises(PmembError, match=r"a\.dic"):
        read_wordlists(write("a.dic", content))


def test_what_a_list_cannot_hold_is_told():
    with pytest.warns(PmembWarning, match="1 lines, such as 'like"):
        assert read_wordlists(write("a.dic", LAYOUTS["a.dic"] + "like\t(2 1)1/2\n")) == LISTS
    with pytest.warns(PmembWarning, match="'harm', 'Harm'"):
        read_wordlists(write("a.csv", LAYOUTS["rows.csv"] + "hit,Harm\n"))
    with pytest.raises(PmembError, match="categories of a.yml"):
        read_list(write("a.yml", "good:\n  - kind\nbad:\n  - cruel\n"))
    with pytest.raises(PmembError, match="weights"):
        read_list(write("a.txt", "good\t3\nbad\t-3\nmeh\t0\n"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "love,8.0\nhate,1.9\n"),
        ("a.csv", "love,1\nhate,0\npeace,1\n"),
        ("a.csv", "word,valence\nlove,8\nhate,0\npeace,7\n"),
        ("a.csv", "word,sentiment\nlove,.9\nhate,1e-2\npeace,NA\n"),
        ("a.csv", "word,rating,note\nlove,8,seen\nhate,2,seen\nelm,5,seen\noak,#N/A,seen\n"),
        ("a.csv", "Wort;Wert\nlove;8,0\nhate;1,9\n"),
        ("a.tsv", "word\tvalence\tarousal\nlove\t1.000\t0.000\nhate\t0.000\t0.802\nk\t0.4\t0.1\n"),
        ("a.txt", "love\t3.2\t0.4\t[3, 3]\nhate\t-2.7\t1.0\t[-4, -3]\n"),
        ("a.txt", "love 8.0\nhate 1.9\npeace 7.7\n"),
        ("a.txt", "love, 8.0\nhate, 1.9\npeace, 7.7\n"),
        ("a.csv", "word,sentiment\nlove,3\nhate,-3\npeace,2\nwar,-2\n"),
        ("a.csv", "word,score\nlove,80%\nhate,19%\n"),
        ("a.txt", "love:8.0\nhate:1.9\npeace=7\n"),
        ("a.txt", "love 3.1 0.2\nnot good -2 0.4\npeace 2 0.1\n"),
        ("a.json", '{"love": 8.0, "hate": 1.9}'),
    ],
)
def test_ratings_are_no_list(name, content):
    for read in read_wordlists, read_list:
        with pytest.raises(PmembError, match="ratings.*two poles"):
            read(write(name, content))


def test_ratings_with_poles_and_counts_are_lists():
    content = "word,rating,category\nlove,8.0,high\nelm,5.0,\nhate,1.9,low\n"
    assert read_wordlists(write("a.csv", content)) == {"high": ["love"], "low": ["hate"]}
    assert read_list(write("a.csv", "id,word,count\n1,the,90\n2,of,40\n")) == ["the", "of"]
    with pytest.warns(PmembWarning, match="ratings"):
        read_wordlists(write("a.csv", content.replace("category", "part of speech")))


def test_antonyms_that_repeat_are_no_categories():
    rows = "rich,poor\nwealthy,poor\naffluent,poor\nopulent,needy\n"
    poles = [["rich", "wealthy", "affluent", "opulent"], ["poor", "needy"]]
    for heading in "first,second", "word,antonym", "term,opposite word", "pole_a,pole_b":
        assert list(read_wordlists(write("a.csv", f"{heading}\n{rows}")).values()) == poles
    with_axis = "axis,first,second\n" + "".join(f"class,{row}\n" for row in rows.split())
    assert read_wordlists(write("a.csv", with_axis))["class.second"] == poles[1]
    for heading in "", "high,low\n":
        with pytest.raises(PmembError, match="antonyms.*first,second"):
            read_list(write("a.csv", heading + rows) + ":poor")
    with pytest.warns(PmembWarning, match="antonyms.*read as categories"):
        assert read_wordlists(write("a.tsv", ROWS.replace(",", "\t"))) == LISTS


def test_one_column_keeps_its_words():
    pd.DataFrame({"word": ["love", "hate", "war"]}).to_csv("a.csv")  # with its index
    assert read_list("a.csv") == ["love", "hate", "war"]
    assert read_list(write("a.csv", "word\nyes\nno\n")) == ["yes", "no"]
    assert read_list(write("a.csv", 'word\n"\nthe\n"\nof\n')) == ["the", "of"]


def test_remarks_are_no_stop_words():
    content = (
        " | An English list\ni   | subject, always\nus\t| not the United States\n"
        "# a note\n#rt # a note\n;;\n; United States\n"
    )
    corpus = read_corpus(
        ["I us #rt united states note"], stopwords=write("a", content), min_count=1
    )
    assert corpus.words == ["note", "states", "united"]


def test_a_heading_is_no_word_or_is_told():
    assert read_list(write("a.csv", "Word\narmy\nnavy\n")) == ["army", "navy"]
    assert read_wordlists(write("a.csv", "military\narmy\n")) == {"military": ["army"]}
    with pytest.warns(PmembWarning, match="heading, write a.csv:military"):
        assert read_list("a.csv") == ["military", "army"]
    for heading in "first,second", "Word 1,Word 2", "word_a,word_b":
        assert read_pairs(write("a.csv", f"{heading}\nwar,peace\n")) == [("war", "peace")]
    with pytest.warns(PmembWarning, match="read as a pair"):
        assert len(read_pairs(write("a.csv", "left,right\nwar,peace\n"))) == 2


def test_a_lists_words_are_spelt_as_the_corpus_was():
    corpus = read_corpus(["I don't want the café"], min_count=1)
    words = read_list(write("a.txt", "Don’t\ncafe\u0301\n"))
    assert corpus.lookup(words)["count"].tolist() == [1, 1]


def test_one_line_is_one_phrase():
    assert read_list(write("a.txt", "united states\n")) == ["united states"]
    assert read_list(write("a.txt", "war, army\nnavy, fleet\n")) == ["war", "army", "navy", "fleet"]


@pytest.mark.parametrize(
    "content", ["lemma,token\nwar,wars", "pos\tLemma\tform\nN\twar\twars", "wars war"]
)
def test_lemmas_are_read_by_their_headings(content):
    assert read_lemmas(write("a.txt", content)) == {"wars": "war"}
