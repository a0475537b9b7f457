from dataclasses import dataclass, field

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client

from pmemb import storage
from pmemb.errors import InputError, InputTypeError, PmembError
from pmemb.reporting.figures.checks import plot_stability
from pmemb.stability import diffusion_distance, is_stable, stable_radius, study, summarize

SMALL = {"dim": 8, "options": {"epochs": 1}}


@dataclass
class SeedOnly:
    """A trainer that ignores order, drops the commonest word, and can be interrupted."""

    limit: int = field(default=100, repr=False)
    calls: int = field(default=0, repr=False)

    def __call__(self, corpus, dim, seed):
        if self.calls == self.limit:
            raise KeyboardInterrupt
        self.calls += 1
        words = corpus.words[:0:-1]
        return pd.DataFrame(np.random.default_rng(seed).normal(size=(len(words), dim)), words)


def order_only(corpus, dim, seed):
    places = np.linspace(0, len(corpus.tokens) - 1, len(corpus.words) * dim, dtype=int)
    vectors = corpus.tokens[places].reshape(-1, dim)
    return pd.DataFrame(vectors, corpus.words)


@pytest.fixture(scope="module")
def result(corpus):
    return study(corpus, n_pairs=4, sampling=True, **SMALL)


def test_the_result_is_labelled(result, corpus, tmp_path):
    assert result["distance"].dims == ("alignment", "case", "pair", "word")
    assert list(result["case"]) == ["order", "init", "both", "sampling", "all"]
    assert list(result["word"]) == list(corpus.words)
    assert result["symmetric_kl"].shape == (2, 5, 6)
    assert is_stable(result, 0.1, per_word=True).dims == ("alignment", "case", "word")
    result.to_netcdf(tmp_path / "study.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "study.nc"), result)


def test_histograms_share_their_bins(result):
    raw = result.sel(alignment="raw", case="init")
    edges = [*raw["bin_start"].to_numpy(), np.inf]
    counts = [np.histogram(pair, edges)[0] for pair in raw["distance"]]
    np.testing.assert_array_equal(raw["histogram"], counts)
    assert raw["diffusion_distance"][0] == diffusion_distance(counts[0], counts[1])


def test_the_summary(result):
    row = summarize(result, p=0.5).loc["aligned", "both"]
    part = result.sel(alignment="aligned", case="both")
    medians = np.median(part["distance"], axis=1)
    assert row["distance"] == pytest.approx(medians.mean())
    assert row["distance_sd"] == pytest.approx(medians.std(ddof=1), rel=1e-4)
    assert row["radius"] == stable_radius(part["distance"].to_numpy(), 0.5)
    assert row["overlap"] == pytest.approx(part["overlap"].to_numpy().mean())


@pytest.mark.parametrize(("trainer", "still"), [(SeedOnly(), "order"), (order_only, "init")])
def test_a_source_that_the_trainer_ignores_moves_nothing(corpus, trainer, still):
    table = summarize(study(corpus, trainer, dim=4, n_pairs=1)).loc["raw"]
    assert list(table.index[table["distance"] == 0]) == [still]


def test_an_interrupted_study_resumes(corpus, tmp_path):
    settings = {"dim": 4, "n_pairs": 3, "checkpoint": tmp_path / "study.nc"}
    with pytest.raises(KeyboardInterrupt):
        study(corpus, SeedOnly(limit=7), **settings)
    resumed = study(corpus, SeedOnly(limit=3), **settings)
    xr.testing.assert_identical(resumed, study(corpus, SeedOnly(), dim=4, n_pairs=3))
    assert list(resumed["word"]) == list(corpus.words[1:])
    assert study(corpus, SeedOnly(limit=0), **settings | {"n_pairs": 2}).sizes["pair"] == 2


def test_a_foreign_checkpoint_is_refused_and_kept(corpus, tmp_path):
    settings = {"corpus": corpus, "n_pairs": 1, "checkpoint": tmp_path / "study.nc", **SMALL}
    study(**settings)
    changes = {"dim": 4, "seed": 1, "trainer": "skipgram", "options": {}, "block": 500}
    for name, value in (changes | {"corpus": corpus.blocks(1000).subset([0, 1])}).items():
        with pytest.raises(InputError, match=f"differs in its {name}"):
            study(**settings | {name: value})
    storage.write(tmp_path / "fit.nc", {"kind": "fit"})
    (tmp_path / "notes.txt").write_text("mine")
    for name in "fit.nc", "notes.txt":
        with pytest.raises(InputError, match="not a checkpoint of this method"):
            study(**settings | {"checkpoint": tmp_path / name})
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_cluster_gives_the_same_numbers(corpus, result):
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        remote = study(corpus, n_pairs=1, sampling=True, client=client, **SMALL)
    xr.testing.assert_equal(remote["distance"], result["distance"].isel(pair=[0]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"corpus": "corpus.txt"}, "read_corpus"),
        ({"trainer": "glove"}, "'skipgram'"),
        ({"n_pairs": 0}, "n_pairs"),
        ({"block": 20_000}, "gensim's limit"),
        ({"options": {"windows": 2}}, "windows"),
        ({"options": {"epochs": 0}}, "epochs"),
        ({"options": {"workers": 4}}, "sets .* workers"),
        ({"trainer": "pmemb", "sampling": True}, "sampling"),
        ({"trainer": lambda corpus, dim, seed: None}, "NoneType"),
        ({"trainer": "fasttext", "options": {"bucket": 10**12}}, "memory"),
        ({"checkpoint": "no/such/folder.nc"}, "create the folder"),
        ({"checkpoint": "a.nc", "trainer": lambda corpus, dim, seed: None}, "not lambda"),
    ],
)
def test_bad_settings_are_refused(corpus, settings, cause):
    with pytest.raises(PmembError, match=cause):
        study(**{"corpus": corpus} | settings)


def test_one_block_has_no_order(corpus):
    with pytest.raises(InputError, match="no order to vary"):
        study(corpus.blocks(1000).subset([0]))


def test_the_plot_shows_the_results_medians(result):
    figure = plot_stability(result.assign_attrs(trainer=r"$\broken$"))
    figure.canvas.draw()
    drawn = [line.get_ydata()[0] for line in figure.axes[0].lines if line.get_linewidth() == 2]
    np.testing.assert_allclose(drawn, result["distance"][0].median(["pair", "word"]), rtol=1e-6)
    plt.close(figure)
    with pytest.raises(InputTypeError, match="study"):
        plot_stability(summarize(result))


def test_pmemb_ignores_order_and_all_but_ignores_its_start(corpus):
    # With fewer dimensions than topics, several modes would be equally good.
    table = summarize(study(corpus, "pmemb", dim=6, n_pairs=1)).loc["aligned"]
    assert table.loc["order", "overlap"] >= 0.99
    assert table.loc["both", "cosine"] > 0.99
