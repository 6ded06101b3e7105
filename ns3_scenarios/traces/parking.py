"""When a logged UAV stands on the ground. Standing still is no sign of it: a hover does too."""

import numpy as np

from ns3_scenarios.flights import Floats
from ns3_scenarios.traces.recording import Bools, Frame, Samples, apart_m

ON_THE_GROUND_M, ALOFT_M = 0.15, 2.0
SAME_SPOT_M, FARTHEST_DRIFT_M = 5.0, 50.0


def at_take_off_height(samples: Samples, height_m: Floats, frame: Frame) -> Bools:
    """The sorted rows at height 0 where a UAV begins or ends, if it begins so and ever climbs."""
    if (is_lacking := np.isnan(height_m)).any():
        is_parked, known = np.zeros(len(samples), bool), np.flatnonzero(~is_lacking)
        is_parked[known] = at_take_off_height(samples[known], height_m[known], frame)
        return is_parked
    first, last = np.flatnonzero(samples.is_first), np.flatnonzero(samples.is_last)
    sizes, is_low = last + 1 - first, np.abs(height_m) <= ON_THE_GROUND_M
    takes_off = is_low[first] & (np.maximum.reduceat(height_m, first) >= ALOFT_M)
    rows = np.flatnonzero(is_low & np.repeat(takes_off, sizes))
    is_parked = np.zeros(len(samples), bool)
    for ends in (np.repeat(first, sizes)[rows], np.repeat(last, sizes)[rows]):
        is_near = apart_m(samples.place[rows], samples.place[ends], frame) <= SAME_SPOT_M
        is_parked[rows] |= is_low[ends] & is_near
    return is_parked & np.roll(is_parked, -1)


def believable(samples: Samples, frame: Frame) -> Bools:
    """The parked legs, without the spells in which a UAV travels whatever its log says."""
    place, parked = samples.place, samples.parked & samples.present
    # A log may break off on the ground, and go on in the air.
    ends = np.flatnonzero(parked & ~np.roll(samples.parked, -1))
    parked[ends] = apart_m(place[ends], place[ends + 1], frame) <= SAME_SPOT_M
    rows = np.flatnonzero(parked)
    starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    sizes = np.diff(starts, append=len(rows))
    drift_m = apart_m(place[np.repeat(rows[starts], sizes)], place[rows + 1], frame)
    parked[rows] = np.repeat(np.maximum.reduceat(drift_m, starts) <= FARTHEST_DRIFT_M, sizes)
    return parked
