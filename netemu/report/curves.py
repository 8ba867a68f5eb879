"""Chooses the figures over steps. Each takes one result or several, and has a line for each algorithm."""

from collections.abc import Iterable, Iterator
from typing import Any

from netemu.report.drawing import Chart
from netemu.report.lines import (
    Series,
    against_bytes,
    all_series,
    delivery,
    disagreement,
    has_theory,
    of_score,
    over_sensors,
)
from netemu.report.panels import Panel, panel_chart
from netemu.report.view import View
from netemu.results.stored import Stored

CROWDED = 4  # With more algorithms than this, each gets one line and no band.


def curve_charts(results: dict[str, Stored], own: Iterable[Chart] = (), view: View | None = None) -> Iterator[Chart]:
    """Yields the figures, the most telling first. The problems' `own` follow those of the scores."""
    series, summary, view = all_series(results), next(iter(results.values())).summary, view or View()
    scores = {name: score for result in results.values() for name, score in result.summary["scores"].items()}
    alone = all(result.summary["sensors"] == 1 for result in results.values())
    if len(results) > 1:  # Faults, jumps and the description belong to one result, so an overlay has none.
        summary = {**summary, "faults": [], "jumps": [], "description": None, "runs": None}

    def charts(found: Iterable[Panel]) -> Iterator[Chart]:
        return (panel_chart(panel, summary, view.of(panel.name)) for panel in found if panel.lines)

    yield from charts(_of_scores(series, scores, view))
    yield from own
    yield from charts(_of_the_network(series, scores, alone, view))


def _of_scores(series: list[Series], scores: dict[str, Any], view: View) -> Iterator[Panel]:
    for name in dict.fromkeys(name for one in series for name in one.figures["drawn"]):
        score, shown = scores[name], [one for one in series if name in one.figures["drawn"]]
        figure, caption = score["figure"] or name, score["caption"]
        statistic = view.of(figure).statistic
        lines = [of_score(one, name, score, statistic) for one in shown]
        # The best sensor of a single run is mostly noise, so it is hidden sooner.
        crowded = len(lines) > (CROWDED if shown[0].data.sizes["run"] > 1 else 2)
        if crowded and not statistic:
            lines = [line._replace(hidden=("best sensor", "band")) for line in lines]
        if name == "mse":
            stand_ins = dict.fromkeys(one.figures["errors_are_from"] for one in shown)
            caption += "".join(f" It is measured from {stand_in}." for stand_in in stand_ins if stand_in)
        looks = {"log": score["logarithmic"], "db": name == "emse", "by_sensor": True}
        yield Panel(figure, score["title"], caption, score["label"], lines, **looks)
    # The report has this one where there is a theory to hold it against, and `plot` has it for any result.
    if "mse" in scores and (view.name == "msd" or any(has_theory(one.data) for one in series)):
        statistic = view.of("msd").statistic or "mean"
        lines = [over_sensors(one, "mse", statistic, theory=True) for one in series if "mse" in one.data]
        caption = "The mean-square deviation is ‖θᵢ − θ‖², averaged over runs and sensors."
        yield Panel("msd", "Network MSD", caption, "MSD", lines, db=True, by_sensor=True)


def _of_the_network(series: list[Series], scores: dict[str, Any], alone: bool, view: View) -> Iterator[Panel]:
    lines = [disagreement(one) for one in series if not one.figures["centralized"] and not alone]
    if len(lines) > CROWDED:
        lines = [line._replace(hidden=("band",)) for line in lines]
    caption = "This is the mean squared distance of the sensors' estimates from their mean. It is 0 if they all agree."
    yield Panel("disagreement", "Disagreement", caption, "disagreement", lines)
    senders, statistic = [one for one in series if one.sends], view.of("traffic").statistic
    lines = [against_bytes(one, scores, statistic) for one in senders]
    caption = "This shows what the accuracy costs. The bytes are those sent so far, over all links, in one run."
    y = "mse" if "mse" in scores else "prediction error"
    yield Panel("traffic", "Error against traffic", caption, y, lines, "bytes sent", by_sensor=True)
    caption = "Of the messages that were sent around each step, this is the share that arrived."
    lines = [delivery(one) for one in senders if one.data.sizes["cause"]]
    yield Panel("delivery", "Messages delivered", caption, "% delivered", lines, log=False)
