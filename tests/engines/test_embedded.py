"""The embedded Ray: that it is safe, that its workers are forked, and that it always ends."""

import os
import random
import re
import shutil
import signal
import stat
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import ray
from helpers import ROOT, SMALL, alive, assert_same, emulate, planned, run, spawn, until, written
from hosts import namespaces_work

import netemu
from netemu.clock.clock import Clock
from netemu.core.machine import cores, total_memory
from netemu.engines.ray.engine import RayEngine
from netemu.engines.ray.session import ray_session
from netemu.engines.ray.start import launch

SCRIPT = """
import os, psutil, ray
import netemu

before = dict(os.environ)
netemu.run("scenario.yaml", actors=2, report=False)
try:
    netemu.run("scenario.yaml", actors=2, overrides={"algorithms": [{"kind": "custom", "path": "broken.py"}]})
except netemu.RunFailed as error:
    print(str(error).splitlines()[-1])
assert dict(os.environ) == before and not ray.is_initialized()
assert not psutil.wait_procs(psutil.Process().children(recursive=True), 20)[1]
"""
# An address that Ray could prefer to loopback, with no route beyond it.
ISOLATED = """
ip link set lo up
ip link add eth0 type veth peer name eth1
ip addr add 192.0.2.1/32 dev eth0
ip link set eth0 up
exec "$@"
"""


@pytest.mark.skipif(not shutil.which("strace") or not namespaces_work(), reason="needs strace and network namespaces")
def test_it_is_quiet_and_on_loopback_alone_even_if_ray_was_imported_first(tmp_path, monkeypatch):
    written(SMALL)
    Path("broken.py").write_text("import netemu\nclass Broken(netemu.Algorithm):\n  def step(self, *_): 1 / 0")
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.setenv("RAY_REDIS_ADDRESS", "192.0.2.1:6379")
    traced = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        "calls",
        "-e",
        "trace=connect,bind,sendto",
        sys.executable,
        "-c",
        SCRIPT,
    ]
    done = subprocess.run(["unshare", "--net", "sh", "-ec", ISOLATED, "-", *traced], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ZeroDivisionError: division by zero\n", "")
    addresses = set(
        re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.*?)"', Path("calls").read_text(errors="replace"))
    )
    assert "127.0.0.1" in addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not list((tmp_path / "home").glob(".ray*"))


def python(script, **variables):
    command, env = [sys.executable, "-c", script], os.environ | variables
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=90)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_has_a_token_even_if_the_user_has_turned_tokens_off():
    script = """
import os, subprocess, sys, ray
from netemu.engines.ray.session import ray_session
with ray_session(None):
    join = [sys.executable, "-c", f"import ray; ray.init('{ray.get_runtime_context().gcs_address}')"]
    for theirs in {"RAY_AUTH_MODE": "disabled"}, {"RAY_AUTH_TOKEN": "0" * 64}, {}:
        tried = subprocess.run(join, env=os.environ | theirs, capture_output=True, text=True)
        print(tried.returncode, "Authentication" in tried.stderr)
print(os.environ["RAY_AUTH_MODE"])
"""
    assert python(script, RAY_AUTH_MODE="disabled").splitlines() == ["1 True", "1 True", "0 False", "disabled"]


def test_only_one_module_uses_rays_private_api_and_only_the_embedded_start_imports_it():
    private = re.compile(r"ray\._|from ray import _|unittest")
    assert [file.name for file in (ROOT / "netemu").rglob("*.py") if private.search(file.read_text())] == [
        "ray_private.py"
    ]
    written(SMALL)
    script = """
import sys, netemu
try: netemu.run("scenario.yaml", address="127.0.0.1:0")
except netemu.BadInput:
    print("netemu.engines.ray.start.attached" in sys.modules, "ray_private" in str(list(sys.modules)))
"""
    assert python(script) == "True False\n"


def test_rays_private_api_is_as_we_expect():
    """If this fails, Ray has changed, and netemu/engines/ray/start/ray_private.py must follow."""
    script = """
import importlib, inspect
from netemu.engines.ray.start import ray_private as ours
with ours.driver_switches():
    ours.reread_environment()
assert ours.job_without_folders()._client_job
assert "_client_job" in inspect.getsource(ours.worker.connect), "the workers' path is set in another way"
assert "self.start_api_server(" in inspect.getsource(ours.Node), "the API server is started in another way"
assert "print_to_stdstream(" in inspect.getsource(ours.worker.listen_error_messages), "Ray prints in another way"
for option in ours.WORKER_OPTION, *ours.NO_AGENTS:
    assert option in inspect.getsource(ours.services.start_raylet), f"the raylet has no {option}"
print(ours.load_worker_code().co_filename)
"""
    assert python(script).endswith("workers/default_worker.py\n")


def family(driver=None):
    return psutil.Process(driver).children(recursive=True)


def fork_server():
    """Of the three processes with the supervisor's command line, the last."""
    return [child for child in family() if "netemu.engines.ray.start.supervisor" in child.cmdline()][2]


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux alone")
class TestForks:
    def test_workers_share_a_warm_server_and_have_their_share_of_the_machine(self):
        def inspect():
            import sys

            return [name for name in ("netemu.block.block", "pandas", "netemu.scenario") if name in sys.modules]

        with closing(RayEngine(planned(), 3, None)) as engine:
            Clock(planned(), engine).run_to(5)
            server = fork_server()
            assert server.num_threads() == 1
            for actor in (psutil.Process(actor["pid"]) for actor in engine.actors()):
                assert (actor.parent(), actor.nice()) == (server, psutil.Process().nice())
                assert actor.memory_full_info().uss < 40e6  # 110 MB if it imports for itself
            assert ray.get(ray.remote(inspect).remote()) == ["netemu.block.block"]
            resources = ray.cluster_resources()
            assert (resources["CPU"], resources["memory"]) == (cores(), total_memory())
            folder = Path(server.cmdline()[-2])
            assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "forks")] == [0o700, 0o600]

    def test_without_the_server_workers_start_the_plain_way(self):
        with ray_session(None):
            (server := fork_server()).kill()
            until(lambda: not alive(server))
            assert_same(run(engine="ray", actors=2).data, emulate())

    def test_rays_main_thread_naps_while_an_actor_works(self):
        Path("slow.py").write_text(
            "import os, psutil, time, netemu\nclass Slow(netemu.Algorithm):\n  def step(self, state, sample, net):\n"
            "    before = psutil.Process().num_ctx_switches().voluntary\n    time.sleep(1)\n"
            "    wakes = psutil.Process().num_ctx_switches().voluntary - before\n"
            "    return netemu.State(estimate=state.estimate * 0 + wakes)"
        )
        changes = {"steps": 1, "algorithms": [{"kind": "custom", "path": "slow.py"}]}
        assert 0 < run(engine="ray", actors=1, overrides=changes).data["estimate"].max() < 50  # Ray's own 100


def test_where_forks_are_impossible_the_start_is_plain(monkeypatch, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "import sys\nif 'netemu.engines.ray.start.supervisor' in sys.orig_argv:\n"
        "    from netemu.engines.ray.start import forks\n    forks.POSSIBLE = False"
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    with ray_session(None):
        assert ray.get(ray.remote(lambda: psutil.Process().parent().name()).remote()) == "raylet"
        assert_same(run(engine="ray", actors=2).data, emulate())


def marked(mark):
    """The processes of one command, wherever they have got to in the tree. Actors are among their children."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("NETEMU_TEST_MARK") == mark:
                found.append(process)
    return found


KILLS = int(os.environ.get("NETEMU_KILLS", 9))


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, KILLS))])
def test_a_driver_ended_during_the_start_leaves_nothing(seed):
    """The moment is when the start has reached some number of processes, and then a little later."""
    chance, mark = random.Random(seed), os.urandom(8).hex()
    number = [signal.SIGKILL, signal.SIGTERM, signal.SIGINT][seed % 3]
    scenario = written({**SMALL, "steps": 10**8, "network": {"kind": "ring", "sensors": 8}})
    driver = spawn("run", scenario, "--no-report", env=os.environ | {"NETEMU_TEST_MARK": mark})
    reached = 1 + seed * 4 % 13
    supervisor = until(lambda: family(driver.pid))[0]
    until(lambda: len(family(driver.pid)) >= reached)
    time.sleep(chance.uniform(0, 0.1))
    known, folder = family(driver.pid), supervisor.cmdline()[-2]
    driver.send_signal(number)
    _, errors = driver.communicate(timeout=60)
    until(lambda: not any(map(alive, known + marked(mark))) and not os.path.exists(folder), 30)
    assert folder.startswith("/tmp/netemu-")
    assert driver.returncode != 0
    assert "Traceback" not in errors


def test_bad_input_leaves_nothing_and_the_local_engine_starts_nothing():
    script = """
import psutil, subprocess
from netemu.cli import app
started, popen = [], subprocess.Popen.__init__
subprocess.Popen.__init__ = lambda self, words, **more: started.append(words) or popen(self, words, **more)
for arguments in ["scenario.yaml", "--engine", "local"], ["scenario.yaml", "--set", "steps=-1"]:
    status = app(["run", "--no-report", *arguments], standalone_mode=False)
    print("outcome", status, sum("supervisor" in str(words) for words in started), psutil.Process().children())
"""
    written(SMALL)
    assert re.findall("outcome (.*)", python(script)) == ["0 0 []", "2 1 []"]


def test_a_start_that_stalls_or_dies_is_given_up(monkeypatch, tmp_path):
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    for code, seconds, said in (
        ("import time; time.sleep(1000)", 0.5, "it was not ready in 0.5 s"),
        ("raise ImportError('it is broken')", 60, "ImportError: it is broken"),
    ):
        (tmp_path / "site/ray.py").write_text(code)  # only the new processes import it
        monkeypatch.setattr(launch, "START_SECONDS", seconds)
        with pytest.raises(netemu.RunFailed, match=f"Ray did not start: {said}"):
            run(engine="ray")
        assert not [child for child in family() if alive(child)]


def test_a_ray_with_a_head_start_lasts_as_long_as_any_run_uses_it():
    entered, done = threading.Event(), threading.Event()

    def other_run():
        with ray_session(None):
            entered.set()
            done.wait()

    with launch.ray_ahead(None):
        (other := threading.Thread(target=other_run)).start()
        entered.wait(60)
    try:
        assert ray.get(ray.remote(lambda: 5).remote(), timeout=60) == 5
    finally:
        done.set()
        other.join()
    assert not [child for child in family() if alive(child)]


def test_a_fork_of_a_process_that_has_run_ray_is_refused_and_harms_nothing():
    script = """
import os, netemu
from netemu.engines.ray.session import ray_session
def in_a_fork():
    if not (child := os.fork()):
        try: netemu.run("scenario.yaml", report=False)
        except netemu.RunFailed as error: print(error, flush=True)
        os._exit(0)
    os.waitpid(child, 0)
with ray_session(None):
    in_a_fork()
    print(netemu.run("scenario.yaml", report=False).ok, flush=True)
in_a_fork()
"""
    written(SMALL)
    during, own, after = python(script).splitlines()
    assert during == after
    assert "spawn or forkserver" in after
    assert own == "True"


@pytest.mark.slow
def test_a_fork_that_netemu_did_not_see_is_given_up():
    script = """
import os, ray, threading
from netemu.engines.ray.start.embedded import joined  # as the caller's ray.init(), but safe to run anywhere
from netemu.engines.ray.start.launch import Launch
def in_a_fork():
    if not (child := os.fork()):
        from netemu.engines.ray import session
        session.JOIN_SECONDS = 2
        try:
            with session.ray_session(None): print("joined", flush=True)
        except session.RunFailed as error: print(error, flush=True)
        os._exit(0)
    os.waitpid(child, 0)
launch = Launch()
with joined(launch.address(threading.Event()), launch.variables):
    in_a_fork()
launch.close()
in_a_fork()
"""
    during, after = python(script).splitlines()
    assert "no answer in 2 s. Ray cannot run in a fork" in during
    assert "no answer in 2 s. Ray cannot run in a fork" in after


@pytest.mark.slow
def test_a_raylet_that_never_answers_does_not_hold_the_driver():
    """Ray waits for it with Python's lock held, so the supervisor ends it, at which Ray ends the driver."""
    script = """
import psutil
from netemu.engines.ray import session
from netemu.engines.ray.start.launch import Launch
def address_of_a_stopped_raylet(launch, abandoned, address=Launch.address):
    found = address(launch, abandoned)
    next(child for child in psutil.Process().children(recursive=True) if child.name() == "raylet").suspend()
    return found
Launch.address, session.JOIN_SECONDS = address_of_a_stopped_raylet, 1
with session.ray_session(None): pass
"""
    mark = os.urandom(8).hex()
    env = os.environ | {"NETEMU_TEST_MARK": mark}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env, timeout=90)
    assert done.returncode == 1
    assert re.search("raylet|Ray did not start: no answer", done.stderr)
    until(lambda: not any(map(alive, marked(mark))), 30)
