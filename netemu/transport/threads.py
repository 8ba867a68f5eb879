"""The wire between the blocks of one process."""

import threading

import numpy as np

from netemu.block.spec import BlockSpec
from netemu.block.wire import Header, PeerLost, Wire
from netemu.core.arrays import Array


class SharedBuffer:
    """Where the blocks of one process post their values. Two take turns, so an exchange needs one barrier."""

    def __init__(self, specs: list[BlockSpec]) -> None:
        self.specs, self.sensors = specs, sum(len(spec.site.sensors) for spec in specs)
        self.links = sum(len(spec.links) for spec in specs)
        self.barrier, self.lock = threading.Barrier(len(specs)), threading.Lock()
        self.numbers = [np.empty(0), np.empty(0)]
        self.headers: list[list[Header]] = [[()] * len(specs), [()] * len(specs)]


class ThreadWire(Wire):
    """A link's row is its sender's number in the whole network."""

    def __init__(self, spec: BlockSpec, shared: SharedBuffer) -> None:
        super().__init__(spec)
        self._shared, self._turn = shared, 0

    @property
    def is_alone(self) -> bool:
        return len(self._shared.specs) == 1

    def swap(
        self, own: Array, step: int, algorithm: int, channel: int, by_link: bool = False, talking: Array | None = None
    ) -> Array:
        shared, turn = self._shared, self._turn
        if self.is_alone:
            return own
        rows, members = (shared.links, self._spec.link_ids) if by_link else (shared.sensors, self._spec.members)
        self._turn, size = 1 - turn, len(own) * rows * own.shape[2] * own.shape[3]
        with shared.lock:
            if len(shared.numbers[turn]) < size:
                shared.numbers[turn] = np.empty(size)
            source = shared.numbers[turn][:size].reshape(len(own), rows, *own.shape[2:])
        source[:, members] = own
        header = shared.headers[turn][self._spec.number] = step, algorithm, channel, size
        try:
            shared.barrier.wait()
        except threading.BrokenBarrierError:
            raise PeerLost("another thread has failed") from None
        for other, theirs in zip(shared.specs, shared.headers[turn], strict=True):
            if theirs != header:
                raise self._mismatch(other.who, header, theirs)
        return source

    def interrupt(self) -> None:
        self._shared.barrier.abort()
