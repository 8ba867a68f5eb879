"""Joins a Ray of our own, which listens on loopback alone and contacts nothing."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import ray

from netemu.engines.ray.start import ray_private
from netemu.engines.ray.start.launch import is_for_another_ray
from netemu.engines.ray.start.settings import settings


@contextmanager
def joined(address: str, variables: dict[str, str]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(ray_private.reread_environment)
        stack.enter_context(settings(variables))
        for name in set(filter(is_for_another_ray, os.environ)) - variables.keys():
            del os.environ[name]
        ray_private.reread_environment()
        stack.enter_context(ray_private.driver_switches())
        stack.callback(ray.shutdown)
        job = ray_private.job_without_folders()
        ray.init(address, job_config=job, log_to_driver=False, logging_level=logging.CRITICAL)
        yield
