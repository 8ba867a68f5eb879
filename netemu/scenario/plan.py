"""A scenario that is ready to run: its files read, its defaults settled and everything checked."""

import math
from dataclasses import dataclass
from functools import cached_property

from netemu.algorithms.base import Algorithm
from netemu.core.conditions import Condition
from netemu.core.errors import some
from netemu.core.graph import Graph
from netemu.faults.base import Fault, Targets
from netemu.problems.base import Problem, Score
from netemu.readers.code import Code
from netemu.scenario.cautions import connected, idle_faults
from netemu.scenario.custom import origin_of
from netemu.scenario.model import LARGEST_NORM, Scenario
from netemu.scenario.reading import ScenarioFile
from netemu.signals.base import Measurements

# By default an estimate has diverged once it is this many times as large as the data gives reason for.
DIVERGED_RATIO = 1e12


@dataclass(frozen=True)
class Plan:
    """A plan is also the `Facts` from which algorithms choose their defaults."""

    file: ScenarioFile
    stated: Scenario
    scenario: Scenario  # the same, with every default filled in
    steps: int
    graph: Graph
    signals: Measurements
    faults: list[tuple[Fault, Targets]]  # the scenario's, and then a survey's losses
    posed: dict[type[Problem], Problem]
    recorded_values: int = 10_000_000  # of any one variable; past that, steps are thinned

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of sensors, parameters and runs."""
        return self.signals.site.shape

    @property
    def parameters(self) -> int:
        return self.signals.site.parameters

    @property
    def algorithms(self) -> dict[str, Algorithm]:
        return {str(algorithm.name): algorithm for algorithm in self.scenario.algorithms}

    @property
    def problems(self) -> list[Problem]:
        """Each algorithm's problem."""
        return [self.posed[algorithm.problem] for algorithm in self.scenario.algorithms]

    @property
    def judged(self) -> list[str]:
        """The algorithms that an expectation is about."""
        stated = self.scenario.expect.algorithms if self.scenario.expect else None
        return stated or [name for name, a in self.algorithms.items() if not a.centralized] or list(self.algorithms)

    @property
    def codes(self) -> list[Code]:
        """The user's own Python files."""
        origins = map(origin_of, [self.scenario.signals, *self.scenario.algorithms])
        return [origin.code for origin in origins if origin]

    @cached_property
    def scores(self) -> dict[str, Score]:
        return {name: score for problem in self.problems for name, score in problem.scores.items()}

    @cached_property
    def causes(self) -> list[str]:
        """The kinds of fault that can drop a message."""
        return list(dict.fromkeys(fault.kind for fault, _ in self.faults if fault.drops_messages))

    @cached_property
    def diverge_above(self) -> float:
        """The stated limit on an estimate's norm, or one that follows the data's units."""
        sizes = [problem.size(self.signals) for problem in self.posed.values()]
        sizes += [math.hypot(*algorithm.initial or ()) for algorithm in self.scenario.algorithms]
        return self.scenario.diverge_above or min(DIVERGED_RATIO * (max(sizes) or 1), LARGEST_NORM)

    @cached_property
    def conditions(self) -> list[Condition]:
        """The network's conditions and each algorithm's. One that several algorithms state is given once."""
        stated = [one for algorithm in self.scenario.algorithms for one in algorithm.conditions(self)]
        return [connected(self.graph, self.faults, self.steps), *{one.assumption: one for one in stated}.values()]

    @cached_property
    def warnings(self) -> list[str]:
        broken = [condition.otherwise for condition in self.conditions if condition.is_broken and condition.warns]
        return [*broken, *idle_faults(self.faults[: len(self.scenario.faults)], self.steps)]

    @property
    def notes(self) -> list[str]:
        return [*self.graph.notes, *self.signals.notes, *self.warnings]

    @property
    def largest_degree(self) -> int:
        return int(self.graph.degree.max())

    @property
    def diameter(self) -> tuple[int, bool]:
        return self.graph.distances.diameter, self.graph.distances.exact

    @property
    def ideal_conditions(self) -> list[Condition]:
        rule = weights if isinstance(weights := self.scenario.network.weights, str) else "your own"
        uneven = "The weights are not symmetric, so the theory of distributed SG does not apply."
        names = [fault.name for fault, _ in self.faults if fault.while_it_holds(range(self.steps))]
        return [
            Condition("The weights are symmetric and stochastic", self.graph.symmetric, rule, uneven, warns=True),
            Condition("Links and sensors are faultless", not names, some(names) or "no faults", "There are faults."),
            *self.signals.source.conditions(),
        ]

    @property
    def faults_that_zero_small_numbers(self) -> list[str]:
        return [str(fault.name) for fault, _ in self.faults if fault.zeroes_small_numbers]
