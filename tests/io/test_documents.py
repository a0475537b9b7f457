"""Word, PDF, Stata and SPSS files; folders and the tables about them; archives past the limit."""

import gzip
import io
import sys
import zipfile
import zlib
from pathlib import Path

import docx
import pandas as pd
import pyreadstat
import pytest
from matplotlib.figure import Figure

from pmemb import PmembError, PmembWarning, read_corpus
from pmemb.io import streams

TOKENS = [["red", "café"], ["grey", "wolf"]]
TABLE = pd.DataFrame({"party": [2, 1], "scale": [1, 4], "text": ["Red café", "grey wolf"]})
LABELS = {"party": {1: "Whig", 2: "Tory"}, "scale": {1: "far left"}}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(source, **options):
    return read_corpus(source, min_count=1, **options)


def made(format, text="Red café"):
    """The bytes of a small file."""
    file = io.BytesIO()
    if format == "docx":
        document, (first, _, rest) = docx.Document(), text.partition(" ")
        document.add_paragraph(first[:2]).add_run(first[2:]).bold = True
        document.add_table(1, 1).cell(0, 0).text = rest
        document.save(file)
    elif format == "pdf":
        Figure().text(0.1, 0.5, text).figure.savefig(file, format="pdf")
    else:
        getattr(pyreadstat, f"write_{format}")(TABLE, "made", variable_value_labels=LABELS)
        return Path("made").read_bytes()
    return file.getvalue()


@pytest.mark.parametrize("format", ["docx", "pdf"])
def test_a_document_is_read_alone_in_a_folder_or_in_a_zip(format):
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name, text in zip("ab", TABLE["text"]):
            archive.write(write(f"f/{name}.{format}", made(format, text)))
    assert list(read("f").documents()) == list(read("a.zip").documents()) == TOKENS
    assert list(read(f"f/a.{format}").documents()) == TOKENS[:1]
    assert list(read(io.BytesIO(made(format)), format=format).documents()) == TOKENS[:1]


@pytest.mark.parametrize("format", ["dta", "sav"])
def test_stata_and_spss_keep_their_labels_and_scales(format):
    corpus = read(write(f"a.{format}", made(format)))
    assert list(corpus.documents()) == TOKENS
    assert corpus.metadata.to_dict("list") == {"party": ["Tory", "Whig"], "scale": [1, 4]}


@pytest.mark.parametrize(
    ("format", "library"),
    [("docx", "docx"), ("pdf", "pypdf"), ("dta", "pyreadstat"), ("sav", "pyreadstat")],
)
def test_a_cut_empty_or_misnamed_file_is_named(format, library, monkeypatch):
    whole = made(format)
    for content in whole[: len(whole) // 2], b"", b"plain text":
        with pytest.raises(PmembError, match=f"a.{format} is not a whole"):
            read(write(f"a.{format}", content))
    for name in "a.txt", "a.csv":
        with pytest.raises(PmembError, match=f'format="{format}"'):
            read(write(name, whole))
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(PmembError, match="'formats' extra"):
        read(write(f"a.{format}", whole))


def test_a_word_document_is_no_archive_of_texts():
    with pytest.raises(PmembError, match="Rename it .docx"):
        read(write("a.zip", made("docx")))


def test_a_pdfs_hyphenation_is_undone():
    assert read(write("a.pdf", made("pdf", "govern-\nment"))).words == ["government"]


def test_a_scan_is_told():
    with pytest.raises(PmembError, match="no text.*OCR"):
        read(write("f/a.pdf", made("pdf", "")))
    write("f/b.pdf", made("pdf"))
    with pytest.warns(PmembWarning, match="a.pdf holds no text"):
        assert read("f").metadata["file"].tolist() == ["b.pdf"]


def test_an_r_workspace_is_not_taken_for_text():
    for name, message in ("a.RData", "format of a.RData"), ("a", "RData"):
        with pytest.raises(PmembError, match=message):
            read(write(name, gzip.compress(b"RDX3\nX\n\0\0")))


def test_what_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(streams, "LARGE", 1_000_000)
    filler = b" " * 3_000_000
    for name in "a.zip", "a.docx", "a.xlsx":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("word/document.xml", filler)
    page = b"<</Type/Page/Contents 4 0 R>>"
    packed = zlib.compress(filler)
    stream = b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(packed), packed)
    parts = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[3 0 R]/Count 1>>", page, stream]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(parts, 1))
    write("a.pdf", b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\nstartxref\n0\n%%EOF")
    pd.DataFrame({"text": [filler.decode()]}).to_parquet("a.parquet", compression="zstd")
    write("a.gz", gzip.compress(filler))
    for name in "a.zip", "a.docx", "a.xlsx", "a.pdf", "a.parquet", "a.gz":
        with pytest.raises(PmembError, match="200 times its size"):
            read(name)


def test_qualtrics_headers_are_no_documents():
    head = "StartDate,Progress,ResponseId,Q1\nStart Date,Progress,Response ID,What do you think?\n"
    ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in "abcd") + "\n"
    rows = "2020-01-01,100,R_1,Red café\n2020-01-02,90,R_2,grey wolf\n"
    legacy = "V8,Progress,V1,Q1\nStartDate,Progress,ResponseID,What do you think?\n"
    monkey = "Date,Progress,ID,Q1\n,,,Open-Ended Response\n"
    for content in legacy + rows, monkey + rows, head + rows, head + ids + rows:
        corpus = read(write("a.csv", content), text="Q1")
        assert list(corpus.documents()) == TOKENS
        assert corpus.metadata["Progress"].tolist() == [100, 90]
    with pytest.warns(PmembWarning, match="first 2 rows.*Qualtrics"):
        read(pd.read_csv("a.csv"), text="Q1")


def test_parlamint_gives_a_document_a_speech():
    write("f/2020/day.txt", 'day.u1\tRed café\nday.u2\t"grey wolf\n')
    about = "Text_ID\tID\tTitle\tParty\nday\tday.u2\tA sitting\t-\nday\tday.u1\tA sitting\tLab\n"
    write("f/2020/day-meta.tsv", about)
    write("f/2020/day-meta-en.tsv", about)
    for source in "f", "f/2020/day.txt", "f/*/*.txt":
        corpus = read(source)
        assert list(corpus.documents()) == TOKENS
        assert corpus.metadata["Party"].fillna("?").tolist() == ["Lab", "?"]
    with pytest.warns(PmembWarning, match="an id before each text"):
        read(write("alone.txt", Path("f/2020/day.txt").read_text("utf-8")))


@pytest.mark.parametrize("mark", "|\t;")
@pytest.mark.parametrize("ending", ['he said"', 'he said "so" twice'])
def test_unquoted_rows_stay_rows(mark, ending):
    speeches = ['"red fox', "grey wolf", ending, "oak"]
    content = "".join(f"{n}{mark}{speech}\n" for n, speech in enumerate(speeches))
    corpus = read(write("a.txt", f"speech_id{mark}speech\n{content}"), text="speech")
    assert corpus.metadata["speech_id"].tolist() == [0, 1, 2, 3]


@pytest.fixture
def folder():
    write("f/Left/a.txt", "Red café")
    return Path(write("f/Right/B.txt", "grey wolf")).parents[1]


def test_folders_are_a_column_and_notes_and_code_are_skipped(folder):
    for name in "README.md", "clean.py", "Left/LICENSE", "Left/a.pdf":
        write(f"f/{name}", "not a speech")
    with pytest.warns(PmembWarning, match="and 1 more, as notes, code"):
        assert read(folder).metadata["folder"].tolist() == ["Left", "Right"]
    assert read("f/*.py").n_documents == 1


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        ("file", ["Right/B.txt", "Left/a.txt"]),
        ("file", ["b", "a"]),
        ("Datei", ["C:\\texts\\B.txt", "C:\\texts\\a.txt"]),
        ("Folder", ["Right", "Left"]),
    ],
)
def test_metadata_is_joined_by_file_or_folder(folder, column, keys):
    table = pd.DataFrame({"year": [2001, 1999], column: keys})
    table.to_csv("f/about.csv", index=False, sep=";")
    for metadata in table, "f/about.csv":
        assert read(folder, metadata=metadata).metadata["year"].tolist() == [1999, 2001]


def test_metadata_is_joined_by_shared_columns_or_by_line():
    about = pd.DataFrame({"Party": [1.0, 2.0, 3.0], "name": ["Whig", "Tory", "Green"]})
    assert read(TABLE, metadata=about).metadata["name"].tolist() == ["Tory", "Whig"]
    lines = write("a.txt", "oak\n\nelm\n")
    assert read(lines, metadata=about).metadata["name"].tolist() == ["Whig", "Green"]
    with pytest.warns(PmembWarning, match="no row for 1 of 2 documents, such as '2'"):
        assert read(TABLE, metadata=about[:1]).metadata["name"].isna().tolist() == [True, False]
    for table, message in [
        (about.assign(Party=1), "several rows for '1'"),
        (about[2:], "no row for 2 of 2"),
        (about[["name"]], "Nothing links"),
    ]:
        with pytest.raises(PmembError, match=message):
            read(TABLE, metadata=table)
