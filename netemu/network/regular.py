"""Builds random regular graphs in NumPy, as networkx needs gigabytes for a million sensors."""

import itertools

import numpy as np

from netemu.core.arrays import Array
from netemu.core.random import Stream


def regular_links(sensors: int, degree: int, seed: int) -> tuple[Array, Array]:
    """Pairs link ends at random, then mends each self-loop or repeated link by trading ends with another link."""
    if 2 * degree > sensors:  # A dense graph allows few trades, so it is built as the complement of a sparse one.
        linked = np.eye(sensors, dtype=bool)
        linked[regular_links(sensors, sensors - 1 - degree, seed)] = True
        a, b = np.nonzero(np.triu(~(linked | linked.T)))
        return a, b
    rounds = itertools.count()

    def uniform(count: int) -> Array:
        return Stream(seed, "regular", np.arange(count), range(1)).uniform(range(1), 1, next(rounds)).ravel()

    def key(a: Array, b: Array) -> Array:
        return np.minimum(a, b) * sensors + np.maximum(a, b)

    while True:
        a, b = (np.argsort(uniform(sensors * degree)) // max(1, degree)).reshape(2, -1)
        for _ in range(200):  # A small graph can get stuck, so it starts again after this many rounds of trades.
            order = np.argsort(keys := key(a, b), kind="stable")
            present, faulty = keys[order], a == b
            faulty[order[1:]] |= present[1:] == present[:-1]
            if not len(bad := np.flatnonzero(faulty)):
                return a, b
            other = (uniform(len(bad)) * len(a)).astype(int)
            new = np.stack([key(a[bad], b[other]), key(a[other], b[bad])])
            unused = (present[np.searchsorted(present, new).clip(max=len(a) - 1)] != new).all(axis=0)
            alone = np.bincount(np.concatenate([bad, other]), minlength=len(a)) == 1
            traded = unused & alone[bad] & alone[other] & (a[bad] != b[other]) & (a[other] != b[bad])
            b[bad[traded]], b[other[traded]] = b[other[traded]], b[bad[traded]]
