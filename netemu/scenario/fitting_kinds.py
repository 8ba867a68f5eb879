"""The kinds of averaging and fitting."""

from netemu.algorithms.averaging.average_consensus import AverageConsensus
from netemu.algorithms.averaging.gossip import Gossip
from netemu.algorithms.averaging.push_sum import PushSum
from netemu.algorithms.fitting.admm import ADMM
from netemu.algorithms.fitting.centralized_optimum import CentralizedOptimum
from netemu.algorithms.fitting.extra import Extra
from netemu.algorithms.fitting.gradient_descent import GradientDescent
from netemu.algorithms.fitting.gradient_tracking import GradientTracking
from netemu.signals.dataset import Dataset
from netemu.signals.values import Values

SIGNALS: tuple[type, ...] = (Values, Dataset)
ALGORITHMS: tuple[type, ...] = (
    AverageConsensus,
    PushSum,
    Gossip,
    GradientDescent,
    Extra,
    GradientTracking,
    ADMM,
    CentralizedOptimum,
)
