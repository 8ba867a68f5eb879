"""Run estimation algorithms on a sensor network of Ray actors.

Each name is imported when it is first used, so that an actor and `netemu --help` load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from netemu.algorithms.averaging.base import AveragingAlgorithm  # noqa: F401
    from netemu.algorithms.base import Algorithm, Inbox, Needs, Neighbours  # noqa: F401
    from netemu.algorithms.fitting.base import FittingAlgorithm  # noqa: F401
    from netemu.algorithms.tracking.base import Tracker  # noqa: F401
    from netemu.core.arrays import Sample, State  # noqa: F401
    from netemu.core.errors import BadInput, RunFailed  # noqa: F401
    from netemu.core.sums import dot  # noqa: F401
    from netemu.faults.base import Fault, LinkFault  # noqa: F401
    from netemu.faults.byzantine import Byzantine  # noqa: F401
    from netemu.faults.sensors import SensorFault  # noqa: F401
    from netemu.problems.averaging import AveragingSample  # noqa: F401
    from netemu.problems.fitting import FittingSample  # noqa: F401
    from netemu.signals.linear import Now, Signal  # noqa: F401
    from netemu.signals.losses import Loss  # noqa: F401
    from netemu.signals.tracking.measures import Reading  # noqa: F401
    from netemu.studies.checking import check  # noqa: F401
    from netemu.studies.live import Live  # noqa: F401
    from netemu.studies.live_async import AsyncLive  # noqa: F401
    from netemu.studies.result import Result, load, redraw  # noqa: F401
    from netemu.studies.running import compare, run, run_async  # noqa: F401
    from netemu.studies.sweeping import sweep  # noqa: F401

_HOMES = {
    "algorithms.base": ["Algorithm", "Inbox", "Needs", "Neighbours"],
    "core.arrays": ["Sample", "State"],
    "core.errors": ["BadInput", "RunFailed"],
    "core.sums": ["dot"],
    "faults.base": ["Fault", "LinkFault"],
    "faults.byzantine": ["Byzantine"],
    "faults.sensors": ["SensorFault"],
    "algorithms.averaging.base": ["AveragingAlgorithm"],
    "problems.averaging": ["AveragingSample"],
    "algorithms.fitting.base": ["FittingAlgorithm"],
    "problems.fitting": ["FittingSample"],
    "signals.losses": ["Loss"],
    "algorithms.tracking.base": ["Tracker"],
    "signals.tracking.measures": ["Reading"],
    "signals.linear": ["Now", "Signal"],
    "studies.checking": ["check"],
    "studies.live": ["Live"],
    "studies.live_async": ["AsyncLive"],
    "studies.result": ["Result", "load", "redraw"],
    "studies.running": ["compare", "run", "run_async"],
    "studies.sweeping": ["sweep"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"netemu.{home}"), name)
    raise AttributeError(f"module 'netemu' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
