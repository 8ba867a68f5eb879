"""Joins a cluster that others started, by Ray's public API alone."""

import json
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import ray
from ray.exceptions import AuthenticationError

from netemu.core.errors import BadInput, RunFailed
from netemu.engines.ray.start.launch import QUIET
from netemu.engines.ray.start.settings import settings
from netemu.engines.ray.start.shadows import hiding_hook, refuse_shadows

CONNECT_SECONDS = 5
PROBE_SECONDS = 10
HOOK = "worker_process_setup_hook"
TOKEN_REMEDY = (
    "Set RAY_AUTH_TOKEN, or RAY_AUTH_TOKEN_PATH, to the token that the head was started with, and "
    "RAY_AUTH_MODE=token, before Python starts"
)


@contextmanager
def attached(address: str) -> Iterator[None]:
    exact = address if address == "auto" else _checked(address)
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    # Ray refuses a second hook.
    if taken := HOOK in (job.get("runtime_env") or {}):
        refuse_shadows()
    with settings(QUIET), _without_rays_prints():
        try:
            environment = None if taken else {HOOK: hiding_hook()}
            ray.init(exact, runtime_env=environment, log_to_driver=False, logging_level=logging.CRITICAL)
        except Exception as error:
            ray.shutdown()
            if isinstance(error, AuthenticationError):
                raise RunFailed(_refused(address, exact)) from None
            if "version mismatch" in str(error).lower():
                raise RunFailed(
                    f"{error}\nInstall the same Ray and Python, down to the patch version, on every node"
                ) from None
            # An older Ray tells a wrong token from no answer only in its log.
            raise RunFailed(f"{unreachable(address, error)}. If it has a token: {TOKEN_REMEDY}") from None
        try:
            yield
        finally:
            ray.shutdown()


def unreachable(address: str, reason: object) -> RunFailed:
    return RunFailed(
        f"cannot join a Ray cluster at {address} ({reason}). Check that the head runs there, that its ports are "
        "open, and that this machine is one of its nodes; from elsewhere, submit a Ray Job"
    )


def _checked(address: str) -> str:
    """The address as Ray must be given it, once something is known to listen there."""
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise BadInput(f"{address!r} should be the head's HOST:PORT, such as 127.0.0.1:6379, or auto", "address")
    try:  # Ray would go on trying for minutes
        with socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS) as connection:
            reached = connection.getpeername()[0]
    except OSError as error:
        raise unreachable(address, error) from None
    # Ray swaps the usual spellings of loopback for an outward address, where a head on loopback does not listen.
    spelling = {"127.0.0.1": "[::ffff:127.0.0.1]", "::1": "[0:0:0:0:0:0:0:1]"}.get(reached, host)
    return f"{spelling}:{port}"


def _refused(address: str, exact: str) -> str:
    """Finds out why a cluster refused us. Ray's error is the same whether it wants another token or none."""
    with suppress(subprocess.SubprocessError):
        subprocess.run(
            [sys.executable, "-P", "-c", "import os, ray, sys; ray.init(sys.argv[1]); os._exit(0)", exact],
            env={**os.environ, "RAY_AUTH_MODE": "disabled"},
            capture_output=True,
            timeout=PROBE_SECONDS,
            check=True,
        )
        return (
            f"the cluster at {address} has no authentication, so whoever reaches it can run code on it. "
            "Start it with a token, or set RAY_AUTH_MODE=disabled to use it as it is"
        )
    return f"the cluster at {address} needs its token, and got none or a wrong one. {TOKEN_REMEDY}"


class _OwnOutput:
    """A stream that drops what Ray's threads write to it."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return len(text) if threading.current_thread().name.startswith("ray_") else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def _without_rays_prints() -> Iterator[None]:
    """Ray prints of many workers and of dead ones whatever the log level, which would spoil --json."""
    output = sys.stdout = _OwnOutput(sys.stdout)
    try:
        yield
    finally:
        if sys.stdout is output:
            sys.stdout = output.stream
