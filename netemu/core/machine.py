"""The cores and memory that this process may use."""

import os

import psutil


def cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def total_memory() -> int:
    return int(psutil.virtual_memory().total)


def free_memory() -> int:
    return int(psutil.virtual_memory().available)
