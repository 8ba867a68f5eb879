"""The figures that a problem brings of its own.

They are in a file here with the problem's name, whose `charts(result)` yields them. It has only the stored result to
draw from, so the problem's `variables` put what it needs into the dataset.
"""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from netemu.report.drawing import Chart
from netemu.results.stored import Stored


def problem_charts(result: Stored) -> Iterator[Chart]:
    posed = {figures.get("problem") for figures in result.summary["algorithms"].values()}  # format 1 has none
    for module in pkgutil.iter_modules(__path__):
        if module.name.replace("_", " ") in posed:
            yield from import_module(f"{__name__}.{module.name}").charts(result)
