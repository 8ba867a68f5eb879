"""What a run's figures amount to, in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from netemu.core.errors import counted
from netemu.core.shares import percent
from netemu.faults.schedule import Schedule
from netemu.results.closeness import FAR
from netemu.scenario.plan import Plan

Figures = dict[str, Any]


def problems(plan: Plan, done: int, figures: dict[str, Figures]) -> Iterator[str]:
    """Yields what makes the exit status 1."""
    if done < plan.steps:
        yield f"Stopped at step {done:,} of {plan.steps:,}; --resume goes on from there."
    for name, found in figures.items():
        if "failure" in found:
            yield _failure(plan, name, found)
        elif not found.get("expectation", {"met": True})["met"]:
            nobody = not Schedule(plan.faults).scored(np.array([done]), len(plan.graph)).any()
            unscored = f"{name} missed the expectation, as every sensor is down or lying, and none is scored."
            yield unscored if nobody else _miss(plan, name, found["expectation"])


def _failure(plan: Plan, name: str, found: Figures) -> str:
    failure, runs = found["failure"], plan.scenario.runs
    at = "the fusion centre" if found["centralized"] else f"sensor {failure['sensor']!r}"
    where = f"at {at} at step {failure['step']:,}" + (f" in run {failure['run']}" if runs > 1 else "")
    hint = " It cannot follow these exploding signals." if plan.signals.source.explodes else ""
    text = {
        "diverged": f"{name} diverged {where}: its estimate passed {plan.diverge_above:.3g} or was not finite.{hint}",
        "overflow": f"{name} stopped {where}: the signal has outgrown float64 or is not finite, and it cannot follow.",
        "lost its plant": f"{name} stopped {where}: the algorithm whose samples it shares has failed.",
    }[failure["cause"]]
    share = f" That befell {failure['runs']:,} of {runs:,} runs ({percent(failure['share_of_runs'])})"
    rest = "; its figures are over the others." if failure["runs"] < runs else "."
    return text + (share + rest) * (runs > 1)


def _miss(plan: Plan, name: str, found: Figures) -> str:
    expect = plan.scenario.expect
    assert expect is not None
    if found["share_within_tolerance"] >= expect.share_of_runs:
        return (
            f"{name} missed the expectation: it has learned next to nothing, and a tolerance of {expect.tolerance:g} "
            "is so wide for this data that it need not. State a smaller one."
        )
    stand_in = plan.posed[plan.algorithms[name].problem].stand_in
    error = "the worst sensor's squared error" + f" from {stand_in}" * bool(stand_in)
    since = "at the last step" if expect.by_step is None else f"from step {expect.by_step:,} on"
    return (
        f"{name} missed the expectation: {error} was within {expect.tolerance:g} {since} "
        f"in {percent(found['share_within_tolerance'], 4)} of runs, not {percent(expect.share_of_runs, 4)}."
    )


def is_far(found: Figures) -> bool:
    return bool((found.get("relative_error") or 0) > FAR)


def far_from_the_answer(plan: Plan, figures: dict[str, Figures]) -> Iterator[str]:
    """Yields a note for the algorithms that end far off, with those that get the same advice together."""
    advised = defaultdict(list)
    for (name, algorithm), problem in zip(plan.algorithms.items(), plan.problems, strict=True):
        if is_far(figures[name]):
            advised[problem.stand_in, algorithm.advice_when_far(plan), problem.advice].append(name)
    for (stand_in, *advice), names in advised.items():
        off = _listed([percent(figures[name]["relative_error"]) for name in names])
        answer = f"the answer, taken to be {stand_in}" if stand_in else "the answer"
        said = f"{_listed(names)} ended far from {answer}: off by {off} of its size, at the worst sensor."
        yield " ".join(filter(None, [said, *advice]))


def worse_than_naive(held: dict[str, float], figures: dict[str, Figures]) -> Iterator[str]:
    if worse := [name for name, found in figures.items() if held and found["holdout_mse"] > held["naive"]]:
        errors = _listed([f"{figures[name]['holdout_mse']:.3g}" for name in worse])
        yield (
            f"On the held-out part, {_listed(worse)} predicted worse than repeating the last output: "
            f"an mse of {errors}, against {held['naive']:.3g}."
        )


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def remarks(plan: Plan, figures: dict[str, Figures]) -> Iterator[str]:
    for name, problem in zip(plan.algorithms, plan.problems, strict=True):
        yield from problem.remarks(plan.signals, name, figures[name])


def verdict(summary: dict[str, Any]) -> str:
    """Returns the first problem, or else the headline score of the first algorithm and of all that share it."""
    if summary["problems"]:
        return str(summary["problems"][0])
    every, steps = summary["algorithms"], counted(summary["steps"], "step")
    ours = {name: found for name, found in every.items() if not found["centralized"]} or every
    first = next(iter(ours.values()))
    score, stand_in = first["drawn"][0], first["errors_are_from"]
    root = summary["scores"][score].get("root")
    key = "rmse" if root else f"{score}_max"
    values = {name: found[key] for name, found in ours.items() if found["problem"] == first["problem"]}
    if not (ranked := sorted((value, name) for name, value in values.items() if np.isfinite(value))):
        return f"Finished {steps}, with {'no error to score' if root else 'no sensor left up to be scored'}."
    whose = "the worst sensor's" if summary["sensors"] > 1 and not root else "the"
    what = f"{whose} {root or summary['scores'][score]['label']}" + f", from {stand_in}," * bool(stand_in)
    ends = [f"{value:.3g} with {name}" for value, name in dict.fromkeys([ranked[0], ranked[-1]])]
    span = f"ranges from {' to '.join(ends)}" if len(ranked) > 2 else f"is {' and '.join(ends)}"
    met = "; the expectation is met" if any("expectation" in found for found in every.values()) else ""
    far = [name for name, found in ours.items() if is_far(found)]
    return (
        f"{'Over' if root else 'After'} {steps}, {what} {span}{met}."
        + f" {_listed(far)} ended far from the answer." * bool(far)
    )
