import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

from pmemb.errors import InputError
from pmemb.stability import diffusion_distance, symmetric_kl

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


@st.composite
def three_histograms(draw):
    bins = draw(st.integers(1, 40))
    counts = st.lists(st.integers(0, 50), min_size=bins, max_size=bins).filter(any)
    return [np.array(draw(counts)) for _ in range(3)]


def pyramid_by_loops(difference, sigma):
    """Eq. 9 and 10 term by term, with mirrored ends and the whole Gaussian."""
    total, n = sum(map(abs, difference)), len(difference)
    if n == 1:
        return total
    mirrored = [*difference, *difference[::-1]]
    weights = {step: np.exp(-(step**2) / (2 * sigma**2)) for step in range(-30, 31)}
    halved = [
        sum(w * mirrored[(i + step) % (2 * n)] for step, w in weights.items())
        / sum(weights.values())
        for i in range(0, n, 2)
    ]
    return total + pyramid_by_loops(halved, sigma)


def test_diffusion_distance_of_two_bins_in_closed_form():
    # Mirrored, (1, -1) repeats as 1 1 -1 -1: a wave of frequency pi/2, which blurring damps.
    assert diffusion_distance([1, 0], [0, 1]) == pytest.approx(2 + np.exp(-(np.pi**2) / 8), 1e-4)


@pytest.mark.parametrize(("bins", "sigma"), [(7, 1), (64, 1), (33, 2)])
def test_diffusion_distance_matches_the_formula(bins, sigma):
    p, q = np.random.default_rng(bins).dirichlet(np.ones(bins), 2)
    expected = pyramid_by_loops(p - q, sigma)
    assert diffusion_distance(p, 5 * q, sigma=sigma) == pytest.approx(expected, 1e-4)
    assert diffusion_distance(p, q, depth=0) == pytest.approx(np.abs(p - q).sum())


@pytest.mark.parametrize("start", [0, 31, 32])
def test_diffusion_distance_grows_with_a_shift(start):
    spikes = np.eye(128)
    found = [diffusion_distance(spikes[start], spikes[start + s]) for s in (1, 4, 16, 64)]
    assert (np.diff(found) > 0).all()


def test_symmetric_kl_matches_known_values():
    assert symmetric_kl([1, 1], [1, 3]) == pytest.approx(np.log(3) / 4)
    p, q = np.random.default_rng(0).dirichlet(np.ones(20), 2)
    assert symmetric_kl(p, q) == pytest.approx(entropy(p, q) + entropy(q, p))


def test_empty_bins():
    assert symmetric_kl([1, 0, 1], [1, 0, 3]) == pytest.approx(np.log(3) / 4)
    assert symmetric_kl([1, 0], [1, 1]) == np.inf
    assert symmetric_kl([1, 0], [1, 1], pseudocount=0.5) == pytest.approx(np.log(3) / 4)


@quick
@given(three_histograms())
def test_measures_are_symmetric_and_zero_on_equal_input(histograms):
    a, b, _ = histograms
    for measure in diffusion_distance, symmetric_kl:
        assert measure(a, a) == 0
        assert measure(a, b) == measure(b, a) >= -1e-15


@quick
@given(three_histograms())
def test_triangle_inequality(histograms):
    a, b, c = histograms
    assert diffusion_distance(a, c) <= diffusion_distance(a, b) + diffusion_distance(b, c) + 1e-12


@pytest.mark.parametrize("measure", [diffusion_distance, symmetric_kl])
@pytest.mark.parametrize(
    "bad", [[1, 2, 3], [1, -1], [0, 0], [1, np.nan], [], [[1, 2]], "ab", np.histogram([1, 2], 2)]
)
def test_bad_histograms_are_refused(measure, bad):
    with pytest.raises(InputError, match="h2"):
        measure([1, 2], bad)
