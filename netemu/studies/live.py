"""A network that stays up between calls, to be stepped and broken by hand."""

import time
import warnings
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
from netemu.faults.base import Fault
from netemu.faults.loss import Outage
from netemu.faults.sensors import Crash
from netemu.results.dataset import estimates
from netemu.scenario.planning import changed, make_plan
from netemu.scenario.reading import ScenarioLike, read_scenario
from netemu.studies.folder import Out, claimed
from netemu.studies.options import Options
from netemu.studies.result import Result, assemble, circumstances
from netemu.studies.stopping import Stop, blocking

Sensor = str | int


class Live:
    """A live network. What is done by hand becomes faults in the saved scenario, which therefore replays it exactly."""

    def __init__(self, scenario: ScenarioLike, **options: Any) -> None:
        """The options are `engine`, `actors`, `address` and `overrides`, as for `run`."""
        began, self._options = time.perf_counter(), Options.without(("out", "resume", "report"), options)
        stated, file = read_scenario(scenario, self._options.overrides)
        if stated.steps is None and not stated.signals.has_own_length:  # it goes on for as long as it is asked to
            stated = stated.model_copy(update={"steps": LIMITS["steps"]})
        plan = make_plan(stated, file)
        for text in plan.warnings:
            warnings.warn(text, RuntimeWarning, stacklevel=2)
        self._stated = plan.stated.faults
        self._by_hand: list[tuple[frozenset[str], Fault]] = []  # each with its sensor, or the two of its link
        with ExitStack() as stack:
            self._open: Clock | None = Clock(
                plan, stack.enter_context(closing(self._options.start_engine(plan))), keep_messages=True
            )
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
        plan, snapshot, tables = self._clock.plan, self._clock.snapshot(), []
        links, labels, runs = plan.graph.links, plan.graph.labels, plan.scenario.runs
        for index, name in enumerate(plan.algorithms):
            seen, going = snapshot.messages.get(index, {}), np.tile(~snapshot.record.failed[index], len(links))
            for exchange, channel in enumerate(sorted(seen, key=lambda channel: (channel >= 0, abs(channel)))):
                values, heard = seen[channel][0].transpose(0, 2, 1), seen[channel][1].ravel()
                rows = values.reshape(len(heard), values.shape[2])
                columns = {"algorithm": name, "exchange": exchange}
                columns |= {end: np.repeat(labels[getattr(links, end)], runs) for end in ("sender", "receiver")}
                columns |= {"run": np.tile(np.arange(runs), len(links)), "heard": heard}
                tables.append(pd.DataFrame({**columns, "value": list(np.where(heard[:, None], rows, np.nan))})[going])
        names = ["algorithm", "exchange", "sender", "receiver", "run", "heard", "value"]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=names)

    def cut(self, a: Sensor, b: Sensor, *, one_way: bool = False) -> None:
        """Cuts a link, or with `one_way` only what a sends to b."""
        self._clock.plan.graph.link(str(a), str(b))
        self._begin(Outage(links=[[str(a), str(b)]], one_way=one_way), a, b)

    def restore(self, a: Sensor, b: Sensor) -> None:
        """Mends a link, both ways."""
        self._end((a, b), f"the link between {a!r} and {b!r} is not cut")

    def crash(self, sensor: Sensor) -> None:
        self._clock.plan.graph.sensor(str(sensor))
        self._begin(Crash(sensors=[str(sensor)]), sensor)

    def recover(self, sensor: Sensor, *, reset: bool = False) -> None:
        self._end((sensor,), f"sensor {sensor!r} is not crashed", reset=bool(reset))

    def save(self, out: Out = None, *, report: bool = True) -> Result:
        """Writes a folder like a run's. The network stays up."""
        clock = self._clock
        if not clock.step:
            raise BadInput("there is nothing to save before the first step")
        scenario, snapshot = clock.plan.scenario, clock.snapshot()
        too_early = scenario.expect and (scenario.expect.by_step or 0) > clock.step
        plan = changed(
            clock.plan, steps=clock.step, tolerance=scenario.tolerance, expect=None if too_early else scenario.expect
        )
        with claimed(out, scenario.name, False) as folder:
            write_checkpoint(folder, plan, snapshot)
            return assemble(plan, snapshot, folder, circumstances(clock, self._options, self._seconds)).store(
                plan, report
            )

    def close(self) -> None:
        self._open = None
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _clock(self) -> Clock:
        if self._open is None:
            raise RunFailed("this live network is closed")
        return self._open

    def _advance(self, steps: int, stop: Stop) -> None:
        if not isinstance(steps, int | np.integer) or steps < 0:
            raise BadInput(f"should be a whole number from 0 up, not {steps!r}", "steps")
        clock, began, stop.patient = self._clock, time.perf_counter(), True
        try:
            clock.run_to(clock.step + int(steps), stop)
        except BaseException:  # the blocks may have stopped at different steps
            self.close()
            raise
        self._seconds["run"] += time.perf_counter() - began

    def _begin(self, fault: Fault, *sensors: Sensor) -> None:
        begun = fault.model_copy(update={"name": f"by-hand-{len(self._by_hand) + 1}", "start": self.step})
        self._replan([*self._by_hand, (frozenset(map(str, sensors)), begun)])

    def _end(self, sensors: tuple[Sensor, ...], complaint: str, **more: Any) -> None:
        named, ending = frozenset(map(str, sensors)), {"stop": self.step, **more}
        ended = [(on, f.model_copy(update=ending) if on == named and f.stop is None else f) for on, f in self._by_hand]
        if ended == self._by_hand or len(named) < len(sensors):
            raise BadInput(f"{complaint} by hand")
        self._replan(ended)

    def _replan(self, by_hand: list[tuple[frozenset[str], Fault]]) -> None:
        self._clock.replan(changed(self._clock.plan, faults=[*self._stated, *(fault for _, fault in by_hand)]))
        self._by_hand = by_hand
