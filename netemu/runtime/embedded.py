"""Starts a Ray of our own that listens on loopback alone and contacts nothing."""

import logging
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import ray
from ray._private import ray_constants, worker
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader

from netemu.runtime.engine import cores

OBJECT_STORE_BYTES = 300_000_000


def _rays_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("RAY_", "PYTHONBREAKPOINT"))}


@contextmanager
def settings(**variables: str) -> Iterator[None]:
    """Sets Ray's variables for a while. Afterwards they are as before, those that Ray itself set included."""
    before = _rays_variables()
    # Ray's own handler would answer SIGTERM with a stack dump.
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1"}
    os.environ.update(quiet, RAY_ENABLE_UV_RUN_RUNTIME_ENV="0", **variables)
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
def embedded_ray() -> Iterator[None]:
    with ExitStack() as stack:
        folder = stack.enter_context(_private_folder())
        stack.enter_context(
            settings(
                RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
                RAY_USAGE_STATS_REPORT_URL="none",
                RAY_AUTH_TOKEN=secrets.token_hex(32),
            )
        )
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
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
                _system_config={"enable_metrics_collection": False},
            )
        yield


@contextmanager
def _private_folder() -> Iterator[str]:
    """Short, as Ray's socket paths must be, and closed to others, as Ray's own folders are not."""
    folder = tempfile.mkdtemp(prefix="netemu-", dir="/tmp")
    # It outlives a killed driver just long enough to sweep up: its `read` ends when our end of the pipe does.
    sweep = ["sh", "-c", 'read -r done || { sleep 2; rm -rf -- "$0"; }', folder]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(sweep, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as sweeper:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            sweeper.communicate(b"\n")
