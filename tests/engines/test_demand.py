"""What a run asks a cluster for, and what an embedded one shows and tries again."""

import sys
from contextlib import closing
from pathlib import Path

import pytest
from helpers import SMALL, emulate, planned, run
from hypothesis import given
from hypothesis import strategies as st

import netemu
from netemu.clock.engine import ActorLost
from netemu.clock.memory import ACTOR_BYTES
from netemu.core.observer import Silent
from netemu.engines.ray.demand import BLOCK_BYTES, MOST_PER_SENSOR, Demand, Size, total
from netemu.engines.ray.engine import RayEngine


def shares(sensors, actors, nodes, free_cpus=None):
    """The actors on each CPU of the best offer. A node is its CPUs, and the actors that its memory holds."""
    sizes = [Size(cpus, room * ACTOR_BYTES) for cpus, room in nodes]
    free = Size(free_cpus or total(sizes).cpus, total(sizes).memory)
    return sorted(bundle.actors for bundle in next(Demand(sensors, 0, actors).offers(sizes, free), []))


def test_actors_follow_the_cpus_as_far_as_each_nodes_memory_allows():
    assert shares(12, "auto", [(1, 99), (3, 99)]) == [3, 3, 3, 3]
    assert shares(12, "auto", [(1, 99), (3, 4)]) == [1, 1, 2, 8]
    assert shares(12, "auto", [(1, 99), (3, 99)], free_cpus=2) == [6, 6]
    assert shares(2, "auto", [(64, 99)]) == [1, 1]
    assert shares(MOST_PER_SENSOR + 1, "auto", [(2, 9999), (1, 9999)]) == [1, 1, 1]


def test_memory_that_is_enough_only_in_sum_is_not_enough():
    assert shares(3, "per-sensor", [(1, 1.5), (1, 1.5)]) == []
    assert shares(3, "auto", [(1, 1.5), (1, 1.5)]) == [1, 1]


@given(st.integers(1, 2000), st.integers(0, 100 * BLOCK_BYTES), st.sampled_from(["auto", "per-sensor", 7]))
def test_what_is_waited_for_holds_the_run_on_one_cpu(sensors, data, actors):
    count, bundle = (demand := Demand(sensors, data, actors)).least(1)
    assert 1 <= count <= sensors
    assert 0.8 <= count * bundle.size.cpus <= 1 + 1e-9
    assert count * bundle.size.memory == pytest.approx(demand.memory(count))


def test_progress_is_shown_while_actors_come_up_and_a_stop_is_heard(shared_ray):
    class Listener(Silent):
        def progress(self, *report):
            heard.append(report)

    plan, heard = planned(), []
    with closing(RayEngine(plan, 3, None, Listener())) as engine:
        engine.load(plan, {}, False)
    assert heard == sorted(heard) and heard[-1] == ("actors", 3, 3)
    with closing(RayEngine(plan, 5, None, stopping=lambda: True)) as engine, pytest.raises(ActorLost, match="stopped"):
        engine.load(plan, {}, False)


def test_an_actor_that_cannot_start_gives_its_cause(shared_ray, monkeypatch):
    class Broken:
        def __init__(self):
            raise OSError("no room for a thread")

        def open(self): ...

    monkeypatch.setattr("netemu.engines.ray.engine.BlockActor", Broken)
    with pytest.raises(netemu.RunFailed, match=r"(?s)could not start: .*no room for a thread"):
        run(engine="ray", actors=1)


def test_a_point_whose_worker_dies_is_tried_again(shared_ray, tmp_path):
    Path("dying.py").write_text(
        "import os, netemu\nclass Dying(netemu.Algorithm):\n  def step(self, state, sample, net):\n"
        f"    if sample.step == 25 and not os.path.exists(mark := {str(tmp_path / 'died')!r}):\n"
        "      os.mkdir(mark)\n      os._exit(1)\n"
        "    return netemu.State(estimate=state.estimate)"
    )
    scenario = {**SMALL, "algorithms": ["distributed-sg", {"kind": "custom", "path": "dying.py"}]}
    result = run(scenario, study=netemu.sweep, vary={"seed": [0]}, engine="ray")
    assert Path("died").exists()
    assert (result.data["estimate"].values[0, 0] == emulate()["estimate"].values[0]).all()


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux alone")
@pytest.mark.parametrize(
    ("sensors", "cores", "gigabytes", "count"), [(100, 2, 4, 100), (101, 2, 4, 2), (100, 2, 2, 2), (251, 64, 99, 64)]
)
def test_the_embedded_ray_gives_more_sensors_an_actor_each(sensors, cores, gigabytes, count):
    assert Demand.embedded(sensors, 0, "auto", cores).counts(Size(cores, gigabytes * 1e9))[0] == count
