"""A network that stays up between calls, to be stepped and broken by hand."""

import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from netemu.analysis.dataset import estimates
from netemu.core.errors import BadInput, RunFailed
from netemu.core.limits import LIMITS
from netemu.network.faults.base import Fault
from netemu.network.faults.loss import Outage
from netemu.network.faults.sensors import Crash
from netemu.runtime.checkpoint import write_checkpoint
from netemu.runtime.clock import Clock
from netemu.scenario.document import Document, ScenarioLike
from netemu.scenario.plan import make_plan
from netemu.studies.control import Stop, Where, blocking
from netemu.studies.folder import Out, claimed
from netemu.studies.result import Result, assemble, circumstances

Sensor = str | int


class Live:
    """What is done by hand becomes faults in the saved scenario, which therefore replays it exactly."""

    def __init__(
        self,
        scenario: ScenarioLike,
        *,
        engine: str = "ray",
        actors: int | str = "auto",
        address: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        began, self._where = time.perf_counter(), Where(engine, actors, address)
        document = Document.open(scenario, overrides)
        stated = document.validate()[0]
        self._by_step = stated.expect and stated.expect.by_step
        open_ended = stated.steps is None and stated.signals.kind != "recorded"  # it goes on as long as it is asked to
        plan = make_plan(document.changed({"steps": self._by_step or 1} if open_ended else {}))
        for text in (plan.changed(steps=LIMITS["steps"]) if open_ended else plan).warnings:
            warnings.warn(text, RuntimeWarning, stacklevel=2)
        self._stated = plan.stated.faults
        self._by_hand: list[Fault] = []
        with ExitStack() as stack:
            self._open: Clock | None = Clock(
                plan, stack.enter_context(closing(self._where.start(plan))), keep_messages=True
            )
            self._closing = stack.pop_all()
        self._timing = {"startup_seconds": time.perf_counter() - began, "run_seconds": 0.0}

    @property
    def step(self) -> int:
        """How many steps are done."""
        return self._clock.step

    def advance(self, steps: int = 1) -> None:
        blocking(partial(self._advance, steps))

    def estimates(self) -> xr.DataArray:
        """As (algorithm, run, sensor, parameter)."""
        return estimates(self._clock.plan, self._clock.snapshot())

    def messages(self) -> pd.DataFrame:
        """The last step's, as their receivers had them: a row for each algorithm, exchange, link and run."""
        plan, snapshot, tables = self._clock.plan, self._clock.snapshot(), []
        links, labels, runs = plan.graph.links, plan.graph.labels, plan.scenario.runs
        for place, name in enumerate(plan.algorithms):
            seen, going = snapshot.messages.get(place, {}), np.tile(~snapshot.record.failed[place], len(links))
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
        """With `one_way`, only what a sends to b."""
        self._clock.plan.graph.link(str(a), str(b))
        self._begin(Outage(links=[[str(a), str(b)]], one_way=one_way))

    def restore(self, a: Sensor, b: Sensor) -> None:
        """Both ways."""
        pair = {str(a), str(b)}
        self._end(
            lambda fault: isinstance(fault, Outage) and set((fault.links or [[]])[0]) == pair,
            f"the link between {a!r} and {b!r} is not cut",
        )

    def crash(self, sensor: Sensor) -> None:
        self._clock.plan.graph.sensor(str(sensor))
        self._begin(Crash(sensors=[str(sensor)]))

    def recover(self, sensor: Sensor, *, reset: bool = False) -> None:
        self._end(
            lambda fault: isinstance(fault, Crash) and fault.sensors == [str(sensor)],
            f"sensor {sensor!r} is not crashed",
            reset=bool(reset),
        )

    def save(self, out: Out = None, *, report: bool = True) -> Result:
        """Writes a folder like a run's. The network stays up."""
        clock = self._clock
        if not clock.step:
            raise BadInput("there is nothing to save before the first step")
        unjudged = (
            {"expect": None, "tolerance": clock.plan.scenario.tolerance} if (self._by_step or 0) > clock.step else {}
        )
        plan, snapshot = clock.plan.changed(steps=clock.step, **unjudged), clock.snapshot()
        with claimed(out, plan.scenario.name, False) as folder:
            write_checkpoint(folder, plan, snapshot)
            extra = {**circumstances(clock, self._where), "timing": self._timing, "resumed_from_step": 0}
            result = assemble(plan, snapshot, folder, extra)
            result.store(plan, report)
        return result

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
        target = clock.step + int(steps)
        try:
            while clock.step < target and not stop.requested:
                clock.advance(target)
            clock.snapshot()
        except BaseException:  # the blocks may have stopped at different steps
            self.close()
            raise
        self._timing["run_seconds"] += time.perf_counter() - began

    def _begin(self, fault: Fault) -> None:
        begun = fault.model_copy(update={"name": f"by-hand-{len(self._by_hand) + 1}", "start": self.step})
        self._replan([*self._by_hand, begun])

    def _end(self, matches: Callable[[Fault], bool], complaint: str, **more: Any) -> None:
        ending = {"stop": self.step, **more}
        ended = [f.model_copy(update=ending) if matches(f) and f.stop is None else f for f in self._by_hand]
        if ended == self._by_hand:
            raise BadInput(f"{complaint} by hand")
        self._replan(ended)

    def _replan(self, by_hand: list[Fault]) -> None:
        self._clock.replan(self._clock.plan.changed(faults=[*self._stated, *by_hand]))
        self._by_hand = by_hand
