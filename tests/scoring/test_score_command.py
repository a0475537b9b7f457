"""Scores in the shell and in reports."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import pmemb
from pmemb.cli import main

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


@pytest.fixture
def files(fit, speeches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.save("fit.nc")
    rating = speeches["text"].str.count("t0")
    speeches.assign(text=speeches["text"] + " Confidential", rating=rating).to_csv("in.csv")
    return tmp_path


def printed(command, capsys):
    assert main(f"{command} --format csv".split()) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


@pytest.mark.filterwarnings("ignore:Skipped 1 of")
def test_the_command_writes_the_table_back_whole(fit, speeches, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = speeches.assign(id=[f"{n:05}" for n in range(120)], tokens="-3", note="=1+1")
    table.loc[2, "text"] = ""
    table.to_csv("in.csv", index=False)
    fit.save("fit.nc")
    command = "score fit.nc in.csv -a t0w0 t0w1 t0w2 -b t1w0 t1w3 -o out.csv"
    assert main(f"{command} --by party --plot means.png --report r.html".split()) == 0
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert written[list(table)].equals(table.assign(note="'=1+1").astype(str))
    expected = pmemb.score_documents(fit, pmemb.read_corpus(speeches), POLES).documents()
    estimates = pd.to_numeric(written["score_estimate"])
    np.testing.assert_allclose(estimates, expected["estimate"].mask(table["text"] == ""))
    assert "left" in capsys.readouterr().out
    assert "The words that carry the score" in (tmp_path / "r.html").read_text("utf-8")
    assert main(command.replace("out.csv", "in.csv").split()) == 1


def test_text_is_quoted_only_on_request(scores, files):
    def quotes(path="r.html"):
        return bool(re.search(r"(t\dw\d+ ){8}", (files / path).read_text("utf-8")))

    command = "score fit.nc in.csv -a t0w0 t0w1 --report r.html"
    (files / "plan.txt").write_text(command.removesuffix(" --report r.html"))
    for asked in (False, True):
        pmemb.report({"a": scores}, "r.html", **{"passages": True} if asked else {})
        assert quotes() == asked
        for words in (command, "report plan.txt -o r.html"):
            assert main([*words.split(), *["--passages"] * asked]) == 0
            assert quotes() == asked


def test_results_carry_the_rows_of_the_table(fit, speeches, files, capsys):
    command = "score fit.nc in.csv -a t0w0 --power 2"
    whole, part = printed(command, capsys), printed(f"{command} --where party=left", capsys)
    assert list(part["document"]) == list(range(1, 120, 2))
    np.testing.assert_allclose(part["estimate"], whole["estimate"][1::2], rtol=1e-6)
    for quoting in (f"{command} --passages 9", "concordance in.csv t0w0"):
        assert (printed(f"{quoting} --where party=left", capsys)["document"] % 2 == 1).all()
    shuffled = speeches.sample(frac=1, random_state=0)
    corpus = pmemb.read_corpus(shuffled).subset(slice(1, None))
    draws = pmemb.score_documents(fit, corpus, POLES).draws()
    assert list(draws["document"]) == list(shuffled.index[1:])


def test_the_command_validates(files, capsys):
    table = printed("score fit.nc in.csv -a t0w0 t0w1 --validate rating --plot v.png", capsys)
    assert list(table["measure"]) == ["score", "counted seeds", "difference"]
    assert table["lower"][0] > 0.5 and (files / "v.png").exists()
