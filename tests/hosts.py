"""Test hosts: namespaces on a bridge, with no route out and a private disk each."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

DEPLOY = Path(__file__).parents[1] / "deploy"
# A process namespace takes all its processes with it when its first one ends.
UNSHARE = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]


def namespaces_work():
    tools = all(map(shutil.which, ["unshare", "nsenter", "ip"]))
    return (
        tools
        and subprocess.run([*UNSHARE, "ip", "link", "add", "bridge0", "type", "bridge"], capture_output=True).returncode
        == 0
    )


class Command:
    """A netemu command that goes on while the test acts."""

    def __init__(self, host, *arguments):
        self._host, self.said = host, ""
        self._process = host.start("sh", "-c", 'echo $$; exec netemu "$@" --no-report', "-", *arguments)
        self._pid = self._process.stdout.readline().strip()  # as its host numbers it

    def hear(self, words):
        """Reads on to the next line that has them."""
        while True:
            line = self._process.stdout.readline()
            assert line, self.said
            self.said += line
            if words in line:
                return line

    def end(self, signal=None, status=0):
        if signal:
            self._host.run("sh", "-c", f"kill -{signal} {self._pid}")
        self.said += self._process.stdout.read()
        assert self._process.wait() == status and "Traceback" not in self.said, self.said
        return self.said


class Host:
    def __init__(self, disk, address, token):
        self.disk, self.address, self.token = disk, address, token
        setup = f"ip link set lo up && mount -t tmpfs none {disk} && hostname localhost && echo ready && cat; exit"
        # It ends when its standard input does, so not even a killed test leaves it behind.
        # The shell stays to reap orphans, as any host's first process does.
        self._holder = subprocess.Popen([*UNSHARE, "sh", "-c", setup], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        self.pid = psutil.Process(self._holder.pid).children()[0].pid
        self.files = Path(f"/proc/{self.pid}/root{disk}")  # its disk, seen from outside

    def start(self, *command, **variables):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {
            "PATH": path,
            "HOME": self.disk,
            "RAY_TMPDIR": self.disk,
            "RAY_AUTH_TOKEN": self.token,
            "LANG": "C.UTF-8",
            **variables,
        }
        enter = ["nsenter", "-t", str(self.pid), "--net", "--mount", "--uts", "--pid", "env", "-C", self.disk]
        given = {name: value for name, value in env.items() if value is not None}
        return subprocess.Popen(
            [*enter, *map(str, command)], env=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run(self, *command, status=0, **variables):
        process = self.start(*command, **variables)
        output = process.communicate(timeout=240)[0]
        assert process.returncode == status, output
        return output

    def start_node(self, *arguments, **variables):
        """The arguments are those of start-node.sh. Later options win over the small size given here."""
        fixed = 3 if arguments[0] == "worker" else 2
        small = ["--num-cpus", "1", "--object-store-memory", "100000000"] if arguments[1:] else []
        variables |= {"NETEMU_PORTS": "20000-20099", "PYTHONUNBUFFERED": "1"}
        self._node = self.start(DEPLOY / "start-node.sh", *arguments[:fixed], *small, *arguments[fixed:], **variables)
        said = ""
        while "Ray runtime started" not in said:
            line = self._node.stdout.readline()
            assert line, said
            said += line

    def start_autoscaler(self, most_workers, worker):
        """A head with no CPU on loopback, which starts workers beside itself as ray.cluster_utils.AutoscalingCluster.

        That class is not used, as it runs `ray stop`, and needs a file that Ray's wheels lack.
        """
        head_id = "f" * 51 + "00000"  # as the provider expects
        provider = {"type": "external", "module": "sized_provider.SizedProvider", "gcs_address": "127.0.0.1:6379"}
        provider |= dict.fromkeys(["use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"], True)
        resources = {**worker, "object_store_memory": 100_000_000}
        kinds = {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most_workers},
        }
        config = {"cluster_name": "test", "provider": {**provider, "launch_multiple": True}, "auth": {}}
        config |= {"available_node_types": kinds, "head_node_type": "ray.head.default", "max_workers": most_workers}
        config |= {"upscaling_speed": 1.0, "idle_timeout_minutes": 60, "file_mounts": {}, "cluster_synced_files": []}
        for commands in "initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray":
            config[f"{commands}_commands"] = []
        (self.files / "autoscaler.json").write_text(json.dumps(config))
        options = (
            "--num-cpus",
            "0",
            "--include-dashboard",
            "false",
            "--autoscaling-config",
            f"{self.disk}/autoscaler.json",
        )
        faked = {"RAY_FAKE_CLUSTER": "1", "RAY_CLOUD_INSTANCE_ID": head_id, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head_id}
        faked |= {"AUTOSCALER_UPDATE_INTERVAL_S": "1", "RAY_enable_autoscaler_v2": "1"}
        self.start_node("head", "127.0.0.1", *options, PYTHONPATH=str(Path(__file__).parent), **faked)

    def processes(self):
        """All of this host's, whoever started them."""
        own, found = os.readlink(f"/proc/{self.pid}/ns/pid"), []
        for process in psutil.Process().children(recursive=True):
            with suppress(OSError):
                found += [process] if os.readlink(f"/proc/{process.pid}/ns/pid") == own else []
        return found

    def kill(self):
        self._holder.stdin.close()
        self._holder.wait()


class Cluster:
    """The first host is the head. `plug` may put something between each host's port and the bridge."""

    def __init__(self, size=3, plug=None, ray=True):
        self._ray = ray
        self.disk, token = tempfile.mkdtemp(prefix="hosts", dir="/tmp"), secrets.token_hex(32)
        self.switch = Host(self.disk, None, token)
        self.hosts = [Host(self.disk, f"192.0.2.{n}", token) for n in range(1, size + 1)]
        self.head, self.address = self.hosts[0], "192.0.2.1:6379"
        self.switch.run("sh", "-ec", "ip link add bridge0 type bridge; ip link set bridge0 up")
        for n, host in enumerate(self.hosts):
            ends = [
                "eth0",
                "netns",
                str(host.pid),
                "type",
                "veth",
                "peer",
                "name",
                f"port{n}",
                "netns",
                str(self.switch.pid),
            ]
            subprocess.run(["ip", "link", "add", *ends], check=True)
            self.switch.run("ip", "link", "set", f"port{n}", "master", "bridge0", "up")
            host.run("sh", "-ec", f"ip addr add {host.address}/24 dev eth0; ip link set eth0 up")
            if plug:
                plug(self.switch, n)

    def join(self, host, *options, **variables):
        role = ["head", host.address] if host is self.head else ["worker", host.address, self.head.address]
        host.start_node(*role, *options, **variables)

    def __enter__(self):
        try:
            for host in self.hosts if self._ray else ():
                self.join(host)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for host in *self.hosts, self.switch:
            host.kill()
        os.rmdir(self.disk)
