"""The kinds of tracking."""

from netemu.algorithms.tracking.centralized_kalman import CentralizedKalman
from netemu.algorithms.tracking.diffusion_kalman import DiffusionKalman
from netemu.algorithms.tracking.information_consensus import InformationConsensus
from netemu.algorithms.tracking.kalman import Kalman
from netemu.algorithms.tracking.kalman_consensus import KalmanConsensus
from netemu.signals.tracking.target import Target

SIGNALS: tuple[type, ...] = (Target,)
ALGORITHMS: tuple[type, ...] = (Kalman, InformationConsensus, DiffusionKalman, KalmanConsensus, CentralizedKalman)
