import io
import json
import subprocess
import sys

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
        ("fit in.csv -o fit.nc --dim 500", "Lower dim"),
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
