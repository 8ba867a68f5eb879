"""Actors and tasks run the driver's code, whatever lies in the working folder."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import NETEMU, SMALL, assert_same, emulate, written
from hosts import Cluster, namespaces_work

import netemu

STRAY = "raise SystemExit('a stray file was imported')"
RUN = "run", "scenario.yaml", "--actors", "2", "--no-report"
SWEEP = "sweep", "scenario.yaml", "--vary", "seed=0,1", "--no-report"
needs_hosts = pytest.mark.skipif(not namespaces_work(), reason="network namespaces cannot be made here")


def litter(folder):
    (folder / "netemu").mkdir(parents=True)
    (folder / "netemu/__init__.py").write_text(STRAY)
    (folder / "coverage.py").write_text(STRAY)
    (folder / "scenario.yaml").write_text(json.dumps({**SMALL, "recovery": {"restarts": 0}}))


def test_on_the_embedded_ray():
    litter(Path())
    subprocess.run([NETEMU, *RUN, "--out", "ran"], check=True, timeout=120)
    assert_same(netemu.load("ran").data, emulate())
    subprocess.run([NETEMU, *SWEEP, "--out", "swept"], check=True, timeout=120)
    assert netemu.load("swept").ok


def test_after_the_caller_has_changed_its_folder():
    litter(Path("study"))
    script = "import os, netemu; run = netemu.run; os.chdir('study'); run('scenario.yaml', out='ran', report=False)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    assert_same(netemu.load("study/ran").data, emulate())


@pytest.fixture(scope="module")
def cluster():
    with Cluster(1) as started:
        litter(started.head.files / "study")
        yield started


def in_study(cluster, *command, **options):
    return cluster.head.run("env", "-C", "study", *command, **options)


@pytest.mark.slow
@needs_hosts
class TestOthersRay:
    def test_attached(self, cluster):
        in_study(cluster, "netemu", *RUN, "--address", cluster.address, "--out", "../attached")
        assert_same(netemu.load(cluster.head.files / "attached").data, emulate())
        in_study(cluster, "netemu", *SWEEP, "--address", cluster.address, "--out", "../swept")

    def test_in_a_job(self, cluster):
        """Ray puts the job's folder on the driver's PYTHONPATH too, so the command takes it off."""
        submit = "ray", "job", "submit", "--address", "http://127.0.0.1:8265", "--working-dir", "study", "--"
        command = "env", "-u", "PYTHONPATH", "netemu", *RUN, "--out", f"{cluster.disk}/job"
        cluster.head.run(*submit, *command, RAY_AUTH_MODE="token")
        assert_same(netemu.load(cluster.head.files / "job").data, emulate())

    def test_a_callers_ray_is_used_and_left_running_and_a_stray_file_is_named(self, cluster):
        script = f"""
import netemu, os, psutil, ray
ray.init("{cluster.address}", logging_level=50, log_to_driver=False)
try:
    with netemu.Live("{cluster.disk}/study/scenario.yaml", actors=2) as live:
        live.advance(3)
        actors = [p for p in psutil.process_iter(["cmdline"]) if "ray::BlockActor" in str(p.info["cmdline"])[:20]]
        print("nice", {{min(os.getpriority(os.PRIO_PROCESS, t.id) for t in p.threads()) for p in actors}})
except netemu.RunFailed as error:
    print(error)
print(ray.get(ray.remote(lambda: 5).remote()))
"""
        command = "python", "-P", "-c", script
        assert cluster.head.run(*command, RAY_AUTH_MODE="token").endswith("nice {0}\n5\n")
        assert f"would import {cluster.disk}/study/coverage.py" in in_study(cluster, *command, RAY_AUTH_MODE="token")


@pytest.mark.slow
@needs_hosts
def test_a_cluster_without_authentication_is_not_said_to_need_a_token():
    with Cluster(1, ray=False) as lone:
        (lone.head.files / "ray_bootstrap_config.yaml").write_text("{}")
        written(SMALL, lone.head.files / "scenario.yaml")
        quiet = {"RAY_USAGE_STATS_REPORT_URL": "none", "RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": None}
        start = (
            f"ray start --head --disable-usage-stats --include-dashboard=false --node-ip-address {lone.head.address}"
        )
        lone.head.run("sh", "-c", f"{start} >started 2>&1", **quiet)
        attach = "netemu", *RUN, "--address", lone.address
        assert "has no authentication" in lone.head.run(*attach, status=1, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=None)
        assert "Running on 2 Ray actors" in lone.head.run(*attach, **quiet)
