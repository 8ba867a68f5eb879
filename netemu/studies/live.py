"""A network that stays up between calls, to be stepped and broken by hand."""

import time
import warnings
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from netemu.clock.checkpoint import write_checkpoint
from netemu.clock.clock import Clock
from netemu.core.errors import BadInput, RunFailed
from netemu.core.limits import LIMITS
from netemu.core.wording import suggestion
from netemu.faults.base import Fault
from netemu.faults.loss import Outage
from netemu.faults.sensors import Crash
from netemu.results.dataset import dataset, estimates
from netemu.results.messages import message_table
from netemu.results.replay import links_down
from netemu.scenario.planning import changed, make_plan
from netemu.scenario.reading import ScenarioLike, read_scenario
from netemu.studies.assembling import assemble, circumstances
from netemu.studies.folder import Out, claimed
from netemu.studies.options import Options
from netemu.studies.result import Result
from netemu.studies.stopping import Stop, blocking

Sensor = str | int


class Live:
    """A live network. Each cut or crash becomes a fault in the saved scenario, so that scenario replays it exactly."""

    def __init__(self, scenario: ScenarioLike, **options: Any) -> None:
        """The options are `engine`, `actors`, `address` and `overrides`, as for `run`."""
        began, self._options = time.perf_counter(), Options.without(("out", "resume", "report"), options)
        stated, file = read_scenario(scenario, self._options.overrides)
        if not (stated.steps or stated.signals.has_own_length or stated.network.has_own_length):
            stated = stated.model_copy(update={"steps": LIMITS["steps"]})
        plan = make_plan(stated, file)
        for text in plan.warnings:
            warnings.warn(text, RuntimeWarning, stacklevel=2)
        self._made_on: dict[str, frozenset[str]] = {}  # These are the sensors of each `crash` and `cut`, by its name.
        self._started = 0
        with ExitStack() as stack:
            engine = stack.enter_context(closing(self._options.start_engine(plan)))
            self._open: Clock | None = Clock(plan, engine, keep_messages=True)
            self._closing = stack.pop_all()
        self._seconds = {"startup": time.perf_counter() - began, "run": 0.0}

    @property
    def step(self) -> int:
        """How many steps are done."""
        return self._clock.step

    def advance(self, steps: int = 1) -> None:
        blocking(partial(self._advance, steps))

    def estimates(self) -> xr.DataArray:
        """Returns the estimates, as (algorithm, run, sensor, parameter)."""
        return estimates(self._clock.plan, self._clock.snapshot())

    def messages(self) -> pd.DataFrame:
        """Returns the last step's messages as they were received: a row for each algorithm, exchange, link and run."""
        return message_table(self._clock.plan, self._clock.snapshot())

    def cut(self, a: Sensor, b: Sensor, *, one_way: bool = False) -> None:
        """Cuts a link, or with `one_way` only what a sends to b."""
        self._clock.plan.graph.between(str(a), str(b), one_way)
        self._begin(Outage(links=[[str(a), str(b)]], one_way=one_way), a, b)

    def restore(self, a: Sensor, b: Sensor) -> None:
        """Mends a link, both ways."""
        self._end((a, b), f"the link between {a!r} and {b!r} is not cut by a call to cut()")

    def crash(self, sensor: Sensor) -> None:
        self._clock.plan.graph.sensor(str(sensor))
        self._begin(Crash(sensors=[str(sensor)]), sensor)

    def recover(self, sensor: Sensor, *, reset: bool = False) -> None:
        self._end((sensor,), f"sensor {sensor!r} is not down through a call to crash()", reset)

    def start(self, fault: Mapping[str, Any]) -> str:
        """Starts a fault now, given as a scenario lists one. Returns its name, by which to stop it."""
        plan = self._clock.plan
        if not isinstance(fault, Mapping) or "start" in fault:
            raise BadInput("give the fault's keys as a dict, and leave out 'start', because the fault starts now")
        added = {"name": self._next_name, **fault, "start": self.step}
        stated, _ = plan.file.checked(plan.stated, {"faults": [added]})
        return self._add(stated.faults[0])

    def stop(self, name: str, *, reset: bool = False) -> None:
        """Stops a fault now, be it the scenario's or one started here. With `reset`, crashed sensors start afresh."""
        going = {str(fault.name): fault for fault in self._going}
        if name not in going:
            advice = suggestion(name, going) if going else "no other fault is either"
            raise BadInput(f"no fault called {name!r} is going on; {advice}")
        if reset and "reset" not in going[name].stated_keys():
            raise BadInput(f"only a crash can end with a reset, and {name} is not a crash", "reset")
        self._stop([name], reset)

    def save(self, out: Out = None, *, report: bool = True) -> Result:
        """Writes a folder like a run's. The network stays up."""
        clock = self._clock
        if not clock.step:
            raise BadInput("there is nothing to save before the first step; call advance() first")
        scenario, snapshot = clock.plan.scenario, clock.snapshot()
        expect = scenario.expect
        if expect and (expect.by_step or 0) > clock.step:  # It is too early to judge.
            expect = None
        plan = changed(clock.plan, steps=clock.step, tolerance=scenario.tolerance, expect=expect)
        with claimed(out, scenario.name, may_hold_results=False) as folder:
            write_checkpoint(folder, plan, snapshot)
            result = assemble(plan, snapshot, folder, circumstances(clock, self._options, self._seconds))
            return result.store(plan, report)

    def close(self) -> None:
        self._open = None
        self._closing.close()

    def __repr__(self) -> str:
        return f"<netemu live network, {f'at step {self.step:,}' if self._open else 'closed'}>"

    def _repr_html_(self) -> str | None:
        """Draws the network as it is now, under the first algorithm that sends messages."""
        if self._open is None or not self.step:
            return None
        from netemu.report.page import live_html

        plan, going = self._clock.plan, [str(fault.name) for fault in self._going]
        return live_html(dataset(plan, self._clock.snapshot()), links_down(plan, self.step), going)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _clock(self) -> Clock:
        if self._open is None:
            raise RunFailed("this live network is closed; open a new one with netemu.Live")
        return self._open

    def _advance(self, steps: int, stop: Stop) -> None:
        if not isinstance(steps, int | np.integer) or steps < 0:
            raise BadInput(f"should be a whole number from 0 up, not {steps!r}", "steps")
        changes = self._clock.plan.graph.changes
        if changes and changes.length and self.step + steps > changes.length:
            advice = "to go further, set network.repeat to true"
            raise BadInput(f"the network's file ends at step {changes.length:,}; {advice}", "steps")
        clock, began = self._clock, time.perf_counter()
        stop.patient = True
        try:
            clock.run_to(clock.step + int(steps), stop)
        except BaseException:  # The blocks may have stopped at different steps.
            self.close()
            raise
        self._seconds["run"] += time.perf_counter() - began

    @property
    def _next_name(self) -> str:
        return f"by-hand-{self._started + 1}"

    @property
    def _going(self) -> list[Fault]:
        now = range(self.step, self.step + 1)
        return [fault for fault in self._clock.plan.scenario.faults if fault.while_it_holds(now)]

    def _begin(self, fault: Fault, *sensors: Sensor) -> None:
        name = self._add(fault.model_copy(update={"name": self._next_name, "start": self.step}))
        self._made_on[name] = frozenset(map(str, sensors))

    def _add(self, fault: Fault) -> str:
        self._replan([*self._clock.plan.scenario.faults, fault])
        self._started += 1
        return str(fault.name)

    def _end(self, sensors: tuple[Sensor, ...], complaint: str, reset: bool = False) -> None:
        named = frozenset(map(str, sensors))
        names = [str(fault.name) for fault in self._going if self._made_on.get(str(fault.name)) == named]
        if not names or len(named) < len(sensors):  # Otherwise restore(a, a) would end a crash of a.
            raise BadInput(f"{complaint}; to end any other fault, call stop() with its name")
        self._stop(names, reset)

    def _stop(self, names: list[str], reset: bool) -> None:
        ending: dict[str, Any] = {"stop": self.step} | ({"reset": True} if reset else {})
        self._replan([f.model_copy(update=ending) if f.name in names else f for f in self._clock.plan.scenario.faults])

    def _replan(self, faults: list[Fault]) -> None:
        self._clock.replan(changed(self._clock.plan, faults=faults))
