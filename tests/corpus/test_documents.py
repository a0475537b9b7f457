"""Word, PDF, HTML, TEI, Stata and SPSS files; folders and their tables; limits on archives."""

import gzip
import io
import sys
import warnings
import zipfile
import zlib
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pypdf
import pyreadstat
import pytest
from matplotlib.figure import Figure

from pmemb import PmembError, PmembWarning, read_corpus
from pmemb.corpus.formats import streams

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


def pdf_of(pages):
    """Each page is its text, and the share of it that an image covers."""
    writer = pypdf.PdfWriter()
    for text, share in pages:
        figure, file = Figure((4, 4)), io.BytesIO()
        figure.text(0.1, 0.5, text)
        if share:
            figure.figimage(np.eye(100)[: int(100 * share)])
        figure.savefig(file, format="pdf", dpi=25)
        writer.append(file)
    return writer


@pytest.mark.parametrize("stamp", ["", "Page 2"])
def test_pages_that_are_pictures_are_told(stamp):
    sound = [("Red café", 0), ("", 0), ("grey wolf", 0.1)]
    pdf_of(sound).write("a.pdf")
    assert read("a.pdf").n_tokens == 4
    pdf_of([*sound, (stamp, 1)]).write("a.pdf")
    with pytest.warns(PmembWarning, match="1 of its 4 pages, first on page 4.*OCR"):
        read("a.pdf")


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_a_pdf_that_only_restricts_editing_is_read(algorithm):
    for name, password in ("open.pdf", ""), ("locked.pdf", "secret"):
        writer = pdf_of([("Red café", 0)])
        writer.encrypt(password, "owner", algorithm=algorithm)
        writer.write(name)
    assert list(read("open.pdf").documents()) == TOKENS[:1]
    with pytest.raises(PmembError, match="only with a password"):
        read("locked.pdf")


BOX = "<w:txbxContent><w:p><w:r><w:t>box</w:t></w:r></w:p></w:txbxContent>"


@pytest.mark.parametrize(
    ("between", "tokens"),
    [
        ('<w:r><w:br w:type="page"/></w:r>', "end chapter"),
        ('<w:r><w:br w:type="column"/></w:r>', "end chapter"),
        ("<w:r><w:noBreakHyphen/></w:r>", "end chapter"),
        (f"<w:r><w:pict>{BOX}</w:pict></w:r>", "end box chapter"),
        (
            f"<w:r><w:drawing>{BOX}</w:drawing><w:Fallback>{BOX}</w:Fallback></w:r>",
            "end box chapter",
        ),
        ("<w:r><w:lastRenderedPageBreak/><w:softHyphen/></w:r><!-- a remark -->", "endchapter"),
        ("<w:del><w:r><w:br/><w:delText>old</w:delText></w:r></w:del>", "endchapter"),
    ],
)
def test_words_in_word_are_parted_where_a_reader_sees_them_parted(between, tokens):
    document = docx.Document()
    runs = f"<w:r><w:t>end</w:t></w:r>{between}<w:r><w:t>chapter</w:t></w:r>"
    paragraph = docx.oxml.parse_xml(f"<w:p {docx.oxml.ns.nsdecls('w')}>{runs}</w:p>")
    document.element.body.insert(0, paragraph)
    document.save("a.docx")
    assert list(read("a.docx").documents()) == [tokens.split()]


PAGE = """<!DOCTYPE html><html><head>{}<title>Site</title><style>p {{color: red}}</style></head>
<body><script>var x = "<p>";</script><h1><b>R</b>ed</h1><p>café<br>grey&nbsp;<!-- no --></p></body>
</html><table><td>wolf<td>don’t</table>"""
TEI = """<?xml version="1.0" encoding="{}"?><!DOCTYPE TEI SYSTEM "tei.dtd">
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><title>Edition</title></teiHeader><text>
<front><p>Preface</p></front><body><head><hi>R</hi>ed</head><p>caf&eacute;<note>Sic</note></p><l>gr-
<lb break="no"/>ey</l><l><choice><sic>wlof</sic><corr>wolf</corr></choice> don’t</l>
</body></text></TEI>"""


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252", "utf-16"])
def test_html_and_tei_give_the_text_of_their_body(encoding):
    write("f/a.html", PAGE.format(f'<meta charset="{encoding}">').encode(encoding))
    write("f/b.xml", TEI.format(encoding).encode(encoding))
    write("f/c.htm.gz", gzip.compress(PAGE.format("").encode()))
    tokens = ["red", "café", "grey", "wolf", "don't"]
    for path in Path("f").iterdir():
        assert list(read(path).documents()) == [tokens]
    with pytest.warns(PmembWarning, match="2 of 3 documents"):
        assert list(read("f").documents()) == [tokens] * 3


def test_each_text_of_a_tei_corpus_is_a_document():
    texts = "".join(f"<TEI><text><body><p>{text}</p></body></text></TEI>" for text in TABLE["text"])
    corpus = read(write("a.xml", f"<teiCorpus>{texts}</teiCorpus>"))
    assert list(corpus.documents()) == TOKENS
    assert corpus.metadata["file"].tolist() == ["a.xml"] * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "<TEI><text><body><p>Red", "not a whole XML"),
        ("a.xml", "<rows><row>Red</row></rows>", "has no <body>"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "b.txt">]><body>&e;</body>', "not a whole XML"),
        ("a.html", b"<p>caf\xe9</p>", "pass its encoding"),
    ],
)
def test_markup_that_cannot_be_read_is_told(name, content, message):
    write("b.txt", "secret")
    with pytest.raises(PmembError, match=message):
        read(write(name, content))


def test_unclosed_tags_lose_no_text():
    assert read(write("a.html", "<font>oak " * 1000)).n_tokens == 1000


@pytest.mark.parametrize(
    "layout",
    [
        "Headline\nByline: Ann\nBody\n{text}\nLoad-Date: May 1, 2020\nEnd of Document\n",
        "      {n} of 3 DOCUMENTS\n\nBYLINE: Ann\n\n{text}\n",
        "Headline\nBy Ann\n400 words\n{text}\nDocument NYTF000020200501eg510000{n}\n",
        "Titel\n400 Wörter\n{text}\nDokument SDDZ000020200501eg510000{n}\n",
    ],
)
def test_an_export_of_many_articles_is_told(layout, speeches):
    content = "".join(layout.format(n=n, text=speeches["text"][n]) for n in range(3))
    for name in write("a.txt", content), write("a.docx", made("docx", content)):
        with warnings.catch_warnings(record=True, action="always") as told:
            read(name)
        assert any("Nexis or Factiva" in str(warning.message) for warning in told)


@pytest.mark.parametrize("start", ["{}\t", "d{}\t", "{}|", "{} \t "])
def test_a_short_id_before_each_text_is_told(start, speeches):
    lines = (start.format(n) + speeches["text"][n][:200] for n in range(9))
    with pytest.warns(PmembWarning, match="an id before each text"):
        read(write("a.txt", "\n".join(lines)))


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
