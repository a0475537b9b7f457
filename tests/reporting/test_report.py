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
from pmemb.queries.info import FitSettings, Kind, ResultInfo, with_info
from pmemb.reporting.flat import for_terminal
from pmemb.reporting.wording import spell_dates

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

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)

    def downloads(self):
        links = [attrs["href"] for _, attrs in self.tags if "download" in attrs]
        files = [base64.b64decode(link.removeprefix("data:text/csv;base64,")) for link in links]
        return [pd.read_csv(io.BytesIO(file), keep_default_na=False) for file in files]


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
    row = pmemb.table(results["<i>pairs</i>"], 0.8).iloc[0]
    interval = f"{row['lower']:.3f} to {row['upper']:.3f}"
    assert {*ODD, *results, "</title><b>", "<b>, b", "80% interval", interval} <= set(page.texts)
    assert not {"b", "i", "script", "link"} & {tag for tag, _ in page.tags}
    links = [attrs[name] for _, attrs in page.tags for name in ("src", "href") if name in attrs]
    (image,) = [link for link in links if not link.startswith(("#", "data:text/csv;"))]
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
    assert not any("email" in table for table in Page(tmp_path / "a.html").downloads())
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


def test_a_download_holds_every_row_and_runs_no_formula(tmp_path):
    words = [*ODD, "-1.5", " @a", "+x", 'a,"b"\nc'] + ["w"] * 1000
    own = pd.DataFrame({"=name": words, "lower": 1 / 3, "upper": 2**60 + 1})
    pmemb.report({"Own": own}, tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert page.count("tr") == 1 + 1000 and "first 1,000 of 1,010 rows" in " ".join(page.texts)
    assert {"=name", "lower", "upper"} <= set(page.texts)  # the user's own columns keep their names
    (table,) = page.downloads()
    assert table["'=name"].str.removeprefix("'").tolist() == words
    assert [word for word in table["'=name"] if word.startswith("'")] == ["'=1+1", "' @a", "'+x"]
    assert (table["lower"] == 1 / 3).all() and (table["upper"] == 2**60 + 1).all()


@pytest.fixture
def changes():
    """A ranking of 50 words, as `Regression.changes` gives one along dates."""
    when, span = pd.Timestamp("2013-03-20"), pd.Timedelta("4183 days 14:24:00")
    columns = {"effect": 0.6, "q": np.linspace(1e-9, 0.2, 50), "when": when}
    columns |= {"when_lower": when - span, "when_upper": when}
    columns |= {"span": span, "span_lower": 0 * span, "span_upper": 2 * span}
    columns |= {"nearer_before": [["=a", "b"]] * 50, "shrunk_effect": 0.5}
    frame = pd.DataFrame(columns, pd.Index([f"w{n}" for n in range(50)], name="word"))
    return with_info(frame, ResultInfo(Kind.CHANGES, FitSettings(), details={"along": "date"}))


def test_a_ranking_is_one_table_of_its_leading_rows(changes, tmp_path):
    pmemb.report({"Changes": changes}, tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert {"w0", "w29", "size", "neighbours before", "<0.001"} <= set(page.texts)
    assert "w30" not in page.texts and "0.600" not in page.texts
    assert "March 2013\n(October 2001 to March 2013)" in page.texts
    assert "about 11 years\n(0 to 23 years)" in page.texts
    (table,) = page.downloads()
    assert table.columns.tolist() == ["word", *changes] and len(table) == 50


def test_a_ranking_that_the_user_has_reshaped_keeps_its_table(changes, tmp_path):
    results = {"Reset": changes.reset_index().assign(mine="note"), "Empty": changes[:0]}
    pmemb.report(results, tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert {"mine", "note", "w0"} <= set(page.texts) and not page.count("img")
    assert [len(table) for table in page.downloads()] == [50, 0]


def test_dates_and_spans_are_a_readers_in_the_workbook_and_the_terminal(changes, tmp_path):
    pmemb.report({"Changes": changes[["when", "span"]]}, tmp_path / "a.xlsx")
    _, when, span = openpyxl.load_workbook(tmp_path / "a.xlsx").worksheets[1][3]
    assert (when.value, when.number_format) == (pd.Timestamp("2013-03-20"), "d mmmm yyyy")
    assert span.value == "about 11 years"
    assert re.search("March 2013 .* about 11 years", for_terminal(changes))
    in_years = changes.assign(when=1933, span=[11.4, 0] * 25)[["when", "span"]]
    in_years.attrs["along"] = "year"
    assert re.search("1933 +about 11 years\n.*one step", for_terminal(in_years))


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["1601-01-01", None, "2020-01-01"], ["1601", "", "2020"]),
        (["2013-03-01", "2014-01-01"], ["March 2013", "January 2014"]),
        (["2013-01-01"], ["1 January 2013"]),
        (["2013-03-20", "2013-03-20 09:05"], ["20 March 2013, 00:00", "20 March 2013, 09:05"]),
    ],
)
def test_a_date_loses_only_the_parts_that_say_nothing(dates, expected):
    assert spell_dates(pd.to_datetime(dates, format="ISO8601")) == expected


def test_scores_have_a_figure_dated_passages_and_a_named_reference(speeches, tmp_path):
    dates = pd.date_range("2001-01-15", periods=len(speeches), freq="30D")
    corpus = pmemb.read_corpus(speeches.assign(date=dates.astype(str), email="a@x.org"))
    scores = pmemb.count_words(corpus, (["t0w0"], ["t1w0"]))
    results = {"Scores": scores, "Terms": scores.regress("party", unit=False)}
    pmemb.report(results, tmp_path / "a.html", passages=1, columns=["era"])
    page, first = Page(tmp_path / "a.html"), dates[scores.passages(1).index[0]]
    assert page.count("img") == 2 and "a@x.org" not in page.texts
    assert {f"{first.day} {first:%B %Y}", "era", "party: right"} <= set(page.texts)
    assert "party is compared with “left”" in " ".join(page.texts)


def test_a_table_of_an_earlier_release_keeps_its_warnings(text_fit, tmp_path):
    table = text_fit.neighbors("t0w0")
    del table.attrs["kind"]
    table.attrs["fit_warnings"] = '["Too few units."]'
    pmemb.report({"Old": table}, tmp_path / "a.html")
    assert any("Too few units." in text for text in Page(tmp_path / "a.html").texts)


@pytest.mark.parametrize("far", ["9999-12-31", "0001-01-01"])
def test_scores_are_drawn_beside_a_placeholder_date(speeches, far, tmp_path):
    dates = [far, *(f"{1900 + n}-03-20" for n in range(1, len(speeches)))]
    corpus = pmemb.read_corpus(speeches.assign(date=dates))
    pmemb.report({"Scores": pmemb.count_words(corpus, ["t0w0"])}, tmp_path / "a.html")
    assert Page(tmp_path / "a.html").count("img") == 1


def test_a_file_named_by_its_date_keeps_its_name(speeches, tmp_path):
    corpus = pmemb.read_corpus(speeches.assign(file="a/2013-03-20.txt"))
    scores = pmemb.count_words(corpus, ["t0w0"])
    pmemb.report({"Scores": scores}, tmp_path / "a.html", passages=1)
    assert "a/2013-03-20.txt" in Page(tmp_path / "a.html").texts


def test_a_passage_has_its_word_in_bold_and_stays_text(tmp_path):
    info = ResultInfo(Kind.PASSAGES, FitSettings(), details={"word": "war"})
    passages = with_info(pd.DataFrame({"text": ["<i>War</i> on warts"]}), info)
    pmemb.report({"Passages": passages}, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;<b>War</b>&lt;/i&gt; on warts" in page
