"""The record of what a result is, on its way into attrs and back."""

import json

import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pmemb
from pmemb.queries.info import FitSettings, Kind, ResultInfo, info_of, with_info

WORDS = st.lists(st.text(), max_size=3)


@pytest.fixture(scope="module")
def result(text_fit):
    with pytest.warns(pmemb.PmembWarning, match="Dropped"):
        return text_fit.association(["t0w0", "t2w0", "nope"], ["t0w1"], ["t1w0"], missing="drop")


@given(st.sampled_from(Kind), WORDS, WORDS, st.none() | st.integers(0, 9))
def test_a_record_is_read_as_it_was_written(kind, warnings, words, seed):
    settings = FitSettings(method="map", seed=seed, fit_warnings=warnings)
    info = ResultInfo(kind, settings, warnings=warnings, lists={"a": words}, details={"k": 3})
    assert info_of(with_info(pd.DataFrame(), info)) == info


def test_attrs_keep_their_documented_form(result):
    assert result.attrs["kind"] == "estimates" and result.attrs["unit"] == "none"
    assert json.loads(result.attrs["dropped"]) == ["nope"] and result.attrs["fit_warnings"] == "[]"


def test_the_record_survives_slicing_and_a_file(result, tmp_path):
    info = info_of(result)
    assert info.lists == {"a": ["t0w1"], "b": ["t1w0"]} and info.settings.unit is None
    result.to_netcdf(tmp_path / "result.nc")
    with xr.open_datatree(tmp_path / "result.nc") as opened:
        assert info_of(opened) == info == info_of(result.sel(word="t0w0"))
        assert type(info_of(opened).settings.dim) is int
    rows = info_of(pmemb.table(result, 0.5).sort_values("estimate").head(1))
    assert rows.dropped == ["nope"] and rows.interval == "50% equal-tailed"


def test_a_result_of_an_earlier_release_is_known_without_its_kind(result):
    earlier = result.copy()
    earlier.attrs = {name: value for name, value in result.attrs.items() if name != "kind"}
    pd.testing.assert_frame_equal(pmemb.table(earlier), pmemb.table(result))


@pytest.mark.parametrize("attrs", [{}, {"kind": "changes"}, {"kind": [1], "version": 2}])
def test_a_users_own_table_has_no_record(attrs):
    own = pd.DataFrame({"effect": [1.0], "q": [0.1]})
    own.attrs = attrs
    assert info_of(own) is None and info_of("text") is None


@pytest.mark.parametrize("key", ["kind", "warnings"])
def test_a_note_of_the_users_own_does_not_spoil_a_result(result, key):
    noted = result.copy()
    noted.attrs = result.attrs | {key: "pilot"}
    assert pmemb.table(noted).equals(pmemb.table(result))
