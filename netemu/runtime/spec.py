"""All that a block is told: its own sensors' data, their links, and the rules that every block shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.core.errors import NetemuError, RunFailed
from netemu.files.code import users_traceback
from netemu.network.faults.base import Fault, Placed, Reach
from netemu.network.graph import Links
from netemu.signals.base import Site, Source

# Arrays by name. A name starts with "sensor/" or "link/", which is the first axis; the run is the last.
Saved = dict[str, Array]


@dataclass(frozen=True)
class Rules:
    source: Source
    algorithms: list[Algorithm]
    on_loss: str
    hold_steps: int
    diverge_above: float
    minor_component: Array | None  # for the scoring alone
    batch: int  # steps that are drawn, prepared and scored at a time
    keep_messages: bool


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
    rules: Rules
    site: Site
    members: Array | slice  # the site's sensors, as an index
    links: Links  # into this block's sensors
    link_ids: Array | slice
    weights: Array
    first_link: Array
    # Each link's row in what the wire returns: between actors, the block's own values and then each peer's.
    rows: Array
    peers: list[Peer]
    faults: list[tuple[Fault, Reach]]

    def placed_faults(self) -> list[Placed]:
        return [Placed(fault, reach, self.links, self.site.runs, self.site.seed) for fault, reach in self.faults]


class Blame:
    """Tells the user where an exception in an algorithm or a signal was raised."""

    def __init__(self, what: str, who: str) -> None:
        self.what, self.who, self.step = what, who, 0

    @contextmanager
    def at(self, step: int) -> Iterator[None]:
        self.step = step
        try:
            yield
        except NetemuError:
            raise
        except (Exception, SystemExit) as error:
            raise RunFailed(
                f"{self.what} failed at step {self.step} on {self.who}:\n{users_traceback(error)}"
            ) from error


class Overran(RunFailed):
    """An algorithm raised after it had diverged, as it was stepped on to the window's end."""

    diverged_at = 0


def within(saved: Saved, prefix: str) -> Saved:
    return {name.removeprefix(prefix): values for name, values in saved.items() if name.startswith(prefix)}


def prefixed(prefix: str, arrays: Saved) -> Saved:
    return {prefix + name: values for name, values in arrays.items()}
