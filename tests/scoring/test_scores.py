"""Scores against plain loops and closed forms; where nothing differs, and where something does."""

import io
import re
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import pmemb
from pmemb.cli import main
from pmemb.queries.axes import held_out_margins
from pmemb.queries.directions import normalize
from pmemb.queries.quantities import Quantity
from pmemb.scoring import weights as power
from pmemb.scoring.weights import Concept, Nearness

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
    return pmemb.score_documents(fit, unseen, POLES, power=4)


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
    at_large = np.repeat([weights[word] for word in fit.words], fit.vocabulary.counts)
    imaginary = np.array([[1], [(stats.kurtosis(at_large, fisher=False) - 1) / 2]])
    variances = (100 * tokens.var(axis=1) + imaginary * at_large.var()) / (99 + imaginary)
    np.testing.assert_allclose(table["se_tokens"], np.sqrt(variances.max(axis=0) / 100), rtol=1e-4)
    draws = scores.draws()
    np.testing.assert_allclose(draws.std(["chain", "draw"]), table["se"], rtol=0.1)
    shared = scores.draws(tokens=False).values[0]
    np.testing.assert_allclose(shared.std(axis=0, ddof=1), table["se_vectors"], rtol=1e-3)


@given(st.lists(st.lists(st.sampled_from(["t0w5", "t1w0", "t3w9", "other"]), min_size=1)))
@pytest.mark.filterwarnings("ignore:.*copies")
def test_a_documents_score_does_not_depend_on_the_others(fit, documents):
    corpus = pmemb.read_corpus([["t0w5", "other", "t1w0"], *documents, ["other"]], min_count=1)
    with pytest.warns(pmemb.PmembWarning, match="no word that the fit knows"):
        table = pmemb.score_documents(fit, corpus, POLES, power=4, min_known=0).documents()
    weights = plain_weights(fit)
    assert table["estimate"][0] == pytest.approx((weights["t0w5"] + weights["t1w0"]) / 2)
    assert (
        len(table) == len(documents) + 2 and table.iloc[-1].drop(["tokens", "known"]).isna().all()
    )
    assert table["known"][0] == 2 / 3


@pytest.mark.parametrize(("n_seeds", "exponent"), [(2, 4), (5, 1), (5, 1.5)])
def test_the_gradient_matches_finite_differences(n_seeds, exponent):
    vectors = np.random.default_rng(0).normal(0.3, 1, (4, 1 + n_seeds, 5))
    nearness = Nearness(2, power=exponent)
    quantity = Quantity(nearness, np.zeros((4, 1 + n_seeds), int))
    opaque = replace(quantity, function=lambda v: nearness(v))
    np.testing.assert_allclose(quantity.gradient(vectors), opaque.gradient(vectors), atol=1e-6)


def test_other_methods_and_a_saved_fit(text_model, text_fit, fit, unseen, scores, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = pmemb.score_documents(pmemb.load(tmp_path / "fit.nc"), unseen, POLES, power=4)
    pd.testing.assert_frame_equal(again.documents(), scores.documents())
    laplace = pmemb.score_documents(text_fit, unseen, POLES, power=4).documents()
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
        pmemb.score_documents(fit, pmemb.read_corpus(half), POLES, power=4)
        for half in ([d[i::2] for d in unseen.documents()] for i in (0, 1))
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


def test_text_that_the_fit_knows_too_little_of_has_no_score(fit, unseen):
    documents = list(unseen.documents())[:30]
    documents[3] = documents[3][:6] + [f"fremd{n}" for n in range(31)]
    documents[4] = ["t0w0", "name", "surname"]  # too short to tell
    corpus = pmemb.read_corpus(documents, min_count=1)
    with pytest.warns(pmemb.PmembWarning, match="In 1 of 30 documents.*16%.*another language"):
        scores = pmemb.score_documents(fit, corpus, POLES)
    table = scores.documents()
    assert list(table.index[table["estimate"].isna()]) == [3] and table["tokens"][3] == 6
    assert 3 not in scores.passages(200).index
    assert pmemb.score_documents(fit, corpus, POLES, min_known=0).documents().notna().all(axis=None)


def test_stems_are_told_though_most_tokens_are_known(fit, unseen):
    words = [word.replace("t4", "t4long") + "ing" * word.startswith("t4") for word in fit.words]
    renamed = replace(fit, vocabulary=replace(fit.vocabulary, words=words))
    texts = [" ".join(tokens).replace("t4", "t4long") for tokens in unseen.documents()]
    with pytest.warns(pmemb.PmembWarning, match="knows only 8.% of.*stemmed"):
        table = pmemb.score_documents(renamed, pmemb.read_corpus(texts), POLES, power=1).documents()
    assert table["estimate"][table["known"] < 0.9].isna().all()


def test_short_texts_that_are_all_stemmed_have_no_scores(fit, unseen):
    stemmed = [[*words[:2], "stem", f"stem{n}"] for n, words in enumerate(unseen.documents())]
    with pytest.warns(pmemb.PmembWarning, match="In 240 of 240 documents.*stemmed"):
        scores = pmemb.score_documents(fit, pmemb.read_corpus(stemmed), POLES, power=1)
    assert scores.documents()["estimate"].isna().all() and np.isnan(scores.reliability)
    assert scores.words().empty and scores.passages().empty


@pytest.mark.parametrize("text", [["t2w0"], ["t0w0"] * 3, ["t3w1", "t1w0"]])
def test_a_short_document_has_the_same_error_alone_as_among_others(fit, unseen, text):
    alone, among = (
        pmemb.score_documents(fit, pmemb.read_corpus([text, *others], min_count=1), POLES, power=4)
        for others in ([], unseen.documents())
    )
    weights = [plain_weights(fit)[word] for word in fit.words]
    of_a_token = np.repeat(weights, fit.vocabulary.counts).std()
    se = alone.documents()["se_tokens"][0]
    assert se == pytest.approx(among.documents()["se_tokens"][0])
    assert se > 0.7 * of_a_token / len(text) ** 0.5


def test_too_many_draws_are_refused(fit, unseen, monkeypatch):
    monkeypatch.setenv("PMEMB_MEMORY", "0.2")
    huge = replace(fit, approximation=replace(fit.approximation, n_draws=10**6))
    with pytest.raises(pmemb.PmembError, match="1,000,000 draws of 80 words.*draws=1000"):
        pmemb.score_documents(huge, unseen, POLES)


def test_the_split_half_correlation_is_that_of_random_splits():
    rng = np.random.default_rng(0)
    shares, weights = rng.dirichlet(np.ones(6), 300), rng.normal(size=6)
    counts, signs = (
        rng.multinomial(2 * rng.integers(1, 6, 300), shares),
        np.eye(6)[0] - np.eye(6)[1],
    )
    pairs = []
    for row in counts:
        halves = rng.multivariate_hypergeometric(row, row.sum() // 2, size=400)
        pairs.append(np.array([halves @ weights, (row - halves) @ signs]) / row.sum())
    exact = power.split_half_correlation(sparse.csr_array(counts), signs, weights)
    assert exact == pytest.approx(np.corrcoef(np.hstack(pairs))[0, 1], abs=0.01)


@pytest.mark.parametrize(("follows", "expected"), [(True, 1), (False, 4)])
def test_a_low_power_is_chosen_only_if_near_words_go_with_the_seeds(follows, expected):
    rng = np.random.default_rng(0)
    theme, other = rng.random((2, 500))
    counts = rng.poisson(np.column_stack([4 * theme, 20 * (theme if follows else other)]))
    counts = sparse.csr_array(np.column_stack([counts, 100 - counts.sum(axis=1)]))
    found = power.choose_power(counts, np.array([1, 0, 0]), np.array([1, 0.5, 0]).__pow__)
    assert found[0] == expected


def test_the_power_is_stated_and_can_be_fixed(fit, unseen, tmp_path):
    chosen = pmemb.score_documents(fit, unseen, POLES)
    fixed = pmemb.score_documents(fit, unseen, POLES, power=chosen.power)
    pd.testing.assert_frame_equal(chosen.documents(), fixed.documents())
    pmemb.report({"a": chosen.mean("party")}, tmp_path / "r.html")
    assert f"The power is {chosen.power:g}: chosen" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.warns(pmemb.PmembWarning, match="power is 4.*too few.*same power="):
        assert "too few" in repr(pmemb.score_documents(fit, unseen.subset(slice(9)), POLES))
    seedless = [[w for w in words if w not in POLES[0]] for words in unseen.documents()]
    assert pmemb.score_documents(fit, pmemb.read_corpus(seedless), POLES[0]).power == 1
    for wrong in (0.5, "2", np.nan, True):
        with pytest.raises(pmemb.PmembError, match="power must be"):
            pmemb.score_documents(fit, unseen, POLES, power=wrong)


def test_pretrained_vectors_give_half_of_each_cosine(text_model, unseen):
    rng = np.random.default_rng(0)
    prior = pmemb.priors.Pretrained({w: rng.normal(size=5) for w in text_model.words}, 0.4)
    fit = pmemb.fit_laplace(text_model.replace(prior=prior))
    scores = pmemb.score_documents(fit, unseen, POLES[0][:2], power=2)
    units, seeds = normalize(fit.vectors), fit.vocabulary.indices(POLES[0][:2])
    own, outside = normalize(units - units.mean(axis=0)), normalize(fit.description.prior.outside)
    nearness = (((own @ own[seeds].T + outside @ outside[seeds].T) / 2).clip(0) ** 2).mean(axis=1)
    shares = fit.vocabulary.counts / fit.vocabulary.counts.sum()
    shares[seeds] = 0
    found = scores.words(80)["weight"][fit.words]
    np.testing.assert_allclose(found, nearness / (0.001 + shares), rtol=1e-3, atol=1e-4)
    assert "pretrained" in repr(scores)
    trend, rows = Concept(fit, [seeds])._trend, np.array([[7, *seeds], [60, *seeds]])
    quantity = Quantity(Nearness(2, power=2), rows, trend=trend)
    vectors = quantity.gather(fit.vectors, fit.context_vectors)
    opaque = replace(quantity, function=lambda v: quantity.function(v))
    np.testing.assert_allclose(quantity.gradient(vectors), opaque.gradient(vectors), atol=1e-6)


def test_validation_is_the_jackknife_of_plain_correlations(unseen, scores):
    rng, estimates = np.random.default_rng(0), scores.documents()["estimate"].to_numpy()
    ratings = np.where(np.arange(240) < 180, estimates + rng.normal(0, 40, 240), np.nan)
    table = scores.validate(ratings, unit="author")
    counted = pmemb.count_words(unseen, POLES).documents()["estimate"]
    data = pd.DataFrame({"score": estimates, "counted seeds": counted})[:180]

    def plain(rows):
        found = rows.corrwith(pd.Series(ratings))
        return [*found, found["score"] - found["counted seeds"]]

    left_out = [plain(data[np.arange(180) // 6 != author]) for author in range(30)]
    np.testing.assert_allclose(table["estimate"], plain(data), atol=1e-5)
    np.testing.assert_allclose(table["se"], np.sqrt(29 * np.var(left_out, axis=0)), rtol=1e-4)
    reach = (table["upper"] - table["estimate"]) / table["se"]
    assert reach["difference"] == pytest.approx(stats.t.ppf(0.95, 29))
    assert list(table["rated"]) == [180] * 3


def test_random_ratings_agree_a_tenth_of_the_time(scores):
    ratings = np.random.default_rng(0).normal(size=(200, 240))
    tables = (scores.validate(each, unit=False) for each in ratings)
    found = np.mean([(table["lower"] > 0) | (table["upper"] < 0) for table in tables], axis=0)
    assert (found > 0.03).all() and (found < 0.18).all()


@pytest.mark.parametrize(
    ("ratings", "cause"),
    [
        ("party", "must be numbers"),
        ("nothing", "no column"),
        ([1, 2], "each of the 240"),
        ([3] * 240, "Every rating is 3"),
        ([1, 2] + [None] * 238, "Rate more"),
        ([np.inf] * 240, "must be numbers"),
    ],
)
def test_bad_ratings_are_refused(scores, ratings, cause):
    with pytest.raises(pmemb.PmembError, match=cause):
        scores.validate(ratings)


def test_ratings_are_matched_by_the_tables_index(fit, speeches):
    table = speeches.assign(rating=speeches["text"].str.count("t0"))[::2]
    scores = pmemb.score_documents(fit, pmemb.read_corpus(table), POLES)
    shuffled = table["rating"].sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(scores.validate(shuffled), scores.validate("rating"))


def test_validation_chooses_the_unit_that_the_ratings_belong_to(unseen, scores):
    table = scores.validate((unseen.metadata["party"] == "left").to_numpy())
    assert table.attrs["rating_unit"] == "author" and list(table["units"]) == [40] * 3


def test_the_command_validates(files, capsys):
    table = printed("score fit.nc in.csv -a t0w0 t0w1 --validate rating --plot v.png", capsys)
    assert list(table["measure"]) == ["score", "counted seeds", "difference"]
    assert table["lower"][0] > 0.5 and (files / "v.png").exists()


def test_poles_that_do_not_hold_together_are_told(fit, text_model, unseen, scores):
    assert (scores.seeds()["margin"] > 0).all()
    mixed = ["t0w0", "t1w0", "t2w0", "t3w0"], ["t0w1", "t0w2", "t1w1", "t1w2", "t2w1", "t2w2"]
    with pytest.warns(pmemb.PmembWarning, match="poles do not hold together"):
        assert pmemb.score_documents(fit, unseen, mixed).seeds()["margin"].lt(0).sum() > 2
    for source in (fit, pmemb.fit_groups(text_model, "party")):
        assert (source.projection(["t0w5"], POLES, placebo=False)["poles"]["margin"] > 0).all()
        with pytest.warns(pmemb.PmembWarning, match="poles do not hold together"):
            result = source.projection(["t0w5"], mixed, average=True, placebo=False)
        assert "do not hold" in result.attrs["warnings"]


def test_a_pair_of_opposites_is_held_out_together():
    pairs, gender = np.eye(5)[:4], 0.2 * np.eye(5)[4]
    directions = normalize(np.vstack([pairs + gender, pairs - gender]))
    np.testing.assert_allclose(held_out_margins(directions, 4), 2 * 0.04 / 1.04)
    assert np.isnan(held_out_margins(directions[3:], 1)[0])
