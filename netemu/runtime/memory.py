"""How much memory a plan should need."""

from netemu.core.errors import BadInput
from netemu.core.machine import total_memory
from netemu.network.faults.base import Distortion
from netemu.network.faults.messages import Delay
from netemu.scenario.plan import Plan

# What an idle actor holds beyond the pages that it shares with the others.
ACTOR_BYTES = 130_000_000


def channels(plan: Plan) -> dict[str, list[int]]:
    """The numbers in each of a step's messages. The user's own algorithm is taken to send one estimate."""
    m, found = plan.binding.parameters, {}
    for name, algorithm in plan.algorithms.items():
        stated = vars(algorithm)
        rounds = (stated.get("diffusion_rounds") or 0) * (stated.get("consensus") == "diffused")
        found[name] = {
            "sg": [],
            "lms": [],
            "distributed-sg": [1] * rounds + [m, m],
            "diffusion-ls": [m * (m + 3) // 2] * stated.get("exchanges", 1),
            "total-least-squares": [m + 1],
        }.get(algorithm.kind, [] if algorithm.centralized else [m])
    return found


def data_bytes(plan: Plan) -> int:
    """Of all blocks together."""
    sensors, links, runs = len(plan.graph), len(plan.graph.links), plan.scenario.runs
    widths = [width for each in channels(plan).values() for width in each]
    widest = max([plan.binding.parameters, *widths])
    # Each algorithm's state with its saved copies, and the working arrays of a step.
    values = (
        sensors
        * runs
        * (3 * sum(max([plan.binding.parameters, *each]) for each in channels(plan).values()) + 7 * widest)
    )
    values += links * (8 + 8 * len(plan.algorithms) + runs * len(plan.faults))
    delay = sum(fault.longest for fault, _ in plan.faults if isinstance(fault, Delay))
    if delay or plan.scenario.on_loss == "hold":
        values += 3 * links * runs * (delay + 2) * sum(width + 4 for width in widths)
    if any(isinstance(fault, Distortion) for fault, _ in plan.faults):
        values += 4 * links * runs * widest
    return 8 * values


def refuse_oversized(plan: Plan) -> None:
    needed, there = data_bytes(plan), total_memory()
    if needed > there:
        raise BadInput(
            f"this needs about {gigabytes(needed)}, and the machine has {gigabytes(there)}; "
            "use fewer runs or sensors, a shorter delay, or a cluster",
            "runs",
        )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
