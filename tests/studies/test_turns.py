"""`AsyncLive`'s calls take effect in the order in which they are made."""

import asyncio

import pytest
from helpers import SMALL

import netemu


def live():
    return netemu.AsyncLive(SMALL, engine="local")


async def test_every_call_waits_for_the_advance_before_it():
    async with live() as network:
        *_, estimates, messages, saved, _ = await asyncio.gather(
            *(network.advance(5), network.cut(0, 1), network.advance(2), network.crash(3), network.advance(1)),
            *(network.restore(0, 1), network.advance(3), network.recover(3), network.advance(1)),
            *(network.estimates(), network.messages(), network.save(report=False), network.close()),
        )
    assert [(fault["start"], fault["stop"]) for fault in saved.summary["faults"]] == [(5, 8), (7, 11)]
    assert saved.summary["steps"] == 12
    assert (estimates.values == saved.data["estimate"].values).all()
    assert messages["heard"].all()


async def test_the_order_is_that_of_the_calls_and_not_of_the_awaits():
    network = live()
    calls = [network.open(), asyncio.wait_for(network.advance(5), 300), network.cut(0, 1), network.advance(1)]
    for call in reversed(calls):
        await call
    saved = await network.save(report=False)
    await network.close()
    assert saved.summary["faults"][0]["start"] == 5


@pytest.mark.parametrize("started", [False, True])
async def test_a_cancelled_advance_stops_at_a_whole_step_and_a_cancelled_call_behind_it_does_nothing(started):
    async with live() as network:
        tasks = [asyncio.create_task(call) for call in (network.advance(10**8), network.cut(0, 1))]
        while started and not network.step:
            await asyncio.sleep(0.01)
        for task in reversed(tasks):
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        await network.advance(1)
        saved = await network.save(report=False)
    assert saved.summary["faults"] == []
    again = netemu.run(saved.folder / "scenario.yaml", engine="local", report=False)
    assert (again.data["estimate"] == saved.data["estimate"]).all()
