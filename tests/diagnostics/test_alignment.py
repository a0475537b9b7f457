from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, cosine
from scipy.stats import ortho_group

from pmemb.errors import InputError, InputTypeError, PmembWarning
from pmemb.stability import average, displacement


def embedding(seed, n_words=200, dim=8):
    vectors = np.random.default_rng(seed).normal(size=(n_words, dim))
    return pd.DataFrame(vectors, [f"w{i}" for i in range(n_words)])


def turned(table, seed):
    return table @ ortho_group.rvs(table.shape[1], random_state=seed)


def test_a_rotated_copy_has_not_moved():
    a = embedding(0)
    b = turned(a, 1).sample(frac=1, random_state=0)
    aligned, raw = displacement(a, b), displacement(a, b, align=False)
    assert aligned["distance"].max() < 1e-12
    np.testing.assert_allclose(aligned["cosine"], 1)
    assert (aligned["overlap"] == 1).all() and (raw["overlap"] == 1).all()
    assert raw["distance"].median() > 1


def test_raw_measures_match_scipy():
    a = embedding(0, n_words=1500)  # enough for more than one block of the search
    b = a + embedding(1, n_words=1500) / 3
    found = displacement(a, b, align=False, k=5)
    near_a, near_b = (np.argsort(cdist(x, x, "cosine"))[:, 1:6] for x in (a, b))
    np.testing.assert_allclose(found["distance"], cdist(a, b).diagonal())
    np.testing.assert_allclose(found["cosine"], [1 - cosine(*x) for x in zip(a.values, b.values)])
    assert list(found["overlap"]) == [len({*x} & {*y}) / 5 for x, y in zip(near_a, near_b)]


def test_alignment_reaches_the_known_minimum():
    a, b = embedding(0).to_numpy(), embedding(1).to_numpy()
    least = (a**2).sum() + (b**2).sum() - 2 * np.linalg.norm(a.T @ b, "nuc")
    assert (displacement(embedding(0), embedding(1))["distance"] ** 2).sum() == pytest.approx(least)


def test_every_kind_of_embedding_is_matched_by_word(tmp_path):
    a = embedding(0)
    part = a.iloc[:49:-1]
    keyed = pytest.importorskip("gensim.models").KeyedVectors(8)
    keyed.add_vectors(list(part.index), part.to_numpy())
    keyed.save_word2vec_format(tmp_path / "word2vec.txt")
    keyed.save_word2vec_format(tmp_path / "glove.txt", write_header=False)
    fit = SimpleNamespace(words=list(part.index), vectors=part.to_numpy())
    files = [tmp_path / "word2vec.txt", str(tmp_path / "glove.txt")]
    for b in keyed, SimpleNamespace(wv=keyed), fit, dict(part.iterrows()), *files:
        found = displacement(a, b, align=False)
        assert list(found.index) == list(a.index[50:])
        assert found["distance"].max() < 1e-6


def test_among_limits_only_the_neighbour_search():
    a, b = embedding(0), embedding(1)
    found = displacement(a, b, among=50)
    assert found["overlap"][:50].equals(displacement(a[:50], b[:50])["overlap"])
    assert found["overlap"][50:].isna().all() and found["distance"].notna().all()


def test_a_zero_vector_has_no_cosine_or_neighbours():
    a = embedding(0)
    a.loc["w3"] = 0
    found = displacement(a, embedding(0))
    assert found.loc["w3"].isna().to_dict() == {"distance": False, "cosine": True, "overlap": True}
    assert (found["overlap"].drop("w3") == 1).all()


def test_doubtful_input_warns():
    with pytest.warns(PmembWarning, match="Only 5 shared words"):
        assert (displacement(embedding(0, 5), embedding(1, 5))["overlap"] == 1).all()
    with pytest.warns(PmembWarning, match="'w1'"):
        assert len(displacement(embedding(0).rename({"w2": "w1"}), embedding(0))) == 199


@pytest.mark.parametrize(
    ("other", "error", "cause"),
    [
        (embedding(1, dim=4), InputError, "dimensions"),
        (embedding(1).rename(str.upper), InputError, "share 0 words"),
        (embedding(1) * np.nan, InputError, "'w0' is not finite"),
        (embedding(1).reset_index(), InputError, "index"),
        ({}, InputError, "one row"),
        (np.ones((200, 8)), InputTypeError, "Label an array"),
    ],
)
def test_unusable_embeddings_are_refused(other, error, cause):
    with pytest.raises(error, match=cause):
        displacement(embedding(0), other)


def test_the_average_of_rotated_copies_is_the_first():
    a = embedding(0)
    np.testing.assert_allclose(average([a, turned(a, 1), turned(a, 2)[:150]]), a[:150], atol=1e-10)


def test_averaging_shrinks_noise_by_the_root_of_the_number_of_runs():
    truth = embedding(0)
    runs = [turned(truth + embedding(seed) / 10, seed) for seed in range(1, 10)]
    single, mean = (displacement(truth, x)["distance"].mean() for x in (runs[0], average(runs)))
    assert mean / single == pytest.approx(1 / 3, rel=0.1)


@pytest.mark.parametrize("runs", [[], "vectors.txt", embedding(0), 5])
def test_average_needs_a_list(runs):
    with pytest.raises((InputError, InputTypeError), match="list of embeddings"):
        average(runs)


def test_words_that_a_fit_never_saw_do_not_count_as_stable():
    fit = SimpleNamespace(words=list("abcd"), vectors=np.array([[1.0], [2], [0], [3]]))
    assert displacement(fit, fit, k=1).index.tolist() == list("abd")
