"""The embedded Ray, in a process and a network namespace of its own, watched by strace."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SMALL, written
from hosts import namespaces_work

SCRIPT = """
import os, psutil, ray
import netemu

before = dict(os.environ)
netemu.run("scenario.yaml", actors=2, report=False)
try:
    netemu.run("scenario.yaml", actors=2, overrides={"algorithms": [{"kind": "custom", "path": "broken.py"}]})
except netemu.RunFailed as error:
    print(str(error).splitlines()[-1])
assert dict(os.environ) == before and not ray.is_initialized()
assert not psutil.wait_procs(psutil.Process().children(recursive=True), 20)[1]
"""
# An address that Ray could prefer to loopback, with no route beyond it.
ISOLATED = """
ip link set lo up
ip link add eth0 type veth peer name eth1
ip addr add 192.0.2.1/32 dev eth0
ip link set eth0 up
exec "$@"
"""


@pytest.mark.skipif(not shutil.which("strace") or not namespaces_work(), reason="needs strace and network namespaces")
def test_it_is_quiet_and_on_loopback_alone_even_if_ray_was_imported_first(tmp_path, monkeypatch):
    written(SMALL)
    Path("broken.py").write_text("import netemu\nclass Broken(netemu.Algorithm):\n  def step(self, *_): 1 / 0")
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    traced = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        "calls",
        "-e",
        "trace=connect,bind,sendto",
        sys.executable,
        "-c",
        SCRIPT,
    ]
    done = subprocess.run(["unshare", "--net", "sh", "-ec", ISOLATED, "-", *traced], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ZeroDivisionError: division by zero\n", "")
    addresses = set(
        re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.*?)"', Path("calls").read_text(errors="replace"))
    )
    assert "127.0.0.1" in addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not list((tmp_path / "home").glob(".ray*"))


def test_a_ray_that_the_caller_started_is_used_and_left_running():
    script = """
import netemu, ray, threading
from netemu.engines.ray.start.embedded import joined  # as the caller's ray.init(), but safe to run anywhere
from netemu.engines.ray.start.launch import Launch
launch = Launch()
with joined(launch.address(threading.Event()), launch.variables):
    session = ray.get_runtime_context().gcs_address
    assert netemu.run("scenario.yaml", actors=2, report=False).ok
    print(ray.get(ray.remote(lambda: 5).remote()), session == ray.get_runtime_context().gcs_address)
"""
    written(SMALL)
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "5 True\n"
