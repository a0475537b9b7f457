"""Each command gives what the Python call gives."""

import argparse
import io
import json
import os
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pmemb
from pmemb.cli import main, values
from pmemb.cli.commands import COMMANDS, _parser, parse
from pmemb.cli.options import take
from pmemb.errors import argument, in_shell, wording

LISTS = ["t0w0", "t0w1"], ["t1w0", "t1w1"], ["t0w2", "t0w3"], ["t1w2", "t1w3"]
WEAT = "-x file:lists.json:x -y file:lists.csv:y -a file:a.txt -b t1w2 t1w3"
PAIR, SIDES = [("t0w0", "t1w1")], ({"party": "left"}, {"party": "right"})


@pytest.fixture(scope="module")
def folder(tmp_path_factory, speeches):
    folder = tmp_path_factory.mktemp("commands")
    speeches.to_csv(folder / "in.csv", index=False)
    (folder / "lists.json").write_text(json.dumps({"x": LISTS[0]}))
    (folder / "lists.csv").write_text("x;y\r\nt4w4;t1w0\r\n;t1w1\r\n", encoding="utf-8-sig")
    (folder / "a.txt").write_text("t0w2\n\nT0W3\n", encoding="utf-16")
    for name, options in {"groups": "--by era", "curves": "--formula party+era"}.items():
        common = [str(folder / "in.csv"), "--dim", "3", "--core", "50", "--draws", "50"]
        assert main(["fit", *common, "-o", str(folder / f"{name}.nc"), *options.split()]) == 0
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    capsys.readouterr()
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("command", "call"),
    [
        (f"weat groups.nc {WEAT} --no-placebo", lambda fit: fit.weat(*LISTS, placebo=False)),
        (
            "projection groups.nc t4w0 -a t0w0 -b t1w0 --no-placebo",
            lambda fit: fit.projection(["t4w0"], (["t0w0"], ["t1w0"]), placebo=False),
        ),
        (
            "association groups.nc t4w0 t4w1 -a t0w0 -b t1w0 --average",
            lambda fit: fit.association(["t4w0", "t4w1"], ["t0w0"], ["t1w0"], average=True),
        ),
        (
            f"contrast groups.nc 2 0 axis-similarity {WEAT}",
            lambda fit: fit.contrast(2, 0).axis_similarity(LISTS[:2], LISTS[2:]),
        ),
        (
            "contrast groups.nc 2 0 similarity t0w0 t1w1",
            lambda f: f.contrast(2, 0).similarity(PAIR),
        ),
        (
            "similarity curves.nc --at era=0:2:2 t0w0 t1w1 --at party",
            lambda fit: fit.at(era=[0, 2], party=["left", "right"]).similarity(PAIR),
        ),
        (
            "differences curves.nc party=left party=right t0w0",
            lambda fit: fit.contrast(*SIDES).differences(["t0w0"]),
        ),
        ("changes curves.nc --along era t0w0", lambda fit: fit.changes(["t0w0"], along="era")),
        (
            "drift curves.nc t0w0 --along era --since 1",
            lambda fit: fit.drift(["t0w0"], along="era", since=1),
        ),
        (
            "explain curves.nc in.csv similarity t0w0 t1w1 --contrast party=left party=right",
            lambda fit: pmemb.explain(
                fit, pmemb.read_corpus("in.csv"), lambda f: f.contrast(*SIDES).similarity(PAIR)
            ).passages(),
        ),
    ],
)
def test_a_command_prints_what_python_returns(command, call, capsys):
    assert main([*command.split(), "--format", "csv"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    result = call(pmemb.load(command.split()[1]))
    expected = result if isinstance(result, pd.DataFrame) else pmemb.table(result)
    numbers = expected.select_dtypes(float)
    assert numbers.notna().any(axis=None) and (printed["dim"] == 3).all()
    np.testing.assert_allclose(printed[numbers.columns], numbers, rtol=1e-5, atol=1e-7)
    assert not printed.astype(str).map(lambda cell: str(cell).startswith("[")).any(axis=None)


def test_robustness_varies_what_it_is_told_to(capsys):
    command = "robustness in.csv similarity t0w0 t1w1 --vary dim=2,3 --core 50 --method map"
    assert main([*command.split(), "--format", "json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    fit = pmemb.fit_map(pmemb.SGNS(pmemb.read_corpus("in.csv"), 3, core=50))
    assert [row["dim"] for row in rows] == [2, 3]
    assert rows[1]["estimate"] == pmemb.table(fit.similarity(PAIR))["estimate"].item()
    priors = command.replace("dim=2,3", "prior=normal,hierarchical").replace("core", "dim 2 --core")
    assert main([*priors.split(), "--format", "json"]) == 0
    assert len({row["estimate"] for row in json.loads(capsys.readouterr().out)}) == 2


def test_reading_options_reach_the_corpus(capsys):
    lines = [{"text": "The Cats sat, happily.", "year": 1}, {"text": "A cat ran.", "year": 5}]
    Path("posts").write_text("\n".join(map(json.dumps, lines)))
    Path("lemmas.tsv").write_text("form\tlemma\ncats\tcat\n")
    command = "concordance posts cat --input-format jsonl --lemmas lemmas.tsv"
    assert main([*command.split(), "--where", "year=0:2", "--format", "json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["word"] == "Cats" and "sat, happily" in row["right"]


def test_a_plan_makes_one_report():
    Path("plan.txt").write_text(
        "# First <b>\nsimilarity groups.nc t0w0 \\\n t1w1\n\npmemb concordance in.csv t0w0\n"
    )
    assert main(["report", "plan.txt", "-o", "plan.html"]) == 0
    headings = re.findall("<h2>(.*?)</h2>", Path("plan.html").read_text(encoding="utf-8"))
    assert headings[:3] == ["First &lt;b&gt;", "pmemb concordance in.csv t0w0", "Methods"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit in.csv -o a.nc --by era --formula era", "only one"),
        ("fit in.csv -o a.nc --by era --refits 8", "--by takes no --refits"),
        ("fit in.csv -o a.nc --where party=middle", "No document has party=middle"),
        ("fit in.csv -o a.nc --report a.doc", ".html or .xlsx"),
        ("fit in.csv -o a.txt --stopwords a.txt", "overwritten"),
        ("weat groups.nc -x t0w0 -a t0w1 -b t0w2", "needs -y"),
        ("association groups.nc t0w0 -a a.txt -b t0w1", "write file:a.txt"),
        ("association groups.nc t0w0 -a file:lists.csv -b t0w1", "It has: x, y"),
        ("similarity groups.nc file:a.txt", "two words on each line"),
        ("similarity groups.nc t0w0 t0w1 --at era=1", "--formula"),
        ("changes curves.nc --along era --where party=left", "cannot change a saved fit"),
        ("changes curves.nc --along era --corpus in.csv", "Add --passages"),
        ("differences curves.nc left right", "such as party=left"),
        ("contrast groups.nc 0 1 similarity t0w0 t0w1 -a t0w2", "takes no -a"),
    ],
)
def test_a_mistake_is_named_before_any_work(command, message, capsys):
    assert main(command.split()) == 1
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out and not os.path.exists("a.nc")


def test_values_keep_their_spelling_where_it_is_a_label():
    assert values.several_values("007,1", ["007"]) == ["007", 1]
    assert values.several_values("Korea, South", ["Korea, South"]) == ["Korea, South"]
    assert values.several_values("0:0.3:0.1") == [0, 0.1, 0.2, 0.3]
    assert values.words(["@user"]) == ["@user"]


def test_a_year_stands_for_its_first_day_among_dates():
    known = [pd.Timestamp("1996-01-30")]
    assert values.several_values("2000:2005:5", known) == ["2000-01-01", "2005-01-01"]
    assert values.several_values("2000,2001-09-11", known) == ["2000-01-01", "2001-09-11"]
    assert values.one_value("2000", [1996]) == 2000


@pytest.mark.parametrize(
    ("chosen", "rows"),
    [
        ("2020", [1, 2, 3]),
        ("2019:2020-02", [0, 1, 2]),
        ("2020-02-29:2021", [2, 3, 4]),
        ("2020-12-31", [3]),
        ("2020-02-30", None),
        ("2021:2020", None),
    ],
)
def test_where_takes_whole_periods_of_dates(chosen, rows, capsys):
    dates = ["31/12/2019", "1/1/2020", "29/2/2020", "31/12/2020 18:00", "1/1/2021", ""]
    pd.DataFrame({"date": dates, "text": [f"fox {w}" for w in "abcdef"]}).to_csv("dated.csv")
    status = main(f"concordance dated.csv fox --where date={chosen} --format json".split())
    assert status == (0 if rows else 1)
    assert not rows or [row["document"] for row in json.loads(capsys.readouterr().out)] == rows


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_has_help_that_suits_a_terminal(command):
    for action in _parser(command)._actions:
        assert re.match(r"[\w\"]", action.help), action.dest
        assert not re.search(r"`|:math:|\b(None|True|False|lambda)\b|\w\(\w+,", action.help)


def test_an_option_is_its_functions_argument():
    def read(*, min_count: int = 7, how: str = "a", lemmatize: bool = False):
        """Read.

        Parameters
        ----------
        min_count : int
            Keep 5% of the
            `words`. Not this.
        lemmatize, how : {"a", "b"}, default "a"
            Choose.
        """

    parser = argparse.ArgumentParser()
    take(parser.add_argument, read, "min_count", "how", "lemmatize")
    assert "keep 5% of the words (default: 7)\n" in parser.format_help()
    assert "--how {a,b} " in parser.format_help()
    parsed = parser.parse_args(["--min-count", "3", "--lemmatize"])
    assert vars(parsed) == {"min_count": 3, "how": None, "lemmatize": True}


def test_a_message_names_an_argument_as_its_reader_writes_it(capsys):
    def spelt():
        pairs = ("min_count", None), ("duplicates", "drop"), ("lemmatize", True), ("unit", False)
        return " ".join(argument(*pair) for pair in pairs) + wording(" Python")

    with in_shell([]):
        assert spelt() == "--min-count --duplicates drop --lemmatize --by-document"
    assert spelt() == 'min_count= duplicates="drop" lemmatize=True unit=False Python'
    assert main(["fit", "in.csv", "-o", "a.nc", "--min-count", "-1"]) == 1
    assert "--min-count must be a whole number" in capsys.readouterr().err
    assert main(["fit", "in.csv", "-o", "a.nc", "--where", "unit=3"]) == 1
    assert "--unit" not in capsys.readouterr().err


def test_every_example_in_the_help_and_the_manual_parses():
    root = Path(__file__).parents[2]
    texts = [command.example for command in COMMANDS.values()]
    texts += [page.read_text("utf-8") for page in [root / "README.md", *root.glob("docs/*.md")]]
    lines = re.findall(rf"^ *pmemb ((?:{'|'.join(COMMANDS)}) .*)", "\n".join(texts), re.MULTILINE)
    assert {parse(shlex.split(line, comments=True)).command for line in lines} == set(COMMANDS)


def test_fitting_options_reach_the_fit(text_fit):
    text_fit.save_word2vec("vectors.txt")
    Path("table").write_bytes(Path("in.csv").read_bytes())
    common = "fit table --input-format csv -o b.nc --dim 2 --core 50 --stopwords a.txt"
    assert main(f"{common} --refits 5 --checkpoint run.nc".split()) == 0
    fit = pmemb.load("b.nc")
    assert fit.diagnostics["scheme"] == "full" and fit.diagnostics["refits"] == 5
    assert "t0w2" not in fit.words and os.path.exists("run.nc")
    for option, name in {"--prior hierarchical": "Hier", "--pretrained vectors.txt": "Pre"}.items():
        assert main(f"{common} --method map {option}".split()) == 0
        assert pmemb.load("b.nc").fit_settings().prior.startswith(name)


def test_language_metadata_and_wildcards_in_the_shell(capsys):
    Path("posts.csv").write_text("id,text\n1,Les États-Unis می\u200cخواهم\n2,L'État\n", "utf-8")
    Path("about.csv").write_text("id,email\n2,b@x.org\n1,a@x.org\n")
    Path("phrase.txt").write_text("états unis\n", "utf-8")
    options = "--language fr --lemmatize --metadata about.csv --phrase file:phrase.txt"
    assert main(f"concordance posts.csv éta* {options} --min-count 1 --report c.html".split()) == 0
    printed = capsys.readouterr().out
    assert "État" in printed and "b@x.org" in printed and "Unis" not in printed
    assert "@x.org" not in Path("c.html").read_text("utf-8")
    assert main(f"concordance posts.csv file:phrase.txt {options} --min-count 1".split()) == 0
    assert "می\u200cخواهم" in capsys.readouterr().out


@pytest.mark.filterwarnings("always::pmemb.PmembWarning")
def test_a_warning_names_the_flag_once(speeches, capsys):
    eras = [f"era {n % 3}" for n in range(60)]
    speeches.iloc[[*range(60), 0]].assign(era=[*eras, "Era 0"]).to_csv("twice.csv")
    command = "fit twice.csv -o c.nc --dim 2 --core 50 --unit era --draws 50"
    assert main(command.split()) == 0
    printed = "".join(capsys.readouterr())
    assert printed.count("--duplicates drop") == printed.count("intervals are rough") == 1
    assert "duplicates=" not in printed and "corpus." not in printed
    assert printed.count("Spell them alike") == 1 and "astype" not in printed


@pytest.mark.parametrize("command", ["changes curves.nc --along era", "differences groups.nc 2 0"])
def test_a_ranking_quotes_its_words_only_on_request(command):
    Path("plan.txt").write_text(f"{command} t0w0")
    for asked in ([], ["--passages", "2"]):
        for words in (f"{command} t0w0 --report r.html", "report plan.txt -o r.html"):
            assert main([*words.split(), *asked]) == 0
            page = re.sub("</?b>", "", Path("r.html").read_text("utf-8"))
            quotations = re.findall(r">(t\dw\d+ ){8}", page)
            assert len(quotations) == (4 if asked else 0)


def test_scores_are_drawn_while_their_passages_are_printed(capsys):
    command = "count in.csv -a t0w0 --passages 1 --plot s.png --format json"
    assert main(command.split()) == 0
    assert all(row["text"] for row in json.loads(capsys.readouterr().out))
    assert plt.imread("s.png").std() > 0


def test_the_command_quotes_a_words_passages(capsys):
    expected = pmemb.load("groups.nc").contrast(2, 0).passages("t0w0", 2)
    command = "passages groups.nc t0w0 --contrast 2 0 -k 2 --format csv"
    assert main(command.split()) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table["text"]) == list(expected["text"]) and table.filter(like="document").empty
    ranking = "differences groups.nc 2 0 t0w0 --passages 2 --format csv"
    for words in command, ranking:
        assert main([*words.split(), "--corpus", "in.csv"]) == 0
        table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="document")
        assert table["text"].to_dict() == expected["text"].to_dict()
    assert main(["passages", "curves.nc", "t0w0", "--along", "era"]) == 0
    assert main(["passages", "curves.nc", "t0w0"]) == 1
