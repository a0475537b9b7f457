"""Labels come in their natural order, and doubtful ones are named."""

import pandas as pd
import pytest

from pmemb import PmembError, PmembWarning, read_corpus
from pmemb.corpus.variables import find_label, to_labels
from pmemb.regression.design.covariates import as_label, label_documents

TWEETS = [
    {"text": "oak", "user": {"name": "ann", "id": 2**60}},
    {"text": "elm", "user": {"name": "bob", "id": 2**60 + 1}},
    {"text": "ash", "user": {"name": "ann", "id": None}},
]


@pytest.mark.parametrize(
    "labels",
    [
        ["14 Mar 1998", "2 Nov 2004", "1 Jan 2005"],
        ["March 14th, 1998", "Nov. 2, 2004", "2005-01-01", "Friday, 1 April 2005"],
        ["Wed Oct 10 20:19:24 +0000 2018", "Mon Apr 01 08:00:00 +0000 2019"],
        ["31/12/1998", "01/02/1999", "1999-02-03", "02/03/1999", "01/04/1999"],
        ["12/31/1998", "1/2/1999 9:00", "1/2/1999 10:00", "2/1/1999"],
        ["25.12.1850", "03.01.1851"],
        ["1998-3-4", "1998-10-1"],
        ["Dec 1998", "Apr 1999"],
        ["12/1998", "04/1999"],
        ["Q4 1998", "Q1 1999"],
        ["January", "February", "April"],
        ["9", "10", "101"],
        ["Blair", "Brown", "May"],
        ["1.2", "1.2.x", "b"],
        ["DE", "NA", "ZA"],
    ],
    ids=str,
)
def test_natural_order(labels):
    found = to_labels([*labels[::-1], " ", None], "by")
    assert found.categories.tolist() == labels
    assert found.codes.tolist() == [*range(len(labels))][::-1] + [-1, -1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Green", "GREEN", "Red"], "only in case.*'GREEN', 'Green'"),
        (["New Left", " New\u00a0Left "], "only in case, spaces"),
        (["caf\u00e9", "cafe\u0301"], "only in case"),
        (["Left", "Left."], "only in case"),
        (["Left", "Ｌｅｆｔ\u200b"], "only in case"),
        ([1999, "1999"], "or type"),
        (["Left", "Right", "NA"], "'NA'.*missing"),
        ([1.2e18, 1.3e18], "rounded"),
        (["Left", "#N/A"], "missing"),
        (["01/02/2024", "02/01/2024"], "day or the month"),
        (["13/02/2024", "02/13/2024"], "day or the month"),
        (["14-Mar-98", "2-Nov-04"], "four digits"),
        (["2 Nov 2004", "2004-11-02"], "several ways"),
    ],
)
def test_doubtful_labels_are_named_unless_they_are_a_categorical(labels, message):
    with pytest.warns(PmembWarning, match=message):
        to_labels(labels, "by")
    assert len(to_labels(pd.Categorical(labels), "by").categories) == len(labels)


def test_a_date_is_found_however_it_is_spelt():
    assert find_label(2004, ["1998", "2004"]) == find_label("2004", [1998, 2004]) == 1
    assert find_label("C\u00f4te", ["Mali", "Co\u0302te"]) == 1
    stamps = [as_label(time) for time in pd.to_datetime(["2020-01-03", "2020-03-01"])]
    for labels in stamps, ["3 Jan 2020", "1 Mar 2020"]:
        for value in "2020-03-01", "March 1, 2020", as_label(pd.Timestamp(2020, 3, 1)):
            assert find_label(value, labels) == 1
        assert [find_label(value, labels) for value in ["03/01/2020", "2020-03-02", 1]] == [
            None
        ] * 3


def test_dotted_names_reach_into_dicts():
    corpus = read_corpus(TWEETS, min_count=1)
    assert corpus.units("user.name").tolist() == [0, 1, 0]
    groups, labels = label_documents(corpus, "user.id")
    assert (groups.tolist(), labels) == ([0, 1, -1], [2**60, 2**60 + 1])
    with pytest.raises(PmembError, match="no column 'user.age'"):
        corpus.units("user.age")


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("user", "holds dicts.*'user.name'"),
        ({"a", "b", "c"}, "is a set"),
        ({0: "a", 1: "b", 2: "a"}, "is a dict"),
        ([["a"], ["b"], ["a"]], "one label in each cell"),
        (pd.DataFrame({"g": list("aba")}).iloc[::-1], "reordered"),
    ],
)
def test_what_is_no_list_of_labels_is_refused(by, message):
    with pytest.raises(PmembError, match=message):
        label_documents(read_corpus(TWEETS, min_count=1), by)
