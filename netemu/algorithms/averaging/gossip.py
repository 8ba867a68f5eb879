"""Randomized gossip (Boyd, Ghosh, Prabhakar and Shah, 2006)."""

from typing import Literal

import numpy as np

from netemu.algorithms.averaging.base import AveragingAlgorithm
from netemu.algorithms.base import Facts, Needs, Neighbours
from netemu.core.arrays import Array, State
from netemu.problems.averaging import AveragingSample


class Gossip(AveragingAlgorithm):
    """A random sensor calls a random neighbour, which replies. If both messages arrive, both take their average."""

    kind: Literal["gossip"] = "gossip"

    @property
    def network_needs(self) -> Needs:
        return Needs(link_messages=True, silence=True, current_messages=True)

    def step(self, state: State, sample: AveragingSample, net: Neighbours) -> State:
        own = state.estimate[net.receiver]
        call = net.swap(own, send=_random_link(sample, net))
        reply = net.swap(own, send=call.heard)
        theirs = np.where(call.heard, call.values, reply.values)
        paired = net.confirm(call.heard | reply.heard)
        return State(estimate=state.estimate + net.total(np.where(paired, (theirs - own) / 2, 0)))

    def advice_when_far(self, facts: Facts) -> str:
        return (
            "Only one pair of sensors talks in each step of gossip, so it needs many more steps than there are sensors."
        )


def _random_link(sample: AveragingSample, net: Neighbours) -> Array:
    """Flags one link in the whole network for each run. All sensors draw the same two numbers."""
    lots, receiver, degree = net.uniform(2, shared=True), net.receiver, net.degree
    wakes = net.sensor == np.floor(lots[:, :1] * sample.network_size)
    # A sensor's links lie side by side, so a running count numbers those that are present.
    chosen = np.cumsum(degree, axis=0) - degree + np.floor(lots[:, 1:] * degree)
    return wakes[receiver] & net.present & (np.cumsum(net.present, axis=0) - 1 == chosen[receiver])
