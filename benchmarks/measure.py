"""What the benchmarks share."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
BENCH = HERE / "bench.yaml"
BIN = Path(sys.executable).parent


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # the process's peak
    output: str

    @property
    def summary(self) -> dict[str, Any]:
        return json.loads(self.output)

    @property
    def run_seconds(self) -> float:
        return self.summary["timing"]["run_seconds"]


def timed(*command: object, env: dict[str, str] | None = None) -> Timed:
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=env)
    output = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return Timed(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9, output)


def mpi(ranks: int, *script: object) -> Timed:
    """With these flags idle ranks yield; otherwise they spin, which slows DISROPT tenfold."""
    root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    flags = [*root, "--oversubscribe", "--mca", "mpi_yield_when_idle", 1, "-n", ranks]
    return timed(BIN / "mpiexec", *flags, sys.executable, *script)


def numpy_script(*script: object) -> Timed:
    """The faster of one BLAS thread and all, with OpenBLAS left to pick its own kernels."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    envs = [{**env, "OMP_NUM_THREADS": str(threads)} for threads in (1, os.cpu_count())]
    return min((timed(sys.executable, *script, env=each) for each in envs), key=lambda one: one.summary["seconds"])


def netemu(
    command: str, scenario: Path, *options: object, out: Path | None = None, cold: bool = False, **changes: object
) -> Timed:
    """The command, with its output in `out` or else a scratch folder. A `cold` one finds nothing compiled."""
    settings = [word for key, value in changes.items() for word in ("--set", f"{key}={json.dumps(value)}")]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as home:
        where = [] if command == "check" else ["--out", out or scratch]
        env = _with_nothing_compiled(home) if cold else None
        return timed(BIN / "netemu", command, scenario, "--json", *where, *options, *settings, env=env)


def _with_nothing_compiled(home: str) -> dict[str, str]:
    """Returns an environment with a copy of the package, and with empty folders wherever kernels may be kept."""
    shutil.copytree(HERE.parent / "netemu", Path(home, "netemu"), ignore=shutil.ignore_patterns("kernels"))
    return {**os.environ, **dict.fromkeys(("PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "TMPDIR"), home)}


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
