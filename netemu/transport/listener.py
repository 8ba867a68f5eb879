"""Connections between actors. Each side proves that it knows the run's secret, which itself never travels."""

import hmac
import os
import secrets
import socket
import struct
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress

from netemu.block.wire import PeerLost
from netemu.core.errors import RunFailed

HANDSHAKE_SECONDS = 10
NONCE = PROOF = 32
NUMBER = struct.Struct("<i")


class PeerListener:
    """Listens on one address. A caller is let in only if it is an awaited neighbour; any other is dropped."""

    def __init__(self, host: str) -> None:
        listeners = [_listen(host)]
        self.address: tuple[str, int] = listeners[0].getsockname()[:2]
        if name := self._shortcut(self.address):
            listeners.append(socket.create_server(name, family=socket.AF_UNIX, backlog=1024))
        self._changed = threading.Condition()
        self.expect(b"", -1, ())
        for listener in listeners:
            threading.Thread(target=self._serve, args=[listener], daemon=True).start()

    def expect(self, secret: bytes, number: int, peers: Collection[int]) -> None:
        """This is block `number`. It calls its higher-numbered peers, and the others call it."""
        with self._changed:
            self._secret, self._number = secret, number
            self._awaited = {peer for peer in peers if peer < number}
            self._admitted: dict[int, socket.socket] = {}

    def connect(self, addresses: dict[int, tuple[str, int]]) -> dict[int, socket.socket]:
        """Returns a connection for each peer."""
        deadline = time.monotonic() + HANDSHAKE_SECONDS
        called = {peer: self._call(peer, address) for peer, address in addresses.items() if peer > self._number}
        with self._changed:
            if not self._changed.wait_for(lambda: not self._awaited, deadline + 2 - time.monotonic()):
                hosts = ", ".join(sorted({addresses[peer][0] for peer in self._awaited}))
                raise PeerLost(f"no connection came from {hosts} to {self.address[0]} port {self.address[1]}")
            connections = called | self._admitted
        for connection in connections.values():
            connection.settimeout(None)
            if connection.family != socket.AF_UNIX:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connections

    def _shortcut(self, address: tuple[str, int]) -> str | None:
        """Returns the name of a Unix socket within a Linux host, where that costs half of what TCP does."""
        same_host = sys.platform == "linux" and address[0] == self.address[0]
        return f"\0netemu-{address[0]}-{address[1]}" if same_host else None

    def _call(self, peer: int, address: tuple[str, int]) -> socket.socket:
        deadline = time.monotonic() + HANDSHAKE_SECONDS
        try:
            if name := self._shortcut(address):
                (connection := socket.socket(socket.AF_UNIX)).connect(name)
            else:
                connection = socket.create_connection(address, HANDSHAKE_SECONDS)
            theirs, mine = _read(connection, NONCE, deadline), secrets.token_bytes(NONCE)
            connection.sendall(NUMBER.pack(self._number) + mine + self._proof(self._number, peer, theirs))
            if not hmac.compare_digest(_read(connection, PROOF, deadline), self._proof(peer, self._number, mine)):
                raise ConnectionError("it does not know this run's secret")
        except OSError as error:
            raise PeerLost(f"{self.address[0]} cannot connect to {address[0]} port {address[1]} ({error})") from None
        return connection

    def _serve(self, listener: socket.socket) -> None:
        while True:
            try:
                connection, _ = listener.accept()
                threading.Thread(target=self._admit, args=[connection], daemon=True).start()
            except (OSError, RuntimeError):  # out of descriptors or threads for the moment
                time.sleep(0.05)

    def _admit(self, connection: socket.socket) -> None:
        deadline, mine = time.monotonic() + HANDSHAKE_SECONDS, secrets.token_bytes(NONCE)
        with suppress(OSError):
            connection.sendall(mine)
            reply = _read(connection, NUMBER.size + NONCE + PROOF, deadline)
            (peer,), theirs = NUMBER.unpack_from(reply), reply[NUMBER.size : -PROOF]
            with self._changed:
                if peer in self._awaited and hmac.compare_digest(reply[-PROOF:], self._proof(peer, self._number, mine)):
                    connection.sendall(self._proof(self._number, peer, theirs))
                    self._awaited.remove(peer)
                    self._admitted[peer] = connection
                    self._changed.notify_all()
                    return
        connection.close()

    def _proof(self, prover: int, asker: int, nonce: bytes) -> bytes:
        return hmac.digest(self._secret, NUMBER.pack(prover) + NUMBER.pack(asker) + nonce, "sha256")


def _listen(host: str) -> socket.socket:
    """Listens on any free port, or on one of NETEMU_PORTS, such as 20000-20999, where a firewall needs a range."""
    ports = os.environ.get("NETEMU_PORTS", "0")
    low, _, high = ports.partition("-")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with suppress(ValueError, OverflowError):
        for port in range(int(low), int(high or low) + 1):
            with suppress(OSError):
                return socket.create_server((host, port), family=family, backlog=1024)
    advice = "Set it to a range, such as 20000-20999, that has a free port for each actor"
    raise RunFailed(f"an actor cannot listen on {host} with NETEMU_PORTS={ports}. {advice}")


def _read(connection: socket.socket, size: int, deadline: float) -> bytes:
    received = b""
    while len(received) < size:
        connection.settimeout(max(1e-3, deadline - time.monotonic()))
        if not (more := connection.recv(size - len(received))):
            raise ConnectionError("it hung up")
        received += more
    return received
