"""Simulation, divergence, model comparison and the split-half test."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import pmemb


def test_simulated_counts_follow_the_truth():
    truth = pmemb.simulate(20, 3, 2_000_000, scale=2, zipf=1, seed=1)
    positive, negative = truth.counts.positive.toarray(), truth.counts.negative.toarray()
    trials, p = positive + negative, special.expit(truth.rho @ truth.alpha.T)
    assert trials.sum() == 2_000_000 and truth.prior_scale == pytest.approx(2 / 3**0.5)
    assert trials[0].sum() / trials[4].sum() == pytest.approx(5, rel=0.02)
    assert np.mean((positive - trials * p) ** 2 / (trials * p * (1 - p))) == pytest.approx(1, 0.25)


def test_divergence_matches_its_formula_across_tiles_and_ignores_linear_maps():
    rng = np.random.default_rng(0)
    (rho, alpha), other = rng.normal(size=(2, 2, 1100, 3))
    gaps = special.expit(rho @ alpha.T) - special.expit(other[0] @ other[1].T)
    assert pmemb.cooccurrence_divergence((rho, alpha), tuple(other)) == pytest.approx(
        np.sqrt(np.mean(gaps**2))
    )
    a = rng.normal(size=(3, 3))
    assert (
        pmemb.cooccurrence_divergence((rho, alpha), (rho @ a, alpha @ np.linalg.inv(a).T)) < 1e-12
    )


@pytest.mark.parametrize("seed", range(3))
def test_comparison_recovers_the_true_dim(seed):
    truth = pmemb.simulate(30, 3, 500_000, seed=seed)
    models = {
        dim: pmemb.SGNS(truth.counts, dim, prior_scale=truth.prior_scale) for dim in range(1, 6)
    }
    fits = {dim: pmemb.fit_map(model) for dim, model in models.items()}
    table = pmemb.compare_models(fits, truth.replicate(500_000, seed=1).counts)
    assert table.query("within_se")["dim"].min() == 3


def test_document_scores_match_counting_each_document(topics):
    train, heldout = topics.split(0.75)
    fits = {dim: pmemb.fit_map(pmemb.SGNS(train, dim, core=50, subsample=0)) for dim in (2, 4)}
    table, shares = pmemb.compare_models(fits, heldout), heldout.word_counts**0.75
    scores = []
    for document in range(heldout.n_documents):
        positive = pmemb.count_pairs(heldout.subset([document]), subsample=0).positive.toarray()
        negative = 5 * np.outer(positive.sum(axis=1), shares / shares.sum())[:, :50]
        logits = [fit.vectors @ fit.context_vectors.T for fit in fits.values()]
        scores.append(
            [
                (positive[:, :50] * special.log_expit(s) + negative * special.log_expit(-s)).sum()
                for s in logits
            ]
            + [positive[:, :50].sum() + negative.sum()]
        )
    small, large, sizes = np.transpose(scores)
    residuals = small - large - sizes * (small - large).sum() / sizes.sum()
    assert list(table.index) == [4, 2]
    np.testing.assert_allclose(table["log_likelihood"], [large.sum(), small.sum()], rtol=1e-5)
    assert table["se"][2] == pytest.approx(residuals.std(ddof=1) * len(sizes) ** 0.5, rel=1e-3)
    by_counts = pmemb.compare_models(fits, pmemb.count_pairs(heldout, subsample=0))
    np.testing.assert_allclose(by_counts["log_likelihood"], table["log_likelihood"], rtol=1e-5)


@pytest.mark.parametrize("change", [{"window": 2}, {"negatives": 2}, {"core": 40}])
def test_unlike_fits_are_refused(topics, text_fit, change):
    other = pmemb.fit_map(pmemb.SGNS(topics, 5, **{"core": 50, "subsample": 0} | change))
    with pytest.raises(pmemb.PmembError, match=f"differ in {next(iter(change))}"):
        pmemb.compare_models({"a": text_fit, "b": other}, topics)


def test_split_half_test_passes_the_bootstrap_and_fails_narrowed_intervals(text_model):
    def narrowed(model, **options):
        fit = pmemb.fit_bootstrap(model, **options)
        moves = fit.approximation.rho_moves
        narrow = replace(fit.approximation, rho_moves=moves._replace(quanta=moves.quanta / 3))
        return replace(fit, approximation=narrow)

    honest = pmemb.check_calibration(text_model, "bootstrap", splits=3, refits=12, unit="author")
    assert list(honest.index) == ["frequent", "rare", "bursty", "near neighbours"]
    assert 0.82 < honest["coverage"].mean() < 0.97
    dishonest = pmemb.check_calibration(text_model, narrowed, splits=2, refits=12)
    assert dishonest["coverage"].mean() < 0.65 and dishonest["width_factor"].mean() > 1.8


def test_split_half_test_takes_the_users_pairs_and_refuses_map(text_model):
    table = pmemb.check_calibration(text_model, "laplace", pairs=[("t0w0", "t1w1")], splits=2)
    assert table["pairs"].to_dict() == {"given pairs": 2}
    with pytest.raises(pmemb.PmembError, match="no intervals"):
        pmemb.check_calibration(text_model, pmemb.fit_map)
