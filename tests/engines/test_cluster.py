"""Hosts that share no disk, started with the commands in deploy/."""

import re
import shutil
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import ROOT, assert_same, emulate, run
from hosts import DEPLOY, Cluster, Command, namespaces_work
from studies_on_hosts import LONG, actor_bytes, progresses, put_study, undisturbed

import netemu

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not namespaces_work(), reason="needs network namespaces")]


@contextmanager
def planted(host, name, text):
    """A module that the host's workers find before the installed one."""
    (file := host.files / "first" / name).parent.mkdir(exist_ok=True)
    file.write_text(text)
    try:
        yield
    finally:
        shutil.rmtree(file.parent) if "/" in name else file.unlink()


class TestThreeHosts:
    """The tests share the cluster. Each writes to folders of its own, and leaves the nodes as they were."""

    @pytest.fixture(scope="class")
    @staticmethod
    def cluster():
        with Cluster(ray=False) as started:
            for host in started.hosts:
                (host.files / "first").mkdir()
                started.join(host, PYTHONPATH=f"{started.disk}/first")
            put_study(started.head.files / "study")
            yield started

    @pytest.fixture
    def local(self):
        put_study(Path("study"))
        return run("study/logged.yaml").data

    def assert_like(self, local, cluster, folder):
        result = netemu.load(cluster.head.files / folder)
        assert_same(result.data, local)
        assert {actor["host"] for actor in result.summary["actors"]} == {host.address for host in cluster.hosts}
        assert 0 < result.summary["between_hosts"]["bytes"] <= result.data["bytes_sent"].sum()

    def fails(self, cluster, *arguments, **variables):
        command = "netemu", "run", "study/small.yaml", "--address", cluster.address
        said = cluster.head.run(*command, *arguments, status=1, **variables)
        assert "Traceback" not in said
        return said

    def test_attached(self, cluster, local):
        assert not (cluster.hosts[1].files / "study").exists()
        Command(cluster.head, "run", "study/logged.yaml", "--address", cluster.address, "--out", "attached").end()
        self.assert_like(local, cluster, "attached")

    def test_a_job_gets_what_git_ignores_and_not_earlier_results(self, cluster, local):
        put_study(study := cluster.head.files / "ignoring")
        (study / ".gitignore").write_text("*.csv\n")
        (study / "results/logged-001").mkdir(parents=True)
        with open(study / "results/logged-001/results.nc", "wb") as large:
            large.truncate(101 * 2**20)
        cluster.head.run(DEPLOY / "submit-job.sh", "ignoring/logged.yaml", "--no-report")
        self.assert_like(local, cluster, "netemu-results/logged-001")
        (study / "results/logged-001/results.nc").rename(study / "large")
        said = cluster.head.run(DEPLOY / "submit-job.sh", "ignoring/logged.yaml", status=2)
        assert "ignoring/.rayignore" in said and "Traceback" not in said

    def test_a_stopped_job_has_time_to_save_its_results(self, cluster):
        put_study(study := cluster.head.files / "slow")
        # A window of 200 steps then outlasts Ray's own 3 s, even if the request comes well into it.
        slow = "import time, median\nclass Slow(median.MedianNLMS):\n  def step(self, *given):\n"
        (study / "slow.py").write_text(slow + "    time.sleep(0.05)\n    return super().step(*given)")
        options = "--set", "algorithms=[{kind: custom, path: slow.py}]", "--out", f"{cluster.disk}/stopped"
        submitter = cluster.head.start(DEPLOY / "submit-job.sh", "slow/long.yaml", *options, PYTHONUNBUFFERED="1")
        said = ""
        while "Running on" not in said:
            said += (line := submitter.stdout.readline())
            assert line, said
        job = re.search(r"raysubmit_\w+", said)[0]
        cluster.head.run("ray", "job", "stop", "--address", "http://127.0.0.1:8265", job, RAY_AUTH_MODE="token")
        submitter.communicate(timeout=120)
        assert netemu.load(cluster.head.files / "stopped").summary["steps"] >= 200

    def test_a_sweep(self, cluster, local):
        vary = "--vary", "faults.0.probability=0.2,0.4"
        Command(
            cluster.head, "sweep", "study/logged.yaml", *vary, "--address", "127.0.0.1:6379", "--out", "swept"
        ).end()
        assert (netemu.load(cluster.head.files / "swept").data["estimate"][0].values == local["estimate"].values).all()

    def test_jobs_take_turns_and_a_wait_can_be_ended(self, cluster):
        def job(study, out, *more):
            return Command(
                cluster.head, "run", f"study/{study}.yaml", "--address", cluster.address, "--out", out, *more
            )

        first = job("long", "holding")
        first.hear("over 3 hosts")
        second, interrupted = job("small", "second"), job("small", "interrupted")
        assert "The cluster has 0 CPUs" in second.hear("Waiting up to 600 s for 1 CPU")
        interrupted.hear("Waiting")
        assert "error: the command was interrupted" in interrupted.end("INT", status=1)
        late = "--vary", "seed=1,2", "--set", "recovery.wait_seconds=1", "--address", cluster.address
        said = Command(cluster.head, "sweep", "study/small.yaml", *late).end(status=1)
        assert "did not provide 1 CPU" in said and "raise recovery.wait_seconds" in said
        first.end("TERM", status=1)
        assert "over 3 hosts" in second.end()
        assert_same(netemu.load(cluster.head.files / "second").data, emulate())

    def test_a_run_does_not_wait_for_a_live_network_of_its_own_process(self, cluster):
        options = f"'study/small.yaml', address={cluster.address!r}, overrides={{'recovery.wait_seconds': 20}}"
        script = f"import netemu\nwith netemu.Live({options}):\n  print(netemu.run({options}, report=False).ok)"
        assert cluster.head.run(sys.executable, "-c", script) == "True\n"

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

    def test_a_shadowed_netemu_is_named(self, cluster):
        with planted(cluster.hosts[1], "netemu/__init__.py", ""):
            assert f"on 192.0.2.2 ({cluster.disk}/first/netemu)" in self.fails(cluster)

    def test_a_worker_that_cannot_warm_up_gives_its_cause(self, cluster):
        with planted(cluster.hosts[2], "llvmlite.py", "raise OSError('no libLLVM')"):
            assert "could not start on the node 192.0.2.3: OSError: no libLLVM" in self.fails(cluster)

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


def test_a_dead_nodes_actors_go_where_there_is_memory():
    with Cluster(ray=False) as cluster:
        cluster.join(cluster.head, "--memory", actor_bytes(LONG, 5) * 3 // 2, "--include-dashboard", "false")
        for host in cluster.hosts[1:]:
            cluster.join(host)
        put_study(cluster.head.files / "study")
        driver = Command(cluster.head, "run", "study/long.yaml", "--out", "out", "--address", cluster.address)
        progresses(out := cluster.head.files / "out")
        listening = cluster.hosts[2].run("ss", "-ltnH", "sport", "ge", "20000", "and", "sport", "lt", "20100")
        assert [line.split()[3].rpartition(":")[0] for line in listening.splitlines()] == ["192.0.2.3"] * 2
        cluster.hosts[2].kill()
        driver.hear("Recovered from step")
        progresses(out)
        driver.end("TERM", status=1)
        summary = undisturbed(out).summary
    assert Counter(actor["host"] for actor in summary["actors"]) == {"192.0.2.1": 1, "192.0.2.2": 4}
    assert summary["between_hosts"]["links"] == 2


def test_a_read_only_install_with_no_home_runs_over_ipv6(tmp_path):
    shutil.copytree(ROOT / "netemu", (install := tmp_path / "install") / "netemu", ignore=lambda *_: ["__pycache__"])
    homeless = {"HOME": "/proc/none", "PYTHONPATH": str(install), "TMPDIR": str(tmp_path)}
    with Cluster(2, ray=False) as cluster:
        for number, host in enumerate(cluster.hosts, 1):
            host.run("mount", "--bind", "-o", "ro", install, install)
            host.address = f"2001:db8::{number}"
            host.run("ip", "addr", "add", f"{host.address}/64", "dev", "eth0", "nodad")
        cluster.join(cluster.head, "--num-cpus", 0, "--include-dashboard", "false")
        cluster.join(cluster.hosts[1], **homeless)
        put_study(cluster.head.files / "study")
        for out, where in {"attached": ["--address", "[2001:db8::1]:6379"], "embedded": []}.items():
            cluster.head.run("netemu", "run", "study/small.yaml", "--actors", 2, "--out", out, *where, **homeless)
            assert_same(netemu.load(cluster.head.files / out).data, emulate())
    assert list(tmp_path.glob("netemu_kernels_*/*")) and not list(install.rglob("__pycache__"))


def test_a_head_given_no_address_listens_on_loopback_alone():
    with Cluster(1, ray=False) as lone:
        lone.head.start_node("head")
        lone.head.run(
            "sh", "-ec", "netemu init partition; netemu run partition.yaml --address 127.0.0.1:6379 --actors 2"
        )
        listening = {line.split()[3].rpartition(":")[0] for line in lone.head.run("ss", "-ltnH").splitlines()}
    assert "127.0.0.1" in listening <= {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"}
