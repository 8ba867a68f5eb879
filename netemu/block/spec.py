"""All that a block is told: its own sensors' data, their links, and the rules that every block shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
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
    rows: Array  # this block's sensors that it hears
    count: int  # type: ignore[assignment]  # its sensors that this block hears


@dataclass(frozen=True)
class BlockSpec:
    number: int
    who: str  # such as "sensor 'roof'"
    site: Site
    members: Array | slice  # the site's sensors, as an index
    links: Links  # into this block's sensors
    link_ids: Array | slice
    weights: Array
    first_link: Array
    # Each link's row in what the wire returns: between actors, the block's own values and then each peer's.
    rows: Array
    peers: list[Peer]
    faults: list[tuple[Fault, Targets]]  # those that reach this block
    # The rest is the same for every block.
    source: Source
    algorithms: list[Algorithm]
    problems: list[Problem]  # each algorithm's
    on_loss: str
    hold_steps: int
    delays: bool  # whether any fault holds messages up
    diverge_above: float
    batch: int  # steps that are drawn, prepared and scored at a time
    keep_messages: bool

    @property
    def tile(self) -> slice:
        """The site's runs, as an index."""
        return slice(self.site.runs.start, self.site.runs.stop)

    def local_faults(self) -> list[LocalFault]:
        site, links = self.site, self.links
        return [
            LocalFault(
                fault,
                targets,
                links if len(targets.links) == len(links) else links[targets.links],
                site.runs,
                site.seed,
            )
            for fault, targets in self.faults
        ]


class CodeFailed(RunFailed):
    """An algorithm or a signal raised an exception at `step`."""

    step = 0


@contextmanager
def blaming(what: str, who: str, step: Callable[[], int]) -> Iterator[None]:
    """Tells the user where an exception in an algorithm or a signal was raised."""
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


def prefixed(prefix: str, arrays: Saved) -> Saved:
    return {prefix + name: values for name, values in arrays.items()}
