"""The variables that Ray reads in the driver."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from netemu.engines.ray.start.launch import QUIET


def _rays_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("RAY_", "PYTHONBREAKPOINT"))}


def before_import() -> dict[str, str]:
    """What Ray reads when it is imported. An older one sends a token that it is given only if it is also told to."""
    has_token = os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}
    return QUIET | ({"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token")} if has_token else {})


@contextmanager
def settings(variables: dict[str, str]) -> Iterator[None]:
    """Sets variables and silences Ray's log for a while. Afterwards all is as before, what Ray itself set included."""
    before, logger = _rays_variables(), logging.getLogger("ray")
    level = logger.level
    os.environ.update(variables)
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for name in _rays_variables().keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
        logger.setLevel(level)
