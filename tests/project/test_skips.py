"""Where everything is installed, a test that skips has failed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """\
import pytest
def test_runs(): assert True
def test_skips_itself(): pytest.skip("no browser")
@pytest.mark.skipif(True, reason="no namespaces")
def test_is_marked(): assert True
def test_on_public_data(public_data): pytest.skip("a file is missing")
"""


@pytest.mark.parametrize(
    ("variables", "status", "outcome"),
    [
        ({}, 0, "1 passed, 4 skipped in"),
        ({"NETEMU_NO_SKIPS": "1"}, 1, "1 failed, 1 passed, 1 skipped, 2 errors in"),
        ({"NETEMU_NO_SKIPS": "1", "NETEMU_DATA": "."}, 1, "2 failed, 1 passed, 2 errors in"),
    ],
)
def test_skips_fail_when_they_are_forbidden(variables, status, outcome):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", ".")
    Path("test_some.py").write_text(TESTS)
    Path("test_module.py").write_text("import pytest\npytest.importorskip('no_such_module')\n")
    outside = {name: value for name, value in os.environ.items() if name not in ("NETEMU_NO_SKIPS", "NETEMU_DATA")}
    arguments = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    done = subprocess.run(arguments, env=outside | variables, capture_output=True, text=True)
    assert outcome in done.stdout
    assert done.returncode == status
