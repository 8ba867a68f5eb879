"""Three hosts that share no disk, started with the commands in deploy/."""

import json
import os
import shutil
import subprocess
import time

import jsonschema
import pytest
import ray
import yaml
from helpers import ROOT, SCENARIOS, SMALL, STATEFUL, assert_same, checkpoint_step, emulate, until
from hosts import DEPLOY, Cluster, namespaces_work
from ruamel.yaml import YAML

import netemu

ALGORITHMS = ["distributed-sg", {"kind": "custom", "path": "wrapper.py"}]
LOGGED = {"network": {"kind": "positions", "path": "synthetic-positions.csv", "radius": 9}, "algorithms": ALGORITHMS}
LOGGED |= {"signals": YAML(typ="safe").load(SCENARIOS / "recorded.yaml")["signals"], "faults": STATEFUL["faults"][:2]}
LONG = {
    **SMALL,
    **STATEFUL,
    "steps": 10**8,
    "clock": {"window": 200},
    "recovery": {"checkpoint_seconds": 0, "deadline_seconds": 8},
}


@pytest.fixture(scope="module")
def cluster():
    if not namespaces_work():
        pytest.skip("network namespaces cannot be made here")
    with Cluster() as started:
        study = started.head.files / "study"
        shutil.copytree(SCENARIOS, study)
        (study / "wrapper.py").write_text("import median\nclass Wrapped(median.MedianNLMS): pass")
        for name, scenario in {"logged": LOGGED, "long": LONG, "small": SMALL}.items():
            (study / f"{name}.yaml").write_text(json.dumps(scenario))
        yield started


def assert_like_local(cluster, folder):
    result = netemu.load(cluster.head.files / folder)
    if not (cluster.head.files / "local").exists():
        cluster.head.run("netemu", "run", "study/logged.yaml", "--engine", "local", "--out", "local", "--no-report")
    assert_same(result.data, netemu.load(cluster.head.files / "local").data)
    assert {actor["host"] for actor in result.summary["actors"]} == {host.address for host in cluster.hosts}
    assert 0 < result.summary["between_hosts"]["bytes"] < result.data["bytes_sent"].sum()


@pytest.mark.slow
class TestHosts:
    def test_attached(self, cluster):
        assert not (cluster.hosts[1].files / "study").exists()
        cluster.head.run("netemu", "run", "study/logged.yaml", "--address", cluster.address, "--out", "attached")
        assert_like_local(cluster, "attached")

    def test_as_a_job(self, cluster):
        cluster.head.run(DEPLOY / "submit-job.sh", "study/logged.yaml", "--no-report")
        assert_like_local(cluster, "netemu-results/logged-001")

    def test_a_sweep(self, cluster):
        vary = "--vary", "faults.0.probability=0.2,0.4", "--no-report"
        cluster.head.run("netemu", "sweep", "study/logged.yaml", *vary, "--address", "127.0.0.1:6379", "--out", "swept")
        swept = netemu.load(cluster.head.files / "swept").data
        assert (
            swept["estimate"][0].values == netemu.load(cluster.head.files / "attached").data["estimate"].values
        ).all()

    def fails(self, cluster, *arguments, **variables):
        began = time.monotonic()
        said = cluster.head.run(
            "netemu", "run", "study/small.yaml", "--address", cluster.address, *arguments, status=1, **variables
        )
        print(f"{time.monotonic() - began:.0f} s: {said}")
        assert "Traceback" not in said
        return said

    def test_a_wrong_address_token_or_size_names_the_remedy(self, cluster):
        assert "Check that the head runs there" in self.fails(cluster, "--address", "192.0.2.2:6379")
        assert "Check that the head runs there" in self.fails(cluster, "--address", "127.0.0.1:8265")
        for token in None, "0" * 64:
            assert "Set RAY_AUTH_TOKEN" in self.fails(cluster, RAY_AUTH_TOKEN=token)
        huge = "--set", "network.sensors=500000", "--set", "algorithms=[sg]", "--actors", "per-sensor"
        assert "or fewer" in self.fails(cluster, *huge)

    def test_other_versions_are_named(self, cluster):
        (other := cluster.head.files / "other").mkdir()
        shutil.copytree(ROOT / "netemu", other / "netemu")
        with open(other / "netemu/core/sums.py", "a") as source:
            source.write("# changed\n")
        assert "Install the same netemu on every node" in self.fails(cluster, PYTHONPATH=f"{cluster.disk}/other")
        (other / "sitecustomize.py").write_text("import ray\nray.__version__ = '2.0.0'")
        assert "Install the same Ray and Python" in self.fails(cluster, PYTHONPATH=f"{cluster.disk}/other")

    @pytest.mark.skipif(not shutil.which("nft"), reason="needs nftables")
    def test_a_blocked_port_names_the_remedy(self, cluster):
        rule = "add table ip wall; add chain ip wall in { type filter hook input priority 0; }"
        rule += "; add rule ip wall in tcp dport 20000-20099 drop"
        cluster.hosts[1].run("nft", rule)
        try:
            said = self.fails(cluster)
        finally:
            cluster.hosts[1].run("nft", "delete table ip wall")
        assert "cannot connect to 192.0.2.2 port 200" in said
        assert "NETEMU_PORTS" in said

    def test_a_worker_node_dies(self, cluster):
        out = cluster.head.files / "survivor"
        arguments = "netemu run study/long.yaml --out survivor --no-report --address"
        driver = cluster.head.start("sh", "-c", f"echo $$ > pid; exec {arguments} {cluster.address}")
        until(lambda: checkpoint_step(out) > 400)
        listening = cluster.hosts[2].run("ss", "-ltnH", "sport", "ge", "20000", "and", "sport", "lt", "20100")
        assert {line.split()[3].rpartition(":")[0] for line in listening.splitlines()} == {"192.0.2.3"}
        cluster.hosts[2].kill()
        step = checkpoint_step(out)
        until(lambda: checkpoint_step(out) > step + 600 or driver.poll() is not None, 200)
        cluster.head.run("sh", "-c", "kill $(cat pid)")
        assert "Recovered from step" in driver.communicate(timeout=60)[0]
        result = netemu.load(out)
        assert {actor["host"] for actor in result.summary["actors"]} == {"192.0.2.1", "192.0.2.2"}
        assert_same(result.data, emulate(LONG, steps=result.summary["steps"], clock={}))


@pytest.mark.slow
@pytest.mark.skipif(not namespaces_work(), reason="network namespaces cannot be made here")
def test_a_head_given_no_address_listens_on_loopback_alone():
    with Cluster(1, ray=False) as lone:
        lone.head.start_node("head")
        lone.head.run(
            "sh", "-ec", "netemu init partition; netemu run partition.yaml --address 127.0.0.1:6379 --actors 2"
        )
        listening = {line.split()[3].rpartition(":")[0] for line in lone.head.run("ss", "-ltnH").splitlines()}
    assert "127.0.0.1" in listening <= {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"}


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_the_compose_file_is_valid_and_publishes_nothing():
    config = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    env = {"PATH": os.environ["PATH"]}
    assert subprocess.run(config, env=env, capture_output=True).returncode != 0  # with no token
    resolved = json.loads(subprocess.check_output(config, env={**env, "RAY_AUTH_TOKEN": "secret"}))
    assert [service.get("ports") for service in resolved["services"].values()] == [None, None]


def test_the_rayjob_fits_kuberays_schema(public_data):
    def closed(schema):
        """Kubernetes would drop an unknown field in silence."""
        if not isinstance(schema, dict):
            return schema
        strict = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
        return {**strict, **{key: closed(value) for key, value in schema.items()}}

    definition = yaml.load((public_data / "kuberay/ray.io_rayjobs.yaml").read_text(), yaml.CSafeLoader)
    (version,) = [version for version in definition["spec"]["versions"] if version["name"] == "v1"]
    _, job = yaml.safe_load_all((DEPLOY / "rayjob.yaml").read_text())
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    validator.validate(job)
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == ray.__version__
    assert not validator.is_valid({**job, "spec": {**job["spec"], "entrypiont": "x"}})
