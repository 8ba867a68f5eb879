"""Components and the diameter, by breadth-first search."""

from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import Ints1, OutInts1, kernel

EXACT_UP_TO = 5_000
ROOTS_AT_A_TIME = 200


class Distances(NamedTuple):
    components: int
    diameter: int  # the largest among the components; a lower bound unless exact
    exact: bool


def distances(first_link: Array, sender: Array) -> Distances:
    found, exact = np.zeros(2, np.int64), len(first_link) - 1 <= EXACT_UP_TO
    _search(first_link, sender.astype(np.int64), exact, found)
    return Distances(int(found[0]), int(found[1]), exact)


@kernel
def _search(first: Ints1, neighbour: Ints1, exact: bool, found: OutInts1) -> None:
    sensors = len(first) - 1
    seen = np.zeros(sensors, np.int64)  # the number of the last search that reached it
    depth, queue = np.empty(sensors, np.int64), np.empty(sensors, np.int64)
    search = 0
    for root in range(sensors):
        if seen[root]:
            continue
        found[0] += 1
        # The first search finds the component. Then each member starts one, or only the farthest does.
        size, sources, done = sensors, np.array([root]), 0
        while done < len(sources):
            search += 1
            queue[0], seen[sources[done]], depth[sources[done]] = sources[done], search, 0
            head, tail = 0, 1
            while head < tail < size:
                here = queue[head]
                head += 1
                for link in range(first[here], first[here + 1]):
                    there = neighbour[link]
                    if seen[there] != search:
                        seen[there], depth[there], queue[tail] = search, depth[here] + 1, there
                        tail += 1
            found[1] = max(found[1], depth[queue[tail - 1]])
            if done == 0:
                size = tail
                sources = queue[:tail].copy() if exact else np.array([root, queue[tail - 1]])
            done += 1


def strong_parts(sender: Array, receiver: Array, sensors: int) -> tuple[int, Array]:
    """Returns how many parts there are in which all can reach each other, and each sensor's part."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(sender), bool), (sender, receiver)), (sensors, sensors))
    return connected_components(links, connection="strong")


def one_way_distances(first_link: Array, sender: Array) -> Distances:
    """Returns the strongly connected components, and the longest of the shortest paths that there are."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, shortest_path

    sensors = len(first_link) - 1
    links, exact = csr_array((np.ones(len(sender)), sender, first_link), (sensors, sensors)), sensors <= EXACT_UP_TO
    roots = (
        np.array_split(np.arange(sensors), 1 + sensors // ROOTS_AT_A_TIME) if exact else [np.array([0, sensors - 1])]
    )
    hops = (shortest_path(links, "D", unweighted=True, indices=some) for some in roots)
    diameter = max(int(each[np.isfinite(each)].max()) for each in hops)
    return Distances(connected_components(links, connection="strong")[0], diameter, exact)
