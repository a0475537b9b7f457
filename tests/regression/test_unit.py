"""With no `unit`, the column whose documents err together is found."""

import numpy as np
import pandas as pd
import pytest

import pmemb

PAIR = [("t0w2", "t1w0")]


@pytest.fixture(scope="module")
def model():
    """Each of 24 authors has words of their own that stray into the next topic."""
    rng, authors, texts = np.random.default_rng(0), np.arange(240) % 24, []
    habits = rng.beta(0.5, 3, (24, 5, 10))
    for author in authors:
        topics, ranks = np.repeat(rng.integers(5, size=20), 12), rng.integers(10, size=240)
        topics -= rng.random(240) < habits[author, topics, ranks]
        texts.append(" ".join(f"t{topic % 5}w{rank}" for topic, rank in zip(topics, ranks)))
    columns = {
        "id": np.arange(240),
        "remark": [f"author {author} " * 20 for author in authors],
        "tags": [[author] for author in authors],
        "city": rng.integers(20, size=240),
        "author": np.where(np.arange(240) < 6, "", authors.astype(str)),
        "party": authors % 2,
        "coin": rng.integers(2, size=240),
    }
    return pmemb.SGNS(pmemb.read_corpus(pd.DataFrame({"text": texts, **columns})), 5, subsample=0)


def test_labels_dealt_by_author_find_nothing_unless_documents_are_forced(model, tmp_path):
    chosen, forced = (pmemb.fit_groups(model, "party", unit=unit) for unit in (None, False))
    assert [groups.diagnostics["unit"] for groups in (chosen, forced)] == ["author", "document"]
    honest, rash = (groups.contrast(0, 1).differences()["p"] for groups in (chosen, forced))
    assert (honest < 0.1).mean() < 0.2 and (rash < 0.1).mean() > 0.3
    assert "(author), chosen because texts with the same author are alike" in repr(chosen)
    pmemb.report({"Gap": chosen.contrast(0, 1).similarity(PAIR)}, tmp_path / "report.html")
    assert "same author are alike" in (tmp_path / "report.html").read_text()


def test_each_term_is_tested_by_its_own_unit_also_after_saving(model, tmp_path):
    pmemb.fit_regression(model, "C(coin) + C(party)").save(tmp_path / "fit.nc")
    regression = pmemb.load(tmp_path / "fit.nc")
    assert regression.diagnostics["unit"] == "author"
    for name, unit in [("party", "author"), ("coin", "document")]:
        assert regression.contrast({name: 0}, {name: 1}).similarity(PAIR).attrs["unit"] == unit


def test_too_few_clusters_are_told(model):
    few = model.data.subset(model.data.metadata["author"].isin(list("0123"))).blocks(60)
    with pytest.warns(pmemb.PmembWarning) as caught:
        groups = pmemb.fit_groups(model.on(few), "party")
    assert any("only 4 values of author" in str(each.message) for each in caught)
    assert any("only 4 values" in warning for warning in groups.diagnostics["warnings"])


def test_the_years_of_a_date_are_units_but_not_along_their_own_smooth(model):
    """The authors' habits become those of years."""
    numbers = np.arange(240)
    dates = pd.to_datetime({"year": 1990 + numbers % 24, "month": 1 + numbers // 24, "day": 1})
    table = pd.DataFrame(
        {"text": list(model.data.documents()), "date": dates.dt.strftime("%d %b %Y")}
    )
    dated = pmemb.SGNS(pmemb.read_corpus(table), 5, subsample=0)
    chosen = {pmemb.fit_groups(dated, numbers % 2, seed=s).diagnostics["unit"] for s in range(2)}
    assert chosen == {"year"}
    assert pmemb.fit_regression(dated, "smooth(date)").diagnostics["unit"] == "document"
