"""The live network for asyncio."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self, TypeVar

import pandas as pd
import xarray as xr

from netemu.core.errors import RunFailed
from netemu.scenario.document import ScenarioLike
from netemu.studies.control import in_thread
from netemu.studies.folder import Out
from netemu.studies.live import Live, Sensor
from netemu.studies.result import Result

T = TypeVar("T")


class AsyncLive:
    """`Live` for asyncio: `async with AsyncLive(...) as network`, or `await AsyncLive(...).open()`."""

    def __init__(self, scenario: ScenarioLike, **options: Any) -> None:
        self._opening = partial(Live, scenario, **options)
        self._live: Live | None = None
        self._turns = ThreadPoolExecutor(1, "netemu-live")  # calls run in the order they were made

    async def open(self) -> Self:
        try:
            await self._in_turn(lambda: setattr(self, "_live", self._opening()))
        except BaseException:
            await self.close()
            raise
        return self

    @property
    def step(self) -> int:
        return self._network.step

    async def advance(self, steps: int = 1) -> None:
        """If cancelled, it stops early, at a whole step."""
        await in_thread(lambda stop: self._turns.submit(self._network._advance, steps, stop).result())

    async def estimates(self) -> xr.DataArray:
        return await self._in_turn(self._network.estimates)

    async def messages(self) -> pd.DataFrame:
        return await self._in_turn(self._network.messages)

    async def cut(self, a: Sensor, b: Sensor, *, one_way: bool = False) -> None:
        await self._in_turn(partial(self._network.cut, a, b, one_way=one_way))

    async def restore(self, a: Sensor, b: Sensor) -> None:
        await self._in_turn(partial(self._network.restore, a, b))

    async def crash(self, sensor: Sensor) -> None:
        await self._in_turn(partial(self._network.crash, sensor))

    async def recover(self, sensor: Sensor, *, reset: bool = False) -> None:
        await self._in_turn(partial(self._network.recover, sensor, reset=reset))

    async def save(self, out: Out = None, *, report: bool = True) -> Result:
        return await self._in_turn(partial(self._network.save, out, report=report))

    async def close(self) -> None:
        await self._in_turn(lambda: self._live.close() if self._live else None)

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def _network(self) -> Live:
        if self._live is None:
            raise RunFailed("this live network is not open; use `async with`, or await its open()")
        return self._live

    async def _in_turn(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._turns.submit(work))
