"""Tells an actor that is stuck, or a network that has stalled, from one that is only slow."""

import time
from typing import Any

import ray
from ray.exceptions import RayError

from netemu.clock.engine import ActorLost

ROUNDS = 6  # The pulse is taken this often within the deadline. Each round wakes every actor, so there are few.


class Watch:
    """Takes the pulse of actors that have not finished yet."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._last_round = self._last_change = time.monotonic()
        self._asked: dict[int, tuple[Any, float]] = {}
        self._pulses: dict[int, int | None] = {}

    def silent(self, actors: dict[int, Any]) -> set[int]:
        """Returns the actors that have not answered within the deadline. Raises if all answer but none gets on."""
        now = time.monotonic()
        if not actors or now - self._last_round < self._deadline / ROUNDS:
            return set()
        self._last_round = now
        for number, pulse in arrived({number: answer for number, (answer, _) in self._asked.items()}, 0).items():
            if not isinstance(pulse, RayError):
                del self._asked[number]
                if pulse is None or pulse != self._pulses.get(number):
                    self._last_change = now
                self._pulses[number] = pulse
        overdue = {n for n, (_, since) in self._asked.items() if n in actors and now - since > self._deadline}
        if not actors.keys() & self._asked.keys() and now - self._last_change > self._deadline:
            raise ActorLost(f"no message has passed between the actors for {self._deadline:g} s")
        for number in actors.keys() - self._asked.keys():
            self._asked[number] = actors[number].pulse.remote(), now
        return overdue


def arrived(answers: dict[int, Any], seconds: float) -> dict[int, Any]:
    """Returns the values, or Ray's errors, of those that are in once all are or the time is up."""
    numbers = {answer: number for number, answer in answers.items()}
    done = ray.wait(list(numbers), num_returns=len(numbers), timeout=seconds)[0] if numbers else []
    try:
        values = ray.get(done)
    except RayError:
        values = [_value_or_error(answer) for answer in done]
    return {numbers[answer]: value for answer, value in zip(done, values, strict=True)}


def _value_or_error(answer: Any) -> Any:
    try:
        return ray.get(answer)
    except RayError as error:
        return error
