"""A container's limits, read from a mock cgroup."""

import psutil
import pytest
from helpers import run
from studies_on_hosts import NOTING, noting, point_bytes

import netemu
from netemu.core import machine

GB = 10**9
V2 = {
    "memory.max": 2 * GB,
    "memory.current": GB,
    "memory.stat": f"anon {GB // 2}\nactive_file {GB // 10}\ninactive_file {GB // 5}",
    "cpu.max": "150000 100000",
}
V1 = {
    "memory/memory.limit_in_bytes": 2 * GB,
    "memory/memory.usage_in_bytes": GB,
    "memory/memory.stat": f"inactive_file 7\ntotal_active_file {GB // 10}\ntotal_inactive_file {GB // 5}",
    "cpu/cpu.cfs_quota_us": 50000,
    "cpu/cpu.cfs_period_us": 100000,
}
UNLIMITED = {"memory.max": "max", "memory.current": 5, "cpu.max": "max 100000"}
NESTED = {f"pod/{name}": text for name, text in V2.items()} | {f"pod/own/{name}": v for name, v in UNLIMITED.items()}


@pytest.fixture
def contain(tmp_path, monkeypatch):
    def mock(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(machine, "CGROUPS", tmp_path)

    return mock


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/", V2), ("0::/pod/own", NESTED), ("4:memory:/docker/a1\n2:cpu,cpuacct:/docker/a1\n0::/", V1)],
    ids=["v2", "v2-limit-above", "v1"],
)
def test_the_limits_are_the_containers(contain, membership, files):
    contain(membership, files)
    assert (machine.cores(), machine.total_memory(), machine.free_memory()) == (1, 2 * GB, 1_300_000_000)


def test_with_no_limit_or_no_cgroups_they_are_the_hosts(contain):
    host = len(psutil.Process().cpu_affinity()), psutil.virtual_memory().total
    unlimited = {**UNLIMITED, **V1, "memory/memory.limit_in_bytes": 2**63 - 4096, "cpu/cpu.cfs_quota_us": -1}
    contain("4:memory:/\n2:cpu:/\n0::/", unlimited)
    assert (machine.cores(), machine.total_memory()) == host
    machine.MEMBERSHIP.unlink()
    assert (machine.cores(), machine.total_memory()) == host


def test_a_run_keeps_within_them(shared_ray, contain):
    contain("0::/", {**V2, "memory.max": GB, "memory.current": GB - 2 * point_bytes(), "memory.stat": "anon 1"})
    with pytest.raises(netemu.BadInput, match=r"the machine has 1\.0 GB"):
        run(overrides={"runs": 5_000_000})
    assert len(run(overrides={"network.sensors": 28}, engine="ray").summary["actors"]) == 1


@pytest.mark.slow
def test_a_sweep_runs_no_more_points_at_once_than_fit(shared_ray, contain, tmp_path):
    contain("0::/", {"memory.max": GB, "memory.current": GB - point_bytes() * 3 // 2})
    (tmp_path / "noting.py").write_text(NOTING)
    run(noting(tmp_path / "log"), study=netemu.sweep, vary={"seed": [1, 2, 3]}, engine="ray")
    assert (tmp_path / "log").read_text().split() == ["+", "-"] * 3
