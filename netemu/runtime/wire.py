"""Frames between neighbouring blocks: a header, then raw float64s.

A receiver knows the header to expect, size included, and reads into a buffer of its own making.
"""

import selectors
import socket
import struct
from contextlib import suppress
from queue import SimpleQueue

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import RunFailed
from netemu.runtime.spec import BlockSpec, Peer

HEADER = struct.Struct("<qiiq")  # step, algorithm, channel, bytes for each sensor
END_OF_WINDOW = -1


class PeerLost(RunFailed):
    """A neighbour's connection ended. The cause lies with that neighbour, or with the network."""


class Wire:
    def __init__(self, spec: BlockSpec) -> None:
        self._spec, self._peers = spec, spec.peers

    def swap(self, own: Array, step: int, algorithm: int, channel: int) -> Array:
        """Sends each peer its rows of (step, sensor, component, run). Returns `own` with theirs appended."""
        if not self._peers:
            return own
        header = HEADER.pack(step, algorithm, channel, own.nbytes // own.shape[1])
        return np.concatenate([own, *self._trade(header, own)], axis=1)

    def end_window(self, step: int) -> None:
        """A peer that still waits for an exchange gets this in its place, and so an error and not a hang."""
        self.swap(np.empty((1, len(self._spec.site.sensors), 0, 0)), step, END_OF_WINDOW, 0)

    def close(self) -> None:
        """Also wakes whoever waits on it, here or at a peer."""
        raise NotImplementedError

    def _trade(self, header: bytes, own: Array) -> list[Array]:
        raise NotImplementedError

    def _lost(self, peer: Peer) -> PeerLost:
        return PeerLost(f"the connection between {self._spec.who} and {peer.who} ended")

    def _mismatch(self, peer: Peer, mine: bytes, theirs: bytes) -> RunFailed:
        headers = [HEADER.unpack(mine), HEADER.unpack(theirs)]
        # Whoever is in the later exchange of the earlier step has made one more than the other.
        step, place, *_ = max(headers, key=lambda header: (header[1] != END_OF_WINDOW, header[2], -header[0]))
        algorithms = self._spec.rules.algorithms
        name = algorithms[place].name if 0 <= place < len(algorithms) else "?"
        what = "size of a message" if headers[0][:3] == headers[1][:3] else "number of exchanges"
        return RunFailed(f"algorithm {name!r}: {self._spec.who} and {peer.who} disagree on the {what} at step {step}")


class QueueWire(Wire):
    """Between threads of one process."""

    def __init__(self, spec: BlockSpec, queues: dict[tuple[int, int], SimpleQueue]) -> None:
        super().__init__(spec)
        self._out = [queues[spec.number, peer.block] for peer in spec.peers]
        self._in = [queues[peer.block, spec.number] for peer in spec.peers]

    def close(self) -> None:
        for queue in self._out + self._in:
            queue.put(None)

    def _trade(self, header: bytes, own: Array) -> list[Array]:
        for peer, queue in zip(self._peers, self._out, strict=True):
            queue.put((header, own.take(peer.rows, axis=1)))
        received = []
        for peer, queue in zip(self._peers, self._in, strict=True):
            if (frame := queue.get()) is None:
                raise self._lost(peer)
            if frame[0] != header:
                raise self._mismatch(peer, header, frame[0])
            received.append(frame[1])
        return received


class SocketWire(Wire):
    """Between actors. Sends never block, so frames larger than a socket's buffer cannot deadlock."""

    def __init__(self, spec: BlockSpec, sockets: dict[int, socket.socket]) -> None:
        super().__init__(spec)
        self._sockets = [sockets[peer.block] for peer in spec.peers]
        self._buffers: dict[tuple[int, ...], tuple[list[memoryview], list[Array]]] = {}
        # For whoever asks whether the run has stalled.
        self.reads, self.waiting = 0, False

    def close(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _trade(self, header: bytes, own: Array) -> list[Array]:
        frames, arrays = self._buffers.get(own.shape) or self._allocate(own.shape)
        whole = header + own.tobytes() if own.shape[1] == 1 else b""
        unsent: dict[int, memoryview] = {}
        self.waiting = True
        for place, peer in enumerate(self._peers):
            frame = whole or header + own.take(peer.rows, axis=1).data.cast("B") if own.size else header
            if (sent := self._send(place, frame)) < len(frame):
                unsent[place] = memoryview(frame)[sent:]
        filled = self._send_rest(header, unsent, frames) if unsent else [0] * len(frames)
        for place, buffer in enumerate(frames):
            got = filled[place]
            while got < len(buffer):
                got = self._receive(place, header, buffer, got)
        self.waiting = False
        return arrays

    def _send(self, place: int, frame: bytes | memoryview) -> int:
        try:
            return self._sockets[place].send(frame, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return 0
        except OSError:
            raise self._lost(self._peers[place]) from None

    def _receive(self, place: int, header: bytes, buffer: memoryview, before: int) -> int:
        try:
            got = before + self._sockets[place].recv_into(buffer[before:] if before else buffer)
        except OSError:
            got = before
        if got == before:
            raise self._lost(self._peers[place])
        self.reads += 1
        if before < HEADER.size <= got and buffer[: HEADER.size] != header:
            raise self._mismatch(self._peers[place], header, bytes(buffer[: HEADER.size]))
        return got

    def _send_rest(self, header: bytes, unsent: dict[int, memoryview], frames: list[memoryview]) -> list[int]:
        """Reads meanwhile, as the peers may be stuck in the same way. Returns how much of each frame is in."""
        filled = [0] * len(frames)
        while unsent:
            with selectors.PollSelector() as selector:
                for place, connection in enumerate(self._sockets):
                    events = selectors.EVENT_READ * (filled[place] < len(frames[place]))
                    if events := events | selectors.EVENT_WRITE * (place in unsent):
                        if connection.fileno() < 0:
                            raise self._lost(self._peers[place])
                        selector.register(connection, events, place)
                ready = [(key.data, events) for key, events in selector.select()]
            for place, events in ready:
                if events & selectors.EVENT_READ:
                    filled[place] = self._receive(place, header, frames[place], filled[place])
                if events & selectors.EVENT_WRITE:
                    unsent[place] = unsent[place][self._send(place, unsent[place]) :]
                    if not unsent[place]:
                        del unsent[place]
        return filled

    def _allocate(self, shape: tuple[int, ...]) -> tuple[list[memoryview], list[Array]]:
        if len(self._buffers) > 8:
            self._buffers.clear()
        frames, arrays = [], []
        for peer in self._peers:
            theirs = (shape[0], peer.count, *shape[2:])
            buffer = np.empty(HEADER.size // 8 + int(np.prod(theirs)))
            frames.append(buffer.data.cast("B"))
            arrays.append(buffer[HEADER.size // 8 :].reshape(theirs))
        self._buffers[shape] = frames, arrays
        return frames, arrays
