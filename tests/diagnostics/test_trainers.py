from concurrent.futures import CancelledError

import numpy as np
import pytest

from pmemb.diagnostics.stability_study import Runner, Seeds, chain
from pmemb.stability import average, displacement

models = pytest.importorskip("gensim.models")
FastText, Word2Vec, word2vec_inner = models.FastText, models.Word2Vec, models.word2vec_inner

OPTIONS = {"cbow": {}, "skipgram": {}, "fasttext": {"bucket": 500}}


@pytest.mark.parametrize("name", OPTIONS)
def test_runs_repeat_exactly_until_a_seed_changes(corpus, name):
    run = Runner(corpus.blocks(1000), name, 8, OPTIONS[name] | {"epochs": 1})
    first = run(Seeds(0, 0, 0))
    assert first.equals(run(Seeds(0, 0, 0)))
    assert not any(first.equals(run(Seeds(*seeds))) for seeds in np.eye(3, dtype=int).tolist())


@pytest.mark.parametrize("name", OPTIONS)
def test_training_is_gensims_own(corpus, name):
    block = corpus.blocks(1000).subset([0])
    options = OPTIONS[name] | {"epochs": 1}
    kind = FastText if name == "fasttext" else Word2Vec
    model = kind(
        vector_size=8, sg=name == "skipgram", seed=4, min_count=1, sorted_vocab=0, **options
    )
    model.build_vocab_from_freq(dict(zip(block.words, map(int, block.word_counts))))
    model.random.seed([7, 0, 0])
    model.train([[block.words[i] for i in block.tokens]], total_examples=1, epochs=1)
    np.testing.assert_array_equal(Runner(block, name, 8, options)(Seeds(0, 4, 7)), model.wv.vectors)


def test_only_the_named_source_differs(corpus, monkeypatch):
    def watch(seeds):
        steps = []

        def record(model, sentences, *rest):  # trains nothing, so the vectors stay as they start
            steps.append((tuple(sentences[0]), model.random.randint(2**30)))

        monkeypatch.setattr(word2vec_inner, "train_batch_cbow", record)
        start = Runner(corpus.blocks(1000), "cbow", 8)(seeds)
        order = [block for block, _ in steps]
        assert sum(map(len, order)) == 5 * corpus.word_counts.sum()
        return {"order": order, "init": start.to_numpy().tolist(), "sampling": set(steps)}

    runs = [watch(seeds) for seeds in chain(0, 0)]
    changes = [[name for name in a if a[name] != b[name]] for a, b in zip(runs, runs[1:])]
    assert changes == [["order"], ["init"], ["sampling"]]


def test_a_stopped_runner_gives_up(corpus):
    with pytest.raises(CancelledError):
        Runner(corpus.blocks(1000), "cbow", 8, stopped=True)(Seeds(0, 0, 0))


def test_averages_of_gensim_runs_agree_better_than_single_runs(corpus):
    run = Runner(corpus.blocks(1000), "skipgram", 8)
    runs = [run(Seeds(seed, seed, seed)) for seed in range(10)]
    single = np.mean([displacement(a, b)["distance"].mean() for a, b in zip(runs, runs[5:])])
    assert displacement(average(runs[:5]), average(runs[5:]))["distance"].mean() < 0.8 * single
