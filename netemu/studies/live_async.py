"""The live network for asyncio."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self, TypeVar

import pandas as pd
import xarray as xr

from netemu.core.errors import RunFailed
from netemu.scenario.reading import ScenarioLike
from netemu.studies.folder import Out
from netemu.studies.live import Live, Sensor
from netemu.studies.result import Result
from netemu.studies.stopping import Stop
from netemu.studies.turns import Turn

T = TypeVar("T")


class AsyncLive:
    """A `Live` network for asyncio. Open it with `async with AsyncLive(...)` or `await AsyncLive(...).open()`.

    Calls take effect in the order in which they are made, whatever the order in which they are awaited.
    """

    def __init__(self, scenario: ScenarioLike, **options: Any) -> None:
        self._opening = partial(Live, scenario, **options)
        self._live: Live | None = None
        self._queue = ThreadPoolExecutor(1, "netemu-live")

    def open(self) -> Turn[Self]:
        return Turn(self._queue.submit(self._open), partial(self._queue.submit, self._close))

    @property
    def step(self) -> int:
        return self._network.step

    def advance(self, steps: int = 1) -> Turn[None]:
        """Runs that many steps. If cancelled, it stops early, at the end of a step."""
        stop = Stop()
        work = self._queue.submit(lambda: self._network._advance(steps, stop))
        return Turn(work, partial(setattr, stop, "requested", True))

    def estimates(self) -> Turn[xr.DataArray]:
        return self._in_turn(Live.estimates)

    def messages(self) -> Turn[pd.DataFrame]:
        return self._in_turn(Live.messages)

    def cut(self, a: Sensor, b: Sensor, *, one_way: bool = False) -> Turn[None]:
        return self._in_turn(lambda live: live.cut(a, b, one_way=one_way))

    def restore(self, a: Sensor, b: Sensor) -> Turn[None]:
        return self._in_turn(lambda live: live.restore(a, b))

    def crash(self, sensor: Sensor) -> Turn[None]:
        return self._in_turn(lambda live: live.crash(sensor))

    def recover(self, sensor: Sensor, *, reset: bool = False) -> Turn[None]:
        return self._in_turn(lambda live: live.recover(sensor, reset=reset))

    def start(self, fault: Mapping[str, Any]) -> Turn[str]:
        return self._in_turn(lambda live: live.start(fault))

    def stop(self, name: str, *, reset: bool = False) -> Turn[None]:
        return self._in_turn(lambda live: live.stop(name, reset=reset))

    def save(self, out: Out = None, *, report: bool = True) -> Turn[Result]:
        return self._in_turn(lambda live: live.save(out, report=report))

    def close(self) -> Turn[None]:
        return Turn(self._queue.submit(self._close))

    def _repr_html_(self) -> str | None:
        """Draws the network once the calls that were made before are done."""
        return self._queue.submit(lambda: self._live._repr_html_() if self._live else None).result()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def _network(self) -> Live:
        if self._live is None:
            raise RunFailed("this live network is not open; use `async with`, or await its open()")
        return self._live

    def _open(self) -> Self:
        self._live = self._opening()
        return self

    def _close(self) -> None:
        if self._live:
            self._live.close()

    def _in_turn(self, work: Callable[[Live], T]) -> Turn[T]:
        return Turn(self._queue.submit(lambda: work(self._network)))
