"""The fork server. It imports Ray and netemu and loads the kernels once, and every worker shares that."""

import gc
import importlib
import marshal
import os
import pkgutil
import signal
import socket
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from netemu.engines.ray.start.naps import allow_naps
from netemu.engines.ray.start.supervisor import close_output

POSSIBLE = sys.platform == "linux"  # the system libraries of macOS do not survive a fork
KINDS = "netemu.algorithms", "netemu.signals", "netemu.faults"


def listen(path: str) -> socket.socket:
    """Whoever can connect can run code as us. The folder keeps others out, and so does the socket's own mode."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener


def load_actors_code() -> None:
    from netemu.core.compiled import compile_all

    importlib.import_module("netemu.engines.ray.actor")
    for package in KINDS:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)
    compile_all()


def serve(listener: socket.socket) -> NoReturn:
    from netemu.engines.ray.start.ray_private import load_worker_code

    load_worker_code()
    load_actors_code()
    gc.freeze()  # a collection would write to every shared page, and so copy it
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no worker is left a zombie
    close_output()
    while True:
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as stream:
            request = stream.read()
        with suppress(EOFError):  # a stub that was killed halfway
            command, environment = marshal.loads(request)
            if not os.fork():
                listener.close()
                _become_worker(command, environment)


def _become_worker(command: list[str], environment: dict[bytes, bytes]) -> NoReturn:
    import numpy as np

    from netemu.engines.ray.start.ray_private import run_worker

    try:
        os.setpgid(0, 0)  # the raylet kills a dead worker's whole group
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.environb.update(item for item in environment.items() if item not in os.environb.items())
        np.random.seed()  # or a user's code would draw the same numbers in every actor
        allow_naps()
        gc.enable()
        run_worker(command)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)
