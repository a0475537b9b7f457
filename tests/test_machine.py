import os
import resource
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import pmemb
from pmemb import machine, parallel
from pmemb.errors import require_memory
from pmemb.jit import jit
from pmemb.parallel import n_threads, parallel_map

MB = 10**6


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    """Puts the process in a made-up cgroup, on a machine of 64 cores."""

    def enter(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("PMEMB_THREADS", raising=False)
    return enter


def test_a_version_2_limit_on_a_parent_cgroup_holds(cgroup):
    files = {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}
    files |= {"job/step/memory.max": "max", "job/memory.max": 90 * MB}
    files |= {"job/memory.current": 80 * MB, "job/memory.stat": f"anon 5\ninactive_file {30 * MB}"}
    cgroup("0::/job/step", files)
    assert (n_threads(), machine.free_memory()) == (3, 40 * MB)


def test_a_version_1_container_sees_its_limits_at_the_root(cgroup):
    files = {"cpu,cpuacct/cpu.cfs_quota_us": 50_000, "cpu,cpuacct/cpu.cfs_period_us": 100_000}
    files |= {"memory/memory.limit_in_bytes": 50 * MB, "memory/memory.usage_in_bytes": 20 * MB}
    cgroup("4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f", files)
    assert (n_threads(), machine.free_memory()) == (1, 30 * MB)


def test_slurm_caps_hold_unless_overridden(cgroup, monkeypatch, topics):
    assert n_threads() == 64
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1")
    assert n_threads() == 4
    with pytest.raises(MemoryError, match="PMEMB_MEMORY"):
        pmemb.SGNS(topics, 5)
    monkeypatch.setenv("PMEMB_MEMORY", "inf")
    assert pmemb.SGNS(topics, 5).dim == 5
    monkeypatch.setenv("PMEMB_MEMORY", "lots")
    with pytest.raises(pmemb.PmembError, match="number of GB"):
        pmemb.SGNS(topics, 5)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces it")
def test_a_ulimit_holds():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(
        resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 500 * MB, before[1])
    )
    try:
        # With room for what another thread may take or give back meanwhile.
        require_memory(200 * MB, "This", "")
        with pytest.raises(MemoryError, match=r"0\.[3-7] GB is free"):
            require_memory(800 * MB, "This", "")
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def in_process_cluster(n_workers):
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    return LocalCluster(n_workers=n_workers, processes=False, protocol="tcp://", **options)


def test_blas_has_one_thread_in_each_worker_and_is_restored(monkeypatch):
    monkeypatch.setenv("PMEMB_THREADS", "2")
    with threadpool_limits(3, "blas"), in_process_cluster(2) as cluster, Client(cluster) as client:
        for where in (None, client):
            assert list(parallel_map(blas_threads, range(6), where)) == [{1}] * 6
            assert blas_threads() == {3}


def test_a_blas_whose_limit_is_per_thread_is_limited_on_each_thread(monkeypatch):
    monkeypatch.setenv("PMEMB_THREADS", "2")
    own = threading.local()  # as in MKL
    kind = type(parallel._blas(0).lib_controllers[0])
    monkeypatch.setattr(kind, "get_num_threads", lambda self: vars(own).get(self.filepath, 8))
    monkeypatch.setattr(kind, "set_num_threads", lambda self, n: setattr(own, self.filepath, n))
    assert list(parallel_map(blas_threads, range(6))) == [{1}] * 6
    assert blas_threads() == {8}


def run_python(code, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout.split()


def test_a_blas_that_loads_late_is_limited_too():
    code = """
from threadpoolctl import threadpool_info, threadpool_limits
from pmemb.parallel import parallel_map
list(parallel_map(abs, [1]))
import scipy.linalg
threadpool_limits(3)
print(*parallel_map(lambda _: max(pool["num_threads"] for pool in threadpool_info()), [1]))
"""
    assert run_python(code) == [b"1"]


def test_late_workers_are_used_and_items_stay_out_of_the_graph(recwarn):
    def slow(_):
        time.sleep(0.1)
        return threading.get_ident()

    with in_process_cluster(0) as cluster, Client(cluster) as client:
        threading.Timer(0.1, cluster.scale, [1]).start()
        results = parallel_map(slow, [np.zeros(2_000_000)] * 600, client)
        threads = {next(results)}
        cluster.scale(4)
        while len(threads) < 4:  # however long a busy machine takes to start them
            threads.add(next(results))
        results.close()
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    assert jit()(lambda x: x + 1)(1) == 2


def test_pytensor_loads_where_the_home_folder_cannot_be_written(tmp_path, monkeypatch):
    (home := tmp_path / "home").touch()  # not even root can write inside a file
    for name in "PYTENSOR_FLAGS", "PYTENSORRC":
        monkeypatch.delenv(name, raising=False)
    code = "import pmemb, pytensor; print(pytensor.config.compiledir)"
    (folder,) = run_python(code, HOME=str(home), TMPDIR=str(tmp_path))
    assert folder.startswith(bytes(tmp_path)) and os.listdir(tmp_path) == ["home"]
    code = "import os, pmemb; print('PYTENSORRC' in os.environ)"
    assert run_python(code, HOME=str(tmp_path)) == [b"False"]


@jit()
def spin(n):
    total = np.zeros(1)
    for step in range(n):
        total[0] += np.sin(step)
    return total, total.copy()


def test_ctrl_c_in_a_kernel_is_a_keyboard_interrupt():
    spin(1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        while True:
            spin(10_000_000)
