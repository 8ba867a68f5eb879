"""Starts a Ray of our own that listens on loopback alone and contacts nothing."""

import logging
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, worker
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from netemu.core.machine import cores

OBJECT_STORE_BYTES = 300_000_000


def _rays_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("RAY_", "PYTHONBREAKPOINT"))}


@contextmanager
def settings() -> Iterator[None]:
    """Sets Ray's variables for a while. Afterwards they are as before, those that Ray itself set included."""
    before = _rays_variables()
    # Ray's own handler would answer SIGTERM with a stack dump.
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1"}
    os.environ.update(quiet, RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")
    logger = logging.getLogger("ray")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    AuthenticationTokenLoader.instance().reset_cache()
    try:
        # Ray read its switches when it was imported, which the user may have done first.
        no_upload = patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        # It prints of many workers and of dead ones whatever the log level; we say what matters ourselves.
        with no_upload, patch.object(worker, "print_to_stdstream", lambda *_, **__: None):
            yield
    finally:
        for name in _rays_variables():
            del os.environ[name]
        os.environ.update(before)
        logger.setLevel(level)
        AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def on_loopback() -> Iterator[None]:
    """Otherwise Ray swaps 127.0.0.1 for an outward address, which it finds by a socket to a public one."""
    with settings(), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        yield


@contextmanager
def embedded_ray() -> Iterator[None]:
    with ExitStack() as stack:
        folder, doom = stack.enter_context(_private_folder())
        stack.enter_context(on_loopback())
        os.environ.update(RAY_USAGE_STATS_REPORT_URL="none", RAY_AUTH_TOKEN=secrets.token_hex(32))
        stack.callback(ray.shutdown, wait_for_processes=True)
        # The API server is what probes cloud metadata addresses, and it has no switch. The monitors only cost time.
        unwanted = dict.fromkeys(["start_api_server", "start_monitor", "start_log_monitor"], lambda *_, **__: None)
        with patch.multiple(Node, **unwanted):  # type: ignore[call-overload]
            ray.init(
                address="local",
                num_cpus=cores(),
                num_gpus=0,
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
                _temp_dir=f"{folder}/r",
                _system_config={"enable_metrics_collection": False, "task_events_report_interval_ms": 0},
            )
        # The rest of Ray dies with the driver, but the raylet's agents would linger for minutes.
        for child in psutil.Process(worker.global_worker.node.all_processes["raylet"][0].process.pid).children():
            with suppress(psutil.Error):
                if "agent" in " ".join(child.cmdline()[:3]).lower():
                    doom(child.pid)
        yield


@contextmanager
def _private_folder() -> Iterator[tuple[str, Callable[[int], object]]]:
    """Short, as Ray's socket paths must be, and closed to others, as Ray's own folders are not.

    Comes with a way to name processes to end if we are killed. A shell outlives us just long enough to sweep up.
    """
    folder = tempfile.mkdtemp(prefix="netemu-", dir="/tmp")
    script = """
        while read -r pid; do [ "$pid" ] || exit; set -- "$@" "$pid"; done
        kill -9 "$@"; sleep 2; rm -rf -- "$0"
    """
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["sh", "-c", script, folder],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    ) as sweeper:
        try:
            yield folder, lambda pid: sweeper.stdin and sweeper.stdin.write(b"%d\n" % pid)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            sweeper.communicate(b"\n")
