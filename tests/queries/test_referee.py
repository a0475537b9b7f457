"""The placebo and the resampling of words, on vectors whose truth is known."""

from dataclasses import dataclass

import numpy as np
import pytest
import xarray as xr

import pmemb
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.queries.info import FitSettings
from pmemb.queries.queries import Queries

N_WORDS, DIM = 3000, 20


@dataclass
class Known(Queries):
    """Word n occurs 100,000 / (n + 20) times. Each entry has an independent error of sd `noise`."""

    rho: np.ndarray
    noise: float = 0

    def __post_init__(self):
        counts = 1e5 / (np.arange(N_WORDS) + 20)
        self.vocabulary = Vocabulary.from_words(map(str, range(N_WORDS)), counts)
        self.context_vectors = self.rho

    def fitted_part(self, corpus):
        return None

    def measure(self, quantity, draws=True):
        words, _, local = quantity.compact()
        values = {"estimate": ("item", local.at(self.rho[words], self.rho))}
        if draws and self.noise:
            errors = np.random.default_rng(0).normal(0, self.noise, (400, len(words), DIM))
            linear = np.einsum(
                "nisd,isd->ni", errors[:, local.words], local.gradient(self.rho[quantity.words])
            )
            centre = quantity.scale.forward(values["estimate"][1])
            values["draws"] = ("chain", "draw", "item"), quantity.scale.back(centre + linear)[None]
        return xr.Dataset(values)

    def fit_settings(self):
        return FitSettings(method="known")

    def tallies(self, words, dim):
        return {}


def vectors(frequency_effect=0.0):
    rho = np.random.default_rng(0).standard_normal((N_WORDS, DIM))
    rho[:, 0] += frequency_effect * np.linspace(-1, 1, N_WORDS)
    return rho


def lists(rng, start, stop, n_lists=2, size=8):
    return (
        (start + rng.permutation(stop - start)[: n_lists * size]).astype(str).reshape(n_lists, -1)
    )


def test_the_placebo_sees_through_an_effect_of_frequency():
    fit, rng, results = Known(vectors(frequency_effect=3)), np.random.default_rng(1), []
    for _ in range(20):
        (x, a), (y, b) = lists(rng, 2000, 3000), lists(rng, 100, 400)
        result = fit.weat(x, y, a, b)
        assert result["permutation"]["p_value"] < 0.05
        results.append(pmemb.table(result).loc["effect_size"])
    estimates, means, p_values = (
        np.array([row[name] for row in results])
        for name in ("estimate", "placebo_mean", "placebo_p")
    )
    assert means.mean() == pytest.approx(estimates.mean(), abs=0.08) and means.mean() > 1
    assert 0.35 < p_values.mean() < 0.65


def test_the_placebo_keeps_a_real_effect_in_either_direction():
    rho, (x, y, a, b) = vectors(), lists(np.random.default_rng(2), 500, 1500, 4)
    rho[np.append(x, a).astype(int), 1] += 4
    fit = Known(rho)
    for first, second in ([x, y], [y, x]):
        assert (fit.weat(first, second, a, b)["placebo"]["p_value"] < 0.01).all()
    assert "placebo" not in fit.weat(x, y, a, b, placebo=False).children


def test_each_words_placebo_is_uniform_whatever_its_frequency():
    fit, words = Known(vectors(frequency_effect=3)), np.arange(100, 2900).astype(str)
    result = fit.projection(words, (np.arange(2950, 3000).astype(str), list("123456789")))
    frame = pmemb.table(result)
    for part in (frame[:900], frame[-900:]):
        assert abs(part["estimate"].mean()) > 0.3
        assert (part["estimate"] - part["placebo_mean"]).mean() == pytest.approx(0, abs=0.01)
        assert (part["placebo_p"] < 0.05).mean() == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize("noise", [0, 0.9])
def test_resampled_words_give_the_spread_over_fresh_lists(noise):
    """Whether words differ in truth or by their errors, that spread is counted once."""
    fit, rng = Known(vectors(), noise), np.random.default_rng(3)
    options = {"placebo": False, "resample_words": True}
    errors = [
        pmemb.table(fit.weat(*lists(rng, 1000, 3000, 4, 12), **options))["se"]["statistic"]
        for _ in range(10)
    ]
    # The statistic is 12 (x̄ - ȳ)·(ā - b̄), and a mean of 12 unit vectors has variance 1 / 12 DIM.
    true_sd = 12 * (DIM * (2 / 12 / DIM) ** 2) ** 0.5
    # The noise alone gives 1.27, and counting it twice would give over 1.6.
    assert 0.9 < np.sqrt(np.mean(np.square(errors))) / true_sd < 1.5


def test_resampling_an_associations_lists_matches_the_variance_of_two_means():
    fit, (a, b) = Known(vectors()), lists(np.random.default_rng(4), 1000, 2000, size=10)
    cosines = [pmemb.table(fit.similarity([("5", w) for w in pole]))["estimate"] for pole in (a, b)]
    sd = sum(values.var() / 10 for values in cosines) ** 0.5
    frame = pmemb.table(fit.association(["5"], a, b, resample_words=True))
    assert frame["se"].item() == pytest.approx(sd * (18 / 16) ** 0.5, rel=0.1)  # Student's t
    reordered = pmemb.table(fit.association(["5"], a[::-1], b[::-1], resample_words=True))
    assert reordered["se"].item() == pytest.approx(frame["se"].item())
    with pytest.raises(pmemb.PmembError, match="one word"):
        fit.association(["5"], a[:1], b[:1], resample_words=True)
