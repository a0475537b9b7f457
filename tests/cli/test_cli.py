import contextlib
import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pmemb
from pmemb.cli import main

ODD = ["=1+1", "$a_$", "война"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch, speeches):
    monkeypatch.chdir(tmp_path)
    speeches.to_csv("in.csv", index=False)
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def odd_fit(truth):
    words = ODD + truth.counts.words[3:]
    counts = pmemb.PairCounts.from_arrays(truth.counts.positive, truth.counts.negative, words)
    return pmemb.fit_laplace(pmemb.SGNS(counts, 2))


def test_fit_then_query(capsys):
    assert (
        main(["fit", "in.csv", "-o", "fit.nc", "--dim", "3", "--core", "50", "--unit", "author"])
        == 0
    )
    assert "bootstrap" in capsys.readouterr().out
    assert (
        main(
            [
                "similarity",
                "fit.nc",
                "T0W0",
                "t0w1",
                "t0w0",
                "t1w1",
                "--format",
                "json",
                "--plot",
                "a.png",
            ]
        )
        == 0
    )
    expected = pmemb.table(pmemb.load("fit.nc").similarity([("t0w0", "t0w1"), ("t0w0", "t1w1")]))
    rows = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose([row["lower"] for row in rows], expected["lower"])
    assert plt.imread("a.png").std() > 0
    assert main(["neighbors", "fit.nc", "t0w0", "-k", "3"]) == 0
    assert capsys.readouterr().out.count("90% equal-tailed") == 3


@pytest.mark.parametrize(
    ("command", "column"),
    [
        ("check in.csv --dim 2 --core 50 --method laplace --splits 1", "coverage"),
        ("stability in.csv --dim 4 --pairs 2", "case"),
    ],
)
def test_studies_print_and_plot(command, column, capsys):
    if command.startswith("stability"):
        pytest.importorskip("gensim")
    assert main([*command.split(), "--format", "csv", "--plot", "a.png"]) == 0
    assert column in pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert plt.imread("a.png").std() > 0


def test_words_stay_text_in_csv_and_plots(odd_fit, capsys):
    odd_fit.save("fit.nc")
    assert main(["similarity", "fit.nc", *ODD, "$a_$", "--format", "csv", "--plot", "a.png"]) == 0
    assert list(pd.read_csv(io.StringIO(capsys.readouterr().out))["first"]) == ["'=1+1", "война"]
    figure = pmemb.plots.plot_neighbors(odd_fit.neighbors("w5", k=9))
    figure.canvas.draw()  # "$a_$" is not valid mathtext
    assert set(ODD) <= {label.get_text() for label in figure.axes[0].get_yticklabels()}


def test_groups_are_plotted_in_order_with_literal_labels(text_model):
    result = pmemb.fit_groups(text_model, ["$a_$", "b", "в"] * 40).similarity([("t0w0", "t1w1")])
    figure = pmemb.plots.plot_groups(result)
    figure.canvas.draw()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["$a_$", "b", "в"]
    np.testing.assert_array_equal(
        figure.axes[0].lines[0].get_ydata(), pmemb.table(result)["estimate"]
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit nope.txt -o fit.nc", "nope.txt"),
        ("fit nope.txt -o missing/fit.nc", "create the folder"),
        ("fit in.csv -o in.csv", "overwritten"),
        ("fit in.csv -o fit.nc --dim 500", "--dim"),
        ("fit in.csv -o fit.nc --method laplace --unit author", "--method bootstrap"),
        ("fit in.csv -o fit.nc --method map --checkpoint run.nc", "no --checkpoint"),
        ("similarity in.csv a b", "not a whole pmemb fit"),
        ("similarity fit.nc w5", "no partner"),
        ("similarity fit.nc w5 w55", "'w55' is unseen"),
        ("neighbors fit.nc w5 --plot picture", ".png"),
    ],
)
def test_bad_input_gets_one_clear_error(odd_fit, command, message, capsys):
    odd_fit.save("fit.nc")
    assert main(command.split()) == 1
    printed = capsys.readouterr()
    assert message in printed.err and "Traceback" not in printed.err and not printed.out


@pytest.mark.parametrize(
    "command",
    [
        "score fit.nc texts -a t0w0 -o texts/old/a.csv",
        "score fit.nc texts/*/*.csv -a t0w0 -o ./texts/../texts/old/a.csv",
        "score fit.nc texts -a t0w0 -o soft.csv",
        "score fit.nc in.csv -a t0w0 --metadata hard.csv -o texts/old/a.csv",
        "fit texts -o hard.csv",
        "fit texts -o new.nc --checkpoint texts/old/a.csv",
        "fit texts -o new.nc --report texts/page.html",
        "fit in.csv -o new.nc --checkpoint new.nc",
        "fit in.csv --stopwords hard.csv:text -o soft.csv",
        "concordance in.csv t0w0 --near file:texts/page.html --report texts/page.html",
        "report reads.txt -o texts/page.html",
        "report writes.txt -o new.html",
    ],
)
def test_no_output_may_be_a_file_that_is_read(command, capsys):
    os.makedirs("texts/old")
    kept = {"texts/old/a.csv": "text\nred fox\n", "texts/page.html": "<p>grey wolf</p>"}
    plans = {"reads.txt": "concordance texts fox", "writes.txt": "score f texts -a a -o hard.csv"}
    for name, content in (kept | plans).items():
        Path(name).write_text(content)
    os.symlink("texts/old/a.csv", "soft.csv")
    os.link("texts/old/a.csv", "hard.csv")
    assert main(command.split()) == 1
    assert "would be overwritten" in capsys.readouterr().err
    assert {name: Path(name).read_text() for name in kept} == kept


def test_a_fit_that_is_kept_beside_its_texts_may_be_replaced():
    Path("fit.nc").touch()
    with warnings.catch_warnings(action="ignore"):  # that fit.nc is skipped
        assert main(["fit", ".", "-o", "fit.nc", "--method=map", "--dim=2", "--core=50"]) == 0
    assert pmemb.load("fit.nc").vectors.shape == (80, 2)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_terminal_escapes_stay_text(form, speeches, capsys):
    name = "a\x1b[2J\x9b\u202e"
    speeches[:9].assign(**{name: name}).to_csv("in.csv", index=False)
    assert main(["concordance", "in.csv", "t0w0", "--format", form]) == 0
    shown = capsys.readouterr()
    assert main(["concordance", "in.csv", "t0w0", "--where", f"{name}=b"]) == 1
    Path("plan.txt").write_text(f"concordance in.csv t0w0 --{name}", "utf-8")
    assert main(["report", "plan.txt", "-o", "a.html"]) == 1
    for text in shown.out, shown.err, capsys.readouterr().err:
        assert "[2J" in text and not set(text) & set("\x1b\x9b\u202e")
    assert form != "json" or json.loads(shown.out)[0][name] == name
    assert str(pmemb.errors.InputError(name)) == r"a\x1b[2J\x9b\u202e"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it stands for a full disk")
def test_a_full_disk_under_standard_output_is_told(odd_fit, capsys):
    odd_fit.save("fit.nc")
    with open("/dev/full", "w") as full, contextlib.redirect_stdout(full):
        assert main(["neighbors", "fit.nc", "w5"]) == 1
    assert "No space left on device. Free some space" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [(["--help"], "numpy"), (["neighbors", "fit.nc", "w5"], "pymc")]
)
def test_quick_commands_import_nothing_heavy(odd_fit, arguments, unwanted):
    odd_fit.save("fit.nc")
    code = (
        "import atexit, sys; from pmemb.cli import main;"
        f"atexit.register(lambda: print({unwanted!r} in sys.modules)); sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, check=True)
    assert done.stdout.split()[-1] == b"False"
