import json
import signal
import subprocess
import sys
from pathlib import Path

import h5netcdf
import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

import pmemb
from pmemb import storage

DATA = Path(__file__).parents[1] / "data"
PAIRS = [("t0w0", "t1w15"), ("t2w1", "t2w2")]


@pytest.mark.parametrize("method", ["map", "laplace", "bootstrap"])
def test_a_saved_fit_gives_the_same_answers(text_model, method, tmp_path):
    fit = getattr(pmemb, f"fit_{method}")(text_model)
    fit.save(tmp_path / "fit.nc")
    loaded = pmemb.load(tmp_path / "fit.nc")
    assert loaded.diagnostics == fit.diagnostics
    assert loaded.similarity(PAIRS).identical(fit.similarity(PAIRS))
    assert loaded.to_datatree(PAIRS[0]).identical(fit.to_datatree(PAIRS[0]))


@pytest.mark.parametrize("kind", ["map", "laplace", "advi", "nuts", "bootstrap", "groups"])
def test_files_of_format_1_still_open_and_answer(kind):
    expected = json.loads((DATA / "format-1.json").read_text())[kind]
    table = pmemb.table(pmemb.load(DATA / f"format-1-{kind}.nc").similarity([("War", "peace")]))
    for column, values in expected.items():
        np.testing.assert_allclose(table[column], values, rtol=1e-3)


@given(st.lists(st.text(st.characters()), min_size=1))
def test_any_text_round_trips(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("text") / "record.nc"
    storage.write(path, {"inner": {"words": words, "empty": np.zeros(0)}})
    assert storage.read(path)["inner"]["words"] == words


def test_a_lambda_tokenizer_and_spaces_survive_saving(speeches, tmp_path):
    texts = [text.replace(" ", "|").replace("t0w0", "Ice cream") for text in speeches.text]
    fit = pmemb.fit_map(pmemb.SGNS(pmemb.read_corpus(texts, tokenizer=lambda t: t.split("|")), 2))
    fit.save(tmp_path / "fit.nc")
    assert pmemb.load(tmp_path / "fit.nc").neighbors("Ice cream").equals(fit.neighbors("Ice cream"))
    with pytest.raises(pmemb.PmembError, match="Ice cream"):
        fit.save_word2vec(tmp_path / "vectors.txt")
    assert not (tmp_path / "vectors.txt").exists()
    fit.save_word2vec(tmp_path / "vectors.txt", space="_")
    assert "Ice_cream" in KeyedVectors.load_word2vec_format(tmp_path / "vectors.txt")


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_reads_the_exports(text_fit, binary, tmp_path):
    text_fit.save_word2vec(tmp_path / "vectors", binary=binary)
    read = KeyedVectors.load_word2vec_format(tmp_path / "vectors", binary=binary)
    for keyed in (read, text_fit.to_gensim()):
        assert keyed.index_to_key == text_fit.words
        np.testing.assert_array_equal(keyed.vectors, text_fit.vectors.astype("f4"))


def test_damaged_foreign_and_newer_files_get_clear_errors(text_fit, tmp_path):
    text_fit.save(path := tmp_path / "fit.nc")
    whole = path.read_bytes()
    at = whole.index(text_fit.vectors.tobytes()[:16])
    for content in (
        whole[: len(whole) // 2],
        b"",
        b"war,peace",
        whole[:at] + b"?!" + whole[at + 2 :],
    ):
        path.write_bytes(content)
        with pytest.raises(pmemb.PmembError, match="not a whole pmemb fit"):
            pmemb.load(path)
    path.write_bytes(whole)
    with h5netcdf.File(path, "a") as file:
        file.attrs["pmemb_format"] = 99
    with pytest.raises(pmemb.PmembError, match="version 99.*Upgrade"):
        pmemb.load(path)
    with pytest.raises(FileNotFoundError, match="no file"):
        pmemb.load(tmp_path / "other.nc")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path):
    storage.write(path := tmp_path / "fit.nc", {"old": 1})
    with pytest.raises(AttributeError):
        storage.write(path, {"array": np.ones(3), "unwritable": object()})
    assert storage.read(path) == {"old": 1} and list(tmp_path.iterdir()) == [path]


def test_being_killed_during_a_save_loses_nothing(tmp_path):
    storage.write(path := tmp_path / "fit.nc", {"old": 1})
    code = (
        "import os, sys, numpy; from pmemb import storage\n"
        "class Fatal:\n    def item(self): os.kill(os.getpid(), 9)\n"
        "storage.write(sys.argv[1], {'array': numpy.ones(10**6), 'later': Fatal()})"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    assert storage.read(path) == {"old": 1}
