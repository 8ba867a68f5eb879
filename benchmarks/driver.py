"""What the driver takes in and does, which no number of machines can share. About a minute."""

import pickle
import time
from contextlib import closing
from typing import Any

from measure import BENCH, header, row

from netemu.clock.clock import Clock
from netemu.engines.local import LocalEngine
from netemu.scenario.planning import make_plan
from netemu.scenario.reading import read_scenario


class Metered(LocalEngine):
    """Weighs the answers to each window as actors would send them, and times the blocks."""

    received = seconds = 0.0

    def call(self, method: str, *arguments: Any) -> list[Any]:
        began = time.perf_counter()
        answers = super().call(method, *arguments)
        self.received += len(pickle.dumps(answers)) if method == "advance" else 0
        self.seconds += time.perf_counter() - began
        return answers


header("Sensors", "Blocks", "Steps", "Taken in, MB a step", "Two numbers a sensor, MB", "The driver's own ms a step")
for sensors, blocks, steps in (10_000, 2, 10_000), (10_000, 100, 2_000), (100_000, 2, 2_000), (1_000_000, 2, 1_000):
    changes = {"network": {"kind": "ring", "sensors": sensors}, "signals.theta": [1], "algorithms": ["diffusion-lms"]}
    plan = make_plan(*read_scenario(BENCH, {**changes, "steps": steps, "clock.window": 100}))
    with closing(Metered(blocks)) as engine:
        clock, began = Clock(plan, engine), time.perf_counter()
        clock.run_to(steps)
        own = time.perf_counter() - began - engine.seconds
    row(f"{sensors:,}", blocks, f"{steps:,}", engine.received / steps / 1e6, 16 * sensors / 1e6, 1000 * own / steps)
