"""The variables that Ray reads in the driver."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager


def _rays_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("RAY_", "PYTHONBREAKPOINT"))}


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
