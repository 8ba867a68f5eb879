"""How much memory a plan should need at its peak. Sizes are counted in numbers of 8 bytes."""

import sys

from netemu.clock.clock import REPORT_VALUES
from netemu.clock.placement import BATCH_VALUES
from netemu.core.errors import BadInput
from netemu.core.machine import total_memory
from netemu.core.replayed import REPLAYED_SENSORS
from netemu.scenario.plan import Plan

# What an idle actor holds beyond the pages that it shares with the others.
ACTOR_BYTES = 130_000_000
# On Linux the embedded Ray forks its workers, which then share far more.
EMBEDDED_ACTOR_BYTES = 25_000_000 if sys.platform == "linux" else ACTOR_BYTES
RAYS_OWN_BYTES = 400_000_000
# Whatever is saved is there four times: in the blocks, on its way out of them, and in the last two snapshots.
SAVED_COPIES = 4
# Curves are there while they grow, in a snapshot from before they were thinned, and in the file that is being written.
RECORDED_COPIES = 3
# A step has about this many arrays as large as its widest message: samples, estimates, sums and their temporaries.
WORKING_ARRAYS = 7
# A link has its two ends, its weight and its row, in the plan and again in a block. Each algorithm counts its traffic.
LINK_NUMBERS, TRAFFIC_NUMBERS = 8, 8
STAMPS = 2  # beside each message that is held or in flight
DIAGNOSED_VALUES = 50_000_000  # the most that diagnostics keep of the factors of Ψ


def data_bytes(plan: Plan) -> int:
    """Returns the estimate for all blocks and the driver together, without the programs themselves."""
    (sensors, parameters, runs), algorithms = plan.shape, plan.scenario.algorithms
    footprints = [plan.try_out(algorithm) for algorithm in algorithms]
    widths = [width for each in footprints for width in each.channels]
    states = [each.state * (1 if a.centralized else sensors) for a, each in zip(algorithms, footprints, strict=True)]
    widest = max([parameters, *widths])
    working = WORKING_ARRAYS * max(sensors * widest * runs, BATCH_VALUES) + max(states) * runs
    # The dataset repeats a centralized estimate for each sensor, and is written through memory.
    estimates = 2 * len(algorithms) * sensors * parameters * runs
    values = SAVED_COPIES * sum(states) * runs + RECORDED_COPIES * _recorded(plan)
    values += max(working, estimates) + REPORT_VALUES
    # State for a link is saved like any other, and so are push's two totals. Gathered messages are worked on by link.
    kept = sum(each.link_state + 2 * each.needs.push * sum(each.channels) for each in footprints)
    gathered = any(each.needs.gather or each.needs.link_messages or each.needs.push for each in footprints)
    listed = plan.graph.links_at_a_step if plan.lists_only_present_links else len(plan.graph.links)
    values += runs * (SAVED_COPIES * kept * len(plan.graph.links) + WORKING_ARRAYS * widest * listed * gathered)
    values += _links(plan, widths, listed) + sum(
        getattr(own, "values", own).size for own in plan.signals.site.own.values()
    )
    if plan.scenario.diagnostics:
        factor = sensors * (parameters + 4) + 4 * len(plan.graph.links) * bool(plan.faults)
        values += WORKING_ARRAYS * sensors * parameters**2 + min(DIAGNOSED_VALUES, plan.steps * factor)
    return 8 * values


def _recorded(plan: Plan) -> int:
    (sensors, parameters, runs), algorithms = plan.shape, len(plan.algorithms)
    traced = sensors * len(plan.coordinates)
    replayed = sensors * (runs > 1 and sensors <= REPLAYED_SENSORS)
    steps = min(plan.steps + 1, max(2, plan.recorded_values // (algorithms * max(sensors, parameters, runs, traced))))
    by_sensor, traffic = len(plan.scores) * sensors + traced + replayed, 2 * (2 + len(plan.causes))
    return steps * algorithms * (by_sensor + 2 * runs + parameters + traffic)


def _links(plan: Plan, widths: list[int], listed: int) -> int:
    """Counts the links themselves, their faults, and the messages that are held or in flight."""
    links, runs = len(plan.graph.links), plan.scenario.runs
    values = links * (LINK_NUMBERS + TRAFFIC_NUMBERS * len(plan.algorithms))
    # A fault that draws has a key and a draw for each of its links and runs.
    values += sum(
        len(targets.links) * (2 if fault.drops_everything else 2 + 2 * runs * listed // max(1, links))
        for fault, targets in plan.faults
    )
    flying = sum(
        len(targets.links) * min(fault.longest_delay, len(fault.while_it_holds(range(plan.steps))))
        for fault, targets in plan.faults
    )
    if flying or plan.scenario.on_loss == "hold" or any(algorithm.send_rule for algorithm in plan.scenario.algorithms):
        messages = links + min(flying, links * plan.steps) * listed // max(1, links)
        values += SAVED_COPIES * messages * runs * sum(width + STAMPS for width in widths)
    if any(fault.alters_messages for fault, _ in plan.faults):
        values += WORKING_ARRAYS * listed * runs * max(widths, default=0)
    return values


def refuse_oversized(plan: Plan, computations: int = 1) -> None:
    """Refuses a plan that would not fit. `compare` makes two computations side by side."""
    needed, there = computations * data_bytes(plan), total_memory()
    if needed > there:
        raise BadInput(
            f"this needs about {gigabytes(needed)}, and the machine has {gigabytes(there)}; "
            "use fewer runs or sensors, a shorter delay, or a cluster",
            "runs",
        )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
