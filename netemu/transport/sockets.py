"""The wire between actors."""

import socket
from contextlib import suppress

import numpy as np

from netemu.block.spec import BlockSpec
from netemu.block.wire import PeerLost, Wire
from netemu.core.arrays import Array
from netemu.transport import frames

SAFE_SHARE = 0.25  # of a send buffer's stated size, which also has to hold the kernel's bookkeeping


class SocketWire(Wire):
    """Between actors.

    Small frames go over blocking sockets, which takes the fewest system calls. For large ones the sockets are made
    non-blocking, since only Linux lets a single send decline to wait.
    """

    def __init__(self, spec: BlockSpec, sockets: dict[int, socket.socket]) -> None:
        super().__init__(spec)
        self._sockets = [sockets[peer.block] for peer in spec.peers]
        self._rows = np.concatenate([np.zeros(0, np.int64), *(peer.rows for peer in spec.peers)])
        sent = np.cumsum([0, *(len(peer.rows) for peer in spec.peers)])
        heard = np.cumsum([len(spec.site.sensors), *(peer.count for peer in spec.peers)])
        descriptors = np.array([connection.fileno() for connection in self._sockets], np.int64)
        self._table = np.column_stack([descriptors, sent[:-1], sent[1:], heard[:-1], heard[1:]])
        self._heard = int(heard[-1])
        self._buffers: dict[tuple[int, ...], tuple[Array, Array, bool]] = {}
        self._blocking = True
        self._status = np.zeros(frames.THEIRS + frames.HEADER, np.int64)
        self._waiting = False

    @property
    def reads(self) -> int | None:
        """How many it has made, if it is in an exchange now. That tells a stall from slowness."""
        return int(self._status[frames.READS]) if self._waiting else None

    def swap(self, own: Array, step: int, algorithm: int, channel: int) -> Array:
        if not self._peers:
            return own
        scratch, source, small = self._buffers.get(own.shape) or self._allocate(own.shape)
        if small != self._blocking:
            self._blocking = small
            for connection in self._sockets:
                connection.setblocking(small)
        self._waiting = True
        outcome = frames.trade(step, algorithm, channel, own, self._table, self._rows, scratch, source, self._status)
        self._waiting = False
        if outcome == frames.DONE:
            return source
        peer, theirs = self._peers[self._status[frames.CULPRIT]], tuple(self._status[frames.THEIRS :].tolist())
        if outcome == frames.LOST:
            raise PeerLost(f"the connection between {self._spec.who} and {peer.who} ended")
        raise self._mismatch(peer.who, (step, algorithm, channel), theirs)

    def interrupt(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Closes the sockets. No exchange may be under way, as that holds the descriptors by number."""
        for connection in self._sockets:
            connection.close()

    def _allocate(self, shape: tuple[int, ...]) -> tuple[Array, Array, bool]:
        """Returns room for the frames and for their contents, and whether all that it sends are small."""
        if len(self._buffers) > 4:
            self._buffers.clear()
        steps, sensors, components, runs = shape
        numbers = steps * components * runs * (len(self._rows) + self._heard - sensors)
        scratch = np.empty(numbers + 2 * frames.HEADER * len(self._peers), np.int64)
        small = all(
            8 * (frames.HEADER + steps * components * runs * len(peer.rows))
            <= SAFE_SHARE * connection.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
            for peer, connection in zip(self._peers, self._sockets, strict=True)
        )
        self._buffers[shape] = scratch, np.empty((steps, self._heard, components, runs)), small
        return self._buffers[shape]
