"""However a table is saved, it gives the same corpus or an error that names the cause."""

import io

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
        ("a.doc", "oak", "Cannot read the format"),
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


@pytest.mark.parametrize(
    ("content", "column", "n_documents"),
    [
        ("id,reply\nR1,I phone them\nR2,by mail mostly\nR3,Text\nR4,I write letters\n", "reply", 4),
        ("user,kind,body\nann,text,see you\nbob,link,red fox\ncy,image,oak elm\n", "body", 3),
        ("Speeches, by year\nyear,speech\n1946,red fox runs\n1948,wolf sleeps\n", "speech", 2),
    ],
)
def test_a_doubtful_header_needs_the_column_named(tmp_path, content, column, n_documents):
    with pytest.raises(PmembError, match="could be the header"):
        read(tmp_path, content)
    assert read(tmp_path, content, text=column).n_documents == n_documents


def test_a_quotation_over_several_unquoted_rows_does_not_merge_them(tmp_path):
    corpus = read(tmp_path, 'n\ttext\n1\t"red fox\n2\tgrey wolf\n3\the said"\n4\toak\n', "a.tsv")
    assert corpus.metadata["n"].tolist() == [1, 2, 3, 4]


def test_json_keeps_long_ids_beside_a_gap_and_reads_a_sole_array_as_rows(tmp_path):
    lines = [f'{{"user": {user}, "text": "oak {user}"}}' for user in (2**60, 2**60 + 1, "null")]
    users = read(tmp_path, "\n".join(lines), "a.jsonl").metadata["user"]
    assert users[:2].tolist() == [2**60, 2**60 + 1]
    corpus = read(tmp_path, '["Red fox.", "grey wolf"]', "a.json")
    assert list(corpus.documents()) == [["red", "fox"], ["grey", "wolf"]]


def test_a_table_may_come_in_chunks():
    assert_is_table(read_corpus([TABLE[:2], TABLE[2:]], min_count=1))
    assert read_corpus(pd.read_csv(io.StringIO(CSV), chunksize=2), min_count=1).n_documents == 3
