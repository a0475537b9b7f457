import os
import pickle
import signal
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import pmemb
from pmemb.inference import bootstrap
from pmemb.parallel import _Pickled, parallel_map
from pmemb.regression.estimator import linearization


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


def kill_a_worker_midway(module, client, monkeypatch):
    """After the first result of `module`'s next loop. Returns the list of those killed."""
    client.wait_for_workers(2)
    worker, killed = next(iter(client.run(os.getpid).values())), []

    def track(results, *_):
        yield next(results)
        if not killed:
            os.kill(worker, signal.SIGKILL)
            killed.append(worker)
        yield from results

    monkeypatch.setattr(module, "track", track)
    return killed


def test_results_keep_their_order_and_a_stream_is_read_lazily(monkeypatch):
    monkeypatch.setenv("PMEMB_THREADS", "3")  # each thread reads ahead
    taken = []

    def stream():
        for number in range(1000):
            taken.append(number)
            yield number

    def slow_when_even(number):
        time.sleep(0.002 * (number % 2 == 0))
        return sum(parallel_map(abs, [number, 0]))  # nested, which must not deadlock

    results = parallel_map(slow_when_even, stream())
    assert [next(results) for _ in range(10)] == list(range(10))
    assert len(taken) < 500
    results.close()


def test_a_worker_passes_on_what_it_was_sent_and_not_what_it_has_cached():
    counts = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    sent = _Pickled({"counts": counts, "none": np.empty(0), "function": lambda: 7})
    sent.value["cache"] = "filled by a task"
    passed_on = pickle.loads(pickle.dumps(sent)).value
    assert "cache" not in passed_on and passed_on["function"]() == 7
    np.testing.assert_array_equal(passed_on["counts"], counts)
    assert np.shares_memory(sent.value["counts"], counts)


def test_a_cluster_gives_the_local_answer_though_a_worker_dies(
    client, speeches, topics, monkeypatch
):
    corpus = pmemb.read_corpus(speeches, client=client)
    np.testing.assert_array_equal(corpus.tokens, topics.tokens)
    counts = pmemb.count_pairs(corpus, client=client)
    assert (counts.positive != pmemb.count_pairs(topics).positive).nnz == 0
    model = pmemb.SGNS(corpus, 5, core=50, subsample=0)
    local = pmemb.fit_bootstrap(model, refits=8)
    killed = kill_a_worker_midway(bootstrap, client, monkeypatch)
    remote = pmemb.fit_bootstrap(model, refits=8, client=client)
    assert killed
    tables = [pmemb.table(fit.similarity([("t0w0", "t1w15")])) for fit in (local, remote)]
    for column in ("estimate", "lower", "upper"):
        assert tables[1][column].item() == pytest.approx(tables[0][column].item(), abs=1e-6)


def test_regressions_groups_and_scores_on_a_cluster(client, text_model, text_fit, monkeypatch):
    def answers(client):
        regression = pmemb.fit_regression(text_model, "party + era", client=client)
        yield pmemb.table(regression.at(era=[0, 2]).similarity([("t0w0", "t1w15")]))
        killed = kill_a_worker_midway(linearization, client, monkeypatch) if client else True
        yield regression.changes(along="era", client=client)[["effect", "p"]]
        assert killed
        contrast = pmemb.fit_groups(text_model, "party").contrast("left", "right")
        yield contrast.differences(client=client)[["effect", "p"]]
        yield pmemb.score_documents(text_fit, text_model.data, ["t0w0"], client=client).documents()

    for local, remote in zip(list(answers(None)), answers(client), strict=True):
        pd.testing.assert_frame_equal(remote.sort_index(), local.sort_index(), atol=1e-4)
