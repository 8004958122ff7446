"""How many CPUs this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path


def allocated_cpus() -> int:
    """The least of what the CPU affinity, Slurm and a container's quota allow."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    return max(min(limits), 1)
