"""The frames of the first run that the report replays. They are stored, so that it needs no inputs to redraw.

Faults are seeded, so the first run's links are worked out again by the medium that the blocks use.
"""

import numpy as np

from netemu.block.medium import Medium
from netemu.block.spec import CodeFailed
from netemu.clock.clock import Snapshot
from netemu.clock.placement import cut
from netemu.clock.record import Record
from netemu.core.arrays import Array, batches
from netemu.core.replayed import FIRST_MSE, REPLAYED_SENSORS
from netemu.faults.schedule import Schedule
from netemu.results.dataset import Variables
from netemu.scenario.plan import Plan

UP, DOWN, ABSENT = range(3)  # a link's states
WORKING, CRASHED, LYING, ASLEEP = range(4)  # a sensor's
MOST_FRAMES, FEWEST_FRAMES, MARKED_FAULTS = 200, 20, 20
LINKS_EVER, LINKS_AT_ONCE = 40_000, 10_000  # directed; a network with more is not replayed
FRAME_BYTES = 1_200_000  # of all frames together
# A fault with a memory has to be followed through every step. These bound that work.
FOLLOWED_STEPS, FOLLOWED_VALUES = 20_000, 20_000_000


def is_replayed(sensors: int, links: int, at_once: int) -> bool:
    return 1 < sensors <= REPLAYED_SENSORS and links <= LINKS_EVER and at_once <= LINKS_AT_ONCE


def replay(plan: Plan, snapshot: Snapshot) -> Variables:
    """Returns the dataset's variables, or none for a network that is too large to draw."""
    graph, record = plan.graph, snapshot.record
    if not is_replayed(len(graph), len(graph.links), graph.links_at_a_step):
        return {}
    remembers = any(fault.keeps_state and fault.drops_messages for fault, _ in plan.faults)
    last = min(FOLLOWED_STEPS, FOLLOWED_VALUES // max(1, len(graph.links))) if remembers else snapshot.step
    rows = _frames(plan, record.steps[record.steps <= last])
    # A frame shows the errors after a step, and the network as it was during that step.
    during = [range(step, step + 1) for step in (record.steps[rows] - 1).clip(0).tolist()]
    try:
        links = _links(plan, during, remembers)
    except CodeFailed:  # A user's fault may take all runs for granted, which should not cost them the result.
        return {}
    errors, of = _errors(plan, record)
    variables: Variables = {
        "replay_step": ("replay_step", record.steps[rows]),
        "replay_error": (("algorithm", "replay_step", "sensor"), errors[rows].transpose(1, 0, 2), {"of": of}),
        "replay_link": (("replay_step", "link"), links),
        "replay_sensor": (("replay_step", "sensor"), _sensors(plan, during)),
    }
    if graph.tracks:
        places = [graph.tracks(step)[0, :2].T for step in during]
        variables["replay_position"] = ("replay_step", "sensor", "axis"), np.array(places)
    return variables


def links_down(plan: Plan, step: int) -> Array:
    """Returns a flag for each link that a fault cuts outright at this step."""
    down = np.zeros(len(plan.graph.links), bool)
    for fault, targets in plan.faults:
        if fault.drops_everything and targets.strengths is None and fault.while_it_holds(range(step, step + 1)):
            down[targets.links] = True
    return down


def _frames(plan: Plan, steps: Array) -> Array:
    """Returns rows of the recorded steps: evenly spaced, and the first within each fault, however short it is."""
    graph = plan.graph
    size = len(graph.links) + len(graph) * (1 + 4 * len(plan.algorithms) + 8 * bool(graph.tracks))
    count = int(np.clip(FRAME_BYTES // size, FEWEST_FRAMES, MOST_FRAMES))
    even = np.linspace(0, len(steps) - 1, count + 1).astype(int)
    starts = [fault.start for fault, _ in plan.faults if 0 < fault.start < steps[-1]][: min(MARKED_FAULTS, count // 4)]
    return np.union1d(even, np.searchsorted(steps, starts, "right"))


def _errors(plan: Plan, record: Record) -> tuple[Array, str]:
    """Returns the squared errors as (step, algorithm, sensor), and what they are of."""
    mean, first = record.curves["mse"], record.curves.get(FIRST_MSE)
    # A checkpoint of format 1 has only the mean over runs, and leaves zeros in the first run's place.
    if first is not None and (np.nan_to_num(first[0]).any() or not mean[0].any()):
        return first, "first run"
    return mean, "first run" if plan.scenario.runs == 1 else "mean over runs"


def _links(plan: Plan, during: list[range], remembers: bool) -> Array:
    """Returns each link's state in each frame. It is down if the step's first message on it is lost."""
    (spec,) = cut(plan, 1, [range(1)])
    medium, done = Medium(spec), 0
    states = np.full((len(during), len(plan.graph.links)), ABSENT, np.int8)
    for frame, step in enumerate(during):
        if step.start < done:  # The start and the first step have the same network.
            states[frame] = states[frame - 1]
            continue
        for steps in batches(done, step.start, spec.batch) if remembers else ():
            medium.begin(steps)
            medium.masks(0)
        medium.begin(step)
        links, lost, done = medium.links, medium.masks(0).lost, step.stop
        listed = np.full(len(links), UP) if lost is None else np.where(lost[0, :, 0], DOWN, UP)
        states[frame, links.index] = listed if links.present is None else np.where(links.present[0], listed, ABSENT)
    return states


def _sensors(plan: Plan, during: list[range]) -> Array:
    schedule, count, changes = Schedule(plan.faults), len(plan.graph), plan.graph.changes
    states = np.full((len(during), count), WORKING, np.int8)
    for frame, step in enumerate(during):
        flags = {
            ASLEEP: changes.asleep(step, np.arange(count)) if changes else None,
            LYING: schedule.halted(step, count, or_lying=True),
            CRASHED: schedule.halted(step, count),
        }
        for state, flagged in flags.items():
            if flagged is not None:
                states[frame, flagged[0]] = state
    return states
