"""Compiled code is reused, is never stale, and needs no place to write."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from netemu.core import kernel_cache

PIECES = """
from netemu.core.compiled import inline
SCALE, SHIFT, UNUSED = 2.0, 0.5, 1
@inline
def scaled(x):
    return SCALE * x
"""
MAIN = """
import pieces
from pieces import scaled
from netemu.core.compiled import kernel
@kernel
def value(x: float) -> float:
    return scaled(x) + pieces.SHIFT
"""
COUNTING = """
from numba.core import event
with event.install_recorder("numba:compile") as compiling:
    {}
print("compiled" if compiling.buffer else "loaded")
"""


def python(script, **variables):
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_change_in_another_file_is_compiled_and_nothing_else_is(tmp_path):
    def outcome(pieces, meanwhile="pass"):
        Path("pieces.py").write_text(pieces)
        script = f"import main; {meanwhile}" + COUNTING.format("print(main.value(10.0))")
        return python(script, NUMBA_CACHE_DIR=str(tmp_path / "cache"), PYTHONDONTWRITEBYTECODE="1")

    Path("main.py").write_text(MAIN)
    tripled = PIECES.replace("2.0", "3.0")
    assert outcome(PIECES, f"open('pieces.py', 'w').write({tripled!r})") == ["20.5", "compiled"]
    assert outcome(PIECES.replace("0.5, 1", "0.5, 2")) == ["20.5", "loaded"]
    assert outcome(tripled) == ["30.5", "compiled"]
    assert outcome(PIECES.replace("0.5", "0.25")) == ["20.25", "compiled"]
    assert outcome(PIECES.replace("* x", "+ x")) == ["12.5", "compiled"]
    for file in tmp_path.glob("cache/netemu/*"):
        file.write_bytes(file.read_bytes()[:1000])
    assert outcome(PIECES) == ["20.5", "compiled"]


def test_every_kernel_is_found_again_by_another_process():
    script = "import netemu.studies.running, netemu.core.compiled as c" + COUNTING.format("c.compile_all()")
    python(script)
    assert python(script) == ["loaded"]


def test_old_versions_do_not_pile_up(tmp_path):
    for version in range(kernel_cache.MOST_FILES + 10):
        kernel_cache._store(file := tmp_path / f"{version}.kernel", b"code")
        os.utime(file, (version, version))
    assert sorted(int(file.stem) for file in tmp_path.iterdir()) == list(range(10, kernel_cache.MOST_FILES + 10))


@pytest.mark.parametrize(("mode", "used"), [(0o700, True), (0o777, False)])
def test_a_temporary_folder_is_used_only_if_it_is_private(tmp_path, monkeypatch, mode, used):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (folder := tmp_path / f"netemu_kernels_{os.getuid()}").mkdir()
    folder.chmod(mode)
    assert (folder in kernel_cache._folders()) == used
