"""Makes a run's result from its last snapshot."""

from pathlib import Path
from typing import Any

import numpy as np

from netemu.block.traffic import SENT
from netemu.clock.clock import Clock, Snapshot
from netemu.results.dataset import dataset
from netemu.results.replay import replay
from netemu.results.summary import concluded, provenance, summarise
from netemu.scenario.plan import Plan
from netemu.scenario.spelling import as_saved
from netemu.scenario.yaml_text import write_yaml
from netemu.signals.linear import Signal
from netemu.studies.options import Options
from netemu.studies.result import Result
from netemu.theory.crosscheck import disagreements
from netemu.theory.diagnostics import diagnose


def assemble(plan: Plan, snapshot: Snapshot, folder: Path, how: dict[str, Any]) -> Result:
    """Returns the result of a run. `how` has its circumstances."""
    data = dataset(plan, snapshot)
    summary = summarise(plan, snapshot, data)
    summary["notes"] += how["recoveries"]
    jumps = plan.scenario.signals.jumps if isinstance(plan.scenario.signals, Signal) else []
    summary["jumps"] = sorted(jump.step for jump in jumps if 0 < jump.step < snapshot.step)
    if plan.scenario.diagnostics and snapshot.step == plan.steps:
        found, notes = diagnose(plan, data)
        data = data.assign(found)
        summary["notes"] += notes
        for figures, rate in zip(summary["algorithms"].values(), found.get("fitted_rate", []), strict=False):
            figures["fitted_rate"] = float(rate)
    summary["problems"] += disagreements(how.get("comparison", {}))
    summary |= how | provenance(plan)
    data = data.assign(replay(plan, snapshot))
    return Result(data, concluded(summary), write_yaml(as_saved(plan.scenario, folder)), folder)


def circumstances(clock: Clock, options: Options, seconds: dict[str, float], first_step: int = 0) -> dict[str, Any]:
    """Returns where the actors ran, how long it took, and which of them were replaced."""
    actors = clock.engine.actors()
    return {
        "engine": options.engine,
        "placement": options.placement(actors),
        "actors": actors,
        "timing": {f"{name}_seconds": value for name, value in seconds.items()},
        "resumed_from_step": first_step,
        "between_hosts": _between_hosts(clock, [actor["host"] for actor in actors]),
        "recoveries": clock.recoveries,
    }


def _between_hosts(clock: Clock, hosts: list[str]) -> dict[str, Any]:
    """Returns how many links join two hosts, and the bytes sent over them in a run. `hosts` has each actor's."""
    graph = clock.plan.graph
    host = np.zeros(len(graph), np.int32)
    if len(set(hosts)) > 1:
        for spec in clock.engine.specs:
            host[spec.members] = hosts.index(hosts[spec.number])
    crossing = np.flatnonzero(host[graph.links.sender] != host[graph.links.receiver])
    sent = (entries[SENT] for entries in clock.last_snapshot.record.link_traffic.values() if SENT in entries)
    bits = sum(int(counts[crossing, 1].sum()) for counts in sent)
    links = len(crossing) if graph.directed else len(crossing) // 2
    return {"links": links, "bytes": bits / (8 * clock.plan.scenario.runs)}
