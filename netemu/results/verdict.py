"""What a run's figures amount to, in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from netemu.core.wording import counted, percent
from netemu.results.closeness import FAR
from netemu.results.headlines import Figures
from netemu.scenario.plan import Plan


def problems(plan: Plan, done: int, figures: dict[str, Figures], sensors_scored: int) -> Iterator[str]:
    """Yields what makes the exit status 1."""
    if done < plan.steps:
        yield (
            f"The run was stopped at step {done:,} of {plan.steps:,}. "
            "To continue, add --resume, and give its folder as --out."
        )
    for name, found in figures.items():
        if "failure" in found:
            yield _failure(plan, name, found)
        elif "expectation" in found and not found["expectation"]["met"]:
            yield f"{name} missed the expectation. {_why_missed(plan, name, found['expectation'], sensors_scored)}"


def _failure(plan: Plan, name: str, found: Figures) -> str:
    failure, runs = found["failure"], plan.scenario.runs
    at = "the fusion centre" if found["centralized"] else f"sensor {failure['sensor']!r}"
    where = f"at {at} at step {failure['step']:,}" + (f" in run {failure['run']}" if runs > 1 else "")
    advice = "If it has a step size, try a smaller one."
    if plan.signals.source.explodes:
        advice = "The signals grow without bound, and it cannot follow them."
    too_large = f"its estimate grew past {plan.diverge_above:.3g} or was not finite"
    text = {
        "diverged": f"{name} diverged {where}: {too_large}. {advice}",
        "overflow": f"{name} stopped {where}: it cannot follow a signal that is too large for float64 or not finite.",
        "lost its plant": f"{name} stopped {where}: it shares the samples of another algorithm, which has failed.",
    }[failure["cause"]]
    if runs == 1:
        return text
    rest = ", and its figures cover only the other runs" if failure["runs"] < runs else ""
    return f"{text} It failed in {failure['runs']:,} of {runs:,} runs ({percent(failure['share_of_runs'])}){rest}."


def _why_missed(plan: Plan, name: str, found: Figures, sensors_scored: int) -> str:
    expect = plan.scenario.expect
    assert expect is not None
    if not sensors_scored:
        return "Every sensor is down or lying at the end, so none is scored."
    if found["share_within_tolerance"] >= expect.share_of_runs:
        return (
            f"It learned almost nothing, and it is within the tolerance of {expect.tolerance:g} only because that is "
            "too wide for this data. Set a smaller expect.tolerance."
        )
    share = percent(found["share_within_tolerance"], 4)
    return f"{expectation_in_words(plan, name)} That held in {share} of them."


def expectation_in_words(plan: Plan, algorithm: str) -> str:
    expect = plan.scenario.expect
    assert expect is not None
    stand_in = plan.posed[plan.algorithms[algorithm].problem].stand_in
    error = "the worst sensor's squared error" + (f" from {stand_in}" if stand_in else "")
    since = "at the last step" if expect.by_step is None else f"from step {expect.by_step:,} on"
    share = percent(expect.share_of_runs, 4)
    return f"The expectation is that {error} is within {expect.tolerance:g} {since}, in {share} of the runs."


def _is_far(found: Figures) -> bool:
    return bool((found.get("relative_error") or 0) > FAR)


def far_from_the_answer(plan: Plan, figures: dict[str, Figures]) -> Iterator[str]:
    """Yields a note for the algorithms that end far off, with those that get the same advice together."""
    advised = defaultdict(list)
    for (name, algorithm), problem in zip(plan.algorithms.items(), plan.problems, strict=True):
        if _is_far(figures[name]):
            advised[problem.stand_in, algorithm.advice_when_far(plan), problem.advice].append(name)
    for (stand_in, *advice), names in advised.items():
        off = _listed([percent(figures[name]["relative_error"]) for name in names])
        answer = f"the answer, which is taken to be {stand_in}" if stand_in else "the answer"
        whose = "its error is" if len(names) == 1 else "their errors are"
        said = f"{_listed(names)} ended far from {answer}. At the worst sensor, {whose} {off} of the answer's size."
        yield " ".join(filter(None, [said, *advice]))


def worse_than_naive(held: dict[str, float], figures: dict[str, Figures]) -> Iterator[str]:
    if worse := [name for name, found in figures.items() if held and found["holdout_mse"] > held["naive"]]:
        errors = _listed([f"{figures[name]['holdout_mse']:.3g}" for name in worse])
        yield (
            f"On the held-out part, {_listed(worse)} predicted worse than repeating each sensor's last output. "
            f"The mse was {errors}, against {held['naive']:.3g} for repeating."
        )


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def remarks(plan: Plan, figures: dict[str, Figures]) -> Iterator[str]:
    for name, problem in zip(plan.algorithms, plan.problems, strict=True):
        yield from problem.remarks(plan.signals, name, figures[name])


def verdict(summary: dict[str, Any]) -> str:
    """Returns the first problem, or else the headline score and whether the expectation is met."""
    if summary["problems"]:
        return str(summary["problems"][0])
    every = summary["algorithms"]
    judged = {name: found for name, found in every.items() if not found["centralized"]} or every
    sentences = [_headline(summary, judged)]
    if any("expectation" in found for found in every.values()):
        sentences.append("The expectation is met.")
    if far := [name for name, found in judged.items() if _is_far(found)]:
        sentences.append(f"{_listed(far)} ended far from the answer.")
    return " ".join(sentences)


def _headline(summary: dict[str, Any], algorithms: dict[str, Figures]) -> str:
    """Gives the best and the worst value of the first algorithm's main score, among those that share its problem."""
    first, steps = next(iter(algorithms.values())), counted(summary["steps"], "step")
    name, stand_in = first["drawn"][0], first["errors_are_from"]
    score = summary["scores"][name]
    if score["root"]:
        key, when, what = "rmse", f"Over {steps}", f"the {score['root']}"
        otherwise = "no step has an error to score"
    else:
        whose = "the worst sensor's" if summary["sensors"] > 1 else "the"
        key, when, what = f"{name}_max", f"After {steps}", f"{whose} {score['label']}"
        otherwise = "no sensor is left up to be scored"
    values = [(found[key], name) for name, found in algorithms.items() if found["problem"] == first["problem"]]
    ranked = [f"{value:.3g} with {name}" for value, name in sorted(pair for pair in values if np.isfinite(pair[0]))]
    if not ranked:
        return f"The run finished {steps}, but {otherwise}."
    measured = f", measured from {stand_in}," if stand_in else ""
    span = f"ranges from {ranked[0]} to {ranked[-1]}" if len(ranked) > 2 else f"is {' and '.join(ranked)}"
    return f"{when}, {what}{measured} {span}."
