import numpy as np
import pytest
from helpers import SCENARIOS, SMALL, run
from matplotlib.figure import Figure

import netemu
from netemu.report.page import charts
from netemu.report.scales import cut_off

SHORT = {"steps": 60, "runs": 4}


def names(legend):
    return [text.get_text() for text in legend.get_texts()]


def test_one_scenario_and_one_sweep_give_a_papers_four_figures_on_the_users_axes():
    result = run(SCENARIOS / "diffusion.yaml", overrides=SHORT)
    varied = {"algorithms.*.mu": [0.05, 0.01]}
    swept = netemu.sweep(SCENARIOS / "diffusion.yaml", varied, engine="local", overrides=SHORT, report=False)
    assert {"msd", "steady", "emse", "traffic"} <= {chart.name for chart in charts(result)}
    assert [chart.name for chart in charts(swept)] == ["sweep", "msd"]
    figure = Figure()
    curve, steady, against_mu, traffic = figure.subplots(2, 2).ravel()
    assert result.plot("msd", algorithms=["CTA", "alone"], ax=curve) is figure
    result.plot("steady", algorithms="CTA", ax=steady)
    swept.plot("msd", algorithms="CTA", ax=against_mu)
    result.plot("traffic", algorithms="CTA", statistic="median", db=True, ax=traffic)
    data, points = result.data.sel(algorithm="CTA"), swept.data.sel(algorithm="CTA").sortby("algorithms.*.mu")
    for axes, wanted in [
        (curve, [data[name].mean("sensor") for name in ("theory_mse", "mse")]),
        (steady, [data["theory_steady_mse"], data["steady_mse"]]),
        (against_mu, [points[name].mean("sensor") for name in ("theory_steady_mse", "steady_mse")]),
        (traffic, [data["mse"].median("sensor")[1:]]),
    ]:
        np.testing.assert_allclose([line.get_ydata() for line in axes.lines[: len(wanted)]], 10 * np.log10(wanted))
        assert axes.get_ylabel().endswith("(dB)")
    assert names(curve.get_legend()) == ["CTA", "alone", "Key", "solid: simulation", "dashed: theory"]
    assert curve.lines[1].get_color() == result.plot().axes[0].lines[1].get_color()
    assert swept.plot("msd").axes[0].lines[-1].get_color() == result.plot().axes[0].lines[-1].get_color()
    assert tuple(result.plot("msd", size=(3.5, 2.6)).get_size_inches()) == (3.5, 2.6)


def test_plot_refuses_what_it_cannot_do_and_leaves_the_axis_alone():
    result, axes = run(), Figure().subplots()
    for name, options, said in [
        ("error", {"algorithms": ["nope"]}, "no algorithm 'nope'"),
        ("error", {"statistic": "meen"}, "did you mean 'mean'"),
        ("error", {"size": (0, 1)}, "in inches"),
        ("network", {"db": True, "ax": axes}, "does not apply to the figure 'network'"),
        ("eror", {"ax": axes}, "did you mean 'error'"),
    ]:
        with pytest.raises(netemu.BadInput, match=said):
            result.plot(name, **options)
    assert not axes.has_data()


def test_an_algorithm_that_sits_at_rounding_level_does_not_flatten_the_others():
    signals = {"kind": "gaussian", "theta": [1, 2], "noise": {"std": 0}, "jumps": [{"step": 1, "theta": [2, 1]}]}
    slow = [{"kind": "lms", "mu": 0.001 * n, "name": f"slow {n}"} for n in range(1, 8)]
    scenario = {**SMALL, "steps": 600, "signals": signals, "algorithms": [*slow, {"kind": "diffusion-lms", "mu": 0.4}]}
    figure = run(scenario).plot()
    assert figure.axes[0].get_ylim()[0] > 1e-7
    assert names(figure.legends[0])[7].startswith("diffusion-lms\n(off the scale")
    assert names(figure.legends[0])[8:] == ["Key", "θ jumps"]


def test_a_line_that_runs_away_is_cut_off_and_one_that_converges_is_not():
    steady, falling, rising = np.ones(100), np.geomspace(1, 1e-29, 100), np.geomspace(1, 1e24, 100)
    assert cut_off([steady, falling], False) == (None, None, ["", ""])
    assert cut_off([np.append(steady, 1e-29)], False) == (1 / 30, 2, [" (off the scale, to 1e-29)"])
    assert cut_off([steady, rising], True)[1:] == (30, ["", " (off the scale, to 240 dB)"])


def test_the_network_names_its_algorithm_and_does_not_colour_rounding_noise():
    figure = run(SCENARIOS / "averaging.yaml", overrides={"runs": 1}).plot("network")
    low, high = figure.axes[1].get_ylim()
    assert high > 1.05 * low
    assert " at step " in figure.axes[0].get_title()
