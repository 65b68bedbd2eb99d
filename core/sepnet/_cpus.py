"""How many CPUs this process may really use. ONNX Runtime would count the host's."""

import os
from contextlib import suppress
from pathlib import Path

# The files that hold a container's quota and period, in cgroups v2 and v1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def available_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """A fraction of a CPU counts for nothing, since a thread that used it would be throttled."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such file, or the quota is "max"
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            if quota > 0:
                return max(1, min(cpus, quota // period))
    return cpus
