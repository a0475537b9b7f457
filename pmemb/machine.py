"""The cores, memory and folders that this process may use, which can be far less than it sees."""

import atexit
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# For cgroups v2 and v1: the limit's file, the usage's, and the prefix of entries in memory.stat.
MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def usable_cores() -> int:
    """The least that the affinity mask, a container's quota and a SLURM job allow."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(seen or 1, _cgroup_cores(MEMBERSHIP, CGROUPS), _slurm_cores()))


def free_memory() -> float:
    """The bytes left under the least of the machine's, a cgroup's, SLURM's and ulimit's limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    slurm_megabytes = min(
        _variable("SLURM_MEM_PER_NODE"), _variable("SLURM_MEM_PER_CPU") * _slurm_cores()
    )
    free = [psutil.virtual_memory().available, slurm_megabytes * 2**20 - used.rss]
    free += _cgroup_memory()
    if psutil.LINUX:
        for kind, size in [(psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)]:
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - size)
    return max(min(free), 0)


def find_room_to_compile() -> None:
    """Give PyTensor a temporary folder if it cannot write its own, as in a read-only home.

    It must run before PyTensor is imported. A folder that the user has set still comes first.
    """
    own = Path(os.path.expanduser("~/.pytensor"))
    with suppress(OSError), tempfile.TemporaryFile(dir=own if os.path.exists(own) else own.parent):
        return
    with suppress(OSError):  # with no room anywhere, a saved fit can still be queried
        folder = tempfile.mkdtemp(prefix="pmemb-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        settings = Path(folder, "pytensorrc")
        settings.write_text(f"[global]\nbase_compiledir = {folder}\n")
        users = os.environ.get("PYTENSORRC", "~/.pytensorrc")
        os.environ["PYTENSORRC"] = os.pathsep.join([str(settings), users])  # the later file wins


def _slurm_cores() -> float:
    return min(_variable("SLURM_CPUS_PER_TASK"), _variable("SLURM_CPUS_ON_NODE"))


@cache  # asked for in inner loops
def _cgroup_cores(membership: Path, root: Path) -> float:
    cores = math.inf
    for folder in _cgroup_folders(membership, root, "cpu"):
        version_1 = _read(folder / "cpu.cfs_quota_us") + _read(folder / "cpu.cfs_period_us")
        match _read(folder / "cpu.max") or version_1:
            case [quota, period] if quota.isdigit():
                cores = min(cores, int(quota) / int(period))
    return cores


def _cgroup_memory() -> Iterator[int]:
    for folder in _cgroup_folders(MEMBERSHIP, CGROUPS, "memory"):
        for limit_file, usage_file, prefix in MEMORY_FILES:
            if (limit := "".join(_read(folder / limit_file))).isdigit():
                usage = sum(map(int, _read(folder / usage_file)))
                fields = _read(folder / "memory.stat")
                stat = dict(zip(fields[::2], fields[1::2]))
                # The kernel gives the disk cache up before it kills anything.
                disk_cache = (stat.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                yield int(limit) - usage + sum(map(int, disk_cache))


def _cgroup_folders(membership: Path, root: Path, controller: str) -> Iterator[Path]:
    """The process's own cgroup and all those above it, since any of them may hold the limit."""
    for line in _read(membership):
        match line.split(":", 2):
            case [_, controllers, path] if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (root / controllers / folder for folder in [own, *own.parents])


def _read(path: Path) -> list[str]:
    """The file's fields; none if this system has no such file."""
    try:
        return path.read_text().split()
    except OSError:
        return []


def _variable(name: str) -> float:
    """A limit from the environment, where zero means none."""
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() and int(value) else math.inf
