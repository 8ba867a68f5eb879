"""What carries a block's messages to its peers. A receiver knows what header and size to expect."""

import numpy as np

from netemu.block.spec import BlockSpec
from netemu.core.arrays import Array
from netemu.core.errors import RunFailed
from netemu.fusion.loop import Stages

END_OF_WINDOW = -1
Header = tuple[int, ...]  # step, algorithm, channel, size


class PeerLost(RunFailed):
    """A neighbour's connection ended. The cause lies with that neighbour, or with the network."""


class Wire:
    def __init__(self, spec: BlockSpec) -> None:
        self._spec, self._peers = spec, spec.peers

    @property
    def is_alone(self) -> bool:
        """Whether `swap` only hands back what it is given."""
        return not self._peers

    def swap(
        self, own: Array, step: int, algorithm: int, channel: int, by_link: bool = False, talking: Array | None = None
    ) -> Array:
        """Sends the peers their part of (step, sensor or link, component, run), or only those that `talking` flags.

        Returns the array that the route's `rows` point into. It lasts until the next swap. This wire has no peers.
        """
        return own

    def interleave(self, steps: range, algorithm: int, talking: Array | None, stages: Stages) -> None:
        """Takes a batch of fused steps, with their exchanges. `talking` is (step, peer)."""
        sensors = len(self._spec.site.sensors)
        for row, step in enumerate(steps):
            stages.functions[0](stages.table, sensors, row)
            for channel, sent in enumerate(stages.sent):
                own, peers = sent[row % len(sent), None], None if talking is None else talking[row]
                source = self.swap(own, step, algorithm, channel, False, peers)
                stages.heard[channel][:] = source.ctypes.data, 0
                stages.functions[channel + 1](stages.table, sensors, row)

    def interrupt(self) -> None:
        """Wakes whoever waits on it, here or at a peer."""
        raise NotImplementedError

    def end_window(self, step: int) -> None:
        """Tells the peers that the window is over, so that one which still waits gets an error and does not hang."""
        self.swap(np.zeros((1, len(self._spec.site.sensors), 1, 1)), step, END_OF_WINDOW, 0)

    def _mismatch(self, peer: str, mine: Header, theirs: Header) -> RunFailed:
        # Whoever is in the later exchange, or else at the earlier step, has made one more than the other.
        step, index, *_ = max(mine, theirs, key=lambda header: (header[1] != END_OF_WINDOW, header[2], -header[0]))
        algorithms = self._spec.algorithms
        name = algorithms[index].name if 0 <= index < len(algorithms) else "?"
        what = "size of a message" if mine[:3] == theirs[:3] else "number of exchanges"
        return RunFailed(f"algorithm {name!r}: {self._spec.who} and {peer} disagree on the {what} at step {step}")
