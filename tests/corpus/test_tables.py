"""However a table is saved, it gives the same corpus or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest

from pmemb import PmembError, PmembWarning, read_corpus

TABLE = pd.DataFrame(
    {
        "year": [1999, 2001, 2003],
        "country": ["NA", "007", "Côte d'Ivoire"],
        "text": ["Red fox, runs; far", 'The "grey"\nwolf sleeps', "Oak and elm grow tall"],
    }
)
CSV = TABLE.to_csv(index=False, lineterminator="\n")
SEMICOLONS = TABLE.to_csv(index=False, sep=";", lineterminator="\n")


def read(tmp_path, content, name="a.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_corpus(tmp_path / name, min_count=1, **options)


def assert_is_table(corpus):
    assert list(corpus.documents()) == list(read_corpus(TABLE, min_count=1).documents())
    pd.testing.assert_frame_equal(corpus.metadata, TABLE.drop(columns="text"))


SAVED = {
    "clean": CSV,
    "semicolons": SEMICOLONS,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "stated delimiter": "sep=;\n" + SEMICOLONS,
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "crlf": CSV.replace("\n", "\r\n"),
    "title": "Speeches, by year\n\n" + CSV,
    "padded title": "Text;;\n;;\n" + SEMICOLONS,
    "blank rows": CSV.replace("\n2001", "\n\n,,\n  \n2001"),
    "capital": CSV.replace("text", " Text "),
    "other name": CSV.replace("text", "speech"),
    "title and other name": "Speeches\n" + SEMICOLONS.replace("text", "speech"),
    "repeated header": CSV.replace("\n2001", "\nyear,country,text\n2001"),
    "trailing delimiter": TABLE.assign(**{"": ""}).to_csv(index=False),
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_to_save_a_csv(tmp_path, way):
    assert_is_table(read(tmp_path, SAVED[way]))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.jsonl", lambda path: TABLE.to_json(path, orient="records", lines=True)),
        ("a.json", lambda path: TABLE.to_json(path, orient="records")),
        ("b.json", lambda path: TABLE.to_json(path, orient="records", indent=2)),
        ("a.parquet", TABLE.to_parquet),
        ("a.xlsx", lambda path: TABLE.to_excel(path, index=False, startrow=2)),
        ("a.tsv.gz", lambda path: TABLE.to_csv(path, index=False, sep="\t")),
        ("a.csv.zip", lambda path: TABLE.to_csv(path, index=False)),
        ("a.txt", lambda path: TABLE.to_csv(path, index=False, sep="\t", encoding="utf-16")),
    ],
)
def test_formats(tmp_path, name, save):
    save(tmp_path / name)
    assert_is_table(read_corpus(tmp_path / name, text="text", min_count=1))


def test_blank_cells_are_skipped_and_metadata_stays_aligned(tmp_path):
    table = pd.DataFrame({"text": [None, "oak", np.nan, "", "  ", "elm"], "n": range(6)})
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for source in [table, tmp_path / "a.csv", tmp_path / "a.jsonl"]:
        with pytest.warns(PmembWarning, match="Skipped 4 of 6"):
            corpus = read_corpus(source, min_count=1)
        assert (corpus.words, corpus.metadata["n"].tolist()) == (["elm", "oak"], [1, 5])
        assert "skipped: 4" in repr(corpus)


def test_a_footer_does_not_change_the_types(tmp_path):
    with pytest.warns(PmembWarning, match="Skipped 1 of 4"):
        assert_is_table(read(tmp_path, CSV + "Source: the archive\n"))


def test_a_huge_cell_with_line_breaks(tmp_path):
    corpus = read(tmp_path, 'n,text\n1,"' + "oak, elm\n" * 250_000 + '"\n2,tea\n')
    assert corpus.offsets.tolist() == [0, 500_000, 500_001]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text\noak, elm\ntea\ncup\n"),
        ("a.csv", "type,body\ntext,oak elm . . . .\ntext,tea . .\nlink,cup . .\n"),
        ("a.tsv", 'n\ttext\n1\t"oak" elm\n2\t"tea\n3\tcup\n'),
        ("a.jsonl", '"oak elm"\n\n"tea\\ud83d"\n"cup"'),
        ("a.jsonl", '["oak", "elm"]\n["tea"]\n["cup"]'),
    ],
)
def test_loose_tables(tmp_path, name, content):
    assert list(read(tmp_path, content, name).documents()) == [["oak", "elm"], ["tea"], ["cup"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "en,de\nred fox,roter Fuchs\n", "no clear text column.*'en', 'de'"),
        ("a.csv", "1,the red fox runs\n2,a grey wolf sleeps\n", "header row"),
        ("a.csv", "text,Text\noak,elm\n", "several columns"),
        ("a.csv", "n,text\n1,oak\n2,red, fox\n3,elm\n", "line 3.*3 cells"),
        ("a.csv", 'n,text\n1,oak\n2,"red fox\n3,elm\n', "line 3.*not closed"),
        ("a.jsonl", '{"text": "oak"}\n{"text": "el', "line 2.*not valid JSON"),
        ("a.parquet", "oak", "not a whole Parquet"),
        ("a.xlsx", "oak", "not a whole Excel"),
        ("a.docx", "oak", "Cannot read the format"),
    ],
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(PmembError, match=message):
        read(tmp_path, content, name)


def test_an_unknown_column_lists_the_columns():
    with pytest.raises(PmembError, match="no column 'body'.*'year', 'country', 'text'"):
        read_corpus(TABLE, text="body")


def test_a_named_index_becomes_metadata_and_the_table_is_untouched():
    table = TABLE.set_index("year")
    assert_is_table(read_corpus(table, min_count=1))
    pd.testing.assert_frame_equal(table, TABLE.set_index("year"))
