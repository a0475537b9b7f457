"""Stata's and SPSS's labels, dates and encodings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pmemb import PmembError, PmembWarning, read_corpus


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(values, format="dta", **options):
    """The column `x` of a file that holds these values."""
    table = pd.DataFrame({"x": values, "text": [f"w{n}" for n in range(len(values))]})
    getattr(pyreadstat, f"write_{format}")(table, f"a.{format}", **options)
    return read_corpus(f"a.{format}", min_count=1).metadata["x"]


@pytest.mark.parametrize("format", ["dta", "sav"])
@pytest.mark.parametrize("ends", [{}, {1: "left", 7: "right"}, {1: "no", 4: "unsure", 7: "yes"}])
@pytest.mark.parametrize("code", [9, 8, 0, -99])
def test_a_labelled_value_beside_a_scale_is_told(format, ends, code):
    scale, labels = list(range(1, 8)), {"x": ends | {code: "Refused"}}
    assert saved(scale, format, variable_value_labels=labels).tolist() == scale
    with pytest.warns(PmembWarning, match=f"'x', where {code} is 'Refused'\\..*missing"):
        saved([*scale, code], format, variable_value_labels=labels)


@pytest.mark.parametrize("written_as", ["%tdDD/NN/CCYY", "%d", "%tw", "%tm", "%tq", "%th", "%tcHH"])
def test_stata_dates_are_those_that_pandas_reads(written_as):
    dates = saved([-230.0, 0, 103, np.nan], variable_format={"x": written_as})
    expected = pd.read_stata("a.dta")["x"]
    assert pd.to_datetime(dates).tolist() == expected.tolist()
    assert dates.dtype != float


def test_years_stay_numbers_and_other_dates_do_not():
    assert saved([1999], variable_format={"x": "%ty"}).tolist() == [1999]
    new_year = [pd.Timestamp("2001-01-01")]
    assert saved([14976], variable_format={"x": "%-tdCCYY"}).tolist() == new_year
    assert saved([13_197_686_400], "sav", variable_format={"x": "MOYR8"}).tolist() == new_year


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("latin-1", "café"), ("L1", "café"), ("mac_roman", "café"), ("windows-1251", "миръ")],
)
def test_any_of_pythons_names_for_an_encoding_serves(encoding, word):
    for name, version in ("old.dta", 114), ("new.dta", 118):
        pd.DataFrame({"text": ["zzzz"]}).to_stata(name, version=version)
        Path(name).write_bytes(Path(name).read_bytes().replace(b"zzzz", word.encode(encoding)))
    pd.DataFrame({"text": [word]}).to_stata("unicode.dta", version=118)
    for name in "old.dta", "new.dta", "unicode.dta":
        assert read_corpus(name, encoding=encoding, min_count=1).words == [word]
    with pytest.raises(PmembError, match="Pass its encoding"):
        read_corpus("new.dta")
