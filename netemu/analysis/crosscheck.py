"""Follows a run with an independent computation, and keeps the largest difference."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from netemu.algorithms.distributed_sg import DistributedSG
from netemu.algorithms.sg import SG
from netemu.analysis.dataset import estimates
from netemu.analysis.matrix_form import MatrixForm, not_covered
from netemu.runtime.clock import Clock, Snapshot
from netemu.runtime.engine import LocalEngine
from netemu.scenario.plan import Plan

TOLERANCE = 1e-9


class Crosscheck:
    """By the matrix form where that applies, and otherwise by the local engine in `blocks` blocks."""

    def __init__(self, plan: Plan, blocks: int, matrix_form: bool = True) -> None:
        self._plan, self._forms = plan, {}
        self.findings: dict[str, dict[str, Any]] = {}
        local = "the local engine" + (f" in {blocks} blocks" if blocks > 1 else "")
        for name, algorithm in plan.algorithms.items():
            lacking = not_covered(plan, algorithm)
            if matrix_form and not lacking and isinstance(algorithm, SG | DistributedSG):
                self._forms[name] = MatrixForm(plan, algorithm, range(plan.scenario.runs))
            if not algorithm.centralized:
                against = "the matrix form" if name in self._forms else local
                self.findings[name] = {"against": against, "not_covered": lacking, "difference": 0.0, "steps": 0}
        rest = [plan.algorithms[name] for name in self.findings if name not in self._forms]
        self._rest = replace(plan, scenario=plan.scenario.model_copy(update={"algorithms": rest}), recorded_values=1)
        self._clock = Clock(self._rest, LocalEngine(blocks)) if rest else None

    def check(self, snapshot: Snapshot) -> None:
        ours = estimates(self._plan, snapshot)
        local = estimates(self._rest, self._clock.run_to(snapshot.step)) if self._clock else None
        for name, finding in self.findings.items():
            mine = ours.sel(algorithm=name).values
            if np.isnan(mine).all():  # it has failed, which the run reports
                continue
            with np.errstate(all="ignore"):
                if form := self._forms.get(name):
                    deque(form.advance(snapshot.step), maxlen=0)
                    theirs = form.theta.transpose(1, 0, 2)
                elif local is not None:
                    theirs = local.sel(algorithm=name).values
                relative = np.linalg.norm(mine - theirs, axis=2) / np.linalg.norm(mine, axis=2).clip(1)
            difference = float(np.nan_to_num(relative, nan=np.inf).max())
            finding.update(difference=max(finding["difference"], difference), steps=snapshot.step)

    def problems(self) -> list[str]:
        return [
            f"{name} differs from {finding['against']} by {finding['difference']:.3g}, which is over {TOLERANCE:g}."
            for name, finding in self.findings.items()
            if finding["difference"] > TOLERANCE
        ]

    def close(self) -> None:
        if self._clock:
            self._clock.engine.close()
