"""Test hosts: namespaces on a bridge, with no route out and a private disk each."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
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


class Host:
    def __init__(self, disk, address, token):
        self.disk, self.address, self.token = disk, address, token
        setup = f"ip link set lo up && mount -t tmpfs none {disk} && hostname localhost && echo ready && exec cat"
        # It ends when its standard input does, so not even a killed test leaves it behind.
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

    def start_node(self, *role):
        small = ["--num-cpus", "1", "--object-store-memory", "100000000"] if role[1:] else []
        self._node, said = (
            self.start(DEPLOY / "start-node.sh", *role, *small, NETEMU_PORTS="20000-20099", PYTHONUNBUFFERED="1"),
            "",
        )
        while "Ray runtime started" not in said:
            line = self._node.stdout.readline()
            assert line, said
            said += line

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

    def __enter__(self):
        try:
            for host in self.hosts if self._ray else ():
                host.start_node(
                    *(["head", host.address] if host is self.head else ["worker", host.address, self.head.address])
                )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for host in *self.hosts, self.switch:
            host.kill()
        os.rmdir(self.disk)
