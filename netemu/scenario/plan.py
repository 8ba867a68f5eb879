"""A scenario that is ready to run: its files read, its defaults settled and everything checked."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from netemu.algorithms.base import Algorithm, Needs
from netemu.block.trial import Footprint, try_out
from netemu.core.arrays import Array
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.wording import some
from netemu.faults.base import Fault, Targets
from netemu.problems.base import COORDINATE, Problem, Score
from netemu.readers.code import Code
from netemu.readers.custom import origin_of
from netemu.scenario.cautions import connected, few_liars, idle_faults
from netemu.scenario.mismatches import conditions_of_needs
from netemu.scenario.model import LARGEST_NORM, Scenario
from netemu.scenario.reading import ScenarioFile
from netemu.signals.base import Measurements

# By default an estimate has diverged once it is this many times as large as the data gives reason for.
DIVERGED_RATIO = 1e12
TRIED_STEPS = 3


@dataclass(frozen=True)
class Plan:
    """A plan is also the `Facts` from which algorithms choose their defaults."""

    file: ScenarioFile
    stated: Scenario
    scenario: Scenario  # It is the stated one with every default filled in.
    steps: int
    graph: Graph
    signals: Measurements
    faults: list[tuple[Fault, Targets]]  # The scenario's come first, and then a survey's losses.
    posed: dict[type[Problem], Problem]
    recorded_values: int = 10_000_000  # A variable with more values than this has its steps thinned.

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
        origins = map(origin_of, [self.scenario.signals, *self.scenario.algorithms, *self.scenario.faults])
        return list({origin.code.package: origin.code for origin in origins if origin}.values())

    @cached_property
    def scores(self) -> dict[str, Score]:
        own = (name for algorithm in self.scenario.algorithms for name in algorithm.recorded_state)
        scores = {name: score for problem in self.problems for name, score in problem.scores.items()}
        return scores | {name: Score(name, name, "Averaged over sensors and runs.", "mean", False) for name in own}

    @property
    def coordinates(self) -> list[str]:
        """The curves that hold each sensor's estimates, where those are recorded."""
        return [COORDINATE.format(c) for c in range(self.parameters) if "estimates" in (self.scenario.record or ())]

    def try_out(self, algorithm: Algorithm, steps: int = 1) -> Footprint:
        return try_out(algorithm.at([0]), self.posed[algorithm.problem], self.signals, steps)

    def seen_by(self, algorithm: Algorithm) -> "Plan":
        """Returns the plan with the weights that this algorithm mixes with."""
        if (rule := algorithm.weights_rule) is None:
            return self
        if self.graph.changes:
            raise BadInput("needs a network that does not change; state the weights under network instead", "weights")
        if rule not in self._reweighed:
            network = self.scenario.network.model_copy(update={"weights": rule})
            graph = network.reweighed(self.graph, self.signals.source.gradient_noise(self.signals.site))
            scenario = self.scenario.model_copy(update={"network": network})
            self._reweighed[rule] = replace(self, graph=graph, scenario=scenario)
        return self._reweighed[rule]

    @cached_property
    def _reweighed(self) -> dict[str, "Plan"]:
        return {}

    def algorithms_at(self, sensors: Array, links: Array | slice) -> list[Algorithm]:
        """Returns the algorithms for a block that has these sensors, and these links into them."""
        return [
            one.at(sensors, self.seen_by(one).graph.weights[links] if one.weights_rule else None)
            for one in self.scenario.algorithms
        ]

    @cached_property
    def needs(self) -> list[Needs]:
        """What each algorithm asks of the network. The user's own need not say."""
        return [
            self.try_out(one, min(self.steps, TRIED_STEPS)).needs
            if origin_of(one)
            else one.network_needs._replace(silence=bool(one.send_rule) or one.network_needs.silence)
            for one in self.scenario.algorithms
        ]

    @cached_property
    def lists_only_present_links(self) -> bool:
        """Whether a step's cost can follow the links that are present. It cannot if the absent ones need work too."""
        kept: list[object] = [needs.link_state or needs.link_messages for needs in self.needs]
        kept += [fault.keeps_state and len(targets.links) for fault, targets in self.faults]
        return self.graph.changes is not None and not any(kept)

    @cached_property
    def causes(self) -> list[str]:
        """The kinds of fault that can drop a message."""
        return list(dict.fromkeys(fault.kind for fault, _ in self.faults if fault.drops_messages))

    @cached_property
    def diverge_above(self) -> float:
        """The stated limit on an estimate's norm, or one that follows the data's units."""
        sizes = [problem.size(self.signals) for problem in self.posed.values()]
        sizes += [math.hypot(*start) for one in self.scenario.algorithms for start in np.atleast_2d(one.initial or 0)]
        return self.scenario.diverge_above or min(DIVERGED_RATIO * (max(sizes) or 1), LARGEST_NORM)

    @cached_property
    def conditions(self) -> list[Condition]:
        """The network's conditions and each algorithm's. One that several algorithms state is given once."""
        stated: list[Condition] = []
        faults = [fault for fault, _ in self.faults]
        for algorithm, needs in zip(self.scenario.algorithms, self.needs, strict=True):
            stated += algorithm.theory_conditions(self.seen_by(algorithm))
            stated += conditions_of_needs(algorithm, needs, faults)
            stated += few_liars(algorithm, self.graph, self.faults, self.steps)
        once = {one.assumption: one for one in stated}
        once |= {
            one.assumption: one for one in stated if one.is_broken
        }  # It may hold for one algorithm's weights only.
        return [connected(self.graph, self.faults, self.steps), *once.values()]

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
        changing = Condition("The network is fixed", False, "its links change", "The network changes.")
        return [
            *([changing] if self.graph.changes else []),
            Condition("The weights are symmetric and stochastic", self.graph.symmetric, rule, uneven, warns=True),
            Condition("Links and sensors are faultless", not names, some(names) or "no faults", "There are faults."),
            *self.signals.source.conditions(),
        ]

    @property
    def faults_that_zero_small_numbers(self) -> list[str]:
        return [str(fault.name) for fault, _ in self.faults if fault.zeroes_small_numbers]
