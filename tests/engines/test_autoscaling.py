"""Ray's own autoscaler, which starts with a head that has no CPU and adds workers when it is asked for them."""

import json
from contextlib import contextmanager, suppress

import psutil
import pytest
from helpers import SMALL
from hosts import Cluster, Command, namespaces_work
from studies_on_hosts import LONG, actor_bytes, noting, point_bytes, progresses, put_study, undisturbed

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not namespaces_work(), reason="needs network namespaces")]
ATTACH = "--address", "127.0.0.1:6379"


@contextmanager
def autoscaling(most_workers, cpus, memory):
    with Cluster(1, ray=False) as lone:
        lone.head.start_autoscaler(most_workers, {"CPU": cpus, "memory": int(memory)})
        put_study(lone.head.files / "study")
        yield lone.head


def workers(host):
    found = []
    for process in host.processes():
        with suppress(psutil.Error):
            if process.name() == "raylet" and process.environ().get("RAY_NODE_TYPE_NAME") == "worker":
                found.append(process)
    return found


def test_a_run_brings_its_only_worker_and_waits_for_another_when_that_is_lost():
    with autoscaling(most_workers=1, cpus=2, memory=5.5 * actor_bytes(LONG, 5)) as host:
        assert not workers(host)
        driver = Command(host, "run", "study/long.yaml", "--out", "out", *ATTACH)
        driver.hear("Running on 5 Ray actors")
        progresses(out := host.files / "out")
        (worker,) = workers(host)
        worker.kill()
        driver.hear("Recovered from step")
        progresses(out)
        driver.end("TERM", status=1)
        assert len(undisturbed(out).summary["recoveries"]) == 1


def test_an_only_worker_that_falls_silent_is_used_again_when_it_answers():
    with autoscaling(most_workers=1, cpus=1, memory=1.01 * actor_bytes(LONG, 1)) as host:
        driver = Command(
            host, "run", "study/long.yaml", "--out", "out", "--set", "recovery.deadline_seconds=3", *ATTACH
        )
        driver.hear("Running on")  # On a busy machine, it has already said that it waits for its first worker.
        progresses(out := host.files / "out")
        (worker,) = workers(host)
        for process in (frozen := [worker, *worker.children()]):
            process.suspend()
        driver.hear("Waiting")
        for process in frozen:
            with suppress(psutil.NoSuchProcess):
                process.resume()
        progresses(out)
        driver.end("TERM", status=1)
        assert undisturbed(out).summary["recoveries"]
        assert workers(host) == [worker]


def test_the_cluster_grows_until_the_actors_fit_and_no_further():
    with autoscaling(most_workers=3, cpus=1, memory=2.5 * actor_bytes(SMALL, 3)) as host:
        Command(host, "run", "study/small.yaml", "--actors", 3, *ATTACH).end()
        assert len(workers(host)) == 2
        too_many = "--set", "network.sensors=60", "--actors", "per-sensor", "--set", "recovery.wait_seconds=3"
        said = Command(host, "run", "study/small.yaml", *too_many, *ATTACH).end(status=1)
        assert "did not provide 1 CPU" in said and "Unless it can grow, use --actors" in said


def test_a_sweep_brings_a_worker_and_runs_no_more_points_than_its_memory_holds():
    with autoscaling(most_workers=1, cpus=2, memory=1.5 * point_bytes()) as host:
        (host.files / "study/noting.yaml").write_text(json.dumps(noting(f"{host.disk}/log")))
        Command(host, "sweep", "study/noting.yaml", "--vary", "seed=1,2,3", *ATTACH).end()
        assert (host.files / "log").read_text().split() == ["+", "-"] * 3
