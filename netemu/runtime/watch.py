"""Tells an actor that is stuck, or a network that has stalled, from one that is only slow."""

import time
from typing import Any

import ray
from ray.exceptions import RayError

from netemu.runtime.engine import ActorLost


class Watch:
    """Takes the pulse of actors that have not finished yet."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._last_round = self._last_change = time.monotonic()
        self._asked: dict[int, tuple[Any, float]] = {}
        self._pulses: dict[int, int | None] = {}

    def silent(self, actors: dict[int, Any]) -> set[int]:
        now = time.monotonic()
        if not actors or now - self._last_round < min(2, self._deadline / 4):
            return set()
        self._last_round = now
        for number, (answer, _) in list(self._asked.items()):
            if ray.wait([answer], timeout=0)[0] and not failed(answer):
                del self._asked[number]
                pulse = ray.get(answer)
                if pulse is None or pulse != self._pulses.get(number):
                    self._last_change = now
                self._pulses[number] = pulse
        overdue = {n for n, (_, since) in self._asked.items() if n in actors and now - since > self._deadline}
        if not actors.keys() & self._asked.keys() and now - self._last_change > self._deadline:
            raise ActorLost(f"no message has passed between the actors for {self._deadline:g} s")
        for number in actors.keys() - self._asked.keys():
            self._asked[number] = actors[number].pulse.remote(), now
        return overdue


def failed(answer: Any) -> bool:
    try:
        ray.get(answer)
    except RayError:
        return True
    return False
