"""The driver's hold on the embedded Ray's processes. This file imports little, so that they can start first."""

import os
import select
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path

from netemu.core.errors import RunFailed

PACKAGE = Path(__file__).parents[3]
START_SECONDS = 180  # the first start after an install also compiles the kernels
STOP_SECONDS = 30
POLL_SECONDS = 0.1
ADDRESS_PREFIX = "Ray listens at "
# Ray would report usage, upload the working folder under `uv run`, and answer SIGTERM with a stack dump.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "none",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
# Actors share the cores, and a process that has a pool of threads cannot fork safely.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
ONE_THREAD["JE_ARROW_MALLOC_CONF"] = "background_thread:false"


def is_for_another_ray(variable: str) -> bool:
    """Ray's upper-case variables name clusters, tokens and servers. Its lower-case ones only tune it."""
    return variable.startswith("RAY_") and variable.isupper()


def drivers_path() -> list[str]:
    """Returns this process's search path without its relative entries, which move with the working folder."""
    path = [entry for entry in map(str, sys.path) if os.path.isabs(entry) and os.pathsep not in entry]
    found = PathFinder.find_spec("netemu", path)
    return path if found and found.origin == str(PACKAGE / "__init__.py") else [str(PACKAGE.parent), *path]


class Launch:
    """One embedded Ray, which starts in the background as soon as this is made."""

    def __init__(self) -> None:
        self.variables = {
            **QUIET,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(32).hex(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which means loopback alone, on any system
        }
        inherited = {name: value for name, value in os.environ.items() if not is_for_another_ray(name)}
        self.folder = f"/tmp/netemu-{os.urandom(6).hex()}"  # short, as the paths of Ray's sockets must be
        self._driver = os.getpid()
        self.stopped = False
        self.attended = False  # While this is set, `ray_ahead` will wait for Ray's end, so `release` need not.
        try:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", "netemu.engines.ray.start.supervisor", self.folder, str(self._driver)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**inherited, **self.variables, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(drivers_path())},
                start_new_session=True,  # Ctrl-C is for the driver, which needs its actors to save the results
            )
        except OSError as error:
            raise not_started(error) from None

    def address(self, abandoned: threading.Event) -> str:
        """Waits until the node is up and the fork server is warm, at which each closes its output."""
        output, said, deadline = self._supervisor.stdout, b"", time.monotonic() + START_SECONDS
        assert output
        while True:
            if abandoned.is_set() or time.monotonic() > deadline:
                raise not_started(f"it was not ready in {START_SECONDS} s")
            if select.select([output], [], [], POLL_SECONDS)[0]:
                if not (more := output.read(select.PIPE_BUF)):
                    break
                said += more
        lines = said.decode(errors="replace").strip().splitlines()
        for line in lines:
            if line.startswith(ADDRESS_PREFIX):
                return line.removeprefix(ADDRESS_PREFIX)
        raise not_started(lines[-1] if lines else "its first process was killed")

    def end_in(self, seconds: float) -> None:
        """Tells the supervisor when to end Ray, in place of any earlier time. A fork of the driver is ignored."""
        assert self._supervisor.stdin
        if os.getpid() == self._driver and not self.stopped:
            with suppress(OSError, ValueError):
                self._supervisor.stdin.write(b"%f\n" % seconds)

    def stop(self) -> None:
        """Asks for the end, and does not wait."""
        self.end_in(0)
        self.stopped = True

    def release(self) -> None:
        """Stops it, and waits for that unless `ray_ahead` will."""
        self.stop()
        if not self.attended:
            self.close()

    def close(self) -> None:
        self.stop()
        try:
            self._supervisor.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._supervisor.kill()
        for pipe in filter(None, [self._supervisor.stdin, self._supervisor.stdout]):
            pipe.close()
        if self._supervisor.returncode != 0 and os.getpid() == self._driver:  # it could not tidy up
            shutil.rmtree(self.folder, ignore_errors=True)


def not_started(reason: object) -> RunFailed:
    return RunFailed(f"Ray did not start: {reason}. To run without Ray, use --engine local")


def job_address() -> str | None:
    """Returns the cluster's address, if this process is a Ray Job."""
    return os.environ.get("RAY_ADDRESS", "auto") if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None


_ahead: list[Launch] = []
os.register_at_fork(after_in_child=_ahead.clear)


@contextmanager
def ray_ahead(address: str | None) -> Iterator[None]:
    """Gives Ray a head start for a run within: it comes up while the scenario is read, and ends during the report."""
    # Another thread may be halfway through importing Ray.
    running = getattr(sys.modules.get("ray"), "is_initialized", lambda: False)()
    launch = None
    if not (address or job_address() or running or _ahead):
        with suppress(RunFailed):  # the run tries again, and reports it
            launch = Launch()
    if launch is None:
        yield
        return
    launch.attended = True
    _ahead.append(launch)
    try:
        yield
    finally:
        launch.attended = False
        with suppress(ValueError):
            _ahead.remove(launch)
            launch.stop()
        if launch.stopped:  # or else another run in this process still uses it
            launch.close()


def take_launch() -> Launch:
    """The Ray that has a head start, or else a new one."""
    try:
        return _ahead.pop()
    except IndexError:
        return Launch()
