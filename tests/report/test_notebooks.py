import linecache
import sys

import pytest
from helpers import SCENARIOS, SMALL, assert_same, run

import netemu

CELL = """
import numpy as np
from pydantic import PositiveFloat
from netemu import Algorithm, State, dot

FLOOR = np.ones(1)
error = object()

def gain(mu, phi):
    return mu / (FLOOR + dot(phi, phi))

class MedianNLMS(Algorithm):
    mu: PositiveFloat = 0.25

    def step(self, state, sample, net):
        error = sample.y - dot(sample.phi, state.estimate)
        adapted = state.estimate + gain(self.mu, sample.phi) * error * sample.phi
        return State(estimate=net.gather(adapted).median(adapted))
"""


def in_a_cell(monkeypatch, text=CELL, kept=True):
    """Runs the text as IPython does: in __main__, with no file, and with its lines in linecache."""
    if kept:
        monkeypatch.setitem(linecache.cache, "<cell 1>", (len(text), None, text.splitlines(True), "<cell 1>"))
    exec(compile(text, "<cell 1>", "exec"), variables := {"__name__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "MedianNLMS", variables["MedianNLMS"], raising=False)
    return variables["MedianNLMS"]


def test_a_class_from_a_cell_runs_on_actors_and_is_saved(monkeypatch, shared_ray):
    stated = in_a_cell(monkeypatch)(mu=0.4)
    result = run({**SMALL, "algorithms": [stated]}, engine="ray", actors=2)
    from_file = run({**SMALL, "algorithms": [{"kind": "custom", "path": str(SCENARIOS / "median.py"), "mu": 0.4}]})
    assert_same(result.data, from_file.data)
    assert_same(run(result.folder / "scenario.yaml").data, from_file.data)
    assert not any("rerun" in note for note in result.summary["notes"])
    swept = netemu.sweep({**SMALL, "algorithms": [stated]}, {"algorithms.0.mu": [0.1, 0.4]}, report=False)
    assert (swept.data["estimate"][1].values == from_file.data["estimate"].values).all()


@pytest.mark.parametrize(
    ("text", "kept", "reason"),
    [
        (CELL, False, "has not kept the source"),
        (CELL.replace("np.ones(1)", "np.ones(1, object)").replace("(FLOOR +", "(FLOOR[0] +"), True, "FLOOR, which"),
    ],
    ids=["no source", "an object"],
)
def test_a_result_says_when_its_class_could_not_be_saved(monkeypatch, text, kept, reason):
    result = run({**SMALL, "algorithms": [in_a_cell(monkeypatch, text, kept)]})
    assert any("cannot be rerun" in note and reason in note for note in netemu.load(result.folder).summary["notes"])
    with pytest.raises(netemu.BadInput, match="cannot be rerun"):
        run(result.folder / "scenario.yaml")


def test_results_and_live_networks_draw_themselves():
    with netemu.Live(SMALL, engine="local") as live:
        assert (live._repr_html_(), repr(live)) == (None, "<netemu live network, at step 0>")
        live.advance(5)
        assert "down now" not in live._repr_html_()
        live.cut(0, 1)
        assert all(text in live._repr_html_() for text in ("Step 5.", "by-hand-1", "down now", "data:image/png"))
        assert "data:image/png" in live.save(report=False)._repr_html_()
    assert live._repr_html_() is None
