"""What carries a block's messages to its peers. A receiver knows what header and size to expect."""

import socket
import threading
from contextlib import suppress

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import RunFailed
from netemu.runtime import frames
from netemu.runtime.spec import BlockSpec

END_OF_WINDOW = -1
SAFE_SHARE = 0.25  # of a send buffer's stated size, which also has to hold the kernel's bookkeeping
Header = tuple[int, ...]  # step, algorithm, channel, size


class PeerLost(RunFailed):
    """A neighbour's connection ended. The cause lies with that neighbour, or with the network."""


class Wire:
    def __init__(self, spec: BlockSpec) -> None:
        self._spec, self._peers = spec, spec.peers

    def swap(self, own: Array, step: int, algorithm: int, channel: int) -> Array:
        """Sends the peers their part of (step, sensor, component, run).

        Returns the array that the spec's `rows` point into. It lasts until the next swap.
        """
        raise NotImplementedError

    def interrupt(self) -> None:
        """Wakes whoever waits on it, here or at a peer."""
        raise NotImplementedError

    def end_window(self, step: int) -> None:
        """A peer that still waits for an exchange gets this in its place, and so an error and not a hang."""
        self.swap(np.zeros((1, len(self._spec.site.sensors), 1, 1)), step, END_OF_WINDOW, 0)

    def _mismatch(self, peer: str, mine: Header, theirs: Header) -> RunFailed:
        # Whoever is in the later exchange, or else at the earlier step, has made one more than the other.
        step, place, *_ = max(mine, theirs, key=lambda header: (header[1] != END_OF_WINDOW, header[2], -header[0]))
        algorithms = self._spec.rules.algorithms
        name = algorithms[place].name if 0 <= place < len(algorithms) else "?"
        what = "size of a message" if mine[:3] == theirs[:3] else "number of exchanges"
        return RunFailed(f"algorithm {name!r}: {self._spec.who} and {peer} disagree on the {what} at step {step}")


class Board:
    """Where the blocks of one process post their values. Two take turns, so an exchange needs one barrier."""

    def __init__(self, specs: list[BlockSpec]) -> None:
        self.specs, self.sensors = specs, sum(len(spec.site.sensors) for spec in specs)
        self.barrier, self.lock = threading.Barrier(len(specs)), threading.Lock()
        self.numbers = [np.empty(0), np.empty(0)]
        self.headers: list[list[Header]] = [[()] * len(specs), [()] * len(specs)]


class BoardWire(Wire):
    """Between threads. A link's row is its sender's place in the whole network."""

    def __init__(self, spec: BlockSpec, board: Board) -> None:
        super().__init__(spec)
        self._board, self._turn = board, 0

    def swap(self, own: Array, step: int, algorithm: int, channel: int) -> Array:
        board, turn = self._board, self._turn
        if len(board.specs) == 1:
            return own
        self._turn, size = 1 - turn, own.size // own.shape[1] * board.sensors
        with board.lock:
            if len(board.numbers[turn]) < size:
                board.numbers[turn] = np.empty(size)
            source = board.numbers[turn][:size].reshape(len(own), board.sensors, *own.shape[2:])
        source[:, self._spec.members] = own
        header = board.headers[turn][self._spec.number] = step, algorithm, channel, size
        try:
            board.barrier.wait()
        except threading.BrokenBarrierError:
            raise PeerLost("another block has failed") from None
        for other, theirs in zip(board.specs, board.headers[turn], strict=True):
            if theirs != header:
                raise self._mismatch(other.who, header, theirs)
        return source

    def interrupt(self) -> None:
        self._board.barrier.abort()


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
        """Only when no exchange is under way, as that holds the descriptors by number."""
        for connection in self._sockets:
            connection.close()

    def _allocate(self, shape: tuple[int, ...]) -> tuple[Array, Array, bool]:
        """Room for the frames and for their contents, and whether all that it sends are small."""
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
