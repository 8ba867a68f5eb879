"""A new environment with every dependency at the lower bound that pyproject.toml states, Ray's included."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT, command, refusal
from hosts import namespaces_work

SMOKE = [
    "engines/test_embedded.py::test_it_is_quiet_and_on_loopback_alone_even_if_ray_was_imported_first",
    "engines/test_cluster.py::test_a_head_given_no_address_listens_on_loopback_alone",
    "project/test_docs.py::test_the_examples_run[README.md]",
    "project/test_oldest.py::test_what_older_versions_got_wrong",
]


def test_what_older_versions_got_wrong():
    """Early pydantic 2.11 broke `init`, xarray the writing of results, and pandas 3.0 cut a cell at a NUL."""
    assert command("init", "recorded").exit_code == 0
    assert command("run", "recorded.yaml", "--engine", "local").exit_code == 0
    Path("log.csv").write_text("time,sensor,x,y\n0,0,1,2\0\0\0" + "1.7\n0,1,1,2\n")
    signals = {"kind": "recorded", "path": "log.csv", "regressors": ["x"], "output": "y"}
    assert "line 2" in refusal(signals=signals, steps=1, **{"network.sensors": 2})


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(not namespaces_work(), reason="needs network namespaces")
def test_the_lower_bounds_work(tmp_path):
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest = ["==".join(re.match(r"(.+)>=([0-9.]+)", requirement).groups()) for requirement in wanted]
    tools = "hypothesis", "pytest", "pytest-asyncio", "pytest-timeout"
    subprocess.run([sys.executable, "-m", "venv", "old"], check=True)
    subprocess.run(["old/bin/pip", "install", "--quiet", "--editable", ROOT, *oldest, *tools], check=True)
    offline = "unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "-"
    smoke = (
        "old/bin/pytest",
        "-x",
        "--timeout=200",
        "-p",
        "no:cacheprovider",
        *(ROOT / "tests" / test for test in SMOKE),
    )
    subprocess.run([*offline, *smoke], env=os.environ | {"NETEMU_NO_SKIPS": "1"}, check=True)
