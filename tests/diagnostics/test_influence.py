import numpy as np
import pandas as pd
import pytest

import pmemb

PAIR = [("t0w5", "t1w5")]
LISTS = ["t0w1", "t2w2"], ["t1w1", "t3w2"], ["t0w0", "t0w3"], ["t1w0", "t1w3"]
# It pushes over twice as hard as any passage of the text itself.
PLANTED = "t1w0 t1w1 t1w2 t0w5 t0w5 t1w0 t1w2 t1w5 t1w5 t0w0 t0w1 t0w2"


def similarity(fit):
    return fit.similarity(PAIR)


def last(result):
    return pmemb.table(result)["estimate"].iloc[-1]


@pytest.fixture(scope="module")
def refits(topics):
    """With subsampling, and with words outside the core."""
    model = pmemb.SGNS(topics, 5, core=50, subsample=3e-3)
    parts = [topics.subset(topics.metadata["author"] != author) for author in range(8)]
    return [pmemb.fit_map(model.on(corpus)) for corpus in (topics, *parts)]


@pytest.mark.parametrize(
    "query",
    [
        lambda fit: fit.similarity([("t0w0", "t1w0")]),
        lambda fit: fit.distance([("t0w15", "t1w1")]),
        lambda fit: fit.cooccurrence([("t0w14", "t0w1")]),
        lambda fit: fit.weat(*LISTS, placebo=False),
    ],
)
def test_changes_are_those_of_real_refits(query, refits, topics):
    fit, *others = refits
    explanation = pmemb.explain(fit, topics, query, unit="author")
    real = np.array([last(query(other)) for other in others]) - explanation.estimate
    error = explanation.units["change"].loc[range(8)] - real
    assert np.linalg.norm(error) < 0.2 * np.linalg.norm(real)


@pytest.mark.parametrize(
    ("method", "select"),
    [
        (lambda model: pmemb.fit_groups(model, "party"), lambda r: r.sel(group="left")),
        (lambda model: pmemb.fit_groups(model, "era", moving="all"), lambda r: r.sel(group=2)),
        (lambda model: pmemb.fit_regression(model, "era + party").at(era=2), lambda r: r),
        (
            lambda model: pmemb.fit_regression(model, "era").contrast({"era": 2}, {"era": 0}),
            lambda r: r,
        ),
    ],
)
def test_changes_of_levels_and_slopes_are_those_of_real_refits(method, select, text_model, topics):
    def query(fit):
        return select(similarity(fit))

    explanation = pmemb.explain(method(text_model), topics, query, unit="author")
    parts = [topics.subset(topics.metadata["author"] != author) for author in range(6)]
    real = [last(query(method(text_model.on(part)))) - explanation.estimate for part in parts]
    error = explanation.units["change"][:6] - real
    assert np.linalg.norm(error) < 0.6 * np.linalg.norm(real)  # up to 0.46 with other seeds


def test_a_contrasts_changes_follow_real_refits(text_model, topics):
    def query(groups):
        return groups.contrast("left", "right").similarity(PAIR)

    groups = pmemb.fit_groups(text_model, "party")
    explanation = pmemb.explain(groups, topics, query, unit="author")
    parts = [topics.subset(topics.metadata["author"] != author) for author in range(6)]
    real = [last(query(pmemb.fit_groups(text_model.on(part), "party"))) for part in parts]
    assert np.corrcoef(explanation.units["change"][:6], real)[0, 1] > 0.9
    assert list(explanation.units["party"][:2]) == ["right", "left"]
    with pytest.raises(pmemb.PmembError, match="not the corpus"):
        pmemb.explain(groups, topics.subset(np.arange(120)[::-1]), query)


@pytest.fixture(scope="module")
def planted(speeches):
    texts = speeches["text"].copy()
    texts[[7, 51, 93]] += " " + PLANTED.upper()
    corpus = pmemb.read_corpus(speeches.assign(text=texts), keep_text=True)
    return pmemb.SGNS(corpus, 5, core=50, subsample=0)


@pytest.mark.parametrize(
    ("method", "query"),
    [
        (pmemb.fit_map, similarity),
        (
            lambda model: pmemb.fit_groups(model, "party", moving="all").contrast("left", "right"),
            similarity,
        ),
        (
            lambda model: pmemb.fit_regression(model, "party"),
            lambda regression: similarity(regression.at(party="left")),
        ),
    ],
)
def test_planted_passages_rank_first(method, query, planted):
    explanation = pmemb.explain(method(planted), planted.data, query)
    passages = explanation.passages(3, width=5)
    assert list(passages["direction"]) == ["up"] * 3 + ["down"] * 3
    assert set(passages.index[:3]) == {7, 51, 93} and (passages["party"][:3] == "left").all()
    assert all("T0W5 T1W0 T1W2 T1W5" in text for text in passages["text"][:3])


def test_one_value_may_be_selected_from_several(text_fit, topics):
    pairs = [("t2w0", "t3w0"), *PAIR]
    chosen = pmemb.explain(text_fit, topics, lambda fit: fit.similarity(pairs).isel(pair=1))
    pd.testing.assert_frame_equal(chosen.units, pmemb.explain(text_fit, topics, similarity).units)
    with pytest.raises(pmemb.PmembError, match="one value"):
        pmemb.explain(text_fit, topics, lambda fit: fit.similarity(pairs))
    with pytest.raises(pmemb.PmembError, match="without drop"):
        pmemb.explain(text_fit, topics, lambda fit: fit.similarity(pairs).isel(pair=1, drop=True))
    with pytest.raises(pmemb.PmembError, match="return the result"):
        pmemb.explain(text_fit, topics, lambda fit: pmemb.table(similarity(fit)))


def test_another_corpus_is_refused(text_fit, topics, speeches):
    jumbled = pmemb.read_corpus([" ".join(reversed(text.split())) for text in speeches["text"]])
    assert (jumbled.word_counts == topics.word_counts).all()
    for other in (topics.subset(slice(100)), jumbled):
        with pytest.raises(pmemb.PmembError, match="not the corpus"):
            pmemb.explain(text_fit, other, similarity)
