"""All that a block is told: its own sensors' data, their links, and the rules that every block shares."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.core.changes import Changes
from netemu.core.errors import NetemuError, RunFailed
from netemu.core.graph import Links
from netemu.faults.base import Fault, LocalFault, Targets
from netemu.problems.base import Problem
from netemu.readers.code import users_traceback
from netemu.signals.base import Site, Source

# Arrays by name. In a block's state a name starts with "sensor/", "link/" or "parcel/", which says what the first axis
# is. The last axis is the run.
Saved = dict[str, Array]
# One step's messages by algorithm and channel: the values as (link, component, run), and who heard as (link, run).
Messages = dict[int, dict[int, tuple[Array, Array]]]


class Peer(NamedTuple):
    """A block that holds some of this one's neighbours."""

    block: int
    who: str
    rows: Array  # those of this block's own that it is sent
    count: int  # type: ignore[assignment]  # how many rows it sends


class Route(NamedTuple):
    """How an array with a row for each sensor, or one with a row for each link, gets to the neighbours."""

    members: Array | slice  # the block's own rows among the whole network's
    # Each link's row in what the wire returns: between actors, the block's own rows and then each peer's.
    rows: Array
    peers: list[Peer]


@dataclass(frozen=True)
class BlockSpec:
    number: int
    who: str  # such as "sensor 'roof'"
    site: Site
    links: Links  # into this block's sensors
    link_ids: Array | slice
    weights: Array
    first_link: Array
    by_sensor: Route
    source: Source
    algorithms: list[Algorithm]
    problems: list[Problem]  # each algorithm's
    by_link: Route | None = None  # where an algorithm sends each neighbour a message of its own
    faults: Sequence[tuple[Fault, Targets]] = ()  # those that reach this block
    # For `push` with weights that are not symmetric: how many links leave each link's sender, and each own sensor.
    out_degrees: tuple[Array, Array] | None = None
    changes: Changes | None = None
    weight_rule: str | None = None  # by which a changing network weighs each step's links
    sparse: bool = False  # whether a batch may leave out the links that are absent throughout
    peer_of_link: Array | None = None  # where a peer whose links are all absent need not be spoken to; −1 for none
    on_loss: str = "self"
    hold_steps: int = 0
    delays: bool = False  # whether any fault holds messages up
    diverge_above: float = math.inf
    batch: int = 1  # steps that are drawn, prepared and scored at a time
    keep_messages: bool = False
    fuse: bool = False  # whether the work is long enough to repay compiling its steps

    @property
    def members(self) -> Array | slice:
        """The site's sensors, as an index."""
        return self.by_sensor.members

    @property
    def peers(self) -> list[Peer]:
        return self.by_sensor.peers

    @property
    def tile(self) -> slice:
        """The site's runs, as an index."""
        return slice(self.site.runs.start, self.site.runs.stop)

    def local_faults(self) -> list[LocalFault]:
        with blaming("a fault", self.who, lambda: 0):
            return [
                LocalFault(fault, targets, self.links, self.site.sensors, self.site.runs, self.site.seed)
                for fault, targets in self.faults
            ]


class CodeFailed(RunFailed):
    """An algorithm, a signal or a fault raised an exception at `step`."""

    step = 0


@contextmanager
def blaming(what: str, who: str, step: Callable[[], int]) -> Iterator[None]:
    """Tells the user where an exception in an algorithm, a signal or a fault was raised."""
    try:
        yield
    except NetemuError:
        raise
    except (Exception, SystemExit) as error:
        failure = CodeFailed(f"{what} failed at step {step()} on {who}:\n{users_traceback(error)}")
        failure.step = step()
        raise failure from error


def within(saved: Saved, prefix: str) -> Saved:
    return {name.removeprefix(prefix): values for name, values in saved.items() if name.startswith(prefix)}


def by_channel(saved: Saved, prefix: str) -> dict[int, Saved]:
    """Returns the arrays whose names go on from the prefix with a channel's number."""
    found: dict[int, Saved] = {}
    for name, values in within(saved, prefix).items():
        channel, _, rest = name.partition("/")
        found.setdefault(int(channel), {})[rest] = values
    return found


def prefixed(prefix: str, arrays: Saved) -> Saved:
    return {prefix + name: values for name, values in arrays.items()}
