import fcntl
import json
import os
import pickle
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5netcdf
import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pmemb
from pmemb import storage
from pmemb.corpus.formats.vectors import read_vectors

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


def with_pooled_background(path):
    fit = pmemb.load(path)
    estimator = (fit if isinstance(fit, pmemb.Groups) else fit.at()).estimator
    fit = type(fit)(replace(estimator, background=estimator.background[:0]))
    fit = fit if isinstance(fit, pmemb.Groups) else fit.at(year=[1905, 1930])
    return pmemb.table(fit.similarity([("War", "peace")]))


@pytest.mark.parametrize("path", sorted(DATA.glob("format-*.nc")), ids=lambda path: path.stem)
def test_files_of_every_format_still_open_and_answer(path):
    version, kind = path.stem.rsplit("-", 1)
    answers = json.loads((DATA / f"{version}.json").read_text())
    expected, fit = answers[kind], pmemb.load(path)
    if kind == "regression":
        fit = fit.at(year=[1905, 1930])
    table = pmemb.table(fit.similarity([("War", "peace")]))
    if version < "format-4" and kind == "hierarchical":  # they answered by whole draws
        np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=0.01)
        np.testing.assert_allclose(table["se"], expected["se"], rtol=0.25)
        return
    if version < "format-3" and kind in ("groups", "regression"):
        # They hold text, which today's estimator answers from.
        np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=0.01)
        assert table.attrs["background"] == ("own" if version == "format-1" else "pooled")
        assert table.attrs["moving"] == ("all" if kind == "groups" else "targets")
        return
    if version < "format-6" and kind in ("groups", "regression"):
        # Their own background was another, so only the pooled one answers exactly as it did.
        np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=0.025)
        expected, table = answers[f"{kind} pooled"], with_pooled_background(path)
    for column, values in expected.items():
        np.testing.assert_allclose(table[column], values, rtol=1e-3)


@pytest.mark.parametrize("path", sorted(DATA.glob("format-[1-6]*.nc")), ids=lambda path: path.stem)
def test_an_earlier_file_saves_again_with_nothing_lost(path, tmp_path):
    pmemb.load(path).save(tmp_path / "again.nc")
    fits = [pmemb.load(path), pmemb.load(tmp_path / "again.nc")]
    fits = [fit.at(year=1905) if isinstance(fit, pmemb.Regression) else fit for fit in fits]
    first, second = (fit.similarity([("War", "peace")]) for fit in fits)
    assert first.identical(second)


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
    assert "Ice_cream" in read_vectors(tmp_path / "vectors.txt")[0]


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_reads_the_exports(text_fit, binary, tmp_path):
    text_fit.save_word2vec(tmp_path / "vectors", binary=binary)
    models = pytest.importorskip("gensim.models")
    read = models.KeyedVectors.load_word2vec_format(tmp_path / "vectors", binary=binary)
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


def test_a_lazy_fit_reads_and_checks_only_the_words_that_it_needs(
    text_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(storage, "BLOCK", 8)
    fit = pmemb.fit_bootstrap(text_model)
    fit.save(path := tmp_path / "fit.nc")
    lazy = pmemb.load(path, lazy=True)
    for ask in (lambda f: f.similarity(PAIRS), lambda f: f.cooccurrence([fit.words[:2]])):
        assert ask(lazy).identical(ask(fit))
        assert ask(pickle.loads(pickle.dumps(pmemb.load(path, lazy=True)))).identical(ask(fit))
    lazy.save(path)  # over the file that it reads from
    assert pmemb.load(path).similarity(PAIRS).identical(fit.similarity(PAIRS))

    whole, last = path.read_bytes(), fit.approximation.rho_moves.steps[0, -4:].tobytes()
    (damaged := tmp_path / "damaged.nc").write_bytes(whole.replace(last, bytes(len(last))))
    lazy, unharmed = pmemb.load(damaged, lazy=True), [fit.words[:2]]
    assert lazy.similarity(unharmed).identical(fit.similarity(unharmed))
    for read in (lambda: lazy.similarity([fit.words[-2:]]), lambda: pmemb.load(damaged)):
        with pytest.raises(pmemb.PmembError, match="damaged.nc is not a whole pmemb fit"):
            read()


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


def test_xarray_and_arviz_open_a_saved_fit(text_fit, tmp_path):
    text_fit.save(path := tmp_path / "fit.nc")
    for tree in (xr.open_datatree(path), az.from_netcdf(path)):
        with tree:
            rho = tree["estimate"]["rho"].sel(word="t2w3")
            np.testing.assert_array_equal(rho, text_fit.vectors[text_fit.words.index("t2w3")])
            assert tree["estimate"]["alpha"].dims == ("context", "dim")
            assert tree["description"].attrs["dim"] == 5
            assert tree["description/counting"].attrs["window"] == 5


def test_no_flipped_bit_loads_as_other_numbers(topics, tmp_path):
    fit = pmemb.fit_laplace(pmemb.SGNS(topics, 2, core=20, subsample=0), draws=10)
    fit.save(path := tmp_path / "fit.nc")
    whole, expected, n_refused = path.read_bytes(), pickled_content(path), 0
    for number, place in enumerate(np.linspace(0, len(whole) - 1, 200).astype(int)):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << number % 8
        path.write_bytes(damaged)
        try:
            assert pickled_content(path) == expected
        except pmemb.PmembError:
            n_refused += 1
    assert n_refused > 50


def pickled_content(path):
    return pickle.dumps(storage.read(path))


def test_a_full_disk_leaves_the_process_and_the_fit_alive(text_fit, tmp_path):
    text_fit.save(tmp_path / "fit.nc")
    code = (
        "import gc, resource, signal, pmemb\n"
        "fit = pmemb.load('fit.nc')\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "limits = resource.getrlimit(resource.RLIMIT_FSIZE)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))\n"
        "try: fit.save('full.nc')\n"
        "except pmemb.PmembError as error: print(error)\n"
        "gc.collect(); resource.setrlimit(resource.RLIMIT_FSIZE, limits); fit.save('again.nc')"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"free some space" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["again.nc", "fit.nc"]


def test_a_fit_opens_where_no_lock_can_be_had(text_fit, tmp_path):
    text_fit.save(path := tmp_path / "fit.nc")
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # so that HDF5's own lock would fail
        assert pmemb.load(path).words == text_fit.words


@pytest.mark.parametrize("lazy", [False, True])
def test_a_fit_opens_beside_xarray_in_either_order(text_fit, tmp_path, lazy):
    text_fit.save(path := tmp_path / "fit.nc")
    kept_open = h5py.File(path, "r", locking=True)
    loaded = pmemb.load(path, lazy=lazy)
    kept_open.close()
    with xr.open_datatree(path) as tree:
        assert tree["estimate"]["word"].values.tolist() == loaded.words


def test_unreadable_and_special_files_get_their_true_cause(text_fit, tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(pmemb.PmembError, match="not a regular file"):
        text_fit.save(pipe)
    assert pipe.is_fifo()
    text_fit.save(path := tmp_path / "fit.nc")

    def deny(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "open", deny)  # root could read it whatever its mode
    with pytest.raises(pmemb.PmembError, match="permission denied"):
        pmemb.load(path)


def test_saved_groups_hold_no_rare_word_and_no_unused_column(speeches, tmp_path):
    numbers = [f" 555{n:04d}" for n in range(len(speeches))]
    table = speeches.assign(text=speeches["text"] + numbers, email="ann@x.org")
    model = pmemb.SGNS(pmemb.read_corpus(table), dim=2)
    groups = pmemb.fit_groups(model, "era", resamples=5, unit=False)
    groups.save(tmp_path / "a.nc")
    content = (tmp_path / "a.nc").read_bytes()
    assert b"5550007" not in content and b"@x.org" not in content
    assert storage.read(tmp_path / "a.nc")["tokens"].max() == len(model.words)
    before, after = (
        pmemb.table(each.similarity([("t0w0", "t0w1")]))
        for each in (groups, pmemb.load(tmp_path / "a.nc"))
    )
    assert before.equals(after)
