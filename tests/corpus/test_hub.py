"""Models of the hub, as folders that the tests build. Nothing here reaches the network."""

import json
from types import SimpleNamespace

import huggingface_hub.constants
import huggingface_hub.errors
import numpy as np
import pytest
from safetensors.numpy import save_file

import pmemb
from pmemb.cli import main
from pmemb.corpus.formats import hub

PIECES = ["[UNK]", *(f"t{n}" for n in range(5)), *(f"##w{n}" for n in range(16)), "T0w1"]
TABLE = np.random.default_rng(0).normal(size=(len(PIECES), 6)).astype(np.float32)
COMMIT = "0123456789" * 4


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def write_model(folder, tensors=None):
    folder.mkdir(parents=True)
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {p: n for n, p in enumerate(PIECES)}}
    padding = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_to_multiple_of": None}
    padding |= {"pad_id": 1, "pad_type_id": 0, "pad_token": "t0"}
    tokenizer = {"version": "1.0", "added_tokens": [], "padding": padding, "model": model}
    tokenizer["pre_tokenizer"] = {"type": "Whitespace"}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    encoder = {"embeddings.word_embeddings.weight": TABLE, "embeddings.LayerNorm.bias": TABLE[0]}
    save_file(tensors or encoder, folder / "model.safetensors")
    return folder


def cache_model(tmp_path, name):
    folder = tmp_path / "cache" / f"models--{name.replace('/', '--')}"
    write_model(folder / "snapshots" / COMMIT)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(COMMIT)


def learnt(corpus, *source, **options):
    prior = pmemb.priors.Pretrained(*source, scale=0.3, **options)
    return pmemb.SGNS(corpus, 5, core=50, prior=prior).description.prior


def test_a_vector_is_the_mean_of_a_words_pieces(tmp_path):
    model = hub.Model.find(write_model(tmp_path / "model"))
    vectors, n_pieces = model.vectors(["t1w2", "t1 t2w0", "t0w1", "other"])
    means = [TABLE[[2, 8]].mean(axis=0), TABLE[[2, 3, 6]].mean(axis=0), TABLE[-1], np.zeros(6)]
    np.testing.assert_allclose(vectors, means, atol=1e-6)
    assert list(n_pieces) == [2, 3, 1, 0]


def test_model2vec_shares_and_weighs_its_rows(tmp_path):
    rows, weights = np.arange(len(PIECES)) % 4, np.arange(len(PIECES), dtype=float)
    table = (10 * TABLE[:4]).astype(np.int8)
    plain = write_model(tmp_path / "plain", {"embeddings": TABLE.astype(np.float16)})
    np.testing.assert_allclose(hub.Model.find(plain).vectors(["t1"])[0], TABLE[[2]], atol=1e-2)
    small = write_model(tmp_path / "s", {"embeddings": table, "mapping": rows, "weights": weights})
    expected = (2.0 * table[2] + 8.0 * table[0]) / 2
    np.testing.assert_allclose(hub.Model.find(small).vectors(["t1w2"])[0][0], expected)


def test_the_language_chooses_the_model_or_is_asked_for(speeches, topics, tmp_path):
    for language, name in {"en": hub.ENGLISH, "de": hub.MULTILINGUAL}.items():
        cache_model(tmp_path, name)
        assert learnt(pmemb.read_corpus(speeches, language=language)).model == name
    english = pmemb.read_corpus(speeches["text"].str.replace("t4w0", "of the and"))
    assert learnt(english).model == hub.ENGLISH
    with pytest.raises(pmemb.PmembError, match='not known.*language="de"'):
        learnt(topics)
    assert learnt(topics, hub.MULTILINGUAL, revision=COMMIT).revision == COMMIT


@pytest.mark.filterwarnings("ignore:This fit has no intervals")
def test_a_saved_fit_names_its_model_and_no_longer_needs_it(speeches, topics, tmp_path, capsys):
    cache_model(tmp_path, hub.ENGLISH)
    speeches.to_csv("in.csv", index=False)
    command = "fit in.csv -o fit.nc --method map --dim 5 --core 50 --language en --pretrained"
    assert main(command.split()) == 0
    (tmp_path / "cache").rename("gone")
    fit = pmemb.load("fit.nc")
    assert (fit.diagnostics["model"], fit.diagnostics["revision"]) == (hub.ENGLISH, COMMIT)
    assert main(["score", "fit.nc", "in.csv", "-a", "t0w0", "--report", "r.html"]) == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert f"{hub.ENGLISH}, revision 012345678901" in page and "and the pretrained" in page
    assert main(command.split()) == 1
    assert "cannot be reached. Connect" in capsys.readouterr().err


def test_a_folder_is_recorded_without_its_path(topics, tmp_path):
    prior = learnt(topics, str(write_model(tmp_path / "private" / "model")))
    assert prior.model == "model" and len(prior.revision) == 64 and prior.matched.all()


@pytest.mark.parametrize(
    "path", ["vectors/glove.6B.txt", "a/b/model", "glove", "./model", "here/model"]
)
def test_a_mistyped_file_is_not_sought_on_the_hub(topics, path, tmp_path):
    (tmp_path / "here").mkdir()
    with pytest.raises(FileNotFoundError):
        learnt(topics, path)


@pytest.mark.parametrize("by_mirror", [False, True])
def test_a_wrong_name_is_told(topics, monkeypatch, by_mirror):
    def refuse(*_, **__):
        refusal = OSError()
        refusal.response = SimpleNamespace(status_code=404)
        if by_mirror:
            raise huggingface_hub.errors.LocalEntryNotFoundError("no file") from refusal
        raise refusal

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(pmemb.PmembError, match="owner/modle is no file.*Check the name"):
        learnt(topics, "owner/modle")


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", b"{", "tokenizer.json of model cannot be read"),
        ("model.safetensors", b"cut", "model.safetensors of model cannot be read"),
        ("model.safetensors", {"conv.weight": TABLE}, "no table of tokens"),
        ("model.safetensors", {"embeddings": TABLE[:3]}, "another model's"),
        ("model.safetensors", {"embeddings": TABLE * np.nan}, "not finite"),
    ],
)
def test_a_broken_folder_is_told(topics, tmp_path, file, content, cause):
    path = write_model(tmp_path / "model") / file
    path.unlink()
    if isinstance(content, dict):
        save_file(content, path)
    elif content:
        path.write_bytes(content)
    with pytest.raises(pmemb.PmembError, match=cause):
        learnt(topics, path.parent)


def test_a_model_that_only_spells_the_words_is_told(speeches, tmp_path):
    corpus = pmemb.read_corpus(speeches["text"].str.replace("w", "w0w0w"))
    with pytest.warns(pmemb.PmembWarning, match="into 4.0 pieces.*their language"):
        learnt(corpus, write_model(tmp_path / "model"))
