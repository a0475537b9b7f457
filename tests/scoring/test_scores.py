"""Scores against plain loops and closed forms; where nothing differs, and where something does."""

from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pmemb
from pmemb.cli import main
from pmemb.posterior.directions import normalize
from pmemb.posterior.quantities import Quantity
from pmemb.scoring.weights import Nearness

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


@pytest.fixture(scope="module")
def fit(text_model):
    return pmemb.fit_bootstrap(text_model)


@pytest.fixture(scope="module")
def unseen():
    """The left has more of topic 0, and so have some authors."""
    rng, rows = np.random.default_rng(1), []
    for author in range(40):
        shares = np.exp([0.8 * (author % 2) + rng.normal(0, 0.4), 0, 0, 0, 0])
        for year in range(1990, 1996):
            topics = rng.choice(5, 100, p=shares / shares.sum())
            text = " ".join(f"t{t}w{r}" for t, r in zip(topics, rng.integers(16, size=100)))
            rows.append((text, ["right", "left"][author % 2], author, year))
    return pmemb.read_corpus(pd.DataFrame(rows, columns=["text", "party", "author", "year"]))


@pytest.fixture(scope="module")
def scores(fit, unseen):
    return pmemb.score_documents(fit, unseen, POLES)


def plain_weights(fit):
    units = normalize(fit.vectors)
    centred = dict(zip(fit.words, normalize(units - units.mean(axis=0))))
    shares = dict(zip(fit.words, fit.vocabulary.counts / fit.vocabulary.counts.sum()))
    shares |= dict.fromkeys(POLES[0] + POLES[1], 0)

    def nearness(word, seeds):
        return np.mean([max(centred[word] @ centred[seed], 0) ** 4 for seed in seeds])

    return {
        word: 1 / (0.001 + share) * (nearness(word, POLES[0]) - nearness(word, POLES[1]))
        for word, share in shares.items()
    }


def test_a_score_is_the_mean_weight_of_its_tokens(fit, unseen, scores):
    weights, table = plain_weights(fit), scores.documents()
    tokens = np.array([[weights[word] for word in document] for document in unseen.documents()])
    np.testing.assert_allclose(table["estimate"], tokens.mean(axis=1), atol=1e-4)
    np.testing.assert_allclose(table["se_tokens"], tokens.std(axis=1, ddof=1) / 10, rtol=0.03)
    draws = scores.draws()
    np.testing.assert_allclose(draws.std(["chain", "draw"]), table["se"], rtol=0.1)
    shared = scores.draws(tokens=False).values[0]
    np.testing.assert_allclose(shared.std(axis=0, ddof=1), table["se_vectors"], rtol=1e-3)


@given(st.lists(st.lists(st.sampled_from(["t0w5", "t1w0", "t3w9", "other"]), min_size=1)))
@pytest.mark.filterwarnings("ignore:.*copies")
def test_a_documents_score_does_not_depend_on_the_others(fit, documents):
    corpus = pmemb.read_corpus([["t0w5", "other", "t1w0"], *documents, ["other"]], min_count=1)
    with pytest.warns(pmemb.PmembWarning, match="no word that the fit knows"):
        table = pmemb.score_documents(fit, corpus, POLES).documents()
    weights = plain_weights(fit)
    assert table["estimate"][0] == pytest.approx((weights["t0w5"] + weights["t1w0"]) / 2)
    assert len(table) == len(documents) + 2 and table.iloc[-1].drop("tokens").isna().all()


@pytest.mark.parametrize("n_seeds", [2, 5])
def test_the_gradient_matches_finite_differences(n_seeds):
    vectors = np.random.default_rng(0).normal(0.3, 1, (4, 1 + n_seeds, 5))
    quantity = Quantity(Nearness(2), np.zeros((4, 1 + n_seeds), int))
    opaque = replace(quantity, function=lambda v: Nearness(2)(v))
    np.testing.assert_allclose(quantity.gradient(vectors), opaque.gradient(vectors), atol=1e-6)


def test_other_methods_and_a_saved_fit(text_model, text_fit, fit, unseen, scores, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = pmemb.score_documents(pmemb.load(tmp_path / "fit.nc"), unseen, POLES)
    pd.testing.assert_frame_equal(again.documents(), scores.documents())
    laplace = pmemb.score_documents(text_fit, unseen, POLES).documents()
    assert 0.5 < (laplace["se_vectors"] / scores.documents()["se_vectors"]).median() < 3
    with pytest.warns(pmemb.PmembWarning, match="leave out that of the vectors"):
        point = pmemb.score_documents(pmemb.fit_map(text_model), unseen, POLES)
    table = point.documents()
    assert table["se_vectors"].isna().all() and table["se"].equals(table["se_tokens"])
    assert pmemb.table(point.regress("party"))["se"].gt(0).all()


def test_coefficients_and_their_errors_are_those_of_clustered_least_squares(unseen, scores):
    table, data = pmemb.table(scores.regress("party + year", unit="author")), unseen.metadata
    x = np.column_stack([np.ones(240), data["party"] == "right", data["year"]])
    y = scores.documents()["estimate"].to_numpy()
    parts = np.linalg.pinv(x) * (y - x @ np.linalg.pinv(x) @ y)
    sandwich = np.sqrt(np.square(parts.reshape(3, 40, 6).sum(axis=2)).sum(axis=1))
    assert list(table.index) == ["Intercept", "party[T.right]", "year"]
    np.testing.assert_allclose(table["estimate"], np.linalg.pinv(x) @ y, rtol=1e-5)
    np.testing.assert_allclose(table["se"], sandwich, rtol=0.15)
    assert table["upper"]["party[T.right]"] < 0


def test_means_agree_with_the_regression_and_choose_the_unit(unseen, scores):
    means, slope = scores.mean("party"), pmemb.table(scores.regress("party")).iloc[1]
    expected = scores.documents()["estimate"].groupby(unseen.metadata["party"]).mean()
    np.testing.assert_allclose(pmemb.table(means)["estimate"], expected)
    assert means.attrs["score_unit"] == slope["unit"] == "author"
    gap = means["posterior"]["score"].diff("group")
    assert float(gap.std()) == pytest.approx(slope["se"], rel=0.15)
    assert len(az.summary(means, kind="stats")) == 2


def test_a_mean_carries_the_error_that_its_documents_share(unseen, scores):
    draws = scores.draws(tokens=False).values[0]
    expected = draws[:, unseen.metadata["party"] == "left"].mean(axis=1).std(ddof=1)
    assert pmemb.table(scores.mean("party"))["se_vectors"]["left"] == pytest.approx(expected, 1e-3)
    assert expected > 3 * scores.documents()["se_vectors"].mean() / 120**0.5


def test_labels_dealt_at_random_are_found_a_tenth_of_the_time(fit, unseen):
    corpus, rng, found = unseen.subset(slice(None)), np.random.default_rng(0), []
    scores = pmemb.score_documents(fit, corpus, POLES)
    for _ in range(100):
        corpus.metadata["label"] = (rng.permutation(40) % 2).repeat(6)
        row = pmemb.table(scores.regress("label")).loc["label"]
        found.append(row["lower"] > 0 or row["upper"] < 0)
    assert 0.04 <= np.mean(found) <= 0.17


def test_groups_of_one_unit_speak_of_their_own_documents(scores):
    with pytest.warns(pmemb.PmembWarning, match="these documents alone"):
        table = pmemb.table(scores.mean(np.arange(240)))
    np.testing.assert_allclose(table["se"], scores.documents()["se"], rtol=0.12)
    with pytest.warns(pmemb.PmembWarning, match="no intervals"):
        table = pmemb.table(scores.regress("C(author)", unit="author"))
    assert table["few_units"].all() and table["lower"].isna().all()


def test_reliability_is_the_agreement_of_two_halves(fit, unseen, scores):
    halves = [
        pmemb.score_documents(fit, pmemb.read_corpus([d[i::2] for d in unseen.documents()]), POLES)
        for i in (0, 1)
    ]
    r = np.corrcoef(*(half.documents()["estimate"] for half in halves))[0, 1]
    assert scores.reliability == pytest.approx(2 * r / (1 + r), abs=0.05)  # Spearman and Brown
    shuffled = np.random.default_rng(0).permutation(np.ravel(list(unseen.documents())))
    noise = pmemb.read_corpus(shuffled.reshape(240, -1).tolist())
    assert pmemb.score_documents(fit, noise, POLES).reliability < 0.2


def test_words_and_passages_show_what_carries_the_score(scores):
    assert set(scores.words(5).index) == {*POLES[0], *POLES[1]}
    assert scores.words(80)["share"].sum() == pytest.approx(1)
    passages = scores.passages(3, width=20)
    balance = passages["text"].str.count("t0") - passages["text"].str.count("t1")
    assert list(np.sign(balance)) == [1, 1, 1, -1, -1, -1]


def test_a_lists_neighbours_leave_out_its_own_words(fit, text_model):
    nearest, rows = fit.neighbors(POLES[0], k=13), [fit.words.index(word) for word in POLES[0]]
    assert set(nearest.index) == {f"t0w{rank}" for rank in range(3, 16)}
    cosines = fit.directions[rows] @ fit.directions[fit.words.index(nearest.index[0])]
    assert nearest["similarity"].iloc[0] == pytest.approx(cosines.mean())
    groups = pmemb.fit_groups(text_model, "party")
    assert set(groups.neighbors(POLES[0], k=13).loc["left"].index) == set(nearest.index)
    assert len(groups.contrast("left", "right").neighbors(POLES[0], k=3)) == 3


@pytest.mark.parametrize(
    ("concept", "cause"),
    [
        ((["t0w0"], []), "second pole"),
        ((["t0w0", "t2w0"], ["T2w0"]), r"Both poles hold \['t2w0'\]"),
        ([["t0w0"], ["t1w0"], ["t2w0"]], "one word list or two"),
        (["t0w0", "nowhere"], "nowhere"),
    ],
)
def test_a_bad_concept_is_refused(fit, unseen, concept, cause):
    with pytest.raises(pmemb.PmembError, match=cause):
        pmemb.score_documents(fit, unseen, concept)


@pytest.mark.parametrize(
    "options", [{"tokenizer": str.split}, {"phrases": ["t0w0 t0w1"]}, {"replace": {"t0w0": "t"}}]
)
def test_a_corpus_that_was_tokenised_otherwise_is_refused(fit, speeches, options):
    corpus = pmemb.read_corpus(speeches["text"].str.replace("t2", "T2"), **options)
    with pytest.raises(pmemb.PmembError, match=f"tokenised otherwise.*{next(iter(options))}="):
        pmemb.score_documents(fit, corpus, POLES)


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
