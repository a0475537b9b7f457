"""The fast bootstrap against its oracle, the full one; and checkpoints."""

import numpy as np
import pytest
from scipy import special

import pmemb
from pmemb import storage
from pmemb.inference import bootstrap, newton
from pmemb.inference.bootstrap import Replicates
from pmemb.inference.engine.resampling import student_errors
from pmemb.inference.replicated import Moves
from pmemb.model.counts import windows
from pmemb.model.counts.windows import IndexedText

PAIRS = [(f"t{i % 5}w{i % 16}", f"t{i % 3}w{(i + 3) % 11}") for i in range(60)]
PAIRS = [pair for pair in PAIRS if pair[0] != pair[1]]


@pytest.fixture(scope="module")
def fast(text_model):
    return pmemb.fit_bootstrap(text_model)


def test_gradients_equal_those_of_recounted_text(text_model, topics, monkeypatch):
    monkeypatch.setattr(windows, "SHARD_TOKENS", 7001)
    rng, counting = np.random.default_rng(0), pmemb.SGNS(topics, 5).counting
    rho, alpha = rng.normal(0, 0.5, (80, 5)), rng.normal(0, 0.5, (50, 5))
    units, weights = topics.units("author"), rng.random((30, 3), np.float32)
    window = counting.window_over(topics.word_counts, 50, np.ones(0))
    text = newton.WeightedText(IndexedText(topics, 5), units, window, weights)
    gradients, totals = text.gradients(7, rho[7:], alpha)
    for number in range(3):
        recount = counting.window_over(topics.word_counts, 50, weights[units, number])
        sums, all_sums = map(sum, zip(*map(recount.count_words, windows.shards(topics, 5))))
        cells = counting.cells(sums, all_sums, window.keep, topics.word_counts)
        expected = (cells.positive.toarray() * special.expit(-rho @ alpha.T)) @ alpha
        np.testing.assert_allclose(gradients[number], expected[7:], rtol=1e-3, atol=1e-2)
        np.testing.assert_allclose(5 * totals[number], cells.negative.rows[7:], rtol=1e-5)


def test_the_fast_scheme_has_the_full_schemes_widths(text_model, fast):
    full = pmemb.fit_bootstrap(text_model, refits=24)
    assert [fit.diagnostics["scheme"] for fit in (fast, full)] == ["fast", "full"]
    in_core = [pair for pair in PAIRS if pair[1] in fast.contexts]
    for query, pairs in [("similarity", PAIRS), ("distance", PAIRS), ("cooccurrence", in_core)]:
        ours, oracle = (pmemb.table(getattr(fit, query)(pairs)) for fit in (fast, full))
        ratios = (ours["upper"] - ours["lower"]) / (oracle["upper"] - oracle["lower"])
        assert 0.7 < ratios.median() < 1.45  # all pairs share the luck of four refits


def test_steps_follow_the_refits(fast):
    replicated, core = fast.approximation, np.arange(len(fast.contexts))
    for values in (replicated.rho_moves.of(slice(None)), replicated._context_moves(core)):
        assert np.corrcoef(values[:4].ravel(), values[24:].ravel())[0, 1] > 0.6


def test_rounding_the_moves_hardly_changes_an_interval(text_model, monkeypatch):
    def in_floats(n_steps, n_shifts, shape):
        return Moves(*(part.astype("f4") for part in empty(n_steps, n_shifts, shape)))

    monkeypatch.setattr(bootstrap, "START_SHARE", 0)  # so that both fits have the very same refits
    rounded, empty = pmemb.fit_bootstrap(text_model), Moves.empty
    monkeypatch.setattr(Moves, "empty", in_floats)
    monkeypatch.setattr(np, "rint", np.asarray)
    fits = rounded, pmemb.fit_bootstrap(text_model)
    ours, exact = (pmemb.table(fit.similarity(PAIRS))[["lower", "upper"]] for fit in fits)
    np.testing.assert_allclose(ours, exact, atol=3e-3)


def test_draws_are_joint_across_queries_and_survive_saving(fast, tmp_path):
    together = fast.similarity(PAIRS)["posterior"]["similarity"].values
    fast.save(tmp_path / "fit.nc")
    alone = pmemb.load(tmp_path / "fit.nc").similarity(PAIRS[7:8])["posterior"]["similarity"]
    np.testing.assert_allclose(alone[..., 0], together[..., 7], atol=1e-9)
    assert fast.to_datatree(["t4w15"])["posterior"]["rho"].std("draw").min() > 0


def test_refits_side_by_side_give_one_threads_answer(text_model, fast, monkeypatch):
    monkeypatch.setenv("PMEMB_THREADS", "1")
    assert pmemb.fit_bootstrap(text_model).similarity(PAIRS).identical(fast.similarity(PAIRS))


def test_the_steps_drift_is_scaled_to_the_refits():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(500, 4)).astype("f4")
    own, drift = rng.normal(0, 0.1, (24, 500, 4)), vectors @ rng.normal(0, 0.1, (24, 4, 4))
    rough = Moves.rounded(own + drift, 24)
    refits = 0.8 * (own + drift / 4).astype("f4")
    moves = newton.matched(vectors, rough, refits[:4]).of(slice(None))
    assert np.std(moves[:24] - refits) < 0.25 * np.std(refits)  # unscaled, it is over 1


def test_passes_over_the_text_do_not_change_the_answer(text_model, fast, monkeypatch):
    monkeypatch.setattr(newton, "BYTES_A_PASS", 30 * 500)
    again = pmemb.fit_bootstrap(text_model).approximation
    np.testing.assert_allclose(again.rho_moves.steps, fast.approximation.rho_moves.steps, atol=1)


@pytest.mark.parametrize("residual_share", [0.1, 0.5, 1.0])
def test_few_residuals_keep_the_coverage(residual_share):
    rng = np.random.default_rng(0)
    values = rng.normal(0, (1 - residual_share) ** 0.5, (24, 3000))
    residuals = rng.normal(0, residual_share**0.5, (4, 3000))
    draws = student_errors(values, 500, 0, residuals=residuals)
    lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
    assert np.mean(special.ndtr(upper) - special.ndtr(lower)) == pytest.approx(0.9, abs=0.015)


def test_counts_without_documents_get_the_full_scheme(small_model):
    diagnostics = pmemb.fit_bootstrap(small_model).diagnostics
    assert (diagnostics["scheme"], diagnostics["refits"]) == ("full", 24)


def test_an_interrupted_bootstrap_resumes_to_the_same_answer(
    text_model, fast, tmp_path, monkeypatch
):
    path, asked, refit = tmp_path / "run.nc", [], Replicates.refit

    def interrupt_once(self, number, step):
        asked.append(number)
        if asked == [0, 1, 2]:
            raise KeyboardInterrupt
        return refit(self, number, step)

    monkeypatch.setenv("PMEMB_THREADS", "1")  # so that the refits come one at a time
    monkeypatch.setattr(Replicates, "refit", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        pmemb.fit_bootstrap(text_model, checkpoint=path)
    resumed = pmemb.fit_bootstrap(text_model, checkpoint=path)
    assert resumed.similarity(PAIRS).identical(fast.similarity(PAIRS))
    pmemb.fit_bootstrap(text_model, refits=5, checkpoint=path)  # the schemes share their refits
    assert asked == [0, 1, 2, 2, 3, 4]


def test_a_checkpoint_resumes_where_the_mode_is_found_a_little_otherwise(text_model, tmp_path):
    path, pair = tmp_path / "run.nc", [("t0w0", "t1w1")]
    expected = pmemb.table(pmemb.fit_bootstrap(text_model, checkpoint=path).similarity(pair))
    saved, rng = storage.read(path), np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(5, 5)))[0].astype(np.float32)
    for name in "rho", "alpha":  # as under another BLAS kernel
        shift = rng.normal(0, 0.001, saved[name].shape[1:]).astype(np.float32)
        saved[name] = (saved[name] + shift) @ turn
        saved["centres"][name] = (saved["centres"][name] + shift) @ turn
    storage.write(path, saved | {"estimate": saved["centres"]["alpha"]})
    resumed = pmemb.table(pmemb.fit_bootstrap(text_model, checkpoint=path).similarity(pair))
    np.testing.assert_allclose(resumed[["lower", "upper"]], expected[["lower", "upper"]], atol=1e-3)


def test_another_runs_checkpoint_is_refused_and_kept(text_model, topics, tmp_path):
    path = tmp_path / "run.nc"
    pmemb.fit_bootstrap(text_model, checkpoint=path)
    saved = path.read_bytes()
    for model, options, cause in [
        (text_model, {"seed": 1}, "seed"),
        (text_model, {"unit": "author"}, "unit"),
        (text_model.on(topics.subset(slice(100))), {}, "data"),
        (pmemb.SGNS(topics, 5, core=50, subsample=0, constraint="none"), {}, "estimate"),
    ]:
        with pytest.raises(ValueError, match=f"differs in its {cause}"):
            pmemb.fit_bootstrap(model, checkpoint=path, **options)
    assert path.read_bytes() == saved
    storage.write(path, {"kind": "fit"})
    with pytest.raises(ValueError, match="not a checkpoint of this method"):
        pmemb.fit_bootstrap(text_model, checkpoint=path)


def test_the_split_half_test_covers_word_lists_given_enough_words():
    rng = np.random.default_rng(0)
    topics = np.repeat(rng.integers(5, size=(100, 50)), 12, axis=1)
    words = 70 * topics + rng.integers(70, size=topics.shape)
    corpus = pmemb.read_corpus([[f"w{word}" for word in row] for row in words])
    model = pmemb.SGNS(corpus, 5, subsample=0)
    table = pmemb.check_calibration(model, "bootstrap", splits=2, n_pairs=100)
    assert list(table.index[4:]) == ["300 commonest", "association", "WEAT"]
    assert table["coverage"].between(0.8, 0.98).all()
