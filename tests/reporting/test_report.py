import base64
import gc
import io
import re
import resource
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

import pmemb

ODD = ["<b>", "=1+1", "$x$", "#N/A", '"><script>', "война"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.texts, self.tags = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def odd_fit(truth):
    words = ODD + truth.counts.words[len(ODD) :]
    counts = pmemb.PairCounts.from_arrays(truth.counts.positive, truth.counts.negative, words)
    return pmemb.fit_laplace(pmemb.SGNS(counts, 2), seed=7)


@pytest.fixture(scope="module")
def results(odd_fit):
    own = {"=name": [["<b>", "b"], []], "id": [2**60 + 1, 3], "raw": ["a\x0bb", "_x000D_"]}
    pairs = odd_fit.similarity(list(zip(ODD[::2], ODD[1::2])))
    return {"<i>pairs</i>": pairs, "=own/table": pd.DataFrame(own)}


def test_the_page_holds_words_as_text_and_loads_nothing(results, tmp_path):
    figures = plt.get_fignums()
    pmemb.report(results, tmp_path / "a.html", title="</title><b>", prob=0.8)
    page = Page(tmp_path / "a.html")
    lower = pmemb.table(results["<i>pairs</i>"], 0.8)["lower"].iloc[0]
    assert {*ODD, *results, "</title><b>", "<b>, b", f"{lower:.3f}"} <= set(page.texts)
    assert not {"b", "i", "script", "link"} & {tag for tag, _ in page.tags}
    links = [attrs[name] for _, attrs in page.tags for name in ("src", "href") if name in attrs]
    (image,) = [link for link in links if not link.startswith("#")]
    png = base64.b64decode(image.removeprefix("data:image/png;base64,"))
    assert plt.imread(io.BytesIO(png)).std() > 0
    assert re.search("2 dimensions.*seed 7.*Laplace.*80%", " ".join(page.texts))
    assert plt.get_fignums() == figures


def test_the_workbook_holds_words_as_text_and_numbers_exactly(results, tmp_path):
    pmemb.report(results, tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    texts = {cell.value for cell in cells if cell.data_type == "s"}
    assert {*ODD, *results, "=name", "<b>, b", str(2**60 + 1)} <= texts
    assert "a\x0bb" in map(unescape, texts)
    assert not [cell for cell in cells if cell.data_type in "fe"]
    estimates = [row[2] for row in book.worksheets[1].iter_rows(3, 5, values_only=True)]
    np.testing.assert_allclose(estimates, pmemb.table(results["<i>pairs</i>"])["estimate"], 1e-14)


def test_every_warning_is_listed_and_each_fit_is_described(odd_fit, text_fit, tmp_path):
    with pytest.warns(pmemb.PmembWarning) as caught:
        dropped = odd_fit.similarity([ODD[:2], ("absent", "w9")], missing="drop")
    other = pmemb.table(text_fit.similarity([("t0w0", "t0w1")]))
    other.attrs["fit_warnings"] = '["Of the fit."]'
    pmemb.report({"A": dropped, "B": other}, tmp_path / "a.html", warnings=["Of reading."])
    text = " ".join(Page(tmp_path / "a.html").texts)
    assert all(w in text for w in [str(caught[0].message), "Of the fit.", "Of reading."])
    assert re.search("For “A”: [^“]* 2 dimensions.*For “B”: [^“]* 5 dimensions", text, re.DOTALL)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ({"a": "text"}, "a.pdf", ".html or .xlsx"),
        ({"a": 3}, "a.html", "'a' is a int"),
        ([], "a.html", "dict of headings"),
    ],
)
def test_a_bad_report_leaves_the_old_file(content, name, message, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(pmemb.PmembError, match=message):
        pmemb.report(content, tmp_path / name)
    assert (tmp_path / name).read_text() == "old"


def test_an_explanation_reports_only_the_columns_that_were_named(speeches, text_fit, tmp_path):
    corpus = pmemb.read_corpus(speeches.assign(email=speeches["author"].astype(str) + "@x.org"))
    result = pmemb.explain(
        text_fit, corpus, lambda f: f.similarity([("t0w0", "t0w1")]), unit="author"
    )
    results = {"All": result, "Some": result.passages(2), "Lines": corpus.concordance("t0w0")}
    pmemb.report(results, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "email" in result.units and "@x.org" not in page and ">author<" in page
    pmemb.report(results, tmp_path / "a.html", columns=["email"])
    assert (tmp_path / "a.html").read_text("utf-8").count(">email<") == 4


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # openpyxl's draft
@pytest.mark.parametrize("n_rows", [1, 500])  # the workbook is too large, or already its draft
def test_a_full_disk_under_a_workbook_is_told(n_rows, tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_500, before[1]))
    try:
        with pytest.raises(pmemb.PmembError, match="free some space"):
            pmemb.report({"A": pd.DataFrame({"n": range(n_rows)})}, tmp_path / "a.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    gc.collect()
    assert (tmp_path / "a.xlsx").read_text() == "old"


def test_a_table_too_wide_for_a_sheet_is_told(tmp_path):
    with pytest.raises(pmemb.PmembError, match="16,384 columns"):
        pmemb.report({"Wide": pd.DataFrame([range(16_385)])}, tmp_path / "a.xlsx")


def test_a_wide_table_is_cut_into_parts_that_each_name_their_rows(tmp_path):
    columns = [f"measure{number}" for number in range(30)]
    wide = pd.DataFrame(0.5, pd.Index(["war", "peace"], name="word"), columns)
    pmemb.report({"Wide": wide}, tmp_path / "wide.html")
    tables = (tmp_path / "wide.html").read_text(encoding="utf-8").split("<table>")[1:]
    assert len(tables) == 3 and all(">peace<" in table for table in tables)
    assert all(sum(f">{name}<" in table for table in tables) == 1 for name in columns)
