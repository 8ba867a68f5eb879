"""The cores and memory that this process may use: the host's, or less where a container's cgroup limits them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the files of the limit and of the use, and what the totals in memory.stat start with.
MEMORY_FILES = [("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")]
QUOTA_FILES = [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]]


def cores() -> int:
    """Returns how many cores it may use. A quota is rounded down, as Ray does."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    return max(1, min([allowed, *_quotas()]))


def total_memory() -> int:
    return min([int(psutil.virtual_memory().total), *(limit for limit, _ in _memory_limits())])


def free_memory() -> int:
    return max(0, min([int(psutil.virtual_memory().available), *(limit - used for limit, used in _memory_limits())]))


def _quotas() -> Iterator[int]:
    for group in _groups("cpu"):
        for files in QUOTA_FILES:
            with suppress(OSError, ValueError):  # it is of the other version, or says "max"
                quota, period = (int(word) for file in files for word in (group / file).read_text().split())
                if quota > 0:
                    yield quota // period


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Yields each limit with how much of it is used. Cached files do not count, as the kernel can drop them."""
    for group in _groups("memory"):
        for limit_file, use_file, prefix in MEMORY_FILES:
            try:
                limit, used = int((group / limit_file).read_text()), 0
            except (OSError, ValueError):  # it is of the other version, or says "max"
                continue
            with suppress(OSError, ValueError):  # some sandboxes show the limit alone
                used = int((group / use_file).read_text())
                counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                used -= sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
            yield limit, used


def _groups(controller: str) -> Iterator[Path]:
    """Finds the folders of our cgroup and of those above it, whose limits bind too. A container may see just one."""
    with suppress(OSError):  # only Linux has them
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top, own = CGROUPS / controller if controllers else CGROUPS, Path(path.lstrip("/"))
                yield from (top / group for group in (own, *own.parents))
