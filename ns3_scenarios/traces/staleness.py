"""Fixes that were written down later than they were taken, which read as a halt and a dash."""

import numpy as np

from bridge.units import SECOND_NS
from ns3_scenarios.flights import IMPOSSIBLE_MPS, Floats, Ints
from ns3_scenarios.traces.recording import Frame, Samples, apart_m, runs

BUNCHED_NS = SECOND_NS // 4
GAP_NS = 10 * SECOND_NS
LONGEST_HOLD_NS, LONGEST_DASH_NS = 5 * SECOND_NS, 3 * SECOND_NS // 2
DASH_FACTOR, SLOWEST_DASH_MPS = 1.4, 2.0


def spread_bursts(samples: Samples, frame: Frame) -> int:
    """Moves fixes that came all at once back over the stall before them. Returns how many."""
    time_ns, is_leg = samples.time_ns, (samples.present & ~samples.is_last)[:-1]
    steps_ns, uav = np.diff(time_ns), samples.uav[:-1]
    is_step = is_leg & (steps_ns <= GAP_NS)
    usual_ns = np.bincount(uav, steps_ns * is_step) / np.bincount(uav, is_step).clip(1)
    is_bunched = is_leg & (steps_ns < np.minimum(usual_ns / 2, BUNCHED_NS)[uav])
    first, last = runs(is_bunched)
    follows_a_leg = np.append(False, is_leg)[first]
    first, last = first[follows_a_leg], last[follows_a_leg]
    if not len(first):
        return 0
    metres = np.nan_to_num(apart_m(samples.place[:-1], samples.place[1:], frame)) * is_leg
    odometer_m = np.append(0, np.cumsum(metres))
    speeds = np.append(metres / steps_ns.clip(1), 0)
    stall_ns, burst_ns = steps_ns[first - 1], time_ns[last] - time_ns[first]
    burst_speed = (odometer_m[last] - odometer_m[first]) / burst_ns.clip(1)
    is_burst = burst_speed > DASH_FACTOR * np.maximum(speeds[first - 1], speeds[last])
    is_burst &= (burst_ns < stall_ns) & (stall_ns < 5 * (last - first + 1) * usual_ns[uav[first]])
    # Of the fixes that a clock without fractions puts in one second, the first is on time.
    is_coarse = (burst_ns == 0) & (stall_ns % SECOND_NS == 0)
    is_burst &= ~is_coarse | (stall_ns > SECOND_NS)
    first, last, is_coarse = first[is_burst], last[is_burst], is_coarse[is_burst]
    last += is_coarse & np.append(is_leg, False)[last] & (np.roll(first, -1) != last + 1)
    is_on_time = np.append(True, ~is_leg | (steps_ns > 0))
    is_on_time[last] = True
    on_time = np.flatnonzero(is_on_time)
    before = np.repeat(on_time[np.searchsorted(on_time, first) - 1], last - first)
    after = np.repeat(last, last - first)
    rows = _from_to(first, last)
    share = (odometer_m[rows] - odometer_m[before]) / (odometer_m[after] - odometer_m[before])
    samples.time_ns = time_ns.copy()
    samples.time_ns[rows] = time_ns[before] + (share * (time_ns[after] - time_ns[before])).astype(
        int
    )
    return len(rows)


def without_repeats(samples: Samples, frame: Frame) -> Samples:
    """Without the rows that repeat the latest fix while the UAV flies on.

    After a true pause a UAV goes on at the speed at which it left. After a repeat it seems to dash.
    """
    time_ns, place = samples.time_ns, samples.place
    is_same = np.diff(place[:, :2], axis=0, prepend=np.nan) == 0
    is_joined = np.roll(samples.present & ~samples.is_last, 1)
    fixes = np.flatnonzero(~(is_same[:, 0] & is_same[:, 1] & is_joined))
    if len(fixes) in (1, len(samples)):
        return samples
    start, end = fixes[:-1], fixes[1:]
    metres = apart_m(place[start] * (1, 1, 0), place[end] * (1, 1, 0), frame) * is_joined[end]
    held_ns, dash_ns = time_ns[end] - time_ns[start], time_ns[end] - time_ns[end - 1]
    onward_mps = np.append(_speeds_mps(metres, held_ns)[1:], 0)
    is_stale = _speeds_mps(metres, dash_ns) > (DASH_FACTOR * onward_mps).clip(SLOWEST_DASH_MPS)
    is_stale &= (held_ns <= LONGEST_HOLD_NS) & (dash_ns <= LONGEST_DASH_NS)
    is_stale &= _speeds_mps(metres, held_ns) < IMPOSSIBLE_MPS
    keep = np.ones(len(samples), bool)
    keep[_from_to(start[is_stale] + 1, end[is_stale])] = False
    return samples[keep]


def _speeds_mps(metres: Floats, steps_ns: Ints) -> Floats:
    speeds_mps: Floats = metres * SECOND_NS / steps_ns.clip(1)
    return speeds_mps


def _from_to(starts: Ints, ends: Ints) -> Ints:
    """The ranges, one after the other."""
    sizes = ends - starts
    rows: Ints = np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
    return rows
