"""A name that is planted in each place turns up in no file that is meant to be passed on."""

import pickle
import re
import shlex
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import pmemb
from pmemb.cli import main
from pmemb.scoring.knownwords import require_same_spelling

pytestmark = pytest.mark.filterwarnings("default::pmemb.PmembWarning")

# Every name begins with "qzxjv", and says where it was planted.
READING = {
    "stopwords": ["QzxjvStop", "qzxjvwild*", "qzxjvfirst qzxjvlast", "qzxjvtarget"],
    "replace": {"QzxjvForm": "person", "qzxjva qzxjvb": "person", "qzxjvhidden": "qzxjvtarget"},
    "phrases": ["qzxjvfirst qzxjvlast", "t0w0 qzxjvrare", "t0w0 t0w1", "qzxjvnever seen"],
}


@pytest.fixture(scope="module")
def table(speeches):
    """The first 20 rows are excluded, and 6 others have no party."""
    row = np.arange(len(speeches))
    everywhere = " QzxjvStop qzxjvwilder qzxjvfirst qzxjvlast QzxjvForm qzxjva qzxjvb qzxjvhidden"
    planted = np.select(
        [row < 20, row < 22, row == 40],
        [" qzxjvexcluded qzxjvmostly <b>qzxjvdebris</b>" * 9, " qzxjvmostly", " t0w0 qzxjvrare"],
        "",
    )
    return speeches.assign(
        text=speeches["text"] + everywhere + planted,
        consent=np.where(row < 20, "no", "yes"),
        party=pd.Categorical(speeches["party"].mask(row < 20, "qzxjvlevel").mask(row // 6 == 4)),
        author="qzxjvauthor" + speeches["author"].astype(str),
        email="qzxjvunused@example.org",
    )


@pytest.fixture(scope="module")
def consenting(table):
    corpus = pmemb.read_corpus(table, **READING)
    return corpus.subset(corpus.metadata["consent"] == "yes")


def random_vectors(corpus, dim, seed):
    return pd.DataFrame(np.random.default_rng(seed).random((len(corpus.words), dim)), corpus.words)


def contents(path):
    """A file's bytes, and all that is stored in it as netCDF, decompressed."""
    found = [path.read_bytes()]

    def gather(_, item):
        found.append(repr(dict(item.attrs)).encode())
        if isinstance(item, h5py.Dataset):
            values = np.asarray(item[()])
            found.append(b" ".join(values.ravel()) if values.dtype == object else values.tobytes())

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            file.visititems(gather)
    return b" ".join(found).lower()


def assert_no_name_in(folder, n_files):
    assert len(files := list(Path(folder).iterdir())) == n_files
    found = {path.name: set(re.findall(rb"qzxjv[a-z]+", contents(path))) for path in files}
    assert not any(found.values()), {name: words for name, words in found.items() if words}


def test_the_search_finds_a_name_in_a_compressed_file(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        name = np.frombuffer(b"QzxjvPlanted" * 50, np.uint8)
        file.create_dataset("a", data=name, compression="gzip")
    with pytest.raises(AssertionError, match="planted"):
        assert_no_name_in(tmp_path, 1)


def test_no_saved_fit_export_checkpoint_or_report_holds_a_name(consenting, tmp_path):
    model = pmemb.SGNS(consenting, 2, core=30)
    checkpoint = tmp_path / "checkpoint.nc"
    fits = {
        "laplace": pmemb.fit_laplace(model, draws=10),
        "bootstrap": pmemb.fit_bootstrap(model, unit="author", checkpoint=checkpoint),
        "counts": pmemb.fit_map(pmemb.SGNS(pmemb.count_pairs(consenting), 2, core=30)),
        "groups": pmemb.fit_groups(model, "party", resamples=5),
        "regression": pmemb.fit_regression(model, "party + era", resamples=5, unit=False),
    }
    for name, fit in fits.items():
        fit.save(tmp_path / f"{name}.nc")
    fit = fits["laplace"]
    (tmp_path / "fit.pickle").write_bytes(pickle.dumps(fit))
    fit.save_word2vec(tmp_path / "vectors.txt", space="_")
    fit.save_word2vec(tmp_path / "vectors.bin", binary=True, space="_")
    fit.to_datatree().to_netcdf(tmp_path / "draws.nc")
    options = {"dim": 2, "n_pairs": 2, "checkpoint": tmp_path / "study.nc"}
    study = pmemb.stability.study(consenting.blocks(200), random_vectors, **options)
    study.to_netcdf(tmp_path / "stability.nc")
    results = {"Corpus": consenting, "Near": fit.neighbors("person"), **fits}
    results["Scores"] = pmemb.score_documents(fit, consenting, ["person", "t0w1"])
    pmemb.report(results, tmp_path / "report.html")
    assert_no_name_in(tmp_path, 13)


def test_the_shell_leaves_no_name_either(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("in.csv", index=False)
    Path("stop.txt").write_text(
        "QzxjvStop qzxjvwild* qzxjvfirst qzxjvlast qzxjva qzxjvb qzxjvhidden"
    )
    Path("lemmas.csv").write_text("form,lemma\nQzxjvForm,person\n")
    Path("phrases.txt").write_text("t0w0 qzxjvrare\nt0w0 t0w1\nqzxjvnever seen\n")
    Path("out").mkdir()
    reading = "--where consent=yes --stopwords stop.txt --lemmas lemmas.csv"
    reading += " --phrase file:phrases.txt"
    for command in [
        f"fit in.csv -o out/fit.nc --dim 2 {reading} "
        "--checkpoint out/checkpoint.nc --report out/fit.html",
        f"score out/fit.nc in.csv -a person {reading} --report out/scores.html",
    ]:
        assert main(shlex.split(command)) == 0
    assert_no_name_in("out", 4)


def test_a_saved_fit_still_spells_queries_and_checks_a_text(table, consenting, tmp_path):
    pmemb.fit_map(pmemb.SGNS(consenting, 2, core=30)).save(tmp_path / "fit.nc")
    pmemb.load(tmp_path / "fit.nc").save(tmp_path / "fit.nc")
    vocabulary = pmemb.load(tmp_path / "fit.nc").vocabulary
    found = vocabulary.indices(["QZXJVFORM", "qzxjva qzxjvb", "T0W0 t0w1"])
    assert [vocabulary.words[word] for word in found] == ["person", "person", "t0w0 t0w1"]
    with pytest.raises(pmemb.PmembError, match="is a stop word"):
        vocabulary.indices(["qzxjvstop"])
    require_same_spelling(vocabulary, consenting)
    for option, other in {"replace": {"x": "person"}, "phrases": ["t1w0 t1w1"]}.items():
        with pytest.raises(pmemb.PmembError, match=f"{option}="):
            require_same_spelling(
                vocabulary, pmemb.read_corpus(table[:9], **READING | {option: other})
            )


@pytest.mark.parametrize("max_vocab", [None, 70])
def test_a_subset_is_fitted_as_if_only_it_had_been_read(table, max_vocab):
    corpus = pmemb.read_corpus(table, max_vocab=max_vocab, **READING)
    part = corpus.subset(np.arange(20, 120))
    model = pmemb.SGNS(part, 2)
    alone = pmemb.read_corpus(table[20:], max_vocab=max_vocab, **READING)
    assert model.words == alone.words and part.words == corpus.words
    np.testing.assert_array_equal(model.data.tokens, alone.tokens)
    part.metadata["later"] = 1
    assert "later" in model.data.metadata
    of_counts = pmemb.SGNS(pmemb.count_pairs(part), 2)
    assert of_counts.vocabulary.counts.min() >= 5 and not of_counts.vocabulary.rare_words


def test_documents_that_a_formula_drops_leave_no_name(speeches, tmp_path):
    dropped = speeches.index < 6
    text = speeches["text"].mask(dropped, speeches["text"] + " qzxjvdropped" * 200)
    corpus = pmemb.read_corpus(speeches.assign(text=text, party=speeches["party"].mask(dropped)))
    model = pmemb.SGNS(corpus, 2, core=30)
    groups = pmemb.fit_groups(model, "party", resamples=5, unit=False)
    groups.save(tmp_path / "groups.nc")
    assert_no_name_in(tmp_path, 1)
    pair = "t0w0", "t0w1"
    explained = pmemb.explain(
        groups, corpus, lambda g: g.contrast("left", "right").similarity(pair)
    )
    assert explained.units["uses"].sum() == corpus.lookup(pair)["count"].sum()


def test_a_fit_of_a_subset_knows_its_text(consenting):
    fit, pair = pmemb.fit_map(pmemb.SGNS(consenting, 2, core=30)), ("t0w2", "t1w1")
    own = consenting.with_own_words()
    first, second = (
        pmemb.explain(fit, corpus, lambda f: f.similarity(pair)) for corpus in (consenting, own)
    )
    pd.testing.assert_frame_equal(first.units, second.units)
    assert set(first.passages()["word"]) <= set(pair)
