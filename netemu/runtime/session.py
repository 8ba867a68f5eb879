"""The Ray that a run uses: the caller's, a cluster's, or an embedded one. Runs in one process share it."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import ClassVar

import ray
from ray.exceptions import AuthenticationError

from netemu.core.compiled import compile_all
from netemu.core.errors import BadInput, RunFailed
from netemu.runtime.embedded import embedded_ray, on_loopback, settings

ATTACH_SECONDS = 20
_lock = threading.Lock()


class _Keeper(threading.Thread):
    """Holds Ray open. Linux ends Ray's processes with the thread that started them, so that must not be a run's."""

    current: ClassVar["_Keeper | None"] = None

    def __init__(self, address: str | None) -> None:
        super().__init__(name="netemu-ray", daemon=True)
        self.address, self.users = address, 0
        self.ready: Future[None] = Future()
        self.release = threading.Event()

    def run(self) -> None:
        opening: AbstractContextManager = _attached(self.address) if self.address else embedded_ray()
        try:
            with opening:
                self.ready.set_result(None)
                self.release.wait()
        except Exception as error:
            if not self.ready.done():
                self.ready.set_exception(error)


@contextmanager
def ray_session(address: str | None) -> Iterator[bool]:
    """Yields whether the Ray is embedded."""
    if address is None and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:  # inside a Ray Job
        address = os.environ.get("RAY_ADDRESS", "auto")
    with _lock:
        keeper = _Keeper.current
        if keeper is None and not ray.is_initialized():
            keeper = _Keeper.current = _Keeper(address)
            keeper.start()
        elif address not in (None, "auto", keeper.address if keeper else ray.get_runtime_context().gcs_address):
            raise BadInput(f"this process already uses another Ray, so it cannot attach to {address}", "address")
        if keeper:
            keeper.users += 1
    try:
        if keeper:
            _await_start(keeper)
        yield keeper is not None and keeper.address is None
    finally:
        with _lock:
            if keeper:
                keeper.users -= 1
                if not keeper.users:
                    _Keeper.current = None
                    keeper.release.set()
                    keeper.join(0 if keeper.address and not keeper.ready.done() else 60)


def _await_start(keeper: _Keeper) -> None:
    if keeper.address is None:
        compile_all()  # while Ray starts
    try:
        keeper.ready.result(ATTACH_SECONDS if keeper.address else None)
    except (RunFailed, BadInput):
        raise
    except TimeoutError:
        raise RunFailed(_unreachable(str(keeper.address), f"no answer in {ATTACH_SECONDS} s")) from None
    except Exception as error:
        raise RunFailed(f"Ray did not start: {error}. --engine local runs without it") from None


@contextmanager
def _attached(address: str) -> Iterator[None]:
    if address != "auto":
        host, _, port = address.rpartition(":")
        if "://" in address or not host or not port.isdecimal() or not 0 < int(port) < 65536:
            raise BadInput(f"{address!r} should be the head's HOST:PORT, such as 127.0.0.1:6379, or auto", "address")
        try:  # Ray would go on trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        except OSError as error:
            raise RunFailed(_unreachable(address, error)) from None
    with on_loopback() if address.startswith(("127.", "localhost:")) else settings():
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
        except AuthenticationError:
            ray.shutdown()
            remedy = "Set RAY_AUTH_TOKEN, or RAY_AUTH_TOKEN_PATH, to the token that the head was started with"
            raise RunFailed(
                f"the cluster at {address} needs its token, and got none or a wrong one. {remedy}"
            ) from None
        except Exception as error:
            ray.shutdown()
            if "version mismatch" in str(error).lower():
                raise RunFailed(f"{error}\nInstall the same Ray and Python, down to the patch, everywhere") from None
            raise RunFailed(_unreachable(address, error)) from None
        try:
            yield
        finally:
            ray.shutdown()


def _unreachable(address: str, reason: object) -> str:
    return (
        f"cannot join a Ray cluster at {address} ({reason}). Check that the head runs there, that its ports are "
        "open, and that this machine is one of its nodes; from elsewhere, submit a Ray Job"
    )
