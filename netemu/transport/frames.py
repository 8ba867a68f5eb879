"""One exchange over sockets: a frame to every peer and one from each. A frame is a header and raw float64s.

It is compiled, and calls the C library's send, recv and poll itself. With dozens of actors taking turns on
a core every cache is cold, and the same loop in Python takes half of a step's time.
"""

import select

import numpy as np
from numba import carray, njit, types

from netemu.core.arrays import Array
from netemu.core.compiled import In4, Ints1, Ints2, Out4, OutInts1, call_at, floats_at, inline, kernel

HEADER = 4  # int64s: step, algorithm, channel, numbers for each sensor
# A peer's row in the table: its socket, its stretch of `rows`, and its stretch of the sensors in `source`.
SOCKET, SEND_FROM, SEND_TO, RECEIVE_FROM, RECEIVE_TO = range(5)
DONE, LOST, MISMATCH = range(3)
# In `status`: the reads made so far, the peer at fault, and the header that it sent.
READS, CULPRIT, THEIRS = range(3)

_transfer = types.intp(types.int32, types.uintp, types.uintp, types.int32)
_send, _recv = types.ExternalFunction("send", _transfer), types.ExternalFunction("recv", _transfer)
_poll = types.ExternalFunction("poll", types.int32(types.uintp, types.uintp, types.int32))
READABLE, WRITABLE = select.POLLIN, select.POLLOUT
BROKEN = select.POLLERR | select.POLLHUP | select.POLLNVAL


def _trade(
    step: int,
    algorithm: int,
    channel: int,
    own: In4,
    peers: Ints2,
    rows: Ints1,
    scratch: OutInts1,
    source: Out4,
    status: OutInts1,
) -> int:
    """Fills `source` with `own` and then what the peers sent. `scratch` has room for all frames both ways.

    The sockets may block only if each outgoing frame fits its socket's buffer. Otherwise two peers could each wait
    for the other to read.
    """
    steps, sensors, width = own.shape[0], own.shape[1], own.shape[2] * own.shape[3]
    mine, whole = own.reshape(steps, sensors, width), source.reshape(steps, source.shape[1], width)
    numbers, count = scratch.view(np.float64), len(peers)
    # In bytes of `scratch`, for each peer: how far sending is, where it ends, and the same for receiving.
    sent, sent_end, got, got_start, got_end = np.empty((5, count), np.int64)
    at = 0
    for p in range(count):
        sent[p] = 8 * at
        scratch[at], scratch[at + 1], scratch[at + 2], scratch[at + 3] = step, algorithm, channel, steps * width
        at += HEADER
        for s in range(steps):
            for index in range(peers[p, SEND_FROM], peers[p, SEND_TO]):
                _copy(mine[s, rows[index]], numbers[at : at + width])
                at += width
        sent_end[p] = got[p] = got_start[p] = 8 * at
        at += HEADER + steps * width * (peers[p, RECEIVE_TO] - peers[p, RECEIVE_FROM])
        got_end[p] = 8 * at

    base, polled = scratch.ctypes.data, np.zeros((count, 4), np.int16)  # struct pollfd
    unfinished = True
    while unfinished:
        stuck = unfinished = False
        for p in range(count):
            if sent[p] < sent_end[p]:
                sent[p] += max(0, _send(peers[p, SOCKET], base + np.uintp(sent[p]), sent_end[p] - sent[p], 0))
                stuck |= sent[p] < sent_end[p]
        for p in range(count):
            while got[p] < got_end[p]:
                read = _recv(peers[p, SOCKET], base + np.uintp(got[p]), got_end[p] - got[p], 0)
                if read < 0 and not polled[p, 3] & BROKEN:
                    unfinished = True
                    break
                status[CULPRIT] = p
                if read <= 0:
                    return LOST
                status[READS] += 1
                got[p] += read
                for field in range(HEADER if got[p] >= got_start[p] + 8 * HEADER else 0):
                    if scratch[got_start[p] // 8 + field] != scratch[field]:
                        _copy(scratch[got_start[p] // 8 :], status[THEIRS:])
                        return MISMATCH
            if sent[p] < sent_end[p] and polled[p, 3] & BROKEN:
                status[CULPRIT] = p
                return LOST
        if unfinished or stuck:
            unfinished = True
            for p in range(count):
                polled[p, 2] = READABLE * (got[p] < got_end[p]) | WRITABLE * (sent[p] < sent_end[p])
                polled[p].view(np.int32)[0] = peers[p, SOCKET] if polled[p, 2] else -1
            _poll(polled.ctypes.data, count, -1)

    for s in range(steps):
        _copy(mine[s].reshape(-1), whole[s, :sensors].reshape(-1))
        for p in range(count):
            theirs = whole[s, peers[p, RECEIVE_FROM] : peers[p, RECEIVE_TO]].reshape(-1)
            _copy(numbers[got_start[p] // 8 + HEADER + s * len(theirs) :], theirs)
    return DONE


trade, _trade_within = kernel(_trade), njit(error_model="numpy")(_trade)


@kernel
def trade_steps(
    start: int,
    stop: int,
    algorithm: int,
    table: int,
    stages: Ints1,
    channels: Ints2,
    sensors: int,
    peers: Ints2,
    rows: Ints1,
    scratch: OutInts1,
    status: OutInts1,
) -> int:
    """Takes fused steps, and trades between their stages, which are given by their addresses.

    A channel's row has the address of what it sends and its bytes for a step, that of its source, and its width.
    """
    for row in range(stop - start):
        call_at(stages[0], table, sensors, row)
        for channel in range(len(channels)):
            sent, stride, heard, width = channels[channel]
            own = carray(floats_at(sent + row * stride), (1, sensors, width, 1))
            source = carray(floats_at(heard), (1, peers[-1, RECEIVE_TO], width, 1))
            outcome = _trade_within(start + row, algorithm, channel, own, peers, rows, scratch, source, status)
            if outcome != DONE:
                return outcome
            call_at(stages[channel + 1], table, sensors, row)
    return DONE


@inline
def _copy(values: Array, target: Array) -> None:
    for index in range(len(target)):
        target[index] = values[index]
