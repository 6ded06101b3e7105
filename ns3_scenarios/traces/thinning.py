"""Drops the samples that straight flight between their neighbours makes up for."""

import numpy as np

from ns3_scenarios.flights import Floats, Ints
from ns3_scenarios.traces.recording import Bools, Samples

DEFAULT_TOLERANCE_M = 0.5
DENSE_STEP_NS = 900_000_000
LONGEST_LEG, GREEDY_PASSES = 1024, 6


def is_dense(samples: Samples) -> Bools:
    """For each sorted row: whether most of its UAV's samples come faster than once a second."""
    is_short = (np.diff(samples.time_ns, append=0) < DENSE_STEP_NS) & samples.present
    mostly = 2 * np.bincount(samples.uav, is_short) > np.bincount(samples.uav)
    dense: Bools = mostly[samples.uav]
    return dense


def thin(samples: Samples, may_go: Bools, tolerance_m: float) -> Samples:
    """Douglas-Peucker on all legs at once, with the error taken at each sample's own time."""
    keep = ~(may_go & samples.present & np.roll(samples.present, 1))
    keep |= samples.parked != np.roll(samples.parked, 1)
    keep[::LONGEST_LEG] = True
    axes, rows = np.ascontiguousarray(samples.place.T), np.flatnonzero(~keep)
    passes = 0
    while len(rows):
        # The open rows form runs, each between two kept ones.
        starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
        sizes = np.diff(starts, append=len(rows))
        squares = _squared_errors(samples.time_ns, axes, rows, rows[starts] - 1, sizes)
        worst = np.maximum.reduceat(squares, starts)
        is_bent = worst > tolerance_m**2
        farthest = np.flatnonzero(squares == np.repeat(worst, sizes))
        keep[rows[farthest[np.searchsorted(farthest, starts[is_bent])]]] = True
        if (passes := passes + 1) > GREEDY_PASSES:  # Noise would be split one sample at a time.
            keep[rows[(starts + sizes // 2)[is_bent]]] = True
        rows = rows[np.repeat(is_bent, sizes) & ~keep[rows]]
    return samples[keep]


def _squared_errors(time_ns: Ints, axes: Floats, rows: Ints, before: Ints, sizes: Ints) -> Floats:
    after = before + sizes + 1
    share = (time_ns[rows] - np.repeat(time_ns[before], sizes)) / np.repeat(
        time_ns[after] - time_ns[before], sizes
    )
    squares = np.zeros(len(rows))
    for axis in axes:
        start, change = np.repeat(axis[before], sizes), np.repeat(axis[after] - axis[before], sizes)
        squares += (axis[rows] - start - share * change) ** 2
    return squares
