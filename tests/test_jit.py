import os
import subprocess
import sys

FIT = """
import pmemb
corpus = pmemb.read_corpus([f"oak elm w{n % 3} ash w{n}" for n in range(12)], min_count=4)
print(pmemb.count_pairs(corpus, subsample=0).positive.sum().round())
"""


def test_kernels_run_without_compiling(capsys):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", FIT], env=environment, capture_output=True)
    exec(FIT)
    assert (done.stdout.decode().split(), done.stderr) == (capsys.readouterr().out.split(), b"")
