"""All that netemu uses of Ray's private API. Only the embedded start imports it."""

import functools
import importlib
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CodeType
from typing import Any

import ray
from ray._private import ray_constants, services, worker
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]
from ray.job_config import JobConfig

WORKER_MODULE = "ray._private.workers.default_worker"
# What a worker would import when it first serializes something.
LATE_MODULES = "ray._common.usage.usage_lib", "ray._common.pydantic_compat", "ray._private.arrow_serialization"
WORKER_OPTION = "--python_worker_command"
# The agents serve metrics and runtime environments, which we do not use, and take seconds to start. The raylet
# insists on both, so `cat` stands in: it reads a pipe from the raylet, and so ends with it.
NO_AGENTS = {
    "--dashboard_agent_command": 'sh -c "exec cat"',
    "--runtime_env_agent_command": 'sh -c "exec cat"',
    "--metrics-agent-port": "-1",
    "--metrics_export_port": "-1",
    "--runtime_env_agent_port": "-1",
}


class _NodeWithoutApiServer(Node):
    def start_api_server(self, *_: Any, **__: Any) -> None:
        """That server probes cloud metadata addresses, and has no switch."""


def start_node(launcher: list[str], **resources: Any) -> Node:
    """Starts the GCS and the raylet, and nothing else. `launcher` goes before each worker's command."""
    start_process = services.start_ray_process

    def start_edited(command: list[str], kind: str, **options: Any) -> Any:
        return start_process(_raylet_command(command, launcher) if kind == "raylet" else command, kind, **options)

    parameters = RayParams(num_gpus=0, no_monitor=True, include_log_monitor=False, **resources)
    with _replaced(services, "start_ray_process", start_edited):
        return _NodeWithoutApiServer(parameters, head=True, shutdown_at_exit=False, ray_init_cluster=True)


def _raylet_command(command: list[str], launcher: list[str]) -> list[str]:
    given = dict(word.partition("=")[::2] for word in command[1:])
    if missing := {WORKER_OPTION, *NO_AGENTS} - given.keys():
        raise RuntimeError(f"the raylet of Ray {ray.__version__} lacks {', '.join(sorted(missing))}")
    edited = {**NO_AGENTS, WORKER_OPTION: f"{subprocess.list2cmdline(launcher)} {given[WORKER_OPTION]}".lstrip()}
    kept = [word for word in command if word.partition("=")[0] not in edited]
    return [*kept, *map("=".join, edited.items()), "--dashboard_agent_listen_port=-1"]


@functools.cache
def load_worker_code() -> CodeType:
    """Imports what a worker does."""
    for name in *LATE_MODULES, "pydantic.v1", "pyarrow.json":
        with suppress(ImportError):  # the worker does without, or imports its own
            importlib.import_module(name)
    module: Any = importlib.import_module(WORKER_MODULE)
    return module.__loader__.get_code(WORKER_MODULE)


def run_worker(command: list[str]) -> None:
    """Runs a worker's command in this process, without the script that would only apply a runtime environment."""
    code = load_worker_code()
    words = command[command.index(code.co_filename) :]
    sys.argv = [word for word in words if not word.startswith("--language=")]
    exec(code, {"__name__": "__main__"})


def job_without_folders() -> JobConfig:
    """For any other job, Ray puts the working folder and the script's first on the workers' path."""
    return JobConfig(_client_job=True)


@contextmanager
def driver_switches() -> Iterator[None]:
    """Ray read these from the environment when it was imported, which the user may have done first."""
    with ExitStack() as stack:
        # Otherwise Ray swaps 127.0.0.1 for an outward address, which it finds by a socket to a public one.
        stack.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(_replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        stack.enter_context(_replaced(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        # Ray prints of many workers and of dead ones whatever the log level. We say what matters ourselves.
        stack.enter_context(_replaced(worker, "print_to_stdstream", lambda *_, **__: None))
        yield


def reread_environment() -> None:
    """Ray keeps the settings and the token that it first saw in the environment."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
