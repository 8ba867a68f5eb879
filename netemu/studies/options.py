"""The options of every study, from the command and from Python alike."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

from netemu.clock.engine import Engine
from netemu.clock.memory import refuse_oversized
from netemu.core.errors import BadInput
from netemu.core.observer import SILENT, Observer
from netemu.core.wording import counted, suggestion
from netemu.engines.local import LocalEngine
from netemu.engines.ray.start.launch import job_address, ray_ahead
from netemu.scenario.plan import Plan
from netemu.scenario.planning import make_plan
from netemu.scenario.reading import ScenarioLike, read_scenario
from netemu.studies.folder import Out

MOST_THREADS = 256


@dataclass(frozen=True)
class Options:
    out: Out = None
    engine: str = "ray"
    actors: int | str = "auto"
    address: str | None = None
    overrides: Mapping[str, Any] | None = None
    resume: bool = False
    report: bool = True
    observer: Observer = SILENT

    @classmethod
    def without(cls, unused: tuple[str, ...], given: Mapping[str, Any]) -> Self:
        """Returns the options of a study that does not take the `unused` ones, and refuses those."""
        if wrong := [name for name in unused if name in given]:
            raise TypeError(f"got an unexpected keyword argument {wrong[0]!r}")
        return cls(**given)

    def __post_init__(self) -> None:
        if self.engine not in ("ray", "local"):
            raise BadInput(
                f"there is no engine {self.engine!r}; {suggestion(self.engine, ['ray', 'local'])}", "--engine"
            )
        if self.actors not in ("auto", "per-sensor") and not (str(self.actors).isdecimal() and int(self.actors) > 0):
            raise BadInput(f"should be auto, per-sensor or a number from 1 up, not {self.actors!r}", "--actors")
        if self.address is not None and self.engine == "local":
            raise BadInput("the local engine cannot use a cluster; leave out --address or --engine local", "--address")
        if self.resume and self.out is None:
            raise BadInput("also give --out, with the folder of the work to continue", "--resume")

    def plan(self, scenario: ScenarioLike) -> Plan:
        return make_plan(*read_scenario(scenario, self.overrides))

    def head_start(self) -> AbstractContextManager[None]:
        """Lets an embedded Ray come up while the scenario is read."""
        return ray_ahead(self.address) if self.engine == "ray" else nullcontext()

    @property
    def runs_here(self) -> bool:
        """Whether this machine's memory is what a run must fit."""
        return self.engine == "local" or not (self.address or job_address())

    def start_engine(self, plan: Plan, stopping: Callable[[], bool] = lambda: False) -> Engine:
        actors = int(self.actors) if str(self.actors).isdecimal() else self.actors
        if self.engine == "ray":
            from netemu.engines.ray.engine import RayEngine

            return RayEngine(plan, actors, self.address, self.observer, stopping)
        refuse_oversized(plan)
        if actors == "auto":
            return LocalEngine()
        blocks = min(actors, len(plan.graph)) if isinstance(actors, int) else len(plan.graph)
        if blocks > MOST_THREADS:
            limit = f"the local engine runs each actor as a thread, and takes at most {MOST_THREADS}"
            raise BadInput(f"{limit}; ask for fewer, or leave out --actors", "--actors")
        return LocalEngine(blocks)

    def placement(self, actors: list[dict[str, Any]]) -> str:
        """Says where a run takes place."""
        if self.engine == "local":
            return "in this process" + (
                f", with the sensors shared among {len(actors)} threads" if len(actors) > 1 else ""
            )
        hosts, most = len({actor["host"] for actor in actors}), max(actor["sensors"] for actor in actors)
        each = "one for each sensor" if most == 1 else f"with up to {most:,} sensors each"
        return f"on {counted(len(actors), 'Ray actor')}, {each}" + (f", over {hosts} hosts" if hosts > 1 else "")
