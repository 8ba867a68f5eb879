"""The wire between actors."""

import ctypes
import itertools
import socket
from contextlib import suppress

import numpy as np

from netemu.block.spec import BlockSpec, Route
from netemu.block.wire import PeerLost, Wire
from netemu.core.arrays import Array
from netemu.fusion.loop import Stages
from netemu.transport import frames

KEPT_SHAPES = 4  # of messages, with their buffers
SAFE_SHARE = 0.25  # of a send buffer's stated size, which also has to hold the kernel's bookkeeping


class SocketWire(Wire):
    """Between actors.

    Small frames go over blocking sockets, which takes the fewest system calls. For large ones the sockets are made
    non-blocking, since only Linux lets a single send decline to wait.
    """

    def __init__(self, spec: BlockSpec, sockets: dict[int, socket.socket]) -> None:
        super().__init__(spec)
        self._sockets = [sockets[peer.block] for peer in spec.peers]
        self._layouts = {False: self._layout(spec.by_sensor, len(spec.site.sensors))}
        self._layouts |= {True: self._layout(spec.by_link, len(spec.links))} if spec.by_link else {}
        self._buffers: dict[tuple, tuple[Array, Array, Array, Array, bool]] = {}
        self._blocking = True
        self._status = np.zeros(frames.THEIRS + frames.HEADER, np.int64)
        self._waiting = False

    @property
    def reads(self) -> int | None:
        """How many it has made, if it is in an exchange now. That tells a stall from slowness."""
        return int(self._status[frames.READS]) if self._waiting else None

    def swap(
        self, own: Array, step: int, algorithm: int, channel: int, by_link: bool = False, talking: Array | None = None
    ) -> Array:
        if not self._peers:
            return own
        table, rows, scratch, source, small = self._buffers.get((own.shape, by_link)) or self._allocate(
            own.shape, by_link
        )
        self._begin(small)
        spoken_to = table if talking is None else table[talking]
        outcome = frames.trade(step, algorithm, channel, own, spoken_to, rows, scratch, source, self._status)
        self._end(outcome, scratch, talking)
        return source

    def interleave(self, steps: range, algorithm: int, talking: Array | None, stages: Stages) -> None:
        """Stays in compiled code for the whole batch, if every step has the same peers."""
        if talking is not None:
            return super().interleave(steps, algorithm, talking, stages)
        shapes = [(1, *sent.shape[1:]) for sent in stages.sent]
        buffers = [self._buffers.get((shape, False)) or self._allocate(shape, False) for shape in shapes]
        channels = []
        for sent, heard, (*_, source, _) in zip(stages.sent, stages.heard, buffers, strict=True):
            heard[:] = source.ctypes.data, 0
            channels.append((sent.ctypes.data, sent.strides[0] * (len(sent) > 1), heard[0], sent[0, 0].size))
        table, rows, scratch, _, small = max(buffers, key=lambda each: len(each[2]))  # what fits the widest fits all
        addresses = np.array([ctypes.cast(function, ctypes.c_void_p).value for function in stages.functions])
        fused = stages.table, addresses, np.array(channels), shapes[0][1]
        self._begin(small)
        outcome = frames.trade_steps(steps.start, steps.stop, algorithm, *fused, table, rows, scratch, self._status)
        self._end(outcome, scratch, None)

    def _begin(self, small: bool) -> None:
        if small != self._blocking:
            self._blocking = small
            for connection in self._sockets:
                connection.setblocking(small)
        self._waiting = True

    def _end(self, outcome: int, scratch: Array, talking: Array | None) -> None:
        """Raises if the trade has failed. `scratch` begins with the header that was last sent."""
        self._waiting = False
        if outcome == frames.DONE:
            return
        spoken_to = self._peers if talking is None else list(itertools.compress(self._peers, talking))
        peer, theirs = spoken_to[self._status[frames.CULPRIT]], tuple(self._status[frames.THEIRS :].tolist())
        if outcome == frames.LOST:
            raise PeerLost(f"the connection between {self._spec.who} and {peer.who} ended")
        raise self._mismatch(peer.who, tuple(scratch[:3].tolist()), theirs)

    def interrupt(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Closes the sockets. No exchange may be under way, as that holds the descriptors by number."""
        for connection in self._sockets:
            connection.close()

    def _layout(self, route: Route, own_rows: int) -> tuple[Array, Array]:
        """Returns the table of peers that `frames.trade` takes, and the rows to send, peer by peer."""
        sent = np.cumsum([0, *(len(peer.rows) for peer in route.peers)])
        heard = np.cumsum([own_rows, *(peer.count for peer in route.peers)])
        descriptors = np.array([connection.fileno() for connection in self._sockets], np.int64)
        rows = np.concatenate([np.zeros(0, np.int64), *(peer.rows for peer in route.peers)])
        return np.column_stack([descriptors, sent[:-1], sent[1:], heard[:-1], heard[1:]]), rows

    def _allocate(self, shape: tuple[int, ...], by_link: bool) -> tuple[Array, Array, Array, Array, bool]:
        """Returns the layout, room for the frames and for their contents, and whether all that it sends are small."""
        if len(self._buffers) > KEPT_SHAPES:
            self._buffers.clear()
        (table, rows), (steps, own_rows, components, runs) = self._layouts[by_link], shape
        heard, width = table[-1, frames.RECEIVE_TO], steps * components * runs
        scratch = np.empty(width * (len(rows) + heard - own_rows) + 2 * frames.HEADER * len(table), np.int64)
        sizes = scratch.itemsize * (frames.HEADER + width * (table[:, frames.SEND_TO] - table[:, frames.SEND_FROM]))
        room = [connection.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) for connection in self._sockets]
        small = bool((sizes <= SAFE_SHARE * np.array(room)).all())
        self._buffers[shape, by_link] = table, rows, scratch, np.zeros((steps, heard, components, runs)), small
        return self._buffers[shape, by_link]
