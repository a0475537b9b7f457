"""Running a job in a process of its own, so that its time and peak memory are its alone."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

_started = _lap = time.perf_counter()


def lap() -> float:
    """Seconds since the last lap, or since the process imported this."""
    global _lap
    _lap, before = time.perf_counter(), _lap
    return _lap - before


def so_far() -> dict[str, float]:
    """The seconds, imports included, the CPU seconds and the peak memory of this process."""
    # getrusage would count the parent's memory at the fork as well.
    status = Path("/proc/self/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
    seconds = time.perf_counter() - _started
    return {"seconds": seconds, "CPU time": time.process_time(), "peak GB": peak / 1e9}


def run(job, *arguments, checkout=None, **environment) -> dict[str, float]:
    """Call a function of the running script in a new process, with arguments as text.

    It imports pmemb from `checkout`, which is by default the script's own.
    """
    script = Path(sys.argv[0]).resolve()
    call = f"{script.stem}.{job.__name__}(*sys.argv[1:])"
    code = f"import harness, json, sys, {script.stem}; print(json.dumps({call}))"
    folders = os.pathsep.join([str(script.parent), str(checkout or script.parent.parent)])
    environment = os.environ | {"PYTHONPATH": folders} | environment
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


def show(name: str, figures: dict[str, float]) -> None:
    lines = (f"  {label:<40}{value:.4g}" for label, value in figures.items())
    print(f"\n{name}", *lines, sep="\n", flush=True)
