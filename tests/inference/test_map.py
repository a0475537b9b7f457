import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, special

import pmemb
from pmemb.inference.map import find_mode


@pytest.mark.parametrize(("name", "tolerance"), [("small_model", 1e-3), ("text_model", 0.05)])
def test_the_core_is_a_stationary_point_of_the_free_model(name, tolerance, request):
    model = request.getfixturevalue(name)
    fit = pmemb.fit_map(model)
    settings = {} if model.counting is None else vars(model.counting)
    free = pmemb.SGNS(
        model.data,
        model.dim,
        prior_scale=model.prior_scale,
        core=model.core,
        constraint="none",
        **settings,
    )
    gradient = free.pymc_model.compile_dlogp(mode="FAST_COMPILE")
    rho, alpha = fit.vectors[: model.core], fit.context_vectors
    assert abs(gradient({"rho": rho, "alpha": alpha})).max() < tolerance
    assert abs(gradient({"rho": 1.01 * rho, "alpha": alpha})).max() > 100 * tolerance
    triangle = fit.vectors[model.anchors]
    assert (np.triu(triangle, 1) == 0).all() and (np.diag(triangle) > 0).all()


def test_a_folded_in_word_is_at_its_own_optimum(text_model, text_fit):
    positive, negative = (
        part.toarray()[70] for part in (text_model.counts.positive, text_model.counts.negative)
    )

    def loss(rho):
        s = text_fit.context_vectors @ rho
        return rho @ rho / 0.32 - positive @ special.log_expit(s) - negative @ special.log_expit(-s)

    np.testing.assert_allclose(
        text_fit.vectors[70], optimize.minimize(loss, np.zeros(5)).x, atol=1e-3
    )


def test_order_and_start_do_not_matter(topics, text_fit):
    shuffled = pmemb.SGNS(topics.subset(np.arange(120)[::-1]), 5, core=50, subsample=0)
    np.testing.assert_array_equal(pmemb.fit_map(shuffled, seed=9).vectors, text_fit.vectors)
    assert pmemb.cooccurrence_divergence(pmemb.fit_map(shuffled, start="random"), text_fit) < 1e-4


def test_another_process_gives_identical_draws_whatever_its_threads(speeches, text_fit, tmp_path):
    speeches.to_csv(tmp_path / "in.csv", index=False)
    code = (
        "import pmemb; m = pmemb.SGNS(pmemb.read_corpus('in.csv'), 5, core=50, subsample=0);"
        "pmemb.fit_laplace(m).save('out.nc')"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PMEMB_THREADS": "3"}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")  # and so no progress bar in a log
    pairs = [("t0w0", "t1w15"), ("t2w1", "t2w2")]
    assert pmemb.load(tmp_path / "out.nc").similarity(pairs).identical(text_fit.similarity(pairs))


def test_an_unfinished_fit_says_so(text_model):
    with pytest.warns(pmemb.PmembWarning, match="did not converge"):
        fit = pmemb.fit_map(text_model, max_iterations=2)
    assert not fit.diagnostics["converged"] and "NOT converged" in repr(fit)


def test_a_word_that_a_subset_lacks_is_an_error(speeches):
    extra = speeches.assign(text=speeches["text"].mask(speeches.index == 0, "gone " * 9 + "t0w0"))
    corpus = pmemb.read_corpus(extra)
    fit = pmemb.fit_map(pmemb.SGNS(corpus, 2, core=50).on(corpus.subset(np.arange(1, 120))))
    assert not fit.vectors[fit.words.index("gone")].any()
    with pytest.raises(pmemb.PmembError, match="absent"):
        fit.similarity([("gone", "t0w0")])


def test_threads_change_nothing_on_a_core_of_several_bands(monkeypatch):
    rng = np.random.default_rng(0)
    topics = np.repeat(rng.integers(4, size=(60, 500)), 10, axis=1)
    corpus = pmemb.read_corpus(
        (topics * 300 + rng.integers(300, size=topics.shape)).astype(str).tolist()
    )
    answers = []
    for threads in ("1", "3"):
        monkeypatch.setenv("PMEMB_THREADS", threads)
        fit = pmemb.fit_laplace(pmemb.SGNS(corpus, 3, core=1100), probes=16, tolerance=0.03)
        answers.append(fit.similarity([(fit.words[0], fit.words[-1]), fit.words[600:602]]))
    assert answers[0].identical(answers[1])


@pytest.mark.filterwarnings("ignore:The data support only")
def test_a_warm_refit_revives_a_collapsed_dimension():
    truth = pmemb.simulate(30, 5, 1500, seed=1)
    model = pmemb.SGNS(truth.counts, 5, prior_scale=truth.prior_scale)
    mode, more = find_mode(model), truth.replicate(20_000, seed=0).counts
    assert mode.diagnostics["effective_rank"] < 5
    assert model.solver().fit_core(more, mode, 0.03).diagnostics["effective_rank"] == 5


def test_a_caller_cannot_corrupt_a_fit(text_model, text_fit):
    for array in (text_fit.vectors, text_fit.context_vectors, text_model.anchors):
        with pytest.raises(ValueError, match="read-only"):
            array -= array[0]
    before = text_fit.vectors.copy()
    text_fit.to_gensim().vectors[:] = 0
    text_fit.to_datatree()["estimate"]["rho"].values[:] = 0
    np.testing.assert_array_equal(text_fit.vectors, before)


def test_a_subset_with_other_common_words_is_told(speeches):
    foreign = speeches["text"].str.replace("t", "x")[:40]
    subset = pmemb.read_corpus([*speeches["text"], *foreign]).subset(np.arange(120, 160))
    with pytest.warns(pmemb.PmembWarning, match="never occur in it.*read_corpus"):
        pmemb.SGNS(subset.with_fixed_words(), 2, core=50)
