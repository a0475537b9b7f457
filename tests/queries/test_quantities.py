from dataclasses import replace

import numpy as np
import pytest

from pmemb.queries import quantities as q

RNG = np.random.default_rng(0)
CASES = [
    (q.cosine, q.FISHER_Z, 2),
    (q.distance, q.LOG, 2),
    (q.cooccurrence, q.LOGIT, 2),
    (q.Association(2), q.PLAIN, 6),
    (q.Projection(2), q.FISHER_Z, 6),
    (q.WeatStatistic(2, 5, 3), q.PLAIN, 10),
    (q.WeatEffectSize(2, 5, 3), q.effect_size_scale(3, 2), 10),
]


@pytest.mark.parametrize(("function", "scale", "n_slots"), CASES)
def test_closed_form_gradients_match_finite_differences(function, scale, n_slots):
    vectors = RNG.standard_normal((4, n_slots, 5))
    quantity = q.Quantity(function, np.zeros((4, n_slots), int), scale)
    opaque = replace(quantity, function=lambda v: function(v))
    np.testing.assert_allclose(quantity.gradient(vectors), opaque.gradient(vectors), atol=1e-6)


@pytest.mark.parametrize(("function", "scale", "_"), CASES[:2])
def test_a_word_with_itself_has_no_gradient(function, scale, _):
    twice = np.repeat(RNG.standard_normal((3, 1, 5)), 2, axis=1)
    assert not q.Quantity(function, np.zeros((3, 2), int), scale).gradient(twice).any()


@pytest.mark.parametrize(("function", "scale", "n_slots"), CASES[3:])
def test_items_that_share_an_axis_get_the_values_they_would_alone(function, scale, n_slots):
    rho, words = RNG.standard_normal((2, 3, 30, 5)), RNG.integers(30, size=(7, n_slots))
    words[:, function.n_targets :] = np.arange(n_slots - function.n_targets)
    values = q.Quantity(function, words, scale).at(rho, rho)
    np.testing.assert_allclose(values, function(rho[:, :, words]))
