"""What this process has of its machine: its share of the cores and the memory, and the user's cache folder."""

import gc
import os
from pathlib import Path

#: A search's driver, its copy to MLflow and Ray itself need about this much, and each worker about this much more.
BASE_BYTES, WORKER_BYTES = 1.5e9, 0.7e9


def usable_cores() -> int:
    """The cores that `taskset`, a scheduler or a container's quota leave to this process."""
    from joblib import cpu_count

    return min([cpu_count(), *_numbers("SLURM_CPUS_PER_TASK")])


def usable_memory() -> int:
    """The bytes that this process and its children may have: the machine's, or the lowest limit that it was given."""
    import psutil

    of_slurm = _numbers("SLURM_MEM_PER_NODE") or [usable_cores() * each for each in _numbers("SLURM_MEM_PER_CPU")]
    limits = [*cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")), *(2**20 * each for each in of_slurm)]
    return min([psutil.virtual_memory().total, *limits])


def workers_that_fit(memory: int) -> int:
    return max(int((memory - BASE_BYTES) / WORKER_BYTES), 1)


def cgroup_limits(membership: Path, mount: Path) -> list[int]:
    """A scheduler such as Slurm puts its limit on a group far below the top, where Ray does not look."""
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            top, file = (mount / "memory", "memory.limit_in_bytes") if controllers else (mount, "memory.max")
            group = Path(name.lstrip("/"))
            files = (top / folder / file for folder in (group, *group.parents))
            limits += [path.read_text().strip() for path in files if path.exists()]
    return [int(limit) for limit in limits if limit.isdecimal()]


def cache_home() -> Path:
    import pooch

    return Path(pooch.os_cache("san-search"))


def collect_garbage_seldom() -> None:
    """For our own processes, which would spend a fifth of their imports' time looking for garbage that is not there."""
    gc.set_threshold(100_000, 10, 10)


def _numbers(variable: str) -> list[int]:
    """The variable's value, if that is a number above 0."""
    return [int(value)] if (value := os.environ.get(variable, "")).isdecimal() and int(value) else []
