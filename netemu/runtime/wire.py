"""What carries a block's messages to its peers. A receiver knows what header and size to expect."""

import socket
from contextlib import suppress
from queue import SimpleQueue

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import RunFailed
from netemu.runtime import frames
from netemu.runtime.spec import BlockSpec, Peer

END_OF_WINDOW = -1
Header = tuple[int, ...]  # step, algorithm, channel, size


class PeerLost(RunFailed):
    """A neighbour's connection ended. The cause lies with that neighbour, or with the network."""


class Wire:
    def __init__(self, spec: BlockSpec) -> None:
        self._spec, self._peers = spec, spec.peers

    def swap(self, own: Array, step: int, algorithm: int, channel: int) -> Array:
        """Sends each peer its rows of (step, sensor, component, run).

        Returns `own` with their rows appended, in an array that lasts until the next swap.
        """
        raise NotImplementedError

    def interrupt(self) -> None:
        """Wakes whoever waits on it, here or at a peer."""
        raise NotImplementedError

    def end_window(self, step: int) -> None:
        """A peer that still waits for an exchange gets this in its place, and so an error and not a hang."""
        self.swap(np.zeros((1, len(self._spec.site.sensors), 1, 1)), step, END_OF_WINDOW, 0)

    def _lost(self, peer: Peer) -> PeerLost:
        return PeerLost(f"the connection between {self._spec.who} and {peer.who} ended")

    def _mismatch(self, peer: Peer, mine: Header, theirs: Header) -> RunFailed:
        # Whoever is in the later exchange, or else at the earlier step, has made one more than the other.
        step, place, *_ = max(mine, theirs, key=lambda header: (header[1] != END_OF_WINDOW, header[2], -header[0]))
        algorithms = self._spec.rules.algorithms
        name = algorithms[place].name if 0 <= place < len(algorithms) else "?"
        what = "size of a message" if mine[:3] == theirs[:3] else "number of exchanges"
        return RunFailed(f"algorithm {name!r}: {self._spec.who} and {peer.who} disagree on the {what} at step {step}")


class QueueWire(Wire):
    """Between threads of one process."""

    def __init__(self, spec: BlockSpec, queues: dict[tuple[int, int], SimpleQueue]) -> None:
        super().__init__(spec)
        self._out = [queues[spec.number, peer.block] for peer in spec.peers]
        self._in = [queues[peer.block, spec.number] for peer in spec.peers]

    def swap(self, own: Array, step: int, algorithm: int, channel: int) -> Array:
        if not self._peers:
            return own
        header, received = (step, algorithm, channel, own.size // own.shape[1]), [own]
        for peer, queue in zip(self._peers, self._out, strict=True):
            queue.put((header, own.take(peer.rows, axis=1)))
        for peer, queue in zip(self._peers, self._in, strict=True):
            if (frame := queue.get()) is None:
                raise self._lost(peer)
            if frame[0] != header:
                raise self._mismatch(peer, header, frame[0])
            received.append(frame[1])
        return np.concatenate(received, axis=1)

    def interrupt(self) -> None:
        for queue in self._out + self._in:
            queue.put(None)


class SocketWire(Wire):
    """Between actors."""

    def __init__(self, spec: BlockSpec, sockets: dict[int, socket.socket]) -> None:
        super().__init__(spec)
        self._sockets = [sockets[peer.block] for peer in spec.peers]
        self._rows = np.concatenate([np.zeros(0, np.int64), *(peer.rows for peer in spec.peers)])
        sent = np.cumsum([0, *(len(peer.rows) for peer in spec.peers)])
        heard = np.cumsum([len(spec.site.sensors), *(peer.count for peer in spec.peers)])
        descriptors = np.array([connection.fileno() for connection in self._sockets], np.int64)
        self._table = np.column_stack([descriptors, sent[:-1], sent[1:], heard[:-1], heard[1:]])
        self._heard = int(heard[-1])
        self._buffers: dict[tuple[int, ...], tuple[Array, Array]] = {}
        self._status = np.zeros(frames.THEIRS + frames.HEADER, np.int64)
        self._waiting = False

    @property
    def reads(self) -> int | None:
        """How many it has made, if it is in an exchange now. That tells a stall from slowness."""
        return int(self._status[frames.READS]) if self._waiting else None

    def swap(self, own: Array, step: int, algorithm: int, channel: int) -> Array:
        if not self._peers:
            return own
        scratch, source = self._buffers.get(own.shape) or self._allocate(own.shape)
        self._waiting = True
        outcome = frames.trade(step, algorithm, channel, own, self._table, self._rows, scratch, source, self._status)
        self._waiting = False
        if outcome == frames.DONE:
            return source
        peer, theirs = self._peers[self._status[frames.CULPRIT]], tuple(self._status[frames.THEIRS :].tolist())
        raise self._lost(peer) if outcome == frames.LOST else self._mismatch(peer, (step, algorithm, channel), theirs)

    def interrupt(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Only when no exchange is under way, as that holds the descriptors by number."""
        for connection in self._sockets:
            connection.close()

    def _allocate(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        if len(self._buffers) > 4:
            self._buffers.clear()
        steps, sensors, components, runs = shape
        numbers = steps * components * runs * (len(self._rows) + self._heard - sensors)
        scratch = np.empty(numbers + 2 * frames.HEADER * len(self._peers), np.int64)
        self._buffers[shape] = scratch, np.empty((steps, self._heard, components, runs))
        return self._buffers[shape]
