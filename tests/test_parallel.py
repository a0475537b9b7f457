import os
import signal
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

import pmemb
from pmemb.inference.bootstrap import fit as bootstrap
from pmemb.parallel import parallel_map


def test_results_keep_their_order_and_a_stream_is_read_lazily():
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


def test_a_cluster_gives_the_local_answer_though_a_worker_dies(speeches, topics, monkeypatch):
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        corpus = pmemb.read_corpus(speeches, client=client)
        np.testing.assert_array_equal(corpus.tokens, topics.tokens)
        counts = pmemb.count_pairs(corpus, client=client)
        assert (counts.positive != pmemb.count_pairs(topics).positive).nnz == 0
        model = pmemb.SGNS(corpus, 5, core=50, subsample=0)
        local = pmemb.fit_bootstrap(model, refits=8)
        workers = list(client.run(os.getpid).values())

        def kill_after_the_first(refits, *_):
            yield next(refits)
            os.kill(workers.pop(), signal.SIGKILL)
            yield from refits

        monkeypatch.setattr(bootstrap, "track", kill_after_the_first)
        remote = pmemb.fit_bootstrap(model, refits=8, client=client)
    assert len(workers) == 1
    tables = [pmemb.table(fit.similarity([("t0w0", "t1w15")])) for fit in (local, remote)]
    for column in ("estimate", "lower", "upper"):
        assert tables[1][column].item() == pytest.approx(tables[0][column].item(), abs=1e-6)
