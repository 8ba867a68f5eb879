"""Every kind that a scenario can name. A new kind is one file, and one entry here."""

from netemu.algorithms.averaging.average_consensus import AverageConsensus
from netemu.algorithms.averaging.gossip import Gossip
from netemu.algorithms.averaging.push_sum import PushSum
from netemu.algorithms.centralized_eigenvector import CentralizedEigenvector
from netemu.algorithms.centralized_lms import CentralizedLMS
from netemu.algorithms.centralized_ls import CentralizedLS
from netemu.algorithms.centralized_sg import CentralizedSG
from netemu.algorithms.consensus_innovations import ConsensusInnovations
from netemu.algorithms.consensus_lms import ConsensusLMS
from netemu.algorithms.diffusion_lms import DiffusionLMS, DiffusionNLMS
from netemu.algorithms.diffusion_ls import DiffusionLS
from netemu.algorithms.distributed_sg import DistributedSG
from netemu.algorithms.fitting.admm import ADMM
from netemu.algorithms.fitting.centralized_optimum import CentralizedOptimum
from netemu.algorithms.fitting.extra import Extra
from netemu.algorithms.fitting.gradient_descent import GradientDescent
from netemu.algorithms.fitting.gradient_tracking import GradientTracking
from netemu.algorithms.lms import LMS
from netemu.algorithms.moller import Moller
from netemu.algorithms.sg import SG
from netemu.algorithms.total_least_squares import TotalLeastSquares
from netemu.algorithms.tracking.centralized_kalman import CentralizedKalman
from netemu.algorithms.tracking.diffusion_kalman import DiffusionKalman
from netemu.algorithms.tracking.information_consensus import InformationConsensus
from netemu.algorithms.tracking.kalman import Kalman
from netemu.algorithms.tracking.kalman_consensus import KalmanConsensus
from netemu.core.model import kinds_of
from netemu.faults.byzantine import Byzantine
from netemu.faults.loss import LinkFailure, Outage, PacketLoss, Partition
from netemu.faults.messages import Delay, LinkNoise, Quantize
from netemu.faults.sensors import Biased, Crash, Stuck
from netemu.network import generated, given, moving
from netemu.signals.arx import Arx
from netemu.signals.dataset import Dataset
from netemu.signals.gaussian import Autoregressive, Gaussian
from netemu.signals.matrix import GivenMatrix
from netemu.signals.recorded import Recorded
from netemu.signals.state_space import StateSpace
from netemu.signals.tracking.target import Target
from netemu.signals.values import Values

NETWORKS = kinds_of(
    generated.Ring,
    generated.Path,
    generated.Star,
    generated.Grid,
    generated.Complete,
    generated.Geometric,
    generated.ErdosRenyi,
    generated.WattsStrogatz,
    generated.BarabasiAlbert,
    generated.RandomRegular,
    given.Edges,
    given.GraphFile,
    given.Adjacency,
    given.Positions,
    given.Survey,
    given.Contacts,
    moving.Moving,
)
SIGNALS = kinds_of(Gaussian, Autoregressive, StateSpace, Arx, GivenMatrix, Recorded, Target, Values, Dataset)
ALGORITHMS = kinds_of(
    DistributedSG,
    SG,
    LMS,
    DiffusionLMS,
    DiffusionNLMS,
    ConsensusLMS,
    ConsensusInnovations,
    DiffusionLS,
    Moller,
    TotalLeastSquares,
    CentralizedSG,
    CentralizedLMS,
    CentralizedLS,
    CentralizedEigenvector,
    Kalman,
    InformationConsensus,
    DiffusionKalman,
    KalmanConsensus,
    CentralizedKalman,
    AverageConsensus,
    PushSum,
    Gossip,
    GradientDescent,
    Extra,
    GradientTracking,
    ADMM,
    CentralizedOptimum,
)
FAULTS = kinds_of(
    LinkFailure, PacketLoss, Outage, Partition, Crash, Delay, Quantize, LinkNoise, Biased, Stuck, Byzantine
)
