"""Files as other programs export them give the right documents, or a message with the remedy."""

import bz2
import csv
import gzip
import io
import json
import lzma
import ntpath
import os
import warnings
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from pmemb import PmembError, PmembWarning, load, read_corpus
from pmemb.cli import main
from pmemb.corpus.formats import files, streams

TABLE = pd.DataFrame({"year": [1999, 2001], "text": ["red fox", "grey wolf"]})
TOKENS = [["red", "fox"], ["grey", "wolf"]]
JSONL = TABLE.to_json(orient="records", lines=True)
IDS = [1200000000000000001, 1200000000000000002, None]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def zipped(name, members):
    with zipfile.ZipFile(name, "w") as archive, warnings.catch_warnings(action="ignore"):
        for member, content in members:
            archive.writestr(member, content)
    return name


def read(source, **options):
    return read_corpus(source, min_count=1, **options)


def assert_is_table(corpus):
    assert list(corpus.documents()) == TOKENS
    assert corpus.metadata["year"].tolist() == [1999, 2001]


def test_a_bare_na_from_r_is_missing_and_the_word_is_not():
    content = '"party","n","text"\n"Left",1e+05,"NA"\nNA,NA,"said ""NA"" here"\n"NA",NA,"oak"\n'
    corpus = read(write("a.csv", content))
    assert list(corpus.documents()) == [["na"], ["said", "na", "here"], ["oak"]]
    assert corpus.metadata.fillna({"party": "?", "n": 0}).to_dict("list") == {
        "party": ["Left", "?", "NA"],
        "n": [100_000, 0, 0],
    }
    unquoted = read(write("b.csv", "year,text\n1999,oak\nNA,NA\n")).metadata
    assert unquoted["year"].fillna(0).tolist() == [1999, 0]


def test_long_ids_stay_exact():
    table = pa.table({"id": IDS, "user": [{"id": n} for n in IDS], "n": [1, 2, None]})
    table = table.append_column("text", pa.array(["oak", "elm", "ash"]))
    parquet.write_table(table, "a.parquet")
    os.mkdir("parts")
    parquet.write_table(table[:2], "parts/0.parquet")
    parquet.write_table(table[2:].drop(["id"]), "parts/1.parquet")
    for source in "a.parquet", table, "parts":
        corpus = read(source)
        assert corpus.metadata["id"][:2].tolist() == IDS[:2]
        assert corpus.metadata["n"].dtype == float
        assert corpus.subset([0, 1]).units("user.id").tolist() == [0, 1]


def test_a_format_that_the_name_does_not_give():
    write("dump/AA/wiki_00", JSONL)
    write("RC_2017-07.bz2", bz2.compress(JSONL.encode()))
    for source in "dump", "RC_2017-07.bz2":
        assert_is_table(read(source, format="jsonl"))
        for text in None, "text":
            with pytest.raises(PmembError, match='format="jsonl"'):
                read(source, text=text)
    with pytest.raises(PmembError, match='format="parquet"'):
        read(write("part-0", TABLE.to_parquet()))
    assert_is_table(read(io.BytesIO(TABLE.to_parquet()), format="parquet"))
    assert_is_table(read(write("a.xls", TABLE.to_csv(sep="\t")), format=".TSV"))
    assert list(read(write("a.csv", "red, fox\ngrey wolf"), format="text").documents()) == TOKENS
    with pytest.raises(PmembError, match="format must be one of"):
        read("a.csv", format="yaml")


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TABLE.to_dict("list")),
        json.dumps({"count": 2, "results": TABLE.to_dict("records")}),
        json.dumps({"data": TABLE.to_dict("records")}, indent=1),
        *(TABLE.to_json(orient=layout) for layout in ["columns", "index", "split", "table"]),
    ],
)
def test_layouts_of_a_table_in_json(content):
    assert_is_table(read(write("a.json", content)))


@pytest.mark.parametrize("layout", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("index", [[1999, 2001], ["a", "007"]])
@pytest.mark.parametrize("column", ["text", "speech"])
def test_json_keeps_an_index(layout, index, column):
    table = TABLE.set_axis(index).assign(text=["the red fox runs", "a grey wolf sleeps"])
    table.rename(columns={"text": column}).to_json("a.json", orient=layout)
    corpus = read("a.json", text=column if layout == "table" else None)
    assert corpus.metadata.to_dict("list") == {"index": index, "year": [1999, 2001]}


@pytest.mark.parametrize("labels", [[1999, 2001], ["left", "right"]])
def test_json_rows_without_names_are_no_tokens(labels):
    rows = list(zip(labels, ["the red fox runs", "a grey wolf sleeps"]))
    write("a.jsonl", "\n".join(map(json.dumps, rows)))
    pd.DataFrame(rows).to_json("a.json", orient="values")
    for name in "a.json", "a.jsonl":
        corpus = read(name)
        assert corpus.n_tokens == 8 and corpus.metadata["0"].tolist() == labels
    assert list(read(write("a.json", json.dumps(TOKENS))).documents()) == TOKENS


@pytest.mark.parametrize(
    ("name", "cells"),
    [("spoken", [-5_680_281_600_000, 915_148_800_000]), ("created_at", [915_148_800_123, None])],
)
def test_dates_as_milliseconds_are_told(name, cells):
    rows = [{name: cell, "text": text} for cell, text in zip(cells, TABLE["text"])]
    with pytest.warns(PmembWarning, match=f"{name}.*milliseconds.*iso"):
        read(write("a.json", json.dumps(rows)))
    other = {"text": "oak", "isbn": 9_780_000_000_002, "date": 915_148_800, "budget": 5_000}
    assert read(write("a.json", json.dumps([other]))).n_documents == 1


@pytest.mark.parametrize("step", [1, -4])
def test_parquet_keeps_an_evenly_spaced_index(step, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 20)  # so that there are several batches
    years = pd.RangeIndex(1990, 1990 + 30 * step, step, name="year")
    pd.DataFrame({"text": [f"w{n}" for n in years]}, years).to_parquet("a.parquet")
    assert read("a.parquet").metadata["year"].tolist() == list(years)
    joined = read([f"w{n}" for n in years], metadata="a.parquet")
    assert joined.metadata["year"].tolist() == list(years)


def test_one_object_may_still_be_one_document():
    for record in {"text": ["red", "fox"], "tags": ["ADJ", "N"]}, {"text": "red fox", "a": [{}]}:
        assert list(read(write("a.json", json.dumps(record))).documents()) == TOKENS[:1]


def test_nested_text():
    rows = [{"tweet": {"full_text": text, "id": n}, "year": n} for n, text in TABLE.to_numpy()]
    for source in rows, write("a.jsonl", "\n".join(map(json.dumps, rows))):
        corpus = read(source, text="tweet.full_text")
        assert_is_table(corpus)
        assert corpus.metadata["tweet"].tolist() == [{"id": 1999}, {"id": 2001}]
    assert "full_text" in rows[0]["tweet"]


@pytest.mark.parametrize("header", ["name,title", "text,title", "n,title"])
def test_a_table_beside_texts_is_not_read_as_documents(header):
    first = ["1", "2"] if header[:2] == "n," else ["a.txt", "b.txt"]
    write("folder/a.txt", "red fox")
    write("folder/b.txt", "grey wolf")
    write("folder/metadata.csv", f"{header}\n{first[0]},The tale of a fox\n{first[1]},On the wolf")
    with pytest.warns(PmembWarning, match="metadata.csv.*merge"):
        assert list(read("folder").documents()) == TOKENS


@pytest.mark.parametrize("text", [None, "text"])
def test_side_tables_and_notes_in_a_zip(text):
    people = "name,life\nann,Born in a barn long ago\n"
    members = [("people.csv", people), ("README.md", "Data"), ("speeches.csv", TABLE.to_csv())]
    with pytest.warns(PmembWarning, match="people.csv.*merge|README.md"):
        assert_is_table(read(zipped("a.zip", members), text=text))
    with pytest.raises(PmembError, match="no column 'body'"):
        read("a.zip", text="body")


def test_excel_escapes_and_damage():
    TABLE.assign(text=["red fox_x000D_\n", "grey_x0009_wolf"]).to_excel("a.xlsx")
    assert_is_table(read("a.xlsx"))
    pd.concat([TABLE] * 100).to_excel("long.xlsx")
    with zipfile.ZipFile("long.xlsx") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in "xl/worksheets/sheet1.xml", "xl/workbook.xml":
        zipped("cut.xlsx", (members | {name: members[name][:-300]}).items())
        with pytest.raises(PmembError, match="not a whole Excel"):
            read("cut.xlsx")


@given(
    st.lists(st.tuples(st.binary(max_size=60), st.integers(0, 3)), min_size=1, max_size=4),
    st.sampled_from([bz2, lzma, gzip]),
)
def test_joined_and_padded_streams_are_read_whole(parts, module):
    fast = {"preset": 0} if module is lzma else {"compresslevel": 1}
    packed = b"".join(module.compress(data, **fast) + b"\0" * 4 * pad for data, pad in parts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK", 16)
        blocks = streams.OpenFile(io.BytesIO(packed), "a").blocks
        assert b"".join(blocks) == b"".join(data for data, _ in parts)


@pytest.mark.parametrize("module", [bz2, lzma, gzip])
def test_damage_to_a_later_stream_is_an_error(module):
    first, second = module.compress(b"red fox\n"), module.compress(b"grey wolf\n")
    for position in 0, len(second) // 2:
        flipped = bytearray(second)
        flipped[position] ^= 4
        with pytest.raises(PmembError, match="damaged"):
            read(write("a.txt", first + flipped + first))


def test_open_files_may_be_compressed_and_stay_open():
    file = io.BytesIO(gzip.compress(b"red fox\ngrey wolf"))
    assert list(read(file).documents()) == TOKENS and not file.closed
    with open(write("a.txt", b"caf\xe9"), encoding="utf-8") as file:
        pytest.raises(PmembError, read, file).match("encoding=")


def test_partitioned_parquet():
    TABLE.assign(party=["New Left", None]).to_parquet("t.parquet", partition_cols=["year", "party"])
    write("t.parquet/_SUCCESS", "")
    corpus = read("t.parquet")
    assert_is_table(corpus)
    assert corpus.metadata["party"].fillna("?").tolist() == ["New Left", "?"]


def test_tables_of_other_libraries():
    table = pytest.importorskip("dask.dataframe").from_pandas(TABLE, npartitions=2)
    assert_is_table(read(table))
    assert list(read(table["text"]).documents()) == TOKENS

    class LazyTable(list):
        columns = ["year", "text"]

    with pytest.raises(PmembError, match="pandas DataFrame"):
        read(LazyTable(LazyTable.columns))


def test_a_zip_with_a_repeated_name():
    source = zipped("a.zip", [("a.txt", "red fox"), ("a.txt", "grey wolf")])
    assert list(read(source).documents()) == TOKENS


def test_more_zips_than_may_be_open_at_once():
    resource = pytest.importorskip("resource")
    for n in range(100):
        zipped(f"{n}.zip", [("a.txt", f"w{n}")])
    read("0.zip")  # imports and compiled code need files too
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with open("0.zip") as probe:
        resource.setrlimit(resource.RLIMIT_NOFILE, (probe.fileno() + 50, limits[1]))
    try:
        assert read(".").n_documents == 100
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_paths_on_two_windows_drives(monkeypatch):
    paths = [write("c/a.txt", "red fox"), write("d/a.txt", "grey wolf")]
    monkeypatch.setattr(files.os.path, "commonpath", lambda _: ntpath.commonpath(["C:/", "D:/"]))
    corpus = read(paths)
    assert list(corpus.documents()) == TOKENS
    assert corpus.metadata["file"].tolist() == [Path(path).absolute().as_posix() for path in paths]


def test_half_an_emoji_in_metadata():
    line = '{"text": "red fox\\ud83d", "name": "Ann \\ud83d", "user": {"bio": "\\udc4d"}}'
    corpus = read(write("a.jsonl", line), keep_text=True)
    assert corpus.concordance("fox").to_numpy().tolist()[0][:4] == ["red", "fox", "", "Ann \ufffd"]
    assert corpus.units("user.bio").tolist() == [0]


def test_the_limit_of_the_csv_module_is_left_alone():
    before = csv.field_size_limit()
    assert read(write("a.csv", "n,text\n1," + "oak " * 50_000)).n_tokens == 50_000
    assert csv.field_size_limit() == before == 131_072


def test_the_command_takes_a_format_stop_words_and_dotted_names(speeches):
    rows = [{"post": {"body": text}} for text in speeches["text"][:20]]
    write("dump", "\n".join(map(json.dumps, rows)))
    write("stop.txt", "T0W0\n")
    options = "--input-format jsonl --text post.body --stopwords stop.txt --method map --dim 2"
    with warnings.catch_warnings(action="ignore"):  # so little text draws a warning
        assert main(["fit", "dump", "-o", "fit.nc", *options.split()]) == 0
    fit = load("fit.nc")
    assert len(fit.words) == 79
    with pytest.raises(PmembError, match="is a stop word"):
        fit.neighbors("t0w0")
    with pytest.raises(PmembError, match="cannot be changed"):
        fit.words.sort()
